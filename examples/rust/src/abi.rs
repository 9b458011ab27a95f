//! The part of `vp_abi/plugin.h` that this plugin uses. Structs only grow at their end, so one that
//! the runtime owns is declared just as far as the last field that is read, and never copied.

use std::ffi::{c_char, c_void};

pub const OK: i32 = 0;
pub const ERR_PLUGIN: i32 = -6;
pub const F32: u32 = 2 | 32 << 8;
pub const OP_CONCURRENT: u32 = 1;

#[repr(C)]
pub struct Call([u8; 0]);

#[repr(C)]
pub struct View {
    pub size: u32,
    pub kind: u32,
    pub item: *mut c_void,
    pub device: i32,
    pub flags: u32,
    pub dtype: u32,
    pub ndim: i32,
    pub data: *mut c_void,
    pub shape: [i64; 8],
}

#[repr(C)]
pub struct Args {
    pub size: u32,
    pub rows: i32,
}

#[repr(C)]
pub struct Api {
    pub size: u32,
    pub abi_major: u16,
    pub abi_minor: u16,
    extension: usize,
    pub input: unsafe extern "C" fn(*const Call, i32, i32) -> *const View,
    pub output: unsafe extern "C" fn(*mut Call, i32, i32, *const View, *mut *const View) -> i32,
    emit_to_set_prop: [usize; 5],
    pub fail: unsafe extern "C" fn(*mut Call, i32, *const c_char, ...) -> i32,
}

#[repr(C)]
pub struct Port {
    pub size: u32,
    pub flags: u32,
    pub name: *const c_char,
    pub help: *const c_char,
    pub kinds: u32,
    pub dtype: u32,
    pub access: u32,
    pub reserved: u32,
}

#[repr(C)]
pub struct Operator {
    pub size: u32,
    pub flags: u32,
    pub name: *const c_char,
    pub help: *const c_char,
    pub inputs: *const *const Port,
    pub outputs: *const *const Port,
    pub attrs: *const c_void,
    pub devices: u32,
    pub max_pending: u32,
    pub window_before: u32,
    pub window_after: u32,
    pub data: *const c_void,
    pub create: *const c_void,
    pub run: unsafe extern "C" fn(*mut Call, *const Args) -> i32,
    pub flush: *const c_void,
    pub flush_epoch: *const c_void,
    pub commit: *const c_void,
    pub destroy: *const c_void,
}

#[repr(C)]
pub struct Plugin {
    pub size: u32,
    pub abi_major: u16,
    pub abi_minor: u16,
    pub name: *const c_char,
    pub version: *const c_char,
    pub help: *const c_char,
    pub operators: *const *const Operator,
    pub needs: *const *const c_char,
}
