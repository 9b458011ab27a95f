"""vp.score(): the `vp score` command's own code, called through ctypes."""

from __future__ import annotations

import ctypes as c
import math
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from json import loads
from typing import Any, Literal, TypedDict, Unpack, overload

from vp import _errors, _library

_Path = str | os.PathLike[str]
_BELOW_MINIMUM = 1
_Interrupted = c.CFUNCTYPE(c.c_int32, c.c_void_p)
_Note = c.CFUNCTYPE(None, c.c_char_p)
_Receiver = c.CFUNCTYPE(None, c.c_void_p, c.c_size_t)


class _Request(c.Structure):
    """score_request, of cli/score.h."""

    _fields_ = (
        ("paths", c.POINTER(c.c_char_p)),
        ("models", c.POINTER(c.c_char_p)),
        ("path_count", c.c_int32),
        ("model_count", c.c_int32),
        ("csv", c.c_char_p),
        ("json", c.c_char_p),
        ("plot", c.c_char_p),
        ("align", c.c_char_p),
        ("min_vmaf", c.c_double),
        ("device", c.c_char_p),
        ("threads", c.c_int32),
        ("batch_size", c.c_int32),
        ("phone", c.c_bool),
        ("ignore_tags", c.c_bool),
        ("force", c.c_bool),
        ("in_python", c.c_bool),
        ("interrupted", _Interrupted),
        ("note", _Note),
        ("progress", c.c_void_p),
    )


class _Error(c.Structure):
    _fields_ = (("code", c.c_int32), ("message", c.c_char * 1020))


@dataclass(frozen=True, repr=False)
class Scores:
    """One rendition's scores, by name: `vmaf`, `psnr_y`, `ssim`, features such as `adm2`..."""

    path: str
    frames: dict[str, list[float]]
    """Each frame's scores, and its `frame` and `time` in the reference."""
    pooled: dict[str, dict[str, float]]
    """Each score's `mean`, `harmonic_mean`, `min`, `max`, `percentile_1` and `percentile_5`."""
    notes: tuple[str, ...]
    """What was done to the videos to compare them, such as scaling."""
    table: str
    """What `vp score` prints for this rendition."""

    def __repr__(self) -> str:
        return "\n".join([*self.notes, self.table])


class LowScoreError(_errors.Error):
    """A rendition's mean VMAF is below `min_vmaf`."""

    __module__ = "vp"
    scores: Scores | list[Scores]
    """What vp.score() would have returned."""


def _scores(path: _Path, result: dict[str, Any], notes: list[str], table: bytes) -> Scores:
    rows = result["frames"]
    frames = {"frame": [row["frameNum"] for row in rows], "time": [row["time"] for row in rows]}
    pooled = {}
    for key, figures in result["pooled_metrics"].items():
        name = key.removeprefix("integer_").removeprefix("float_")
        frames[name] = [row["metrics"][key] for row in rows]
        pooled[name] = figures
    text = table.decode(errors="replace").rstrip()
    return Scores(os.fspath(path), frames, pooled, tuple(notes), text)


def _as_list(paths: _Path | Sequence[_Path] | None) -> list[_Path]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())


def _path(path: _Path) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise _errors.UsageError("name each file by a str or a path; data is not taken")
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise _errors.UsageError("a path cannot hold a NUL character")
    return encoded


def _paths(paths: Sequence[_Path]) -> c.Array[c.c_char_p]:
    return (c.c_char_p * len(paths))(*map(_path, paths))


def _count(name: str, value: int | None) -> int:
    """ctypes would wrap a number that is too large; vp checks the rest of the range."""
    if value is not None and not (isinstance(value, int) and 0 < value < 2**31):
        raise _errors.UsageError(f"{name} must be None or a count from 1, not {value!r}")
    return value or 0


