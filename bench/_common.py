"""What the benchmark scripts share: paths, clips, timing and tables."""

import os
import platform
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("VP_BUILD", ROOT / "build")).resolve()
DATA = Path(os.environ.get("VP_DATA", ROOT.parent / "shared/data"))
CLIPS = Path(os.environ.get("VP_CLIPS", BUILD / "clips"))
VP = BUILD / "bin/vp"

# So that a script imports the package of this build.
sys.path.insert(0, str(BUILD / "python"))


class Timing(NamedTuple):
    """Seconds. `cpu` counts every thread, and child processes."""

    wall: float
    cpu: float


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def best_of(work: Callable[[], object], repeats: int = 3) -> Timing:
    """The least wall-clock time and the least CPU time of several runs."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), _cpu_seconds()
        work()
        runs.append(Timing(time.perf_counter() - wall, _cpu_seconds() - cpu))
    return Timing(min(t.wall for t in runs), min(t.cpu for t in runs))


def run(*command: object) -> str:
    """Runs a command and returns its output; a failure ends the benchmark."""
    words = [str(word) for word in command]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def time_command(*command: object, repeats: int = 3) -> Timing:
    return best_of(lambda: run(*command), repeats)


def clip(name: str, *ffmpeg_arguments: object) -> Path:
    """The path of a clip, which is encoded only if it is not cached."""
    path = CLIPS / name
    if not path.exists():
        CLIPS.mkdir(parents=True, exist_ok=True)
        partial = CLIPS / f".{os.getpid()}.{name}"
        run("ffmpeg", "-y", "-v", "error", *ffmpeg_arguments, partial)
        partial.rename(path)
    return path


def write_y4m(path: Path, frames: int, width: int, height: int) -> None:
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{width} H{height} F30000:1001 C420\n".encode())
        file.write((b"FRAME\n" + os.urandom(width * height * 3 // 2)) * frames)


def have_gpu() -> bool:
    return subprocess.run([VP, "doctor", "--require-gpu"], capture_output=True).returncode == 0


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table."""
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)


def missing(what: str, why: str) -> None:
    print(f"\nNot measured: {what} ({why}).", flush=True)
