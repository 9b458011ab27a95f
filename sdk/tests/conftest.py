"""Building against the SDK as a user would."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def shell(build_dir):
    """shell(script, cwd) runs commands as typed, with a prefix's vp and pkg-config files."""

    def run(script, cwd, prefix=build_dir, **variables):
        env = {
            **os.environ,
            "PATH": f"{prefix / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
            **variables,
        }
        command = ["bash", "-ec", script]
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def video(clip):
    """Two seconds, of 32 frames."""
    source = "testsrc2=size=176x144:rate=16:duration=2"
    return clip("manual.mp4", "-f", "lavfi", "-i", source, "-pix_fmt", "yuv420p")


@pytest.fixture
def scale_plugin(build_dir, tmp_path):
    """scale_plugin(*edits) builds the C template with each (old, new) replaced, by one cc line."""

    def build(*edits, name="mine", folder=".", flags=()):
        code = (ROOT / "sdk/templates/c/plugin.c").read_text().replace("@NAME@", name)
        for old, new in edits:
            assert old in code
            code = code.replace(old, new, 1)
        library = tmp_path / folder / f"lib{name}.so"
        library.parent.mkdir(exist_ok=True)
        command = ["cc", "-shared", "-fPIC", f"-I{build_dir / 'include'}", "-xc", "-", *flags]
        subprocess.run([*command, "-o", library], input=code, text=True, check=True)
        return library

    return build
