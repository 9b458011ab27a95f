"""The frames are FFmpeg's: the same count, order, pixels, times and tags, on both devices."""

import re
import struct

import numpy as np
import pytest
import video_zoo as zoo
from video_zoo import NAMES, pictures, planes, read, truth, video, vp

REAL = "av1_video.mkv bigbuckbunny.mp4 bt709_full_range.mp4 h264_10bits.mp4 h265_10bits.mp4"
REAL += " h265_video.mp4"
# Their standards leave the rounding of the transform to the decoder.
INEXACT = ("mpeg2video", "mpeg4")


def check_against_ffmpeg(path, device, stream="v:0", **attributes):
    expected = truth(path, stream)
    frames = read(path, device, **attributes)
    assert [frame.index for frame in frames] == list(range(len(expected.md5)))
    if device == "cuda" and expected.stream["codec_name"] in INEXACT:
        for ours, theirs in zip(pictures(path, "cuda"), pictures(path), strict=True):
            for a, b in zip(planes(ours), planes(theirs), strict=True):
                assert np.abs(a.astype(int) - b).mean() < 0.5
    else:
        assert [frame.md5 for frame in frames] == expected.md5
    # Where FFmpeg has no times, or they start anew, the clips were made at 25 frames a second.
    times = expected.times or [index / 25 for index in range(len(frames))]
    assert [frame.time for frame in frames] == pytest.approx(list(map(float, times)), abs=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_generated_files(name, device):
    check_against_ffmpeg(video(name), device)


@pytest.mark.parametrize("name", REAL.split())
def test_real_files(name, device, data_dir):
    check_against_ffmpeg(data_dir / "video" / name, device)


def test_stream_is_ffmpegs_choice_unless_given(device, data_dir):
    path = data_dir / "video/nasa_13013.mp4"
    check_against_ffmpeg(path, device, "3")
    assert [frame.md5 for frame in read(path, device, stream=0)] == truth(path, "0").md5
    with pytest.raises(vp.InputError, match="no video in stream 1; use stream=0 or 3"):
        read(path, stream=1)


@pytest.mark.parametrize(
    ("device", "threads"),
    [("cpu", 1), ("cpu", 3), ("cpu", 16), pytest.param("cuda", 3, marks=pytest.mark.gpu)],
)
def test_files_in_one_run_do_not_affect_each_other(device, threads):
    """Decoders are reused from file to file, and have as many threads as there is use for."""
    paths = [video(name) for name in zoo.exact_names()]
    expected = [md5 for path in paths for md5 in truth(path).md5]
    assert [frame.md5 for frame in read(paths, device, threads)] == expected


@pytest.mark.parametrize("name", ["h264_open.mp4", "h264_interlaced.ts", "hevc_open.mkv"])
def test_threads_within_a_decoder(name):
    assert read(video(name), threads=64) == read(video(name), threads=1)


def test_tags_come_from_the_bitstream(device):
    [hdr] = pictures(video("hevc_hdr.mp4"), device, limit=1)
    assert (hdr.format, hdr.width, hdr.height) == ("yuv420p10le", 170, 146)
    assert (hdr.matrix, hdr.transfer, hdr.primaries) == ("bt2020", "pq", "bt2020")
    assert (hdr.range, hdr.siting) == ("limited", "topleft")
    assert hdr.device.startswith(device)
    [full] = pictures(video("h264_tagged.mp4"), device, limit=1)
    assert (full.format, full.matrix, full.range) == ("yuv420p", "bt709", "full")
    assert full.aspect == (4, 3)
    [plain] = pictures(video("h264.mp4"), device, limit=1)
    assert (plain.matrix, plain.range, plain.aspect) == (None, None, (1, 1))


def with_matrix(source, path, a, b, c, d):
    data = bytearray(source.read_bytes())
    at = data.rindex(b"tkhd") + 44
    data[at : at + 20] = struct.pack(">5i", a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("name", ["h264_cropped.mp4", "hevc_hdr.mp4", "h264_422_10.mp4"])
@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), np.transpose),
        ((0, 1, -1, 0), lambda plane: np.rot90(plane, -1)),
        ((0, -1, -1, 0), lambda plane: np.rot90(plane, 2).T),
    ],
)
def test_mirrored_and_turned(name, matrix, turn, device, tmp_path):
    [stored] = pictures(video(name), limit=1)
    [upright] = pictures(with_matrix(video(name), tmp_path / name, *matrix), device, limit=1)
    for before, after in zip(planes(stored), planes(upright), strict=True):
        np.testing.assert_array_equal(after, turn(before))
    # The colours are the same only if the chroma's siting has been turned too.
    before, after = (vp.ops.image.convert(p, format="rgb24").numpy() for p in (stored, upright))
    for channel in range(3):
        assert np.abs(after[..., channel].astype(int) - turn(before[..., channel])).mean() < 0.2


