"""Follows each guide as a reader would: writes its files, applies its diffs, runs its commands."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")


def follow(page, shell, folder):
    """A file's name comes right before its block, and a `text` block is the last output."""
    blocks = re.findall(
        r"(?:`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S
    )
    said = ""
    for name, language, code in blocks:
        if language == "sh":
            said = shell(code, folder)
        elif language == "text":
            assert said.endswith(code)
        elif language == "diff":
            subprocess.run(["patch", "-p0", "-F0"], input=code, text=True, cwd=folder, check=True)
        elif language != "console":
            assert name, f"a block of {language} in {page} has no file name"
            (folder / name).write_text(code)
    return said


@needs_nvcc
def test_writing_a_plugin(shell, device, tmp_path):
    assert " 0 failed" in follow("plugins.md", shell, tmp_path)
    shell(
        f"vp check mask/build/libmask.so --fixtures mask/fixtures.json --require {device}", tmp_path
    )


@needs_nvcc
def test_embedding(shell, device, tmp_path):
    follow("embedding.md", shell, tmp_path)
    assert (tmp_path / "stream").exists()
    if device == "cuda":
        assert shell("./stream", tmp_path) == "0 4 8\n"


def test_checking_in_ci(shell, tmp_path):
    assert "passed   compatible" in follow("abi.md", shell, tmp_path)
