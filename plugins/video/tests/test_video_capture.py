"""Decoding on NVDEC leaves a host's stream capture alone."""

import contextlib
import ctypes
from concurrent.futures import ThreadPoolExecutor

import pytest
from video_zoo import read, truth, video, vp

GLOBAL, RELAXED = 0, 2
BLOCKING, NON_BLOCKING = 0, 1


@contextlib.contextmanager
def capture_on_another_thread(mode, flags):
    cuda = ctypes.CDLL("libcuda.so.1")
    context, stream, graph = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    with ThreadPoolExecutor(1) as thread:

        def call(name, *arguments):
            assert thread.submit(getattr(cuda, name), *arguments).result() == 0, name

        call("cuInit", 0)
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        call("cuCtxSetCurrent", context)
        call("cuStreamCreate", ctypes.byref(stream), flags)
        call("cuStreamBeginCapture_v2", stream, mode)
        try:
            yield
        finally:
            call("cuStreamEndCapture", stream, ctypes.byref(graph))
        call("cuGraphDestroy", graph)
        call("cuStreamDestroy_v2", stream)


@pytest.mark.gpu
@pytest.mark.parametrize(("mode", "flags"), [(GLOBAL, NON_BLOCKING), (RELAXED, BLOCKING)])
def test_decoders_are_made_resized_and_destroyed_during_a_capture(mode, flags):
    paths = [video(name) for name in ("h264.mp4", "h264_resized.h264", "hevc.mp4")]
    with vp.hold_fences(), capture_on_another_thread(mode, flags):
        frames = read(paths, "cuda")
    assert [frame.md5 for frame in frames] == [md5 for path in paths for md5 in truth(path).md5]