def with_orientation(name, degrees, flip_x=0, flip_y=0):
    """A raw stream whose first picture has a display orientation message, behind another one."""
    bits = flip_x << 22 | flip_y << 21 | degrees * 65536 // 360 << 5
    is_h264 = name.endswith("h264")
    other = b"\5\x11" + b"\xaa" * 14 + b"\0\0\3\1"  # the 3 is an escape, which does not count
    unit = b"\0\0\0\1" + (b"\6" if is_h264 else b"\x4e\1") + other + b"\x2f\3"
    unit += (bits | (0b01001 if is_h264 else 0b11000)).to_bytes(3) + b"\x80"
    data = video(name).read_bytes()
    at = re.search(b"\0\0\1\x65" if is_h264 else b"\0\0\1[\x26\x28\x2a]\1", data).start()
    return data[:at] + unit + data[at:]


@pytest.mark.parametrize("name", ["h264.h264", "hevc.hevc"])
@pytest.mark.parametrize(
    ("message", "turn"),
    [
        ((90,), np.rot90),
        ((180,), lambda plane: np.rot90(plane, 2)),
        ((270, 0, 1), lambda plane: np.rot90(np.flipud(plane), 3)),
        ((90, 1, 0), lambda plane: np.rot90(np.fliplr(plane))),
        ((0, 1, 0), np.fliplr),
    ],
)
def test_an_orientation_inside_the_stream(name, message, turn, device, tmp_path):
    path = tmp_path / name
    path.write_bytes(with_orientation(name, *message))
    for stored, upright in zip(pictures(video(name)), pictures(path, device), strict=True):
        for before, after in zip(planes(stored), planes(upright), strict=True):
            np.testing.assert_array_equal(after, turn(before))
    assert read(path, device, indices=[40]) == [read(path)[40]]
    [[found]] = vp.Pipeline(vp.ops.video.probe(path))
    assert (found.props["width"], found.props["height"]) == (upright.width, upright.height)

    # Some versions of FFmpeg turn only the first frame.
    first = ["-i", path, "-frames:v", 1, "-f", "framemd5", "-"]
    assert device == "cuda" or read(path)[0].md5 == zoo.ffmpeg(*first).split()[-1]


def test_the_containers_orientation_overrides_the_streams(tmp_path):
    raw, path = tmp_path / "turned.h264", tmp_path / "turned.mp4"
    raw.write_bytes(with_orientation("h264.h264", 90))
    zoo.ffmpeg("-i", raw, "-c", "copy", "-use_editlist", 0, path)
    [stored] = pictures(video("h264.h264"), limit=1)
    [plain] = pictures(with_matrix(path, tmp_path / "plain.mp4", 1, 0, 0, 1), limit=1)
    [mirrored] = pictures(with_matrix(path, tmp_path / "mirrored.mp4", -1, 0, 0, 1), limit=1)
    np.testing.assert_array_equal(planes(plain)[0], np.rot90(planes(stored)[0]))
    np.testing.assert_array_equal(planes(mirrored)[0], np.fliplr(planes(stored)[0]))


