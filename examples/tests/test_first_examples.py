"""The small plugin, the CUDA plugin and the C host."""

import csv
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
LEVELS = range(16, 236, 4)
TO_CLIP = ["fps=1", "!", "image.preprocess", "preset=clip"]


@pytest.fixture
def video(y4m, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return y4m("a.y4m", LEVELS, 64, 48)


def test_brightness_builds_with_one_command(cli, video, device):
    source = ROOT / "examples/brightness/brightness.c"
    flags = ["-shared", "-fPIC", "-O2", f"-I{ROOT}/include"]
    subprocess.run(["cc", *flags, source, "-o", "libbrightness.so"], check=True)
    chain = f"video.read {video} ! brightness.measure ! io.write_table -".split()
    done = cli("run", "--device", device, "--plugin", "libbrightness.so", *chain)
    rows = csv.DictReader(done.stdout.splitlines())
    assert [float(row["brightness"]) for row in rows] == list(LEVELS)


def test_clamp(cli, build_dir, video, device):
    chain = "! io.write_npy in.npy ! clamp.between low=-1 high=0.5 ! io.write_npy out.npy".split()
    plugin = build_dir / "examples/libclamp.so"
    cli("run", "--device", device, "--plugin", plugin, "video.read", video, *TO_CLIP, *chain)
    before = np.load("in.npy")
    assert before.min() < -1 < 0.5 < before.max()
    np.testing.assert_array_equal(np.load("out.npy"), before.clip(-1, 0.5))


def test_the_host_gets_what_the_command_writes(cli, build_dir, video, device):
    cli("run", "--device", device, "video.read", video, *TO_CLIP, "!", "io.write_npy", "a.npy")
    means = np.load("a.npy").mean(axis=(1, 2, 3), dtype=np.float64)
    host = build_dir / "examples/example_host"
    lines = subprocess.check_output([host, video, device], text=True).splitlines()
    assert lines == [f"{second}.000 s: mean {means[second]:.5f}" for second in range(3)]
    assert subprocess.run([host, "none.mp4", device], capture_output=True).returncode == 1
