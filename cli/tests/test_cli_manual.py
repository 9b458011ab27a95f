"""The commands in docs/cli.md, and the demo's contact sheet of what they write."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]


@pytest.fixture
def manual_was_followed(build_dir, tmp_path, y4m):
    (tmp_path / "clips").mkdir()
    y4m(tmp_path / "clips/black.mp4", [16] * 30)
    y4m(tmp_path / "clips/grey.mp4", [126])
    commands = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/cli.md").read_text(), re.DOTALL)
    env = {**os.environ, "PATH": f"{build_dir}/bin:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", "".join(commands)], cwd=tmp_path, env=env, check=True)
    return tmp_path


def test_the_manuals_jobs_agree(manual_was_followed):
    whole = np.load(manual_was_followed / "frames.npy")
    assert whole.shape == (3, 3, 224, 224)
    np.testing.assert_array_equal(np.load(manual_was_followed / "out/00000.npy"), whole)


def test_the_contact_sheet_shows_the_frames(manual_was_followed):
    tool = [sys.executable, ROOT / "tools/contact_sheet.py"]
    subprocess.run(
        [*tool, "frames.npy", "frames.csv", "a.png"], cwd=manual_was_followed, check=True
    )
    sheet = Image.open(manual_was_followed / "a.png")
    centres = [sheet.getpixel((sheet.width * sixth // 6, 100)) for sixth in (1, 3, 5)]
    assert centres == [(0, 0, 0), (0, 0, 0), (128, 128, 128)]