def test_an_orientation_may_be_repeated_but_not_changed(device, tmp_path):
    path = tmp_path / "joined.h264"
    path.write_bytes(with_orientation("h264.h264", 90) * 2)
    good = read(path, device)
    assert len(good) == 100
    path.write_bytes(with_orientation("h264.h264", 90) + with_orientation("h264.h264", 180))
    frames, [failure] = zoo.read_skipping(path, device)
    assert (len(frames) > 40, frames) == (True, good[: len(frames)])
    assert "changes its display orientation" in failure["error"]


def test_an_orientation_that_ffmpeg_put_after_the_slices(tmp_path):
    path = tmp_path / "turned.mp4"
    insert = "filter_units=remove_types=6,h264_metadata=display_orientation=insert:rotate=90"
    zoo.ffmpeg("-i", video("h264.mp4"), "-c", "copy", "-bsf:v", insert, path)
    assert [(picture.width, picture.height) for picture in pictures(path)] == [(144, 160)] * 50


@pytest.mark.parametrize(
    ("name", "stored", "given"),
    [
        ("a.png", "pal8", "rgb24"),
        ("a.png", "rgb48be", "rgb48le"),
        ("a.png", "gray16be", "gray16le"),
        ("a.png", "ya8", "gray"),
        ("a.png", "monob", "gray"),
        ("a.nut", "yuyv422", "yuv422p"),
        ("a.nut", "yuva420p", "yuv420p"),
        ("a.nut", "argb", "rgb24"),
        ("a.nut", "nv12", "nv12"),
    ],
)
def test_other_pixel_formats_lose_no_colour(name, stored, given, tmp_path):
    path, raw = tmp_path / name, tmp_path / "expected.raw"
    codec = "png" if name.endswith("png") else "rawvideo"
    source = ["-f", "lavfi", "-i", "testsrc=s=38x22", "-frames:v", 1]
    zoo.ffmpeg(*source, "-pix_fmt", stored, "-c:v", codec, path)
    zoo.ffmpeg("-i", path, "-pix_fmt", given, "-f", "rawvideo", raw)
    [picture] = pictures(path)
    assert picture.format == given
    assert b"".join(plane.tobytes() for plane in planes(picture)) == raw.read_bytes()


def test_a_pause_in_an_avi_file_follows_the_right_frame(tmp_path):
    path = tmp_path / "pause.avi"
    pause = ["-vf", "select='not(between(n,10,30))'", "-fps_mode", "vfr"]
    zoo.ffmpeg("-i", video("h264.mp4"), *pause, *zoo.h264(gop=50).split(), path)
    expected = [n / 25 for n in range(50) if not 10 <= n <= 30]
    assert [frame.time for frame in read(path)] == pytest.approx(expected)


def payload(data, kind):
    at = data.rindex(kind)
    return data[at + 4 : at - 4 + int.from_bytes(data[at - 4 : at])]


def with_payload(data, kind, new):
    """Replaces a box of the sample table, in a file whose one track is described at its end."""
    at, old = data.rindex(kind) + 4, payload(data, kind)
    data = bytearray(data[:at] + new + data[at + len(old) :])
    for box in (b"moov", b"trak", b"mdia", b"minf", b"stbl", kind):
        at = data.rindex(box) - 4
        size = int.from_bytes(data[at : at + 4]) + len(new) - len(old)
        data[at : at + 4] = size.to_bytes(4)
    return bytes(data)


