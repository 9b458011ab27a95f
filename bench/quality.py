"""Times `vp score`, start-up included, beside libvmaf, and compares their scores.

libvmaf is the `vmaf` program on the PATH, or else the one in the `ffmpeg` of the package
imageio-ffmpeg. It runs on the CPU and computes VMAF alone; vp computes PSNR and SSIM as well.
"""

import importlib
import importlib.util
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from _common import DATA, VP, clip, have_gpu, machine, missing, run, table, time_command

MODEL = DATA / "quality/vmaf_v0.6.1.json"
SOURCE = DATA / "video/bigbuckbunny.mp4"
CLIP_FRAMES = 60
CORES = len(os.sched_getaffinity(0))
VMAF = shutil.which("vmaf")
HAVE_FILTER = importlib.util.find_spec("imageio_ffmpeg") is not None
HEADER = ["input", "frames", "on", "vp, frames a second", "libvmaf", "ratio", "largest difference"]


class Video(NamedTuple):
    width: int
    height: int
    depth: int = 8

    def __str__(self) -> str:
        return f"{self.height}p, {self.depth} bits"


FULL_HD = Video(1920, 1080)
VIDEOS = [FULL_HD, Video(1920, 1080, 10), Video(3840, 2160), Video(640, 360)]


def encoded_pair() -> list[Path]:
    source = ["-i", SOURCE, "-an", "-frames:v", CLIP_FRAMES, "-vf", "scale=1920:1080"]
    codec = ["-c:v", "libx264", "-preset", "veryfast", "-b:v"]
    return [clip(f"quality_{rate}.mp4", *source, *codec, rate) for rate in ("6M", "2M")]


def write_y4m(path: Path, source: Path, video: Video, frames: int) -> None:
    name, colour = ("yuv420p", "420mpeg2") if video.depth == 8 else ("yuv420p10le", "420p10")
    distinct = min(frames, CLIP_FRAMES)
    chain = f"limit={distinct} ! image.resize size={video.height},{video.width} ! image.convert"
    words = [*chain.split(), f"format={name}", "!", "io.write_raw", path]
    run(VP, "run", "--device", "cpu", "video.read", source, *words)
    raw = memoryview(path.read_bytes())
    size = len(raw) // distinct
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{video.width} H{video.height} F25:1 Ip C{colour}\n".encode())
        for index in range(frames):
            file.write(b"FRAME\n")
            file.write(raw[index % distinct * size :][:size])


@contextmanager
def make_pair(video: Video | None, frames: int) -> Iterator[list[Path]]:
    """Y4M files of a video; or without one, H.264 at 1080p."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name + (".y4m" if video else ".mp4")) for name in ("ref", "dist")]
        for path, source in zip(paths, encoded_pair(), strict=True):
            if video:
                write_y4m(path, source, video, frames)
            else:
                loops = frames // CLIP_FRAMES - 1
                run(
                    "ffmpeg", "-v", "error", "-stream_loop", loops, "-i", source, "-c", "copy", path
                )
        yield paths


class Result(NamedTuple):
    rate: float
    scores: list[float]
    version: str


def measure(command: list[object], log: Path, threads: int) -> Result:
    """One thread is timed by its CPU time, which counts the reading too."""
    timing = time_command(*command)
    logged = json.loads(log.read_text())
    scores = [frame["metrics"]["vmaf"] for frame in logged["frames"]]
    seconds = timing.cpu if threads == 1 else timing.wall
    return Result(len(scores) / seconds, scores, logged["version"])


def ours(pair: list[Path], device: str, threads: int) -> Result:
    log = pair[0].with_name("vp.json")
    options = ["--model", MODEL, "--device", device, "--threads", threads, "--json", log]
    return measure([VP, "score", *pair, *options], log, threads)


def theirs(pair: list[Path], threads: int) -> Result | None:
    log = pair[0].with_name("libvmaf.json")
    workers = threads if threads > 1 else 0
    if VMAF and pair[0].suffix == ".y4m":
        files = ["-r", pair[0], "-d", pair[1], "-m", f"path={MODEL}", "--json", "-o", log]
        return measure([VMAF, "-q", *files, "--threads", workers], log, threads)
    if not HAVE_FILTER:
        return None
    # The model that libvmaf holds by default is MODEL.
    graph = f"libvmaf=n_threads={workers}:log_fmt=json:log_path='{log}'"
    ffmpeg = importlib.import_module("imageio_ffmpeg").get_ffmpeg_exe()
    inputs = ["-i", pair[1], "-i", pair[0]]
    return measure([ffmpeg, *inputs, "-lavfi", graph, "-f", "null", "-"], log, threads)


def row(name: str, pair: list[Path], device: str, threads: int) -> list[object]:
    how = device if device == "cuda" else f"{threads} thread{'s' * (threads > 1)}"
    cap = os.environ.get("VP_SIMD")
    own = ours(pair, device, threads)
    cells = [name, len(own.scores), f"{how}, VP_SIMD={cap}" if cap else how, f"{own.rate:.0f}"]
    peer = None if device == "cuda" or cap else theirs(pair, threads)
    if not peer:
        return [*cells, "-", "-", "-"]
    difference = max(abs(a - b) for a, b in zip(own.scores, peer.scores, strict=True))
    ratio = own.rate / peer.rate
    return [*cells, f"{peer.rate:.1f} ({peer.version})", f"{ratio:.1f}x", f"{difference:.4f}"]


def one_thread_rows() -> Iterator[list[object]]:
    for video in VIDEOS:
        with make_pair(video, 120 * FULL_HD.height**2 // video.height**2) as pair:
            yield row(f"Y4M, {video}", pair, "cpu", 1)
            for cap in ("avx2", "none") if video == FULL_HD else ():
                with mock.patch.dict(os.environ, VP_SIMD=cap):
                    cells = row(f"Y4M, {video}", pair, "cpu", 1)
                yield cells


def parallel_rows(gpu: bool) -> Iterator[list[object]]:
    longest = 1200 if gpu else min(60 * CORES, 1200)
    for video in [*VIDEOS[:3], None]:
        frames = longest // 4 if video and video != FULL_HD else longest
        name = f"Y4M, {video}" if video else f"H.264, {FULL_HD}"
        with make_pair(video, frames) as pair:
            for threads in sorted({min(4, CORES), CORES} if video == FULL_HD else {CORES}):
                yield row(name, pair, "cpu", threads)
            if gpu:
                yield row(name, pair, "cuda", CORES)
    if gpu:
        with make_pair(None, 10 * longest) as pair:
            yield row(f"H.264, {FULL_HD}", pair, "cuda", CORES)


def main() -> None:
    if not MODEL.exists():
        missing("vp score", f"no model or video in {DATA}; set VP_DATA")
        return
    gpu = have_gpu()
    table(f"vp score on one thread ({machine()})", HEADER, one_thread_rows())
    table("vp score on every core, and on the GPU", HEADER, parallel_rows(gpu))
    if not VMAF and not HAVE_FILTER:
        missing("libvmaf", "no vmaf program is on the PATH, and imageio-ffmpeg is not installed")
    if not gpu:
        missing("CUDA", "no usable GPU")


if __name__ == "__main__":
    main()
