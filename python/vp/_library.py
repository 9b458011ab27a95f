"""Plugins, devices and memory."""

from __future__ import annotations

import os

from vp import _namespace, _native
from vp._errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


def folder() -> str:
    """Where libvp lies."""
    return os.path.dirname(os.path.realpath(_native.library_file()))


def load_plugin(path: str | os.PathLike[str]) -> ModuleType:
    """Loads a plugin, which runs its code with this process's rights. Gives `vp.ops.NAME`."""
    from vp import ops

    plugin: ModuleType = getattr(ops, _native.load_plugin(os.fsencode(os.path.abspath(path))))
    return plugin


def configure(*, host_cap: int | None = None, device_cap: int | None = None) -> None:
    """Sets the most bytes that the pools may hold. Call it before anything else.

    The defaults are half of the machine's memory for the host, and all of its memory for each GPU.
    """
    _native.configure(_cap("host_cap", host_cap), _cap("device_cap", device_cap))


def _cap(name: str, value: float | None) -> int:
    if value is None:
        return 0
    if not hasattr(value, "__float__") or not 1 <= value < 2**63:
        raise UsageError(f"{name} must be a number of bytes from 1 up, not {value!r}")
    return int(value)


def memory(device: str = "cpu") -> dict[str, int]:
    """The pool's bytes on a device: `cap`, `in_use`, `idle`, `quarantined` and `peak`.

    Also `items`, those alive on any device, and `fences`, the context-wide ones made so far.
    """
    return _native.memory(device)


def collect(*, trim: bool = False) -> None:
    """Waits for queued work and lets go of the tensors that it was borrowing.

    With `trim` it also drops the operators that eager calls have set up, with their tables, and
    gives idle memory back to the system.
    """
    if trim:
        _namespace.clear_caches()
    _native.collect(bool(trim))


def device_info(device: str = "cuda") -> dict[str, int | str]:
    """A GPU's `name`, `memory`, `capability` and `driver_version`; or a DeviceError."""
    return _native.describe_device(device)


class hold_fences:
    """A block in which vp makes no context-wide fence, which would break a CUDA graph's capture.

    Captures by PyTorch and CuPy do not need it.
    """

    def __enter__(self) -> None:
        _native.hold_fences(True)

    def __exit__(self, *error: object) -> None:
        _native.hold_fences(False)


class trace:
    """A block whose every call, copy and wait is written to a file for ui.perfetto.dev."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path

    def __enter__(self) -> None:
        _native.trace(os.fsencode(self.path))

    def __exit__(self, *error: object) -> None:
        _native.trace(None)
