"""The io plugin's writers, beside NumPy and Python's csv module. Every peer syncs its file too."""

import csv
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from _common import BUILD, VP, best_of, machine, run, table, write_y4m

FRAMES = 1000
ROWS = 200_000


def vp_run(video: Path, *words: object) -> Callable[[], object]:
    return lambda: run(VP, "run", "--device", "cpu", "video.read", video, *words)


def arrays(folder: Path) -> list[str]:
    """Items the size of CLIP's tensors. One frame is repeated, so that reading costs nothing."""
    video, out = folder / "large.y4m", folder / "out.npy"
    write_y4m(video, 1, 896, 448)
    stack = np.ones((FRAMES, 672, 896), np.uint8)

    def save() -> None:
        with out.open("wb") as file:
            np.save(file, stack)
            os.fsync(file.fileno())

    ours = best_of(vp_run(video, f"count={FRAMES}", "!", "io.write_npy", out))
    assert np.load(out, mmap_mode="r").shape == stack.shape
    peer = best_of(save)
    times = [f"{timing.wall:.2f} s, {timing.cpu:.2f} s of CPU" for timing in (ours, peer)]
    return ["io.write_npy, 602 MB, the whole command", *times, f"numpy.save {np.__version__}"]


def rows(folder: Path) -> list[str]:
    video, out = folder / "small.y4m", folder / "out.csv"
    write_y4m(video, ROWS, 2, 2)
    content = [(str(video), index, index * 1001 / 30000) for index in range(ROWS)]

    def save() -> None:
        with out.open("w", newline="") as file:
            csv.writer(file).writerows(content)
            file.flush()
            os.fsync(file.fileno())

    ours = best_of(vp_run(video, "!", "io.write_table", out)).cpu - best_of(vp_run(video)).cpu
    times = [f"{seconds / ROWS * 1e6:.2f} µs a row" for seconds in (ours, best_of(save).cpu)]
    return ["io.write_table, CPU time added", *times, "csv.writer"]


def main() -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        results = [arrays(Path(folder)), rows(Path(folder))]
    table(f"Writers ({machine()})", ["work", "vp", "peer", "which peer"], results)


if __name__ == "__main__":
    main()
