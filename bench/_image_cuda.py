"""The image operators on a GPU, beside PyTorch, NPP, CV-CUDA and DALI.

The peers get the crop for free. Only PyTorch normalises; NPP's launches are replayed as a graph.
"""

import ctypes
import ctypes.util
import functools
import importlib
import importlib.util
import time
from collections.abc import Callable
from typing import Any

import torch

from _common import missing
from _image_cases import Case, Work, microseconds

Peer = Callable[[Case, torch.Tensor], Work | None]  # None if it cannot do the job

BT709 = ((1.164, 0.0, 1.793), (1.164, -0.213, -0.533), (1.164, 2.112, 0.0))


def frames_for(case: Case, batch: int) -> torch.Tensor:
    shape = (batch, *case.shape[:-1], case.shape[-1] * (2 if case.is_deep else 1))
    noise = torch.randint(0, 256, shape, dtype=torch.uint8, device="cuda")
    return noise.view(torch.uint16) if case.is_deep else noise


def time_on_gpu(work: Work, frames: int) -> float:
    calls = 20 if frames == 1 else 4

    def several() -> None:
        for _ in range(calls):
            work()
        torch.cuda.synchronize()

    return microseconds(several, calls * frames, time.perf_counter)


def torch_function(case: Case) -> Callable[[torch.Tensor], torch.Tensor]:
    """Resizes the planes first and converts last, which is PyTorch's fastest way."""
    height = case.size[0]

    def resize(planes: torch.Tensor, size: tuple[int, int]) -> torch.Tensor:
        if planes.shape[2:] == size:
            return planes.float()
        shrinks = planes.shape[2] > size[0]
        return torch.nn.functional.interpolate(
            planes.float(), size, mode="bicubic", antialias=shrinks
        )

    def run(frames: torch.Tensor) -> torch.Tensor:
        if case.is_rgb:
            rgb = resize(frames[:, :, case.columns].permute(0, 3, 1, 2), case.to_size)
        else:
            half = (case.to_size[0] // 2, case.to_size[1] // 2)
            chroma = frames[:, height:, case.columns].unflatten(2, (-1, 2)).permute(0, 3, 1, 2)
            y = resize(frames[:, None, :height, case.columns], case.to_size)
            uv = resize(chroma, half if case.to_source else case.to_size)
            if case.to_source:
                return torch.cat([y.flatten(1), uv.flatten(1)], 1).to(frames.dtype)
            unit = 256 if case.is_deep else 1
            y, uv = y[:, 0] / unit - 16, uv / unit - 128
            rgb = torch.stack([a * y + b * uv[:, 0] + c * uv[:, 1] for a, b, c in BT709], 1)
        rgb = rgb.clamp(0, 255)
        return (rgb / 255 - 0.45) / 0.27 if case.side else rgb.byte()

    return run


def _ints(*names: str) -> list[tuple[str, Any]]:
    return [(name, ctypes.c_int) for name in names]


class _Size(ctypes.Structure):
    _fields_ = _ints("width", "height")


class _Rect(ctypes.Structure):
    _fields_ = _ints("x", "y", "width", "height")


class _StreamContext(ctypes.Structure):
    _fields_ = (
        ("stream", ctypes.c_void_p),
        *_ints("device", "multiprocessors", "threads_each", "threads_a_block"),
        ("shared_bytes", ctypes.c_size_t),
        *_ints("major", "minor", "flags", "reserved"),
    )


@functools.cache
def _npp_library(part: str) -> ctypes.CDLL | None:
    name = ctypes.util.find_library(part)
    return ctypes.CDLL(name) if name else None


def _npp_call(part: str, name: str, *arguments: object) -> None:
    gpu = torch.cuda.get_device_properties(0)
    context = _StreamContext(
        torch.cuda.current_stream().cuda_stream, 0, gpu.multi_processor_count,
        gpu.max_threads_per_multi_processor, 1024, 48 << 10, gpu.major, gpu.minor, 1,
    )  # fmt: skip
    status = getattr(_npp_library(part), name + "_Ctx")(*arguments, context)
    if status < 0:
        raise RuntimeError(f"{name} gave {status}")


def _rows(image: torch.Tensor) -> tuple[ctypes.c_void_p, int]:
    return ctypes.c_void_p(image.data_ptr()), image.stride(0) * image.element_size()


def _npp_resize(source: torch.Tensor, size: tuple[int, int]) -> torch.Tensor:
    """NPP antialiases only by super-sampling, which is a box filter."""
    height, width, channels = source.shape
    out = source.new_empty(*size, channels)
    mode = 8 if height > size[0] else 4
    _npp_call(
        "nppig", f"nppiResize_{8 * source.element_size()}u_C{channels}R",
        *_rows(source), _Size(width, height), _Rect(0, 0, width, height),
        *_rows(out), _Size(*size[::-1]), _Rect(0, 0, *size[::-1]), mode,
    )  # fmt: skip
    return out


def _npp_frame(case: Case, frame: torch.Tensor) -> list[torch.Tensor]:
    height, width = case.size
    image = frame[:, case.columns]
    if case.is_rgb and case.to_format:
        planes = [frame.new_empty(height >> s, width >> s) for s in (0, 1, 1)]
        pointers = (ctypes.c_void_p * 3)(*(plane.data_ptr() for plane in planes))
        pitches = (ctypes.c_int * 3)(width, width // 2, width // 2)
        _npp_call(
            "nppicc",
            "nppiRGBToYCbCr420_8u_C3P3R",
            *_rows(image),
            pointers,
            pitches,
            _Size(width, height),
        )
        return planes
    if case.to_source and not case.is_rgb:  # as one plane, which costs what three do
        return [_npp_resize(image[:, :, None], (case.to_size[0] * 3 // 2, case.to_size[1]))]
    if not case.is_rgb:
        rgb = frame.new_empty(height, image.shape[1], 3)
        pointers = (ctypes.c_void_p * 2)(image.data_ptr(), image[height:].data_ptr())
        _npp_call(
            "nppicc",
            "nppiNV12ToRGB_709CSC_8u_P2C3R",
            pointers,
            width,
            *_rows(rgb),
            _Size(rgb.shape[1], height),
        )
        image = rgb
    if image.shape[:2] != case.to_size:
        image = _npp_resize(image, case.to_size)
    if not case.side:
        return [image]
    floats = torch.empty_like(image, dtype=torch.float32, memory_format=torch.contiguous_format)
    _npp_call(
        "nppidei", "nppiConvert_8u32f_C3R", *_rows(image), *_rows(floats), _Size(*case.to_size)
    )
    return [floats]


def _npp(case: Case, frames: torch.Tensor) -> Work | None:
    if case.is_deep and not case.to_source:
        return None
    _npp_frame(case, frames[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        results = [_npp_frame(case, frame) for frame in frames]
        graph.capture_end()
    return lambda: (graph.replay(), results)


def _cvcuda(case: Case, frames: torch.Tensor) -> Work | None:
    if case.is_deep or not case.side:
        return None
    cvcuda = importlib.import_module("cvcuda")
    crop = frames[:, :, case.columns].contiguous()
    source = cvcuda.as_tensor(crop if case.is_rgb else crop[..., None], "NHWC")

    def work() -> object:
        rgb = (
            source if case.is_rgb else cvcuda.cvtcolor(source, cvcuda.ColorConversion.YUV2RGB_NV12)
        )
        return cvcuda.hq_resize(
            rgb, case.to_size, antialias=True, interpolation=cvcuda.Interp.CUBIC
        )

    return work


def _dali(case: Case, frames: torch.Tensor) -> Work | None:
    if not case.is_rgb or case.to_format:
        return None
    dali = importlib.import_module("nvidia.dali")
    crop = frames[:, :, case.columns].contiguous()
    pipeline = dali.Pipeline(batch_size=len(frames), num_threads=1, device_id=0)
    with pipeline:
        images = dali.fn.external_source(lambda: crop, device="gpu", layout="HWC", no_copy=True)
        pipeline.set_outputs(
            dali.fn.resize(images, size=case.to_size, interp_type=dali.types.INTERP_CUBIC)
        )
    pipeline.build()
    return lambda: pipeline.run()


def _torch(case: Case, frames: torch.Tensor) -> Work | None:
    return (
        None if case.is_rgb and case.to_format else functools.partial(torch_function(case), frames)
    )


@functools.cache
def _peers() -> dict[str, Peer]:
    has_dali = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali")
    found: dict[str, Peer] = {"PyTorch": _torch}
    for name, make, is_installed in (
        ("NPP", _npp, _npp_library("nppig")),
        ("CV-CUDA", _cvcuda, importlib.util.find_spec("cvcuda")),
        ("DALI", _dali, has_dali),
    ):
        if is_installed:
            found[name] = make
        else:
            missing(name, "not installed")
    return found


def measure(case: Case, batch: int) -> dict[str, float]:
    frames = frames_for(case, batch)
    times = {"vp": time_on_gpu(case.with_vp(frames), batch)}
    for name, make in _peers().items():
        if work := make(case, frames):
            times[name] = time_on_gpu(work, batch)
    return times


def headline() -> dict[str, float]:
    import vp

    case = Case("1080p", "nv12", 224)
    frames = frames_for(case, 64)
    times = measure(case, 64)
    pictures = [vp.picture(frame, "nv12") for frame in frames]
    preprocess = functools.partial(vp.ops.image.preprocess, pictures, preset="clip")
    times["vp, as 64 separate pictures"] = time_on_gpu(preprocess, 64)
    times["vp, a random crop of each"] = time_on_gpu(lambda: preprocess(random_area=(0.08, 1)), 64)
    tags = {"format": "nv12", "matrix": "bt709", "range": "limited"}
    stretch = functools.partial(
        vp.ops.image.preprocess, vp.from_dlpack(frames), preset="siglip", **tags
    )
    times["vp, the whole frame (siglip)"] = time_on_gpu(stretch, 64)
    # Eight batches' worth, so that starting and ending the kernel count for little.
    needed = torch.zeros(8 * frames[:, :, case.columns].numel() // 4, device="cuda")
    times["reading the crop's bytes once"] = time_on_gpu(needed.sum, 8 * 64)
    times["reading the whole frame once"] = time_on_gpu(
        torch.zeros(2 * frames.numel(), device="cuda").sum, 8 * 64
    )
    times["torch.compile"] = time_on_gpu(
        functools.partial(torch.compile(torch_function(case)), frames), 64
    )
    return times
