"""video.read beside FFmpeg, torchcodec, PyNvVideoCodec, DALI and the bare NVDEC engines.

Usage: video.py [cpu] [cores] [cuda] [memory]    (default: all of them)
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _common import (
    BUILD,
    DATA,
    VP,
    Timing,
    clip,
    have_gpu,
    machine,
    missing,
    run,
    table,
    time_command,
)

RATE = 30
# Name: size, seconds and encoder settings. Every clip has a keyframe every two seconds.
CLIPS = {
    "h264_1080p": ("1920:1080", 4, "-c:v libx264 -preset fast -b:v 6M"),
    "hevc_1080p": ("1920:1080", 2, "-c:v libx265 -preset veryfast -b:v 4M"),
    "h264_360p": ("640:360", 4, "-c:v libx264 -preset fast -b:v 800k"),
    "h264_2160p": ("3840:2160", 2, "-c:v libx264 -preset veryfast -b:v 16M"),
    "h264_90p": ("160:90", 4, "-c:v libx264 -preset fast -b:v 50k"),
}
SIZES = [name for name in CLIPS if name != "h264_90p"]
MAIN_JOB = ["fps=1", "!", "image.preprocess", "preset=clip"]
FFMPEG = ["ffmpeg", "-y", "-v", "error"]
PEERS = Path(__file__).with_name("_video_peers.py")


def source(name: str) -> Path:
    size, seconds, encoder = CLIPS[name]
    film = DATA / "video/bigbuckbunny.mp4"
    picture = ["-i", film] if film.exists() else ["-f", "lavfi", "-i", "testsrc2=s=1280x720"]
    shape = ["-an", "-vf", f"setpts=N/{RATE}/TB,scale={size}", "-r", RATE, "-t", seconds]
    keys = ["-g", 2 * RATE, "-keyint_min", 2 * RATE, "-sc_threshold", 0]
    return clip(f"video_{name}_{seconds}s.mp4", *picture, *shape, *keys, *encoder.split())


def looped(name: str, seconds: int, folder: Path) -> Path:
    path = folder / f"{name}.mp4"
    loop = ["-stream_loop", -1, "-i", source(name)]
    run(*FFMPEG, *loop, "-c", "copy", "-frames:v", seconds * RATE, path)
    return path


def peer(module: str, *arguments: object) -> Timing | None:
    """A peer's time in a process of its own, its import left out."""
    if not importlib.util.find_spec(module.split(".")[0]):
        missing(module, "not installed")
        return None
    words = [sys.executable, PEERS, module, *arguments]
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if done.returncode:
        missing(module, done.stderr.strip().rsplit("\n", 1)[-1])
        return None
    return Timing(*map(float, done.stdout.split()[-2:]))


def versus(theirs: float | None, ours: float) -> str:
    return "not measured" if theirs is None else f"{theirs:.2f} s ({theirs / ours:.2f}x)"


def ffmpeg_main_job(*decoder: object) -> list[object]:
    # The output rate drops frames as the fps filter does, and is in every build of FFmpeg.
    has_fps = " fps " in run("ffmpeg", "-v", "quiet", "-filters")
    filters = ["-vf", "fps=1,scale=398:224"] if has_fps else ["-r", 1, "-vf", "scale=398:224"]
    return [*FFMPEG, *decoder, *filters, "-pix_fmt", "rgb24", "-f", "null", "-"]


def on_cpu(folder: Path, threads: int) -> None:
    """With one thread the figures are CPU time, and with more they are wall-clock time."""

    def seconds(timing: Timing) -> float:
        return timing.cpu if threads == 1 else timing.wall

    rows = []
    repeats = 2 if threads == 1 else 1
    for name in SIZES:
        length = (8 if name == "h264_2160p" else 24) * (1 if threads == 1 else 3)
        path = looped(name, length, folder)
        read = [VP, "run", "--device", "cpu", "--threads", threads, "video.read", path]
        decoder = ["-threads", threads, "-filter_threads", threads, "-i", path]
        commands: list[list[object]] = [
            [*read, *MAIN_JOB],
            ffmpeg_main_job(*decoder),
            read,
            [*FFMPEG, *decoder, "-f", "null", "-"],
        ]
        job, their_job, every, their_every = (
            seconds(time_command(*command, repeats=repeats)) for command in commands
        )
        ours, codec = (peer(module, path, threads) for module in ("vp", "torchcodec"))
        main = [f"{job:.2f} s", versus(their_job, job)]
        assert ours, "the Python package has not been built"
        main += [f"{seconds(ours):.2f} s", versus(codec and seconds(codec), seconds(ours))]
        rows.append([f"{name}, {length} s", *main, f"{every:.2f} s", versus(their_every, every)])
    header = ["clip", "main job: vp", "ffmpeg", "in Python: vp", "torchcodec"]
    header += ["every frame: vp", "ffmpeg"]
    table(f"CPU, {threads} thread(s)", header, rows)


