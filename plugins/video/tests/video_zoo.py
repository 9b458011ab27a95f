"""Small generated videos of every kind that the reader has to get right, with FFmpeg's account of
their frames. Both are cached in VP_CLIPS, so a machine without encoders can run the tests too."""

import functools
import hashlib
import json
import os
import random
import re
import subprocess
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

vp = pytest.importorskip("vp")

FOLDER = Path(os.environ["VP_CLIPS"]) / "video"

H264 = "-c:v libx264 -preset veryfast -crf 35"
HEVC = "-c:v libx265 -preset ultrafast -crf 35"
VP8 = "-c:v libvpx -cpu-used 8 -b:v 40k"
VP9 = "-c:v libvpx-vp9 -cpu-used 5 -b:v 40k"
AV1 = "-c:v libaom-av1 -cpu-used 8 -usage realtime -crf 55"
MPEG2 = "-c:v mpeg2video -q:v 25"
MPEG4 = "-c:v mpeg4 -q:v 25"
# Drops frames unevenly, keeping the times of the rest.
VARIABLE = r"-vf select='not(between(mod(n\,17)\,3\,7))' -fps_mode vfr"
AUDIO = "-f lavfi -i sine=d=2:r=8000 -map 1:a -map 0:v -c:a aac -b:a 8k"


def h264(gop=12, b=3, is_open=False, more=""):
    params = f"keyint={gop}:scenecut=0:bframes={b}:b-adapt=0:open-gop={int(is_open)}{more}"
    return f"{H264} -x264-params {params}"


def hevc(gop=12, b=3, is_open=False, more=""):
    params = f"keyint={gop}:min-keyint={gop}:bframes={b}:open-gop={int(is_open)}{more}"
    return f"{HEVC} -x265-params log-level=none:info=0:rc-lookahead=8:{params}"


class Encode(NamedTuple):
    options: str
    size: str = "160x144"
    frames: int = 50
    rate: str = "25"


class Remux(NamedTuple):
    source: str
    after: str = ""
    before: str = ""


class Join(NamedTuple):
    """Files one after the other, byte for byte."""

    parts: tuple


