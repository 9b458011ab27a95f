"""The example plugins build as their users would build them, pass vp check, and do their job."""

import csv
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CMAKE = "cmake -B build && cmake --build build"
CLEAN = "0 failed, 0 skipped, 0 warnings"


@pytest.fixture(scope="module")
def build(shell, tmp_path_factory):
    def copy_and_build(name, script, tool="cc"):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
        ignore = shutil.ignore_patterns("build", "target", "*.db")
        folder = shutil.copytree(
            EXAMPLES / name, tmp_path_factory.mktemp(name) / name, ignore=ignore
        )
        shell(script, folder)
        return folder

    return copy_and_build


def check(cli, folder, library, *options):
    return cli("check", library, "--fixtures", "fixtures.json", *options, cwd=folder).stdout


@pytest.mark.parametrize("name", ["brightness", "clamp"])
def test_the_smallest_plugins(name, build, cli):
    folder = build(name, "cmake -B build -DVP_CUDA_ARCHS=75 && cmake --build build")
    assert CLEAN in cli("check", folder / f"build/lib{name}.so", "--device", "cpu").stdout


def test_the_host(build, shell, y4m):
    folder = build("host", CMAKE)
    y4m(folder / "a.y4m", [16])
    assert shell("build/example_host a.y4m cpu", folder).startswith("0.000 s: mean -1.6")


def test_scene_cuts(build, cli, tmp_path):
    plugin = build("scene_cuts", CMAKE) / "build/libscenes.so"
    assert CLEAN in cli("check", plugin).stdout

    for name, levels in {"a.y4m": [20, 22, 200, 199], "b.y4m": [20, 120]}.items():
        frames = b"".join(b"FRAME\n" + bytes([level]) * (64 * 48 * 3 // 2) for level in levels)
        (tmp_path / name).write_bytes(b"YUV4MPEG2 W64 H48 F25:1 C420jpeg\n" + frames)
    chain = "video.read a.y4m b.y4m ! scenes.cuts ! io.write_table cuts.csv"
    cli("run", "--plugin", plugin, "--batch-size", 2, *chain.split(), cwd=tmp_path)
    rows = list(csv.DictReader((tmp_path / "cuts.csv").read_text().splitlines()))
    cuts = [(row["path"], row["index"]) for row in rows if row["cut"] == "true"]
    assert cuts == [("a.y4m", "2"), ("b.y4m", "1")]
    assert float(rows[1]["difference"]) == pytest.approx(2 / 255)


@pytest.fixture(scope="module")
def loader(build):
    folder = build("sqlite_loader", CMAKE)
    database = sqlite3.connect(folder / "example.db")
    database.executescript((folder / "example.sql").read_text())
    records = [(n, n * 2, 2, 1 + n % 3, bytes([n]) * 6 * (1 + n % 3)) for n in range(100, 200)]
    database.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?)", records)
    database.commit()
    database.close()
    return folder


def test_the_loader_passes_the_check(loader, cli):
    assert CLEAN in check(cli, loader, "build/librecords.so")


def test_the_loader_keeps_order_and_drops_a_missing_record_from_both_outputs(loader):
    vp = pytest.importorskip("vp")
    vp.load_plugin(loader / "build/librecords.so")
    image, label = vp.ops.records.fetch(vp.input("id"), database=str(loader / "example.db"))
    ids = list(range(199, 99, -1))
    seen = []
    with vp.Pipeline(image, label, batch_size=4, threads=4, device="cpu", skip_failed=True) as pipe:
        pipe.feed("id", [np.array(n, np.int64) for n in [*ids[:50], 5000, *ids[50:]]])
        pipe.end()
        for images, labels in pipe:
            seen += [
                (np.asarray(a).max(), int(np.asarray(b)))
                for a, b in zip(images, labels, strict=True)
            ]
        assert ["no record 5000" in failure["error"] for failure in pipe.failures()] == [True]
    assert seen == [(n, n * 2) for n in ids]


@pytest.fixture(scope="module")
def blas(build):
    script = "cmake -B build -DCMAKE_CUDA_ARCHITECTURES=75-virtual && cmake --build build"
    return build("cuda_library", script, tool="nvcc")


def test_the_cuda_library_plugin(blas, cli, device):
    assert CLEAN in check(cli, blas, "build/libblas.so", "--device", device)


def test_rust(build, cli):
    folder = build("rust", "cargo build --offline --target-dir target", tool="cargo")
    assert CLEAN in check(cli, folder, "target/debug/librusty.so")


def test_tcc(build, cli):
    (line,) = [
        text for text in (EXAMPLES / "tcc/tiny.c").read_text().splitlines() if "-shared" in text
    ]
    assert CLEAN in check(cli, build("tcc", line.removeprefix("//"), tool="tcc"), "libtiny.so")