def _call(request: _Request) -> tuple[int, str, list[bytes]]:
    """Gives the status, message and texts. Another thread scores, so that this one takes Ctrl-C."""
    library = c.CDLL(os.path.join(_library.folder(), "libvp_score.so"))
    texts: list[bytes] = []
    error = _Error()
    stop, done = threading.Event(), threading.Event()
    request.interrupted = _Interrupted(lambda _: stop.is_set())
    receive = _Receiver(lambda text, size: texts.append(c.string_at(text, size)))

    def work() -> None:
        error.code = library.vp_score(c.byref(request), receive, c.byref(error))
        done.set()

    threading.Thread(target=work).start()
    try:
        done.wait()
    finally:
        stop.set()
        done.wait()
    return error.code, error.message.decode(errors="replace"), texts


class _Options(TypedDict, total=False):
    model: _Path | Sequence[_Path] | None
    phone: bool
    csv: _Path | None
    json: _Path | None
    plot: _Path | None
    min_vmaf: float | None
    align: Literal["order", "time"] | None
    ignore_tags: bool
    force: bool
    device: str
    threads: int | None
    batch_size: int | None


@overload
def score(reference: _Path, distorted: _Path, **options: Unpack[_Options]) -> Scores: ...
@overload
def score(
    reference: _Path, distorted: list[Any] | tuple[_Path, ...], **options: Unpack[_Options]
) -> list[Scores]: ...
def score(
    reference: _Path,
    distorted: _Path | Sequence[_Path],
    *,
    model: _Path | Sequence[_Path] | None = None,
    phone: bool = False,
    csv: _Path | None = None,
    json: _Path | None = None,
    plot: _Path | None = None,
    min_vmaf: float | None = None,
    align: Literal["order", "time"] | None = None,
    ignore_tags: bool = False,
    force: bool = False,
    device: str = "auto",
    threads: int | None = None,
    batch_size: int | None = None,
) -> Scores | list[Scores]:
    """Scores a video against its reference with PSNR, SSIM and VMAF, as `vp score` does.

    A list of renditions gives a list of Scores, and decodes the reference once. `model` is one or
    more of libvmaf's JSON files; without it, VMAF is left out unless vmaf_v0.6.1 is installed.
    `csv`, `json` and `plot` name files to write. A mean below `min_vmaf` then raises LowScoreError.

    `align` scores the common part of files whose lengths or rates differ, `ignore_tags` compares
    samples whatever their colour tags say, and `force` scores a rendition that has another shape
    or is out of step.
    """
    if min_vmaf is not None and not 0 <= min_vmaf <= 100:
        raise _errors.UsageError(f"min_vmaf must be from 0 to 100, not {min_vmaf!r}")
    paths, models = [reference, *_as_list(distorted)], _as_list(model)
    notes: list[str] = []
    request = _Request(
        paths=_paths(paths),
        models=_paths(models),
        path_count=len(paths),
        model_count=len(models),
        csv=None if csv is None else _path(csv),
        json=None if json is None else _path(json),
        plot=None if plot is None else _path(plot),
        align=None if align is None else str(align).encode(),
        min_vmaf=math.nan if min_vmaf is None else min_vmaf,
        device=str(device).encode(),
        threads=_count("threads", threads),
        batch_size=_count("batch_size", batch_size),
        phone=phone,
        ignore_tags=ignore_tags,
        force=force,
        in_python=True,
        note=_Note(lambda message: notes.append(message.decode(errors="replace"))),
    )
    status, message, texts = _call(request)
    if status < 0:
        raise _errors.by_status(status)(message)

    tables, results = texts[0].split(b"\n\n"), loads(texts[1])
    parts = zip(paths[1:], results if len(tables) > 1 else [results], tables, strict=True)
    each = [_scores(path, result, notes, table) for path, result, table in parts]
    scores = each[0] if isinstance(distorted, str | os.PathLike) else each
    if status == _BELOW_MINIMUM:
        error = LowScoreError(message)
        error.scores = scores
        raise error
    return scores
