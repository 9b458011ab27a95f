"""What every Python test shares.

VP_BUILD        the build tree (default: build/)
VP_DATA         real videos and reference scores (default: ../shared/data); optional
VP_CLIPS        a cache of generated clips (default: $VP_BUILD/clips)
VP_REQUIRE_GPU  1: tests marked `gpu` fail without a GPU, where they would be skipped
"""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent
BUILD = Path(os.environ.get("VP_BUILD", ROOT / "build")).resolve()
DATA = Path(os.environ.get("VP_DATA", ROOT.parent / "shared/data")).resolve()
CLIPS = Path(os.environ.get("VP_CLIPS", BUILD / "clips")).resolve()
PROGRAM = BUILD / "bin/vp"

# Test modules and their children read the same values, and import the package just built.
os.environ.update(VP_BUILD=str(BUILD), VP_DATA=str(DATA), VP_CLIPS=str(CLIPS))
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(BUILD / "python"), os.environ.get("PYTHONPATH")])
)
sys.path.insert(0, str(BUILD / "python"))

settings.register_profile("vp", derandomize=True, deadline=None, database=None)
settings.load_profile("vp")


@functools.cache
def why_no_gpu():
    done = subprocess.run([PROGRAM, "doctor", "--require-gpu"], capture_output=True, text=True)
    return done.stderr.strip() if done.returncode else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and why_no_gpu():
        give_up = pytest.fail if os.environ.get("VP_REQUIRE_GPU") == "1" else pytest.skip
        give_up(why_no_gpu())


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Runs a test once for each kind of device."""
    return request.param


@pytest.fixture(scope="session")
def build_dir():
    return BUILD


@pytest.fixture(scope="session")
def data_dir():
    if not DATA.is_dir():
        pytest.skip(f"no test data in {DATA}; set VP_DATA")
    return DATA


@pytest.fixture(scope="session")
def clip():
    """clip(name, *ffmpeg_arguments) gives the path of a clip, encoding it if it is not cached."""

    def make(name, *arguments):
        path = CLIPS / name
        if not path.exists():
            CLIPS.mkdir(parents=True, exist_ok=True)
            partial = CLIPS / f".{os.getpid()}.{name}"
            command = ["ffmpeg", "-nostdin", "-y", "-v", "error", *map(str, arguments), partial]
            subprocess.run(command, check=True)
            partial.rename(path)
        return path

    return make


@pytest.fixture(scope="session")
def cli():
    """cli(*words, status=0) runs `vp`, checks its exit status unless that is None, and returns
    the CompletedProcess, with text. Other keywords go to subprocess.run."""

    def run(*words, status=0, **options):
        options = {"text": True, "capture_output": True, "timeout": 60, **options}
        done = subprocess.run([PROGRAM, *map(str, words)], **options)
        assert status in (None, done.returncode), f"status {done.returncode}: {done.stderr}"
        return done

    return run


@pytest.fixture(scope="session")
def y4m():
    """y4m(path, levels) writes a video at 25 frames a second, with one flat frame for each level
    of luma. It needs no encoder."""

    def write(path, levels, width=32, height=24):
        with open(path, "wb") as file:
            file.write(f"YUV4MPEG2 W{width} H{height} F25:1 Ip A1:1 C420mpeg2\n".encode())
            for level in levels:
                file.write(b"FRAME\n" + bytes([level]) * (width * height))
                file.write(b"\x80" * (width * height // 2))
        return path

    return write


@pytest.fixture
def private_ray(tmp_path):
    """The environment in which a Ray cluster talks to nothing but this machine's loopback."""
    # Unless it finds this file, Ray asks the clouds' metadata services where it is running, even
    # with usage reporting off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps every service on 127.0.0.1
    }
