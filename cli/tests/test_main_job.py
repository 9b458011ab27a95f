"""The main job, against FFmpeg's accurate RGB put through Pillow and CLIP's normalisation."""

import csv
import functools
import os
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

MEAN = np.array([0.48145466, 0.4578275, 0.40821073]).reshape(3, 1, 1)
STD = np.array([0.26862954, 0.26130258, 0.27577711]).reshape(3, 1, 1)
WIDTH, HEIGHT = 1280, 720
FRAMES = [0, 25, 50, 75, 100, 125]


@pytest.fixture(params=["generated", "bigbuckbunny"])
def video(request, clip):
    """720p at 25 frames a second, a little over 5 seconds long."""
    if request.param == "bigbuckbunny":
        return request.getfixturevalue("data_dir") / "video/bigbuckbunny.mp4"
    # The colours turn, so that a neighbouring frame cannot pass for the right one.
    source = f"testsrc2=size={WIDTH}x{HEIGHT}:rate=25,hue=h=n*7:s=0.5,eq=contrast=0.8"
    encoding = "-frames:v 132 -preset veryfast -crf 34 -g 60 -pix_fmt yuv420p -colorspace bt709"
    return clip("main_job.mp4", "-f", "lavfi", "-i", source, *encoding.split())


def job(video, device):
    return [
        *["run", "--device", device, "video.read", video, "fps=1"],
        *["!", "image.preprocess", "preset=clip"],
        *["!", "io.write_npy", "frames.npy", "!", "io.write_table", "frames.csv"],
    ]


def levels(folder):
    tensors = np.load(folder / "frames.npy")
    assert (tensors.shape, tensors.dtype) == ((6, 3, 224, 224), np.float32)
    return (tensors * STD + MEAN) * 255


@functools.cache
def reference(video):
    options = "-fps_mode passthrough -pix_fmt rgb24 -sws_flags bicubic+accurate_rnd+full_chroma_int"
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", video, *options.split()]
    width = int(224 * WIDTH / HEIGHT)
    left = (width - 224) // 2
    wanted = []
    with subprocess.Popen([*command, "-f", "rawvideo", "-"], stdout=subprocess.PIPE) as ffmpeg:
        for index, rgb in enumerate(iter(lambda: ffmpeg.stdout.read(WIDTH * HEIGHT * 3), b"")):
            if index in FRAMES:
                frame = Image.frombytes("RGB", (WIDTH, HEIGHT), rgb)
                wanted.append(np.asarray(frame.resize((width, 224), Image.Resampling.BICUBIC)))
    return np.stack(wanted)[:, :, left : left + 224].transpose(0, 3, 1, 2)


def worst_frame(a, b):
    assert a.shape == b.shape
    worst = np.abs(a - b).mean(axis=(1, 2, 3)).max()
    print(f"the worst frame is {worst:.3f} levels off")
    return worst


def test_tensors_are_within_one_level_of_the_reference(cli, video, device, tmp_path):
    done = cli(*job(video, device), cwd=tmp_path)
    assert worst_frame(levels(tmp_path), reference(video)) < 1
    with (tmp_path / "frames.csv").open() as table:
        rows = [(r["path"], int(r["index"]), float(r["time"])) for r in csv.DictReader(table)]
    assert rows == [(str(video), index, index / 25) for index in FRAMES]
    assert sorted(os.listdir(tmp_path)) == ["frames.csv", "frames.npy"]
    assert done.stdout == ""
    # A fall back to decoding on the CPU would add a note.
    (summary,) = done.stderr.splitlines()
    assert "6 items" in summary
    assert f"on {device}" in summary


@pytest.mark.gpu
def test_cuda_agrees_with_the_cpu(cli, video, tmp_path):
    cli(*job(video, "cpu"), cwd=tmp_path)
    on_cpu = levels(tmp_path)
    cli(*job(video, "cuda"), cwd=tmp_path)
    assert np.abs(levels(tmp_path) - on_cpu).max() <= 1.001


@pytest.mark.gpu
def test_it_is_clean_under_compute_sanitizer(build_dir, video, tmp_path):
    tool = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    assert tool, "compute-sanitizer is missing; it comes with the CUDA toolkit"
    command = [tool, "--error-exitcode=9", build_dir / "bin/vp", *job(video, "cuda")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ERROR SUMMARY: 0 errors" in done.stdout
    assert worst_frame(levels(tmp_path), reference(video)) < 1
