"""vp.score(): the `vp score` command's own code, called through ctypes."""

from __future__ import annotations

import ctypes as c
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from json import loads
from pathlib import Path
from typing import Any, overload

from vp import _errors, _files, _library

_Path = str | os.PathLike[str]
_TABLE, _CSV, _JSON, _PLOT = range(4)
_Interrupted = c.CFUNCTYPE(c.c_int32, c.c_void_p)
_Note = c.CFUNCTYPE(None, c.c_char_p)
_Receiver = c.CFUNCTYPE(None, c.c_int32, c.c_void_p, c.c_size_t)


class _Request(c.Structure):
    """score_request, of cli/score.h."""

    _fields_ = (
        ("paths", c.POINTER(c.c_char_p)),
        ("models", c.POINTER(c.c_char_p)),
        ("path_count", c.c_int32),
        ("model_count", c.c_int32),
        ("device", c.c_char_p),
        ("threads", c.c_int32),
        ("batch_size", c.c_int32),
        ("common", c.c_bool),
        ("phone", c.c_bool),
        ("needs_vmaf", c.c_bool),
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


def _scores(path: _Path, result: dict[str, Any], notes: list[str], table: bytes) -> Scores:
    rows = result["frames"]
    frames = {"frame": [row["frameNum"] for row in rows], "time": [row["time"] for row in rows]}
    pooled = {}
    for key, figures in result["pooled_metrics"].items():
        name = key.removeprefix("integer_").removeprefix("float_")
        frames[name] = [row["metrics"][key] for row in rows]
        pooled[name] = figures
    return Scores(os.fspath(path), frames, pooled, tuple(notes), table.decode().rstrip())


def _as_list(paths: _Path | Sequence[_Path] | None) -> list[_Path]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())


def _strings(texts: Sequence[_Path]) -> c.Array[c.c_char_p]:
    if not all(isinstance(text, str | os.PathLike) for text in texts):
        raise _errors.UsageError("name each video and model by a str or a path; data is not taken")
    encoded = [os.fsencode(text) for text in texts]
    if any(b"\0" in text for text in encoded):
        raise _errors.UsageError("a path cannot hold a NUL character")
    return (c.c_char_p * len(encoded))(*encoded)


def _in_python_words(message: bytes) -> str:
    text = message.decode(errors="replace")
    return text.replace("--common", "common=True").replace("with --model", "with model=")


def _check_outputs(outputs: Sequence[_Path], inputs: Sequence[_Path]) -> None:
    taken = {Path(path).resolve() for path in inputs}
    for output in outputs:
        path = Path(output).resolve()
        if path in taken:
            raise _errors.UsageError(f"'{output}' is named twice; choose another name")
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise _errors.FileError(f"cannot write '{output}': name a file in a writable folder")
        taken.add(path)


def _call(request: _Request, plot: _Path | None, wanted: set[int]) -> dict[int, bytes]:
    """Scores on another thread, so that this one can take Ctrl-C."""
    library = c.CDLL(os.path.join(_library.folder(), "libvp_score.so"))
    texts: dict[int, bytes] = {}
    error = _Error()
    stop, done = threading.Event(), threading.Event()
    request.interrupted = _Interrupted(lambda _: stop.is_set())
    receive = _Receiver(lambda which, text, size: texts.update({which: c.string_at(text, size)}))
    name = plot and os.fsencode(plot)

    def work() -> None:
        bits = sum(1 << which for which in wanted)
        error.code = library.vp_score(c.byref(request), name, bits, receive, c.byref(error))
        done.set()

    threading.Thread(target=work).start()
    try:
        done.wait()
    finally:
        stop.set()
        done.wait()
    if error.code:
        raise _errors.by_status(error.code)(_in_python_words(error.message))
    return texts


@overload
def score(reference: _Path, distorted: _Path, **options: Any) -> Scores: ...
@overload
def score(
    reference: _Path, distorted: list[Any] | tuple[_Path, ...], **options: Any
) -> list[Scores]: ...
def score(  # type: ignore[misc]  # the overloads leave the options to this signature
    reference: _Path,
    distorted: _Path | Sequence[_Path],
    *,
    model: _Path | Sequence[_Path] | None = None,
    phone: bool = False,
    common: bool = False,
    csv: _Path | None = None,
    json: _Path | None = None,
    plot: _Path | None = None,
    device: str = "auto",
    threads: int = 0,
    batch_size: int = 0,
) -> Scores | list[Scores]:
    """Scores a video against its reference with PSNR, SSIM and VMAF, as `vp score` does.

    A list of renditions gives a list of Scores, and decodes the reference once. `model` is one or
    more of libvmaf's JSON files; without it, VMAF is left out unless vmaf_v0.6.1 is installed.
    `common` scores the part that all files share if their lengths or rates differ. `csv`, `json`
    and `plot` name files to write.
    """
    paths, models = [reference, *_as_list(distorted)], _as_list(model)
    outputs = {which: path for which, path in ((_CSV, csv), (_JSON, json), (_PLOT, plot)) if path}
    notes: list[str] = []
    request = _Request(
        paths=_strings(paths),
        models=_strings(models),
        path_count=len(paths),
        model_count=len(models),
        device=str(device).encode(),
        threads=threads,
        batch_size=batch_size,
        common=common,
        phone=phone,
        note=_Note(lambda message: notes.append(_in_python_words(message))),
    )
    _check_outputs(list(outputs.values()), paths + models)
    texts = _call(request, plot, {_TABLE, _JSON, *outputs})
    for which, path in outputs.items():
        _files.write_whole(path, texts[which])

    results = loads(texts[_JSON])
    results = results if isinstance(results, list) else [results]
    parts = zip(paths[1:], results, texts[_TABLE].split(b"\n\n"), strict=True)
    scores = [_scores(path, result, notes, table) for path, result, table in parts]
    return scores[0] if isinstance(distorted, str | os.PathLike) else scores
