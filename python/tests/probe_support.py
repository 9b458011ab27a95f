"""What the package's tests share, with their child processes. It imports no framework."""

import ctypes
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import vp

BUILD = Path(os.environ["VP_BUILD"])
probe = vp.load_plugin(BUILD / "tests/python/libprobe.so")


def run_child(code, *arguments, status=0, quiet=True, timeout=120, **environment):
    """Runs code in a new interpreter, and checks its exit status and that it printed no error."""
    path = os.pathsep.join([str(Path(__file__).parent), os.environ["PYTHONPATH"]])
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(code), *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == status, f"status {done.returncode}:\n{done.stdout}\n{done.stderr}"
    assert not (quiet and done.stderr), done.stderr
    return done


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


# ---- DLPack's structs


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Managed(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
        ("flags", ctypes.c_uint64),
        ("tensor", DLTensor),
    )


READ_ONLY, IS_COPIED = 1, 2
VERSIONED = b"dltensor_versioned"

new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def peek(capsule):
    """The struct inside a versioned capsule, which it keeps alive."""
    managed = Managed.from_address(capsule_pointer(capsule, VERSIONED))
    managed.capsule = capsule
    return managed


# ---- A producer whose deleter aborts without the interpreter lock

_producer = ctypes.PyDLL(str(BUILD / "tests/python/libproducer.so"))
_producer.producer_make.argtypes = (ctypes.c_int64, ctypes.c_float)
_producer.producer_make.restype = ctypes.c_void_p
_producer.producer_alive.restype = ctypes.c_int64
strict_alive = _producer.producer_alive


class Strict:
    """`length` times `value`. `change` may alter the struct before it is handed over."""

    def __init__(self, value=1.0, length=4, change=None):
        self.value, self.length, self.change = value, length, change

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        address = _producer.producer_make(self.length, self.value)
        if self.change:
            self.change(Managed.from_address(address))
        return new_capsule(address, VERSIONED, None)
