"""Damage is an error that names the file and the time. No wrong frame comes out before it."""

import json
import random
import re
import struct
import time
import zlib

import pytest
from video_zoo import Frame, digest, ffmpeg, pipeline, read, read_skipping, tool, truth, video, vp


def damaged(name, folder, change):
    truth(video(name))
    path = folder / name
    path.write_bytes(change(bytearray(video(name).read_bytes())))
    return path


def time_in(message):
    return float(re.search(r"damaged or truncated at ([\d.]+) s", message)[1])


TRUNCATED = "h264.mkv h264.ts h264.avi h264.h264 h264_fragments.mp4 hevc_open.mkv hevc_open.ts"
TRUNCATED += " vp9.webm vp9_10.ivf mpeg2.ts mpeg4.avi mjpeg.avi raw.y4m h264.flv"


@pytest.mark.parametrize("name", TRUNCATED.split())
def test_a_truncated_file_keeps_its_start(name, device, tmp_path):
    path = damaged(name, tmp_path, lambda data: data[: len(data) * 7 // 10 | 1])
    good = read(video(name), device)
    frames, [failure] = read_skipping(path, device)
    assert len(good) // 3 < len(frames) < len(good)
    if device == "cpu" or not name.startswith("mpeg"):  # NVDEC and the CPU round those differently
        assert frames == good[: len(frames)]
    assert failure["path"] == str(path)
    assert time_in(failure["error"]) == pytest.approx(good[len(frames)].time, abs=0.002)


def test_truncation_at_any_byte_of_an_mp4_file(tmp_path):
    whole = tmp_path / "whole.mp4"
    ffmpeg("-i", video("h264_open.mp4"), "-c", "copy", "-movflags", "faststart", whole)
    data, good = whole.read_bytes(), read(whole)
    for size in [*range(0, len(data), 397), len(data) - 1]:
        (tmp_path / "cut.mp4").write_bytes(data[:size])
        frames, failures = read_skipping(tmp_path / "cut.mp4")
        assert (frames, len(failures)) == (good[: len(frames)], 1), size


WITH_SOUND = {
    "sound.flv": "-c:v flv1 -c:a pcm_s16le -ar 11025",
    "sound.wmv": "-c:v wmv2 -c:a wmav2",
    "sound.mxf": "-c:v mpeg2video -c:a pcm_s16le -ar 48000",
    "sound.ogv": "-c:v libvpx -c:a flac",
    "sound.nut": "-c:v mpeg4 -c:a pcm_s16le",
    "sound.mp4": "-c:v mpeg4 -g 5 -c:a aac -movflags frag_keyframe+empty_moov",
}


@pytest.mark.parametrize("name", WITH_SOUND)
def test_a_cut_is_noticed_also_in_sound_and_between_frames(name, clip, tmp_path):
    sources = "-f lavfi -i testsrc2=s=64x48:d=1 -f lavfi -i sine=d=1"
    whole = clip(name, *sources.split(), *WITH_SOUND[name].split())
    data, good = whole.read_bytes(), read(whole)
    assert len(good) == 25
    path = tmp_path / name
    path.write_bytes(data + b"a trailer that some program added")
    assert read_skipping(path) == (good, [])
    unnoticed = []
    for size in range(len(data) // 3, len(data) * 9 // 10, len(data) // 100):
        path.write_bytes(data[:size])
        frames, failures = read_skipping(path)
        if not failures and frames != good:
            unnoticed.append(size)
    assert len(unnoticed) <= 1  # a cut may fall where a unit begins


@pytest.mark.parametrize("length", [1, 300, None])  # None: to the end
def test_zeros_anywhere_in_an_ogg_file_are_noticed(length, clip, tmp_path):
    sources = "-f lavfi -i testsrc2=s=64x48:d=1 -f lavfi -i sine=d=1"
    whole = clip("sound.ogv", *sources.split(), *WITH_SOUND["sound.ogv"].split())
    data, good = whole.read_bytes(), read(whole)
    for start in range(len(data) // 3, len(data) * 9 // 10, len(data) // 40):
        hole = data[start : length and start + length]
        if any(hole):
            path = tmp_path / "hole.ogv"
            path.write_bytes(data[:start] + bytes(len(hole)) + data[start + len(hole) :])
            frames, failures = read_skipping(path)
            assert (frames, len(failures)) == (good[: len(frames)], 1), start


STATING_A_LENGTH = {
    "length.flv": "-c:v flv1",
    "length.ivf": "-c:v libvpx -vf setpts=25*PTS -r 1 -frames:v 12",
    "length_in_ms.ivf": "-c:v libvpx -vf setpts=25*PTS -enc_time_base 1/1000 -fps_mode passthrough",
    "length.mxf": "-c:v mpeg2video",
    "length.mkv": "-c:v mpeg4 -g 3 -cluster_time_limit 100",
    "length.avi": "-c:v mpeg4",
    "length.mp4": "-c:v mpeg4 -g 3 -movflags frag_keyframe+empty_moov+dash+global_sidx",
    "length.apng": "",
}


@pytest.mark.parametrize("name", STATING_A_LENGTH)
def test_a_cut_between_packets_is_noticed_where_the_file_states_its_length(name, tmp_path):
    whole, path = tmp_path / name, tmp_path / f"cut_{name}"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=64x48:d=0.48", *STATING_A_LENGTH[name].split(), whole)
    data, good = whole.read_bytes(), read(whole)
    assert len(good) == 12
    listing = tool("ffprobe", "-show_entries", "packet=pos,size", "-of", "json", whole)
    packets = [(int(p["pos"]), int(p["size"])) for p in json.loads(listing)["packets"]]
    # For some containers the position is that of a header, and for others that of the data.
    sizes = [pos for pos, _ in packets[2:]] + [pos + size for pos, size in packets[1:-1]]
    for size in [*sizes, packets[5][0] + packets[5][1] // 2]:
        path.write_bytes(data[:size])
        frames, failures = read_skipping(path)
        assert (frames, len(failures)) == (good[: len(frames)], 1), size


@pytest.mark.parametrize("container", ["nut", "flv", "ivf", "matroska", "avi", "mxf"])
def test_what_was_written_to_a_pipe_states_no_length_and_is_whole(container, tmp_path):
    codec = {"flv": "flv1", "ivf": "libvpx"}.get(container, "mpeg2video")
    path = tmp_path / "saved"
    source = ["-f", "lavfi", "-i", "testsrc2=s=64x48:d=0.48"]
    ffmpeg(*source, "-c:v", codec, "-f", container, "-seekable", 0, path)
    assert len(read(path)) == 12


@pytest.mark.parametrize("codec", ["ffv1", "mpeg4"])  # the file leaves out how the latter's start
def test_a_nut_file_needs_no_index_but_its_last_frame_must_be_whole(codec, cli, tmp_path):
    indexed, path = tmp_path / "indexed.nut", tmp_path / "plain.nut"
    ffmpeg("-i", video("raw.y4m"), "-c:v", codec, indexed)
    ffmpeg("-i", indexed, "-c", "copy", "-write_index", 0, path)
    good = read(indexed)
    assert (len(good), read(path)) == (12, good)
    run = ["run", "--device", "cpu", "video.read", "-", "!", "io.write_raw", "-"]
    cli(*run, input=path.read_bytes(), text=False)
    path.write_bytes(path.read_bytes()[:-5])
    frames, [_] = read_skipping(path)
    assert frames == good[: len(frames)]
    assert b"truncated at" in cli(*run, input=path.read_bytes(), text=False, status=1).stderr


def test_the_later_parts_of_a_large_avi_file_are_measured_too(tmp_path):
    path = tmp_path / "large.avi"
    part = b"RIFF" + struct.pack("<I", 112) + b"AVIXJUNK" + struct.pack("<I", 100) + bytes(100)
    path.write_bytes(video("mpeg4.avi").read_bytes() + part)
    assert len(read(path)) == 50
    path.write_bytes(video("mpeg4.avi").read_bytes() + part[:60])
    assert len(read_skipping(path)[1]) == 1


def test_a_dv_frame_is_not_filled_up_from_the_one_before(tmp_path):
    path = tmp_path / "tape.dv"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=720x576:d=0.12", path)
    good = read(path)
    path.write_bytes(path.read_bytes()[:-5000])
    frames, failures = read_skipping(path)
    assert (frames, len(failures)) == (good[:2], 1)


def test_a_transport_stream_is_measured_by_its_own_packet_size(tmp_path):
    path = tmp_path / "cut.ts"
    data = video("h264.ts").read_bytes()
    for size in range(204, len(data), 204):
        if size % 188:
            path.write_bytes(data[:size])
            assert len(read_skipping(path)[1]) == 1, size


def test_a_gif_is_truncated_only_if_it_stops_inside_a_frame(tmp_path):
    data, good = video("animated.gif").read_bytes(), read(video("animated.gif"))
    path = tmp_path / "changed.gif"
    for whole in (data[:-1], data + bytes(20), data[:-1] + b"\x21\xfe\x02hi\x00\x3b"):
        path.write_bytes(whole)
        assert read_skipping(path) == (good, [])
    path.write_bytes(data[:-10])
    frames, [failure] = read_skipping(path)
    assert frames == good[:-1]
    assert time_in(failure["error"]) == pytest.approx(good[-1].time, abs=0.002)


def zeroed(data):
    middle = len(data) // 2
    data[middle : middle + 1500] = bytes(1500)
    return data


@pytest.mark.parametrize("threads", [1, 16])
@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts", "hevc.mp4"])
def test_a_hole_in_the_middle(name, threads, device, tmp_path):
    good = read(video(name))
    frames, [failure] = read_skipping(damaged(name, tmp_path, zeroed), device, threads)
    assert 10 < len(frames) < 30
    assert frames == good[: len(frames)]
    assert time_in(failure["error"]) == pytest.approx(good[len(frames)].time, abs=0.002)


def test_a_lost_transport_packet(tmp_path):
    def lose(data):
        at = len(data) // 188 // 2 * 188
        return data[:at] + data[at + 188 * 8 :]

    frames, [_] = read_skipping(damaged("h264.ts", tmp_path, lose))
    assert frames == read(video("h264.ts"))[: len(frames)]


@pytest.mark.parametrize("name", ["h264.mp4", "h264_slices.mp4"])
def test_concealment_is_noticed_at_any_thread_count(name, tmp_path):
    """A flipped bit can leave a stream valid. When it does not, threads must not hide that."""
    noticed = 0
    for seed in range(30):

        def flip(data, seed=seed):
            data[random.Random(seed).randrange(2000, len(data) - 2000)] ^= 0x10
            return data

        path = damaged(name, tmp_path, flip)
        frames, failures = read_skipping(path, threads=1)
        assert read_skipping(path, threads=64) == (frames, failures), seed
        noticed += len(failures)
    assert noticed >= 10


def test_the_run_stops_at_damage_or_goes_on_past_it(cli, tmp_path):
    bad = damaged("h264.mkv", tmp_path, lambda data: data[:12000])
    (tmp_path / "empty.mp4").touch()
    paths = [bad, tmp_path / "missing.mp4", video("hevc.mp4"), tmp_path / "empty.mp4"]
    run = ["run", "--device", "cpu", "video.read"]
    [line] = cli(*run, bad, video("hevc.mp4"), status=1).stderr.splitlines()
    assert re.search(rf"'{bad}' is damaged or truncated at [\d.]+ s; on_error=skip", line)

    frames, failures = read_skipping(paths)
    assert frames[-50:] == read(video("hevc.mp4"))
    assert [failure["path"] for failure in failures] == [str(paths[i]) for i in (0, 1, 3)]
    said = cli(*run, *paths, "on_error=skip", status=None).stderr
    assert all(failure["error"] in said for failure in failures)


def test_frames_before_the_damage_arrive_before_the_error(tmp_path):
    bad = damaged("h264.mkv", tmp_path, lambda data: data[:12000])
    frames = []
    with pytest.raises(vp.InputError, match="damaged"), pipeline(bad) as run:  # noqa: PT012
        for batch in run:
            frames += [Frame(p.props["index"], p.props["time"], digest(p)) for p in batch]
    assert frames == read_skipping(bad)[0]


def huge_png():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 15000, 15000, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"") + chunk(b"IEND", b"")


def huge_jpeg():
    data = video("still.jpg").read_bytes()
    at = data.index(b"\xff\xc0") + 5
    return data[:at] + struct.pack(">HH", 15000, 15000) + data[at + 4 :]


def hevc_with_bad_headers():
    data = bytearray(video("hevc.mp4").read_bytes())
    data[data.rindex(b"hvcC") + 30] = 0xFF  # the length of the first parameter set
    return data


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (hevc_with_bad_headers, "has hevc headers that cannot be used"),
        (lambda: b"", "is empty"),
        (lambda: b"hello, world\n" * 50, "is not a video or a picture"),
        (lambda: video("h264.mp4").read_bytes()[:9000], "damaged or truncated at 0 s"),
        (lambda: video("still.jpg").read_bytes()[:1500], "damaged or truncated at 0.000 s"),
        (lambda: video("still.png").read_bytes()[:1500], "damaged or truncated at 0.000 s"),
        (lambda: b"YUV4MPEG2 W15000 H15000 F25:1\nFRAME\n", "15000x15000, past the limit"),
        (huge_png, "15000x15000, past the limit"),
        (huge_jpeg, "15000x15000, past the limit"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_line(content, message, cli, tmp_path):
    path = tmp_path / "input.mp4"
    path.write_bytes(content())
    for operator in ("video.read", "video.probe"):
        [line] = cli("run", "--device", "cpu", operator, path, status=1).stderr.splitlines()
        assert str(path) in line
        assert message in line


@pytest.mark.parametrize("name", ["h264.ts", "hevc.mp4", "h264.avi", "mpeg4.avi", "vp9.webm"])
def test_random_damage_never_crashes_or_hangs(name, tmp_path):
    paths = []
    for seed in range(40):
        rng = random.Random(seed)
        data = bytearray(video(name).read_bytes())
        for _ in range(rng.choice([1, 5, 50])):
            data[rng.randrange(len(data))] = rng.randrange(256)
        paths.append(tmp_path / f"{seed}{name}")
        paths[-1].write_bytes(data)
    frames, failures = read_skipping([*paths, video("h264.mp4")], stride=7)
    assert len(failures) >= 5
    assert frames[-8:] == read(video("h264.mp4"), stride=7)


@pytest.mark.parametrize("batch_size", [1, 5, 7])
@pytest.mark.parametrize("operator", ["read", "decode"])
def test_the_frames_before_an_error_arrive_at_any_batch_size(operator, batch_size, tmp_path):
    cut = damaged("raw.y4m", tmp_path, lambda data: data[: len(data) * 7 // 10])
    paths = [video("raw.y4m")] * 4 + [cut]
    frames = getattr(vp.ops.video, operator)(paths if operator == "read" else vp.source(paths))
    sizes = []

    def pull_slowly(pipe):  # so that the last frames and the error are ready together
        for batch in pipe:
            sizes.append(len(batch))
            time.sleep(0.01)

    pipe = vp.Pipeline(frames, device="cpu", batch_size=batch_size, prefetch=1)
    with pipe, pytest.raises(vp.InputError, match="truncated"):
        pull_slowly(pipe)
    assert sum(sizes) == len(read_skipping(paths)[0])
