"""Follows each guide as a reader would: writes its files, applies its diffs, runs its commands."""

import shutil

import pytest
from pages import DOCS, blocks, follow

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")


@needs_nvcc
def test_writing_a_plugin(shell, device, y4m, tmp_path):
    assert "0 failed, 0 skipped, 0 warnings" in follow("plugins.md", shell, tmp_path)
    shell(
        f"vp check mask/build/libmask.so --fixtures mask/fixtures.json --require {device}", tmp_path
    )
    # What the plugin's users type, once they have the library and a video.
    shutil.copy(tmp_path / "mask/build/libmask.so", tmp_path)
    y4m(tmp_path / "clip.mp4", [16, 235])
    page = blocks((DOCS / "plugins.md").read_text())
    (typed,) = [code for _, language, code in page if language == "console"]
    shell(typed, tmp_path)
    assert (tmp_path / "masks.npy").exists()


@needs_nvcc
def test_embedding(shell, device, tmp_path):
    follow("embedding.md", shell, tmp_path)
    assert (tmp_path / "stream").exists()
    if device == "cuda":
        assert shell("./stream", tmp_path) == "0 4 8\n"


def test_checking_in_ci(shell, tmp_path):
    assert "passed   compatible" in follow("abi.md", shell, tmp_path)