ZOO = {
    "h264.mp4": Encode(h264()),
    "h264_open.mp4": Encode(h264(is_open=True)),
    "h264_no_b.mov": Encode(h264(b=0)),
    "h264_intra.mp4": Encode(h264(gop=1), frames=8),
    "h264_refresh.mp4": Encode(h264(b=0, more=":intra-refresh=1")),
    "h264_slices.mp4": Encode(h264(more=":slices=3")),
    "h264_no_deblock.mp4": Encode(h264(more=":no-deblock=1"), size="160x150", frames=10),
    "h264_interlaced.ts": Encode(h264(is_open=True, more=":tff=1"), size="160x160"),
    "h264_long.mp4": Encode(h264(is_open=True), size="64x48", frames=400, rate="30000/1001"),
    "h264_long_wide.mp4": Encode(h264(), size="96x48", frames=200, rate="30000/1001"),
    "h264_long_cut.mp4": Remux("h264_long.mp4", before="-ss 0.7"),
    "h264_long_refresh.mp4": Encode(h264(b=0, more=":intra-refresh=1"), "64x48", 200),
    "h264_long_variable.mp4": Encode(f"{VARIABLE} {h264()}", size="64x48", frames=300),
    "h264_fragments.mp4": Remux("h264_long.mp4", "-movflags frag_keyframe+empty_moov"),
    "h264.mkv": Encode(h264(is_open=True), rate="30"),
    "h264.ts": Remux("h264_open.mp4"),
    "h264.h264": Remux("h264_open.mp4"),
    "h264.avi": Encode(h264()),
    "h264_copied.avi": Remux("h264.mp4", "-bsf:v h264_mp4toannexb"),
    "h264.flv": Remux("h264.mp4"),
    "h264.nut": Remux("h264.mp4"),
    "h264_cut.mp4": Remux("h264.mp4", before="-ss 0.7"),
    "h264_offset.mkv": Remux("h264.mp4", "-output_ts_offset 1000"),
    "h264_audio_first.mp4": Encode(f"{AUDIO} {h264()}"),
    "h264_cropped.mp4": Encode(h264(more=":crop-rect=6,4,10,2")),
    "h264_wide.h264": Encode(h264(), size="200x100", frames=20),
    "h264_resized.h264": Join(("h264.h264", "h264_wide.h264", "h264.h264")),
    "h264_twice.ts": Join(("h264.ts", "h264.ts")),
    "h264_90.mp4": Remux("h264_cropped.mp4", "-metadata:s:v rotate=90"),
    "h264_180.mp4": Remux("h264_cropped.mp4", "-metadata:s:v rotate=180"),
    "h264_270.mp4": Remux("h264_cropped.mp4", "-metadata:s:v rotate=270"),
    "h264_422_10.mp4": Encode(f"-pix_fmt yuv422p10le {h264()}", frames=20),
    "h264_444_odd.mkv": Encode(f"-pix_fmt yuv444p {h264()}", size="161x143", frames=20),
    "h264_rgb.mkv": Encode("-pix_fmt bgr0 -c:v libx264rgb -preset veryfast -crf 40", frames=5),
    "h264_tagged.mp4": Encode(
        "-vf setsar=4/3 -color_range pc -colorspace bt709 -color_primaries bt709 "
        f"-color_trc bt709 {h264()}",
        frames=5,
    ),
    "hevc.mp4": Encode(hevc()),
    "hevc_open.mkv": Encode(hevc(is_open=True)),
    "hevc_open.ts": Remux("hevc_open.mkv"),
    "hevc.hevc": Remux("hevc_open.mkv"),
    "hevc_layers.mp4": Encode(hevc(b=7, gop=20, more=":temporal-layers=1:radl=2")),
    "hevc_long.mp4": Encode(hevc(is_open=True), size="64x64", frames=200),
    "hevc_long_cut.mp4": Remux("hevc_long.mp4", before="-ss 1.1"),
    "hevc_hdr.mp4": Encode(
        "-pix_fmt yuv420p10le -colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084 "
        + hevc(more=":chromaloc=2"),
        size="170x146",
        frames=20,
    ),
    "hevc_hdr_90.mov": Remux("hevc_hdr.mp4", "-metadata:s:v rotate=90"),
    "hevc_444_12.mkv": Encode(f"-pix_fmt yuv444p12le {hevc()}", frames=10),
    "hevc_444.mkv": Encode(f"-pix_fmt yuv444p {hevc()}", frames=10),
    "hevc_gray.mkv": Encode(f"-pix_fmt gray {hevc()}", frames=10),
    "vp8.webm": Encode(f"{VP8} -g 12"),
    "vp9.webm": Encode(f"{VP9} -g 12"),
    "vp9_odd.mp4": Encode(f"{VP9} -g 12", size="161x145", frames=20),
    "vp9_10.ivf": Encode(f"-pix_fmt yuv420p10le {VP9} -g 12", frames=20),
    "av1.mkv": Encode(f"{AV1} -g 12"),
    "mpeg2.ts": Encode(f"{MPEG2} -g 12 -bf 2"),
    "mpeg2.mpg": Encode(f"{MPEG2} -g 12 -bf 2"),
    "mpeg2.m2v": Encode(f"{MPEG2} -g 12 -bf 2"),
    "mpeg4.avi": Encode(f"{MPEG4} -g 12 -bf 2"),
    "mpeg4.mp4": Encode(f"{MPEG4} -g 12 -bf 2"),
    "mpeg4_packed.avi": Encode("-c:v libxvid -q:v 25 -g 12 -bf 2"),
    "mjpeg.avi": Encode("-pix_fmt yuvj422p -c:v mjpeg -q:v 30", size="64x48", frames=10),
    "prores.mov": Encode("-pix_fmt yuv422p10le -c:v prores", size="32x32", frames=5),
    "ffv1.mkv": Encode("-pix_fmt gbrp12le -c:v ffv1 -g 3", size="32x32", frames=8),
    "wmv2.wmv": Encode("-c:v wmv2 -g 12 -q:v 25", size="64x48"),
    "raw.nut": Encode("-c:v rawvideo", size="36x28", frames=6, rate="30000/1001"),
    "raw.y4m": Encode("", size="35x27", frames=12),
    "raw_10.y4m": Encode("-pix_fmt yuv420p10le -strict -1", size="32x24", frames=4),
    "still.jpg": Encode("-pix_fmt yuvj420p", size="75x51", frames=1),
    "still.png": Encode("-pix_fmt rgb24", size="75x51", frames=1),
    "still.tiff": Encode("-pix_fmt rgb24", size="75x51", frames=1),
    "animated.gif": Encode("", size="32x32", frames=5),
    "still_alpha.png": Encode("-pix_fmt rgba", size="75x51", frames=1),
}


