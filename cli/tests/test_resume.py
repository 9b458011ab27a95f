"""Outputs in pieces, and --resume."""

import fcntl
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

# Frames in each input; None is a file that cannot be read.
LENGTHS = [7, 1, None, 30, 10, 10, None, 3, 25, 4] * 3 + [None]
WRITERS = {
    "inputs": "io.write_npy out/{name}.npy ! io.write_table out/{path}.csv",
    "parts": "io.write_npy out/{part}.npy rows=10 ! io.write_table out/{part}.csv rows=7",
    "both": "io.write_raw out/{name}-{part}.raw rows=5 ! io.write_npy out/{part}.npy rows=16",
    "and one file": "io.write_npy out/{name}.npy ! io.write_table out/all.csv",
}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch, y4m):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("out").mkdir()
    for number, length in enumerate(LENGTHS):
        path = Path(f"in/{number:02} %41.y4m")
        if length:
            y4m(path, range(number * 7, number * 7 + length))
        else:
            path.write_text("broken")


def job(writers="parts", read="on_error=skip"):
    line = f"run --device cpu --quiet --batch-size 4 video.read in {read} ! {WRITERS[writers]}"
    return [*line.split(), "--resume", "progress"]


def results():
    # Replacing a file takes a hidden name for an instant, which a kill can catch.
    files = [path for path in Path("out").rglob("*.*") if not path.name.startswith(".vp-")]
    return {path: path.read_bytes() for path in files}


def start_again():
    shutil.rmtree("out")
    Path("out").mkdir()
    Path("progress").write_text("")


def test_pieces_hold_what_one_file_would(cli):
    whole = "video.read in on_error=skip ! io.write_npy whole.npy".split()
    cli("run", *whole)
    cli(*job("parts"))
    parts = [np.load(path) for path in sorted(Path("out").glob("*.npy"))]
    assert [len(part) for part in parts] == [10] * 27
    np.testing.assert_array_equal(np.concatenate(parts), np.load("whole.npy"))
    start_again()
    cli(*job("inputs"))
    pieces = [np.load(path) for path in sorted(Path("out").glob("*.npy"))]
    assert [len(piece) for piece in pieces] == [length for length in LENGTHS if length]
    np.testing.assert_array_equal(np.concatenate(pieces), np.load("whole.npy"))


@pytest.mark.parametrize("writers", WRITERS)
def test_random_kills_change_nothing(cli, build_dir, writers):
    cli(*job(writers))
    expected = results()
    full_size = Path("progress").stat().st_size
    draw = random.Random(writers)
    kills = 0
    for _ in range(3):
        start_again()
        for size in sorted(draw.sample(range(full_size), 5)):
            with subprocess.Popen(
                [build_dir / "bin/vp", *job(writers)], stderr=subprocess.DEVNULL
            ) as process:
                while process.poll() is None and Path("progress").stat().st_size < size:
                    time.sleep(0.0002)
                time.sleep(draw.uniform(0, 0.002))
                process.kill()
            kills += process.returncode == -9
            assert process.returncode in (0, -9)
            assert results().items() <= expected.items(), "a file was named before it was whole"
        cli(*job(writers))
        assert results() == expected
    assert kills


@pytest.mark.parametrize("writers", WRITERS)
def test_any_lost_tail_of_the_progress_file_is_made_good(cli, writers):
    cli(*job(writers))
    expected = results()
    progress = Path("progress").read_bytes()
    header = progress.index(b"\n") + 1
    for size in [*random.Random(0).sample(range(header, len(progress)), 6), len(progress)]:
        for path in expected:
            if bytes(path).replace(b"%", b"%25") + b"\n" not in progress[:size]:
                path.unlink()
        Path("progress").write_bytes(progress[:size])
        cli(*job(writers))
        assert results() == expected


def test_finished_inputs_are_not_read_again(cli, y4m):
    broken = sorted(Path("in").iterdir())
    for path in broken[3:]:
        y4m(path, [1])
    cli(*job("inputs", read=""), "--batch-size=1", status=1)
    finished = results()
    assert len(finished) == 4

    broken[0].write_bytes(bytes(broken[0].stat().st_size))  # would fail if it were read
    y4m(broken[2], [1])
    done = cli(*[word for word in job("inputs", read="") if word != "--quiet"])
    assert "an earlier run finished 2 of the files 'out/{name}.npy'" in done.stderr
    assert finished.items() < results().items()
    assert len(results()) == 2 * len(LENGTHS)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: job(read="on_error=skip fps=5"), "the pipeline has changed"),
        (lambda: job("inputs"), "the pipeline has changed"),
        (lambda: Path("out/00003.csv").unlink(), "'out/00003.csv' is gone"),
        (lambda: Path("in/00 %41.y4m").unlink(), "the files are not those"),
        (lambda: os.truncate("in/03 %41.y4m", 99), "'in/03 %41.y4m' has changed"),
        (lambda: [*job(), "--resume", "out/00000.npy"], "is no progress file"),
        (lambda: "run --resume other video.read in".split(), "no progress to record"),
    ],
)
def test_it_refuses_to_resume_something_else(cli, change, words):
    cli(*job())
    command = change() or job()
    outputs, progress = results(), Path("progress").read_bytes()
    message = cli(*command, status=2).stderr.splitlines()[-1]
    assert words in message
    assert results() == outputs
    assert Path("progress").read_bytes().startswith(progress)


def test_a_run_that_finished_nothing_can_be_corrected(cli):
    cli(*job(read="stream=5"), status=1)
    cli(*job())
    assert results()


def test_no_writer_replaces_the_progress_file(cli):
    cli(*job(), "!", "io.write_table", "./progress", status=2)
    assert Path("progress").read_text() == ""


def test_two_runs_cannot_share_a_progress_file(cli):
    with open("progress", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another run" in cli(*job(), status=2).stderr


def test_a_progress_file_saved_by_a_windows_editor(cli):
    cli(*job())
    before = {path: path.stat().st_ino for path in results()}
    edited = Path("progress").read_text() + "\n"
    Path("progress").write_text(edited, encoding="utf-8-sig", newline="\r\n")
    cli(*job())
    assert {path: path.stat().st_ino for path in results()} == before


def test_a_skipped_input_is_named_again_and_may_be_repaired(cli, y4m):
    cli(*job("inputs"))
    expected = results()
    y4m(Path("in/02 %41.y4m"), [1])
    said = cli(*job("inputs")).stderr
    assert "an earlier run skipped 'in/02 %41.y4m'" in said
    assert said.count("skipped") == LENGTHS.count(None)
    assert results() == expected
