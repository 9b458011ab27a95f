"""Binaries built from older and from later headers, on today's runtime."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

GATE = Path(__file__).resolve().parents[1]
TODAY = GATE.parents[1] / "include"
RELEASES = {path.name: path for path in GATE.glob("baseline/*.*")}
AGES = [*RELEASES, "short", "later"]
RIGHT = f"11 12 seen=1 rows=1 cap={1 << 24}\n"


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """Today's headers as a later minor version might have them: with longer structs."""
    include = shutil.copytree(TODAY, tmp_path_factory.mktemp("later") / "include")
    for path in include.glob("vp_abi/*.h"):
        text = re.sub(
            r"^(\} vp_(?!error|value|view)\w+;)",
            r"int64_t later[5];\n\1",
            path.read_text(),
            flags=re.M,
        )
        path.write_text(re.sub(r"(#define VP_ABI_MINOR) \d+", r"\1 999", text))
    return include


@pytest.fixture(scope="module")
def ages(later):
    return {
        "today": [f"-I{TODAY}"],
        "short": [f"-I{TODAY}", "-DCUT_SHORT"],
        "later": [f"-I{later}"],
        **{version: [f"-I{include}"] for version, include in RELEASES.items()},
    }


@pytest.fixture
def run(build_dir, tmp_path):
    def build_and_run(plugin_flags, host_flags):
        plugin, host, lib = tmp_path / "libaged.so", tmp_path / "host", build_dir / "lib"
        shared = ["-shared", "-fPIC", GATE / "versions/plugin.c", "-o", plugin]
        linked = [GATE / "versions/host.c", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lvp", "-o", host]
        subprocess.run(["cc", *plugin_flags, *shared], check=True)
        subprocess.run(["cc", *host_flags, *linked], check=True)
        done = subprocess.run([host, plugin], capture_output=True, text=True, timeout=60)
        assert done.returncode in (0, 1), f"the host died of signal {-done.returncode}"
        return done.stdout

    return build_and_run


@pytest.mark.parametrize("age", AGES)
def test_a_plugin_of_another_age_runs(age, ages, run):
    assert run(ages[age], ages["today"]) == RIGHT


@pytest.mark.parametrize("age", AGES)
def test_a_host_of_another_age_runs(age, ages, run):
    assert run(ages["today"], ages[age]) == RIGHT


def test_a_plugin_that_targets_a_later_version_is_refused(ages, run):
    assert "1.999" in run([*ages["later"], "-DVP_ABI_TARGET=999"], ages["today"])


def test_a_plugin_that_needs_a_later_extension_is_refused(ages, run):
    assert "vp.teleport/1" in run([*ages["later"], '-DNEEDS="vp.teleport/1"'], ages["today"])


def test_a_plugin_that_needs_a_present_extension_runs(ages, run):
    assert run([*ages["later"], "-DNEEDS=VP_EXT_RESUME"], ages["today"]) == RIGHT


def test_the_guard_page_faults(tmp_path):
    code = (
        '#include "fence.h"\nint main(void) { return ((volatile char *)fence("12345678", 8))[8]; }'
    )
    command = ["cc", f"-I{GATE / 'versions'}", "-xc", "-", "-o", tmp_path / "reader"]
    subprocess.run(command, input=code, text=True, check=True)
    assert subprocess.run([tmp_path / "reader"]).returncode < 0
