"""References and inputs for the image tests. None of them uses vp's own arithmetic."""

import functools
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

vp = pytest.importorskip("vp", reason="the Python package is not built")

FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
}
ACCURATE = ["-sws_flags", "bicubic+accurate_rnd+full_chroma_int"]


def ffmpeg(*arguments, data=None):
    command = ["ffmpeg", "-v", "error", *map(str, arguments), "-f", "rawvideo", "-"]
    return subprocess.run(command, input=data or b"", stdout=subprocess.PIPE, check=True).stdout


def ffmpeg_convert(data, size, source, target, *options):
    raw = ["-f", "rawvideo", "-s", f"{size[1]}x{size[0]}", "-pix_fmt", source, "-i", "-"]
    return ffmpeg(*raw, *ACCURATE, *options, "-pix_fmt", target, data=bytes(data))


@functools.cache
def natural():
    """A 1280x720 frame of a film; without the test data, smooth colours with sharp edges."""
    video = Path(os.environ["VP_DATA"]) / "video/bigbuckbunny.mp4"
    if video.exists():
        data = ffmpeg("-i", video, "-frames:v", 1, *ACCURATE, "-pix_fmt", "rgb24")
        return np.frombuffer(data, np.uint8).reshape(720, 1280, 3)
    colours = np.asarray(Image.fromarray(noise(9, 16, 3)).resize((1280, 720)))
    edges = np.asarray(Image.fromarray(noise(50, 90)).resize((1280, 720), FILTERS["nearest"]))
    return (colours * 0.8 + edges[..., None] * 0.2).astype(np.uint8)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def pillow(rgb, size, name="bicubic"):
    """Across and then down, which from version 13 on Pillow does only for most sizes."""
    across = Image.fromarray(rgb).resize((size[1], len(rgb)), FILTERS[name])
    return np.asarray(across.resize(size[::-1], FILTERS[name]))


def put(data, device):
    return (data if isinstance(data, vp.Tensor) else vp.from_dlpack(data)).to(device)


def run(operator, data, device="cpu", **attrs):
    """The operator's result as an item."""
    result = getattr(vp.ops.image, operator)(put(data, device), **attrs)
    assert result.device.startswith(device)
    return result


def pixels(data, device="cpu", **attrs):
    """What preprocess gives, as (H, W, 3) levels."""
    return run("preprocess", data, device, dtype="uint8", layout="hwc", **attrs).numpy()


def errors(got, expected):
    got, expected = np.asarray(got, np.float64), np.asarray(expected, np.float64)
    assert got.shape == expected.shape
    return np.abs(got - expected)
