"""The files that vp 1.0 stored still open, and still mean the same."""

import csv
import hashlib
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

FORMAT_1 = Path(__file__).parents[1] / "format-1"
DIGEST = "d78ce6a4744177b0ce95c725aef2337b269d5efddb374aaa543339146b3c40b9"
JOB = (
    "video.read in fps=25 ! image.resize size=2,4 antialias=false"
    " ! io.write_npy out/{part}.npy rows=4 ! io.write_table out/{name}.csv"
)


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """enter(name) works in a copy of that folder."""
    return lambda name: monkeypatch.chdir(shutil.copytree(FORMAT_1 / name, tmp_path / name))


def table(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_they_have_not_been_edited():
    files = sorted(path for path in FORMAT_1.rglob("*") if path.is_file())
    assert hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest() == DIGEST


def test_a_saved_pipeline_with_branches(enter, cli, build_dir):
    enter("pipeline")
    secret = {**os.environ, "VP_SECRET_SHOW_2_TOKEN": "hunter2"}
    plugin = build_dir / "tests/libstored.so"
    cli("run", "--device", "cpu", "--plugin", plugin, "branches.json", env=secret)

    attributes = {
        "flag": "true",
        "whole": "-9007199254740993",
        "number": "0.1",
        "text": 'déjà "vu"\n\\',
        "choice": "two",
        "wholes": "[1,-2]",
        "numbers": "[1e-300,-Infinity,2.0]",
        "texts": '["a,b",""]',
        "token": "hunter2",
    }
    rows = table("shown.csv")
    assert [row["index"] for row in rows] == ["0", "2", "4"]
    assert {name: rows[0][name] for name in attributes} == attributes

    levels = np.array([16, 235, 126])
    assert np.fromfile("clip.raw", np.uint8).reshape(3, 48)[:, 0].tolist() == levels.tolist()
    small = np.load("small.npy")
    assert (small.shape, small.dtype) == ((3, 3, 2, 2), np.float32)
    np.testing.assert_allclose(small.mean(axis=(1, 2, 3)), (levels - 16) / 219 * 2 - 1, atol=0.01)


def test_a_saved_pipeline_with_an_input(build_dir):
    vp = pytest.importorskip("vp")
    vp.load_plugin(build_dir / "tests/libstored.so")
    with vp.Pipeline(vp.Graph.load(FORMAT_1 / "pipeline/fed.json"), device="cpu") as pipe:
        pipe.feed("x", np.arange(3))
        outputs = next(pipe)
    assert list(outputs) == ["shown", "plain"]
    assert list(outputs["shown"].props["whole"]) == [7]
    assert np.from_dlpack(outputs["plain"]).tolist() == [[0, 1, 2]]


def test_an_interrupted_job_goes_on(enter, cli):
    enter("progress")
    finished = {path: path.stat().st_ino for path in Path("out").iterdir()}
    assert sorted(path.name for path in finished) == ["00000.npy", "a 100%.csv", "b.csv"]
    Path("in/a 100%.y4m").write_bytes(bytes(Path("in/a 100%.y4m").stat().st_size))  # is not read

    cli("run", "--device", "cpu", "--resume", "job.progress", *JOB.split())
    assert {path: path.stat().st_ino for path in finished} == finished
    parts = [np.load(path) for path in sorted(Path("out").glob("*.npy"))]
    levels = [part[:, 0, 0].tolist() for part in parts]
    assert levels == [[20, 21, 22, 30], [31, 32, 40, 41], [42, 50]]
    assert [len(table(path)) for path in sorted(Path("out").glob("*.csv"))] == [3, 3, 3, 1]


def test_another_job_is_still_refused(enter, cli):
    enter("progress")
    other = JOB.replace("size=2,4", "size=4,2").split()
    said = cli("run", "--resume", "job.progress", *other, status=2).stderr
    assert "the pipeline has changed" in said


def test_the_sizes_of_its_inputs_still_count(enter, cli):
    enter("progress")
    os.truncate("in/a 100%.y4m", 99)
    said = cli("run", "--resume", "job.progress", *JOB.split(), status=2).stderr
    assert "'in/a 100%.y4m' has changed" in said


def test_an_interrupted_loop_goes_on(enter, capfd):
    vp = pytest.importorskip("vp")
    enter("loop")
    frames = vp.ops.video.read("in", on_error="skip")
    with vp.Pipeline(frames, device="cpu", resume="loop.progress") as pipe:
        assert [batch.props["path"] for batch in pipe] == [["in/d.y4m"] * 2]
    assert "an earlier run skipped 'in/b.y4m'" in capfd.readouterr().err
