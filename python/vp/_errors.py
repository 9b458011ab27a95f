"""The exceptions. Each derives from Error, and from the built-in one that fits."""


class Error(Exception):
    """The base of all of vp's errors."""


class UsageError(Error, ValueError, TypeError):
    """A wrong call: an unknown name, a value out of range, a mismatched type."""


class NotFoundError(UsageError, AttributeError):
    """There is no such plugin or operator."""


class InputError(Error, ValueError):
    """Bad data."""


class FileError(Error, OSError):
    """A file could not be opened, read or written."""


class OutOfMemoryError(Error, MemoryError):
    """Memory ran out, or its cap was reached."""


class DeviceError(Error, RuntimeError):
    """There is no usable GPU, or it failed."""


class PluginError(Error, RuntimeError):
    """A plugin could not be loaded, or broke a rule."""


class CancelledError(Error):
    """The pipeline was cancelled or closed."""


class TimedOutError(Error, TimeoutError):
    """The time ran out. The call may be made again."""


class StalledError(Error, RuntimeError):
    """The call could never finish."""


class ExchangeError(Error, BufferError):
    """A tensor cannot be handed over in the way that was asked for."""


_BY_STATUS: dict[int, type[Error]] = {
    -1: UsageError,
    -2: InputError,
    -3: FileError,
    -4: OutOfMemoryError,
    -5: DeviceError,
    -6: PluginError,
    -7: CancelledError,
    -8: TimedOutError,
    -9: StalledError,
    -100: ExchangeError,  # the extension's own
}

for _class in (Error, NotFoundError, *_BY_STATUS.values()):
    _class.__module__ = "vp"


def by_status(status: int) -> type[Error]:
    """The exception for a vp_status."""
    return _BY_STATUS.get(status, Error)