def mixture(seed):
    """A file with its container, codec, structure, timing, size and streams drawn at random."""
    pick = random.Random(seed).choice
    codec, boxes = pick(
        [(h264, "mp4 mov mkv ts"), (h264, "mp4 mkv"), (hevc, "mp4 mkv ts"), (None, "webm mp4")]
    )
    box = pick(boxes.split())
    gop = pick([3, 7, 16, 40])
    options = [
        pick(["", AUDIO]) if box != "webm" else "",
        pick(["", VARIABLE]),
        codec(gop, pick([0, 1, 2, 5]), pick([False, True])) if codec else f"{VP9} -g {gop}",
    ]
    size = pick(["160x144", "178x146", "146x202"])
    first = f"mixture_{seed}_whole.{box}"
    after = pick(["", "-output_ts_offset 3.3"])
    if box in ("mp4", "mov"):
        after += " -metadata:s:v rotate=" + pick(["0", "90", "180", "270"])
    before = pick(["", "-ss 0.3"]) if box in ("mp4", "mov") else ""
    return {
        first: Encode(" ".join(options), size, pick([9, 33, 45]), pick(["24", "30000/1001", "15"])),
        f"mixture_{seed}.{box}": Remux(first, f"-map 0 {after}", before),
    }


RECIPES = dict(ZOO)
for seed in range(int(os.environ.get("VP_VIDEO_MIXTURES", "16"))):
    RECIPES.update(mixture(seed))


