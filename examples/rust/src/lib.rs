//! A plugin with no C in it: `cargo build --release` leaves `target/release/librusty.so`.

mod abi;

use abi::{Api, Args, Call, Operator, Plugin, Port};
use std::ffi::CStr;
use std::mem::size_of;
use std::panic::catch_unwind;
use std::ptr::null;
use std::sync::OnceLock;

static API: OnceLock<&Api> = OnceLock::new();

fn relu(x: &[f32], y: &mut [f32]) {
    for (to, from) in y.iter_mut().zip(x) {
        *to = from.max(0.0);
    }
}

unsafe fn relu_rows(vp: &Api, call: *mut Call, rows: i32) -> i32 {
    for row in 0..rows {
        let x = (vp.input)(call, 0, row);
        let mut y = null();
        let status = (vp.output)(call, 0, row, x, &mut y);
        if status != abi::OK {
            return status;
        }
        let (x, y) = (&*x, &*y);
        let count = x.shape[..x.ndim as usize].iter().product::<i64>() as usize;
        // An empty tensor's data may be null, which a slice must never be.
        if count > 0 {
            relu(
                std::slice::from_raw_parts(x.data.cast(), count),
                std::slice::from_raw_parts_mut(y.data.cast(), count),
            );
        }
    }
    abi::OK
}

/// Nothing may unwind into the runtime, so a panic becomes an error.
unsafe extern "C" fn run(call: *mut Call, args: *const Args) -> i32 {
    let Some(vp) = API.get() else {
        return abi::ERR_PLUGIN;
    };
    catch_unwind(|| relu_rows(vp, call, (*args).rows))
        .unwrap_or_else(|_| (vp.fail)(call, abi::ERR_PLUGIN, c"panicked".as_ptr()))
}

const fn port(name: &'static CStr, help: &'static CStr) -> Port {
    Port {
        size: size_of::<Port>() as u32,
        flags: 0,
        name: name.as_ptr(),
        help: help.as_ptr(),
        kinds: 0,
        dtype: abi::F32,
        access: 0,
        reserved: 0,
    }
}

const INPUTS: &[*const Port] = &[&port(c"x", c"Any shape."), null()];
const OUTPUTS: &[*const Port] = &[&port(c"y", c"max(x, 0)."), null()];

const RELU: Operator = Operator {
    size: size_of::<Operator>() as u32,
    flags: abi::OP_CONCURRENT,
    name: c"relu".as_ptr(),
    help: c"Replaces negative numbers by zero.".as_ptr(),
    inputs: INPUTS.as_ptr(),
    outputs: OUTPUTS.as_ptr(),
    attrs: null(),
    devices: 0,
    max_pending: 0,
    window_before: 0,
    window_after: 0,
    data: null(),
    create: null(),
    run,
    flush: null(),
    flush_epoch: null(),
    commit: null(),
    destroy: null(),
};
const OPERATORS: &[*const Operator] = &[&RELU, null()];

const PLUGIN: &Plugin = &Plugin {
    size: size_of::<Plugin>() as u32,
    abi_major: 1,
    abi_minor: 0,
    name: c"rusty".as_ptr(),
    version: c"1.0.0".as_ptr(),
    help: c"Written in Rust.".as_ptr(),
    operators: OPERATORS.as_ptr(),
    needs: null(),
};

/// Refuses a second copy of the runtime, as the handles of the two must not mix.
#[no_mangle]
pub extern "C" fn vp_plugin_entry(api: &'static Api) -> *const Plugin {
    if std::ptr::eq(*API.get_or_init(|| api), api) {
        PLUGIN
    } else {
        null()
    }
}
