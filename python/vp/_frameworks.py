"""What vp knows about PyTorch and CuPy beyond DLPack. It imports neither."""

from __future__ import annotations

import sys
import weakref

from vp import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# For each module: its class that captures CUDA graphs, and the methods that begin and end that.
_unguarded = {
    "torch.cuda": ("CUDAGraph", "capture_begin", "capture_end"),
    "cupy.cuda": ("Stream", "begin_capture", "end_capture"),
}


def current_stream(package: str, device: int) -> Any:
    """The handle of the stream on which this thread's work on a GPU is queued."""
    cuda = sys.modules[package].cuda
    if package == "torch":
        return cuda.current_stream(device).cuda_stream
    return cuda.get_current_stream(device).ptr


def guard_captures() -> None:
    """Makes the frameworks that are loaded hold vp's fences off while they capture.

    A fence on any thread would break the capture, and CUDA cannot say whether one is under way.
    PyTorch's own hooks come too late, as they run once the capture has begun.
    """
    for module, (name, begin, end) in list(_unguarded.items()):
        capturer = getattr(sys.modules.get(module), name, None)
        if hasattr(capturer, begin) and _unguarded.pop(module, None) is not None:
            _guard(capturer, begin, end)


def _guard(capturer: Any, begin_name: str, end_name: str) -> None:
    import functools

    begin, end = getattr(capturer, begin_name), getattr(capturer, end_name)

    @functools.wraps(begin)
    def hold_and_begin(self: Any, *args: Any, **kwargs: Any) -> Any:
        # It lets go once: when it is called, or when a capture that never ended is collected.
        let_go = weakref.finalize(self, _native.hold_fences, False)
        _native.hold_fences(True)
        try:
            result = begin(self, *args, **kwargs)
        except BaseException:
            let_go()
            raise
        self._vp_let_go = let_go
        return result

    @functools.wraps(end)
    def end_and_let_go(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return end(self, *args, **kwargs)
        finally:
            if let_go := vars(self).pop("_vp_let_go", None):
                let_go()

    setattr(capturer, end_name, end_and_let_go)
    setattr(capturer, begin_name, hold_and_begin)