def tool(*words):
    done = subprocess.run([*map(str, words)], input=b"", capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def ffmpeg(*words):
    return tool("ffmpeg", "-y", "-v", "error", *words)


@functools.cache
def ffmpeg_help():
    return ffmpeg("-h", "full")


NAMES = [name for name in RECIPES if "_whole" not in name]
if "libx264" in ffmpeg_help() and "libxvid" not in ffmpeg_help():  # as in conda-forge's
    NAMES.remove("mpeg4_packed.avi")


def make(recipe, path):
    if isinstance(recipe, Join):
        path.write_bytes(b"".join(video(part).read_bytes() for part in recipe.parts))
    elif isinstance(recipe, Remux):
        source = video(recipe.source)
        before = recipe.before.split()
        angle = re.search(r"rotate=(\d+)", recipe.after)
        if angle and "-display_rotation" in ffmpeg_help():  # which replaced that tag
            before += ["-display_rotation", angle[1]]
        ffmpeg(*before, "-i", source, "-c", "copy", *recipe.after.split(), path)
    else:
        pattern = f"testsrc=s={recipe.size}:r={recipe.rate},trim=end_frame={recipe.frames}"
        pattern += ",scroll=h=0.01,format=yuv420p"
        # A newer FFmpeg takes these from the frames, not from the options.
        for tag, value in re.findall(r"-(color_primaries|color_trc) (\S+)", recipe.options):
            pattern += f",setparams={tag}={value}"
        ffmpeg("-f", "lavfi", "-i", pattern, *recipe.options.split(), "-threads", 1, path)


def cached(name, identity, write):
    path = FOLDER / f"{hashlib.md5(repr(identity).encode()).hexdigest()[:6]}_{name}"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = FOLDER / f".{os.getpid()}.{name}"
        write(partial)
        partial.rename(path)
    return path


def identity(name):
    recipe = RECIPES[name]
    sources = getattr(recipe, "parts", [recipe.source] if isinstance(recipe, Remux) else [])
    return [recipe, *map(identity, sources)]


def video(name):
    """The path of one of the RECIPES."""
    return cached(name, identity(name), lambda path: make(RECIPES[name], path))


class Truth(NamedTuple):
    """What FFmpeg makes of a stream."""

    stream: dict
    md5: list
    key: list
    times: list  # Fractions of a second from the first frame; None unless FFmpeg knows them all


def ask_ffmpeg(path, stream, out):
    fields = "stream:format=format_name:frame=key_frame,best_effort_timestamp"
    probe = ["ffprobe", "-v", "quiet", "-select_streams", stream, "-of", "json"]
    found = json.loads(tool(*probe, "-show_entries", fields, path))
    every_frame = ["-fps_mode", "passthrough", "-noautoscale", "-f", "framemd5", "-"]
    sums = ffmpeg("-flags", "unaligned", "-i", path, "-map", f"0:{stream}", *every_frame)
    md5 = [line.split()[-1] for line in sums.splitlines() if not line.startswith("#")]
    frames = [(frame["key_frame"], frame.get("best_effort_timestamp")) for frame in found["frames"]]
    out.write_text(json.dumps([found["streams"][0] | found["format"], md5, frames]))


@functools.cache
def built_in(what):
    """The names of the "codecs" or "formats" that this machine's FFmpeg can read."""
    lines = map(str.split, tool("ffmpeg", "-v", "quiet", f"-{what}").splitlines())
    return {words[1] for words in lines if len(words) > 1 and words[0].startswith("D")}


@functools.cache
def account(path, stream="v:0"):
    content = hashlib.md5(path.read_bytes()).hexdigest()
    record = cached(
        f"{path.name}.{stream[-1]}.json", content, lambda f: ask_ffmpeg(path, stream, f)
    )
    return json.loads(record.read_text())


def readable(path):
    about = account(path)[0]
    container = about["format_name"].replace("image2", "jpeg_pipe")
    return about["codec_name"] in built_in("codecs") and container in built_in("formats")


def exact_names():
    """The files whose pixels are the same from any decoder, NVDEC included."""
    names = [name for name in NAMES if name.startswith(("h264", "hevc", "vp", "mixture"))]
    return [name for name in names if readable(video(name))]


@functools.cache
def truth(path, stream="v:0"):
    if not readable(path):
        pytest.skip(f"this FFmpeg cannot read {path.name}")
    about, md5, frames = account(path, stream)
    stamps = [stamp for _, stamp in frames]
    times = None
    if None not in stamps and stamps == sorted(set(stamps)):
        times = [(stamp - stamps[0]) * Fraction(about["time_base"]) for stamp in stamps]
    return Truth(about, md5, [bool(key) for key, _ in frames], times)


class Frame(NamedTuple):
    index: int
    time: float
    md5: str


def planes(picture):
    return [plane.numpy() for plane in picture.planes]


def digest(picture):
    return hashlib.md5(b"".join(np.ascontiguousarray(p) for p in planes(picture))).hexdigest()


def frames_of(pipeline):
    return [
        Frame(picture.props["index"], picture.props["time"], digest(picture))
        for batch in pipeline
        for picture in batch
    ]


def pipeline(path, device="cpu", threads=2, **attributes):
    return vp.Pipeline(vp.ops.video.read(path, **attributes), device=device, threads=threads)


def read(path, device="cpu", threads=2, **attributes):
    with pipeline(path, device, threads, **attributes) as frames:
        return frames_of(frames)


def read_skipping(path, device="cpu", threads=2, **attributes):
    with pipeline(path, device, threads, on_error="skip", **attributes) as run:
        return frames_of(run), run.failures()


def pictures(path, device="cpu", **attributes):
    with pipeline(path, device, **attributes) as frames:
        return [picture for batch in frames for picture in batch]