def test_an_mp4_file_with_two_sample_descriptions(tmp_path):
    """Editors join clips so. The change is announced on one packet, which a seek can pass."""
    parts = [video("h264_long.mp4"), video("h264_long_wide.mp4")]
    path, listing = tmp_path / "joined.mp4", tmp_path / "parts.txt"
    listing.write_text("".join(f"file '{part}'\n" for part in parts))
    zoo.ffmpeg("-f", "concat", "-safe", 0, "-auto_convert", 0, "-i", listing, "-c", "copy", path)
    data = path.read_bytes()
    entries = b"".join(payload(part.read_bytes(), b"stsd")[8:] for part in parts)
    first = int.from_bytes(payload(data, b"stco")[8:12])
    second = first + sum(struct.unpack_from(">400I", payload(data, b"stsz"), 12))
    data = with_payload(data, b"stsd", struct.pack(">2I", 0, 2) + entries)
    data = with_payload(data, b"stsc", struct.pack(">8I", 0, 2, 1, 400, 1, 2, 200, 2))
    path.write_bytes(with_payload(data, b"stco", struct.pack(">4I", 0, 2, first, second)))

    expected = truth(parts[0]).md5 + truth(parts[1]).md5
    assert [frame.md5 for frame in read(path)] == expected
    for index in range(390, 600, 3):
        assert [frame.md5 for frame in read(path, indices=[index])] == [expected[index]]


def test_wrong_timestamps_do_not_reorder_frames(tmp_path):
    """Muxing a raw stream gives each packet the time of its place in decoding order."""
    path = tmp_path / "muxed.mp4"
    zoo.ffmpeg("-i", video("h264.h264"), "-c", "copy", path)
    expected = truth(path).md5
    assert [frame.md5 for frame in read(path, indices=[3, 14, 30])] == [
        expected[index] for index in (3, 14, 30)
    ]


@pytest.mark.parametrize("name", ["h264_interlaced.ts", "hevc_open.ts", "mpeg2.ts"])
def test_a_recording_that_starts_between_keyframes(name, cli, tmp_path):
    data = video(name).read_bytes()
    path = tmp_path / "late.ts"
    path.write_bytes(data[len(data) // 188 // 3 * 188 :])
    whole = truth(video(name))
    frames = [frame.md5 for frame in read(path)]
    assert frames == whole.md5[24:]
    warning = cli("run", "--device", "cpu", "video.read", path).stderr
    assert "frames before its first keyframe" in warning


@pytest.mark.parametrize("name", NAMES)
def test_probe_agrees_with_read(name):
    expected = truth(video(name))
    frames = pictures(video(name))
    [[found]] = vp.Pipeline(vp.ops.video.probe(video(name)))
    about = found.props
    assert (about["path"], about["codec"]) == (str(video(name)), expected.stream["codec_name"])
    assert (about["frames"], about["stream"]) == (len(frames), expected.stream["index"])
    first = frames[0]
    assert (about["width"], about["height"]) == (first.width, first.height)
    assert about["format"] == first.format
    assert 0 < about["duration"] - frames[-1].props["time"] < 0.5
    if name.endswith((".avi", ".y4m")):
        assert about["rate"] == pytest.approx(25)


def test_probe_gives_rate_and_rotation():
    paths = [video("h264_long.mp4"), video("h264_90.mp4")]
    found = [item.props for batch in vp.Pipeline(vp.ops.video.probe(paths)) for item in batch]
    assert [about["rate"] for about in found] == pytest.approx([30000 / 1001, 25])
    assert [(about["container"], about["rotation"]) for about in found] == [
        ("mov", 0),
        ("mov", 270),
    ]


@pytest.mark.gpu
def test_nvdec_decodes_what_it_can_and_the_rest_is_noted(cli):
    usual = "h264.mp4 h264_open.mp4 h264.ts h264.avi h264_resized.h264 h264_interlaced.ts"
    usual += (
        " hevc_hdr_90.mov hevc.mp4 hevc_open.ts hevc_layers.mp4 hevc_hdr.mp4 vp9.webm vp9_odd.mp4"
    )
    usual += " mpeg2.ts mpeg4.mp4 vp8.webm vp9_10.ivf hevc_444_12.mkv h264_cut.mp4"
    run = ["run", "--device", "cuda", "video.read"]
    assert "CPU" not in cli(*run, *map(video, usual.split())).stderr
    notes = cli(*run, *[video("hevc_long.mp4"), video("raw.y4m")] * 2).stderr
    assert notes.count("hevc is decoded on the CPU and uploaded, since the pictures are too") == 1
    assert notes.count("rawvideo is decoded on the CPU") == 1