def cuda_rates(paths: list[Path]) -> tuple[float, float]:
    """Frames a second with the making of decoders included, and once they are all made."""
    import vp

    marks = [(time.perf_counter(), 0)]
    with vp.Pipeline(vp.ops.video.read(paths), device="cuda") as pipeline:
        for batch in pipeline:
            marks.append((time.perf_counter(), marks[-1][1] + len(batch)))
    (start, _), (later, before), (end, frames) = marks[0], marks[len(marks) // 3], marks[-1]
    return frames / (end - start), (frames - before) / (end - later)


def engine_rate(name: str, folder: Path) -> float:
    codec = name.split("_")[0]
    raw = folder / "raw"
    annex_b = ["-c", "copy", "-bsf:v", f"{codec}_mp4toannexb", "-f", "rawvideo"]
    run(*FFMPEG, "-i", source(name), *annex_b, raw)
    return float(run(BUILD / "bench/bench_video_engines", codec, raw))


def on_cuda(folder: Path) -> None:
    cuda_rates([source("h264_360p")] * 2)  # starts CUDA
    rows = []
    for name in SIZES:
        limit = engine_rate(name, folder)
        # Enough video to keep the engines busy for some seconds.
        length = round(limit * (12 if name == "h264_1080p" else 3) / RATE)
        runs = [(f"one file of {length} s", length, 1)]
        if "1080p" in name:
            runs.append(("200 files of 5 s", 5, 200))
        for label, seconds, files in runs:
            rates = cuda_rates([looped(name, seconds, folder)] * files)
            shares = [f"{rate:.0f} ({rate / limit:.0%})" for rate in rates]
            rows.append([name, label, f"{limit:.0f}", *shares])
    table("CUDA, frames a second", ["clip", "input", "all engines", "vp", "vp, steady"], rows)

    length = 240
    path = looped("h264_1080p", length, folder)
    ours = time_command(
        VP, "run", "--device", "cuda", "video.read", path, *MAIN_JOB, repeats=2
    ).wall
    cuvid = ffmpeg_main_job("-c:v", "h264_cuvid", "-i", path)
    others = {"ffmpeg with h264_cuvid": time_command(*cuvid, repeats=1)}
    peers = {module: peer(module, path) for module in ("PyNvVideoCodec", "nvidia.dali")}
    rows = [[name, versus(t and t.wall, ours)] for name, t in (others | peers).items()]
    title = f"CUDA, main job on {length} s of h264_1080p, start-up included"
    table(title, ["program", "time"], [["vp", f"{ours:.2f} s"], *rows])


def peak_megabytes(*words: object) -> str:
    command = [VP, "run", "--device", "cpu", "--threads", 2, "video.read", *words]
    child = subprocess.Popen([str(word) for word in command], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return f"{usage.ru_maxrss / 1024:.0f} MB"


def memory(folder: Path) -> None:
    rows = []
    for files in (100, 10_000):
        listing = folder / "list.txt"
        listing.write_text(f"{source('h264_90p')}\n" * files)
        rows.append([f"{files} files, fps=1", peak_megabytes(f"list={listing}", "fps=1")])
    for minutes in (1, 120):
        path = looped("h264_90p", 60 * minutes, folder)
        run(*FFMPEG, "-i", path, "-c", "copy", folder / "long.mkv")
        rows.append([f"{minutes} min of MP4, every frame", peak_megabytes(path)])
        rows.append([f"{minutes} min of MKV, every frame", peak_megabytes(folder / "long.mkv")])
    table("Peak resident memory, 160x90", ["input", "vp"], rows)


def main(parts: list[str]) -> None:
    print(f"\n## video\n\n{machine()}; {run('ffmpeg', '-version').split(' Copyright')[0]}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "cuda" in parts and have_gpu():
            on_cuda(folder)
        elif "cuda" in parts:
            missing("CUDA", "no usable GPU")
        if "cpu" in parts:
            on_cpu(folder, 1)
        if "cores" in parts:
            on_cpu(folder, len(os.sched_getaffinity(0)))
        if "memory" in parts:
            memory(folder)


if __name__ == "__main__":
    main(sys.argv[1:] or ["cpu", "cores", "cuda", "memory"])
