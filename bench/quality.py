"""Times `vp score`, start-up included, beside libvmaf's `vmaf` program if that is on the PATH.

vp computes PSNR and SSIM as well as VMAF; the peer computes VMAF alone.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from _common import DATA, VP, clip, have_gpu, machine, missing, run, table, time_command

MODEL = DATA / "quality/vmaf_v0.6.1.json"
SOURCE = DATA / "video/bigbuckbunny.mp4"
CLIP_FRAMES = 60
CORES = len(os.sched_getaffinity(0))
PEER = shutil.which("vmaf")
HEADER = ["input", "frames", "run", "vp, frames a second", "vmaf"]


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


def ours(pair: list[Path], frames: int, device: str, threads: int) -> str:
    """One thread is timed by its CPU time, which counts the reading too."""
    options = ["--model", MODEL, "--device", device, "--threads", threads]
    timing = time_command(VP, "score", *pair, *options, repeats=2)
    return f"{frames / (timing.cpu if threads == 1 else timing.wall):.0f}"


def theirs(pair: list[Path], frames: int, device: str, threads: int) -> str:
    if not PEER or pair[0].suffix != ".y4m":
        return "-"
    if device == "cuda":
        usage = subprocess.run([PEER, "--help"], capture_output=True, text=True)
        if "gpumask" not in usage.stdout + usage.stderr:
            return "-"
    options = ["--gpumask", 0] if device == "cuda" else ["--threads", threads * (threads > 1)]
    command = [PEER, "-q", "-r", pair[0], "-d", pair[1], "-m", f"path={MODEL}", *options]
    timing = time_command(*command, repeats=2)
    return f"{frames / (timing.cpu if threads == 1 else timing.wall):.0f}"


def row(name: object, pair: list[Path], frames: int, device: str, threads: int) -> list[object]:
    how = device if device == "cuda" else f"{threads} thread{'s' * (threads > 1)}"
    case = pair, frames, device, threads
    return [name, frames, how, ours(*case), theirs(*case)]


def one_thread_rows() -> Iterator[list[object]]:
    for video in VIDEOS:
        frames = 120 * FULL_HD.height**2 // video.height**2
        with make_pair(video, frames) as pair:
            yield row(f"Y4M, {video}", pair, frames, "cpu", 1)
            for level in ("avx2", "none") if video == FULL_HD else ():
                os.environ["VP_SIMD"] = level
                yield [
                    f"Y4M, {video}",
                    frames,
                    f"VP_SIMD={level}",
                    ours(pair, frames, "cpu", 1),
                    "-",
                ]
                del os.environ["VP_SIMD"]


def parallel_rows(gpu: bool) -> Iterator[list[object]]:
    longest = 1200 if gpu else min(60 * CORES, 1200)
    for video in [*VIDEOS[:3], None]:
        frames = longest // 4 if video and video != FULL_HD else longest
        name = f"Y4M, {video}" if video else f"H.264, {FULL_HD}"
        with make_pair(video, frames) as pair:
            for threads in sorted({min(4, CORES), CORES} if video == FULL_HD else {CORES}):
                yield row(name, pair, frames, "cpu", threads)
            if gpu:
                yield row(name, pair, frames, "cuda", CORES)
    if gpu:
        with make_pair(None, 10 * longest) as pair:
            yield row(f"H.264, {FULL_HD}", pair, 10 * longest, "cuda", CORES)


def main() -> None:
    if not MODEL.exists():
        missing("vp score", f"no model or video in {DATA}; set VP_DATA")
        return
    gpu = have_gpu()
    table(f"vp score on one thread ({machine()})", HEADER, one_thread_rows())
    table("vp score on every core, and on the GPU", HEADER, parallel_rows(gpu))
    if not PEER:
        missing("libvmaf", "no vmaf program is on the PATH")
    if not gpu:
        missing("CUDA", "no usable GPU")


if __name__ == "__main__":
    main()
