"""Writing a file so that a failure leaves an earlier one as it was."""

from __future__ import annotations

import os

from vp._errors import FileError


def write_whole(path: str | os.PathLike[str], data: bytes) -> None:
    # A pipe or a device cannot be replaced, and a link is followed.
    is_special = os.path.exists(path) and not os.path.isfile(path)
    target = os.fspath(path) if is_special else os.path.realpath(path)
    partial = target if is_special else f"{target}.{os.urandom(4).hex()}.partial"
    try:
        with open(partial, "wb" if is_special else "xb") as file:
            file.write(data)
        if not is_special:
            os.replace(partial, target)
    except OSError as error:
        if not is_special and os.path.exists(partial):
            os.remove(partial)
        raise FileError(f"cannot write '{path}': {error.strerror}") from None
