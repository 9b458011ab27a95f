"""The examples, a real model's view of vp's frames, and video from Python."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from probe_marks import needs
from probe_support import run_child

import vp

EXAMPLES = Path(__file__).parents[2] / "examples/python"


def test_a_video_is_a_str_a_path_or_its_bytes(short_video, device):
    def frames(source):
        batch = next(vp.Pipeline(vp.ops.video.read(source, fps=1), batch_size=8, device=device))
        return batch.numpy(), batch.props["time"]

    pixels, times = frames(str(short_video))
    assert (pixels.shape, times) == ((2, 270, 320), [0, 1])
    np.testing.assert_array_equal(frames(short_video)[0], pixels)
    np.testing.assert_array_equal(frames(short_video.read_bytes())[0], pixels)
    mixed, times = frames(
        [short_video.read_bytes(), short_video, bytearray(short_video.read_bytes())]
    )
    np.testing.assert_array_equal(mixed, np.concatenate([pixels] * 3))
    with pytest.raises(vp.FileError, match=r"missing\.mp4"):
        frames("missing.mp4")


@needs("torch")
def test_the_dataset_gives_each_frame_once(short_video, tmp_path):
    paths = [shutil.copy(short_video, tmp_path / f"{name}.mp4") for name in "abc"]
    code = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    done = run_child(code, EXAMPLES / "video_dataset.py", *paths, quiet=False)
    assert done.stdout.splitlines() == [f"{path}: 4 frames" for path in paths]


# ---- With the model


@pytest.fixture(scope="module")
def example():
    pytest.importorskip("transformers")
    sys.path.insert(0, str(EXAMPLES))
    return importlib.import_module("find_frame")


@pytest.fixture(scope="module")
def model(example):
    try:
        return example.AutoModel.from_pretrained(example.MODEL)
    except OSError as error:
        pytest.skip(f"{example.MODEL} could not be fetched: {error}")


def reference_frame(path, index, picture):
    """The frame as FFmpeg converts it at its most exact, told where H.264's chroma lies."""
    scale = "scale=flags=bicubic+accurate_rnd+full_chroma_int:in_h_chr_pos=0:in_v_chr_pos=128"
    options = ["-vf", f"select=eq(n\\,{index}),{scale}", "-pix_fmt", "rgb24"]
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", path, *options, "-frames:v", "1", picture]
    subprocess.run(command, check=True)
    return picture


@pytest.mark.parametrize("name", ["nasa_13013.mp4", "bigbuckbunny.mp4"])
def test_embeddings_match_those_from_the_models_own_processor(
    example, model, data_dir, tmp_path, name
):
    from transformers import AutoImageProcessor

    path, indices = data_dir / "video" / name, [5, 60, 110]
    pictures = [reference_frame(path, index, tmp_path / f"{index}.png") for index in indices]
    processor = AutoImageProcessor.from_pretrained(example.MODEL)
    theirs = processor([example.Image.open(each) for each in pictures], return_tensors="pt")

    frames = vp.ops.video.read(path, indices=indices)
    ours = next(vp.Pipeline(vp.ops.image.preprocess(frames, preset="dinov2")))
    cosines = (example.embed(model, ours) * example.embed(model, theirs.pixel_values)).sum(dim=1)
    assert cosines.min() >= 0.999, cosines


def test_the_search_finds_the_frame(
    example, model, data_dir, short_video, tmp_path, monkeypatch, capsys
):
    path = data_dir / "video/nasa_13013.mp4"
    query = reference_frame(path, 180, tmp_path / "query.jpg")
    monkeypatch.setattr(sys, "argv", ["", str(query), str(short_video), str(path), "--fps", "0.5"])
    example.main()
    assert capsys.readouterr().out.startswith(f"{path} at 5.97 s")
