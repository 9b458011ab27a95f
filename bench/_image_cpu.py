"""The image operators on one thread, beside zimg, swscale, Pillow and PyTorch.

The peers get the crop for free and do not normalise; zimg gets its RGB in planes.
"""

import ctypes
import functools
import importlib.util
import weakref
from typing import Any

import numpy as np

from _common import BUILD, missing
from _image_cases import Case, Work, microseconds

LIBRARY = BUILD / "bench/libimage_peers.so"
BATCH_BYTES = 128 << 20  # a batch is cut short here, well past any cache


class _Frames(ctypes.Structure):
    _fields_ = (
        ("format", ctypes.c_char_p),
        ("width", ctypes.c_int64),
        ("height", ctypes.c_int64),
        ("frame_bytes", ctypes.c_int64),
        ("planes", ctypes.c_void_p * 3),
        ("pitches", ctypes.c_int64 * 3),
    )


class _Job(ctypes.Structure):
    _fields_ = (
        ("source", _Frames),
        ("result", _Frames),
        ("left", ctypes.c_int64),
        ("columns", ctypes.c_int64),
    )


@functools.cache
def _memory(which: str) -> Any:
    """Noise that fits 10 bits, aligned to 64 bytes: a block for sources, and one for results."""
    block = np.tile(
        np.random.default_rng(len(which)).integers(0, 1024, 1 << 16, np.uint16),
        (BATCH_BYTES >> 17) + 1,
    )
    return block.view(np.uint8)[-block.ctypes.data % 64 :]


def _lay_out(which: str, name: str, size: tuple[int, int]) -> _Frames:
    height, width = size
    if name == "rgb24":
        shapes = [(height, 3 * width), (0, 0), (0, 0)]
    elif name.startswith("gbrp"):
        shapes = [(height, width * (4 if "f32" in name else 1))] * 3
    else:
        row = width * (2 if "10" in name else 1)
        shapes = [(height, row), (height // 2, row // 2), (height // 2, row // 2)]
    frames = _Frames(name.encode(), width, height)
    for i, (rows, pitch) in enumerate(shapes):
        frames.planes[i] = _memory(which).ctypes.data + frames.frame_bytes
        frames.pitches[i] = pitch
        frames.frame_bytes += rows * pitch
    return frames


def _native(opener: str, option: bool, case: Case, formats: tuple[str, str], count: int) -> Work:
    library = ctypes.CDLL(str(LIBRARY))
    open_peer = getattr(library, opener)
    open_peer.restype = ctypes.c_void_p
    source = _lay_out("source", formats[0], case.size)
    result = _lay_out("results", formats[1], case.to_size)
    job = _Job(source, result, case.columns.start, case.columns.stop - case.columns.start)
    peer = ctypes.c_void_p(open_peer(ctypes.byref(job), option))

    def work() -> object:
        if not library.run_peer(peer, count):
            raise RuntimeError(f"{opener} failed for {case}")
        return job  # which holds the names that the peer points to

    weakref.finalize(work, library.close_peer, peer)
    return work


def _pillow(case: Case, frames: Any) -> Work:
    from PIL import Image

    images = [Image.fromarray(frame[:, case.columns]) for frame in frames]
    return lambda: [image.resize(case.to_size[::-1], Image.Resampling.BICUBIC) for image in images]


def _torch(case: Case, frames: Any) -> Work:
    import torch

    torch.set_num_threads(1)
    images = torch.from_numpy(frames[:, :, case.columns].copy()).permute(0, 3, 1, 2)
    out = torch.empty(len(frames), 3, *case.to_size)

    def work() -> None:
        for i in range(len(frames)):
            resized = torch.nn.functional.interpolate(
                images[i : i + 1], case.to_size, mode="bicubic", antialias=True
            )
            if case.side:
                out[i].copy_(resized[0])

    return work


def frames_for(case: Case, batch: int) -> Any:
    dtype = np.dtype(np.uint16 if case.is_deep else np.uint8)
    frame_bytes = int(np.prod(case.shape)) * dtype.itemsize
    result_bytes = int(np.prod(case.to_size)) * (12 if case.side else 3)
    count = min(batch, BATCH_BYTES // max(frame_bytes, result_bytes))
    return _memory("source")[: count * frame_bytes].view(dtype).reshape(count, *case.shape)


def peers(case: Case, frames: Any, avx512: bool = True) -> dict[str, float]:
    """The time of each peer that is installed and can do the job."""
    count = len(frames)
    times = {}
    if LIBRARY.exists():
        to = "rgb24" if case.side else case.to_format or case.format
        planar = (
            case.format.replace("rgb24", "gbrp"),
            "gbrpf32le" if case.side else to.replace("rgb24", "gbrp"),
        )
        times["zimg"] = microseconds(_native("open_zimg", avx512, case, planar, count), count)
        if case.side and not case.is_rgb:
            work = _native("open_zimg_in_two", avx512, case, planar, count)
            times["zimg in two graphs"] = microseconds(work, count)
        # Only when told to be accurate does swscale interpolate chroma in a plain conversion.
        accurate = case.to_format == "rgb24"
        times["swscale"] = microseconds(
            _native("open_swscale", accurate, case, (case.format, to), count), count
        )
    if case.is_rgb and not case.to_format:
        if importlib.util.find_spec("PIL"):  # too slow for memory to matter, so one frame will do
            times["Pillow"] = microseconds(_pillow(case, frames[:1]), 1)
        if importlib.util.find_spec("torch"):
            times["PyTorch"] = microseconds(_torch(case, frames), count)
    return times


def swscale_by_default(case: Case) -> float:
    return microseconds(_native("open_swscale", False, case, (case.format, case.to_format), 1), 1)


def measure(case: Case, batch: int, avx512: bool = True) -> dict[str, float]:
    frames = frames_for(case, batch)
    return {"vp": microseconds(case.with_vp(frames), len(frames)), **peers(case, frames, avx512)}


def say_what_is_missing() -> None:
    if not LIBRARY.exists():
        missing("zimg and swscale", "their development packages were not found by CMake")
    for module in ("PIL", "torch"):
        if not importlib.util.find_spec(module):
            missing(module, "not installed")
