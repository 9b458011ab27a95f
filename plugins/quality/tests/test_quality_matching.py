"""vp score on videos that differ in more than quality: it gives the right scores, or an error."""

import re
import subprocess

import numpy as np
import pytest
import quality_oracle as oracle
from quality_oracle import write_y4m

import vp

X, Y = oracle.make_clips(12, 48, 64)
FULL, LIMITED = "420mpeg2 XCOLORRANGE=FULL", "420mpeg2 XCOLORRANGE=LIMITED"
PATTERN = ["-f", "lavfi", "-i", "testsrc2=96x64", "-frames:v", 4]
LOSSLESS = ["-c:v", "libx264", "-qp", 0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_y4m("x.y4m", X)
    write_y4m("y.y4m", Y)
    oracle.write_model(tmp_path / "m.json")


def score(*files, **options):
    return vp.score(*files, model="m.json", **options)


def least_psnr(scores):
    return min(scores.pooled[plane]["min"] for plane in ("psnr_y", "psnr_cb", "psnr_cr"))


def panning(frames, first=0):
    """A smooth texture that moves a pixel a frame."""
    t, y, x = np.ogrid[first : first + frames, :48, :64]
    return (128 + 50 * np.sin((x + t) / 9 + y / 5) + 50 * np.sin((x + t) / 23)).astype(np.uint8)


def test_a_ladder_is_brought_to_the_reference(device):
    write_y4m("small.y4m", Y[:, ::2, ::2])
    write_y4m("full.y4m", Y, colour="444")
    write_y4m("deep.y4m", Y.astype(np.uint16) * 4, colour="420p10")
    write_y4m("grey.y4m", Y, colour="mono XCOLORRANGE=LIMITED")
    names = ["y.y4m", "small.y4m", "full.y4m", "deep.y4m", "grey.y4m"]
    plain, small, *others = score("x.y4m", names, device=device)
    assert "scaling 'small.y4m' from 32x24 to 64x48 (bicubic)" in small.notes
    assert [other.frames["vmaf"] for other in others] == [plain.frames["vmaf"]] * 3
    assert "psnr_cb" not in others[-1].frames
    picture = vp.picture(Y[0, ::2, ::2].copy(), "gray")
    scaled = np.asarray(vp.ops.image.resize(picture, size=[48, 64], filter="bicubic"))
    assert small.frames["psnr_y"][0] == pytest.approx(oracle.psnr(X[0], scaled), abs=0.05)


@pytest.mark.parametrize(("height", "width"), [(64, 48), (48, 56), (24, 40), (46, 62), (48, 66)])
def test_another_shape_needs_force(height, width):
    write_y4m("cut.y4m", oracle.make_clips(12, height, width)[0])
    with pytest.raises(vp.InputError, match=f"{width}x{height} but .* 64x48.*turned.*force=True"):
        score("x.y4m", "cut.y4m")
    assert "scaling" in score("x.y4m", "cut.y4m", force=True).notes[0]


def test_wide_pixels_count_towards_the_shape():
    write_y4m("narrow.y4m", X[:, :, ::2], aspect="2:1")
    assert "from 32x48 to 64x48" in score("x.y4m", "narrow.y4m").notes[0]


def test_rotation_counts_as_displayed(clip):
    plain = clip("quality_plain.mp4", *PATTERN, *LOSSLESS)
    upright = clip("quality_upright.mp4", "-i", plain, "-vf", "transpose=cclock", *LOSSLESS)
    data = plain.read_bytes()
    one, header = 1 << 16, data.index(b"tkhd")
    matrix = np.array([0, -one, 0, one, 0], ">i4").tobytes()
    with open("tagged.mp4", "wb") as file:
        file.write(data[: header + 44] + matrix + data[header + 64 :])
    assert least_psnr(score("tagged.mp4", upright)) == 60
    with pytest.raises(vp.InputError, match="turned"):
        score("tagged.mp4", plain)


@pytest.mark.parametrize("colour", [LIMITED, "420mpeg2"])
def test_range_is_converted(device, colour):
    full = write_y4m("full.y4m", X, colour=FULL)
    limited = write_y4m("limited.y4m", np.rint(16 + X / 255 * 219).astype(np.uint8), colour=colour)
    for files in [(full, limited), (limited, full)]:
        got = score(*files, device=device)
        assert least_psnr(got) > 55
        assert got.notes[0].startswith(f"converting '{files[1]}'")
    as_they_are = score(full, limited, ignore_tags=True, device=device)
    assert as_they_are.notes == ()
    assert as_they_are.frames["psnr_y"][0] < 31


@pytest.mark.parametrize(
    "colours", [(FULL, "420mpeg2"), ("420mpeg2", FULL), ("420mpeg2", "mono")], ids=str
)
def test_a_lost_range_tag_changes_nothing(colours):
    files = write_y4m("a.y4m", X, colour=colours[0]), write_y4m("b.y4m", X, colour=colours[1])
    got = score(*files)
    assert got.pooled["psnr_y"]["min"] == 60
    assert "has no range tag" in got.notes[0]


def test_a_wrong_range_tag_is_an_error():
    files = write_y4m("a.y4m", X, colour=FULL), write_y4m("b.y4m", X, colour=LIMITED)
    with pytest.raises(vp.InputError, match=r"limited range.*full range.*ignore_tags=True"):
        score(*files)
    assert least_psnr(score(*files, ignore_tags=True)) == 60


@pytest.mark.parametrize("shown", [np.s_[100:], np.s_[:40], np.s_[130:142]], ids=str)
def test_black_does_not_hide_a_lost_or_wrong_tag(shown):
    frames = np.zeros((200, 48, 64), np.uint8)
    frames[shown] = panning(200)[shown]
    full = write_y4m("a.y4m", frames, colour=FULL)
    assert least_psnr(score(full, write_y4m("b.y4m", frames))) == 60
    with pytest.raises(vp.InputError, match="a tag is wrong"):
        score(full, write_y4m("c.y4m", frames, colour=LIMITED))


def test_black_does_not_hide_a_wrong_matrix(clip):
    source = ["-f", "lavfi", "-i", "testsrc2=96x64:d=1,tpad=start=25"]
    files = [
        clip(f"quality_late_{tag}.mp4", *source, "-vf", f"setparams=colorspace={tag}", *LOSSLESS)
        for tag in ("bt709", "bt470bg")
    ]
    with pytest.raises(vp.InputError, match="a tag is wrong"):
        score(*files)


def test_full_range_keeps_its_white_at_another_depth(device):
    shallow = write_y4m("a.y4m", X, colour=FULL)
    levels = np.rint(X / 255 * 1023).astype(np.uint16)
    deep = write_y4m("b.y4m", levels, colour="420p10 XCOLORRANGE=FULL")
    for files in [(shallow, deep), (deep, shallow)]:
        assert least_psnr(score(*files, device=device)) == 72


def test_the_matrix_is_converted_unless_it_is_lost_or_wrong(clip):
    def make(name, matrix, *tag):
        graph = f"format=rgb24,scale=out_color_matrix={matrix},format=yuv444p"
        graph += ",setparams=colorspace=" + (tag[0] if tag else "unknown")
        return clip(f"quality_{name}.mp4", *PATTERN, "-vf", graph, *LOSSLESS)

    reference = make("709", "bt709", "bt709")
    assert least_psnr(score(reference, make("601", "bt601", "smpte170m"))) > 48
    assert least_psnr(score(reference, make("709_untagged", "bt709"))) == 60
    with pytest.raises(vp.InputError, match=r"bt601.*bt709.*a tag is wrong"):
        score(reference, make("709_as_601", "bt709", "bt470bg"))


def test_rgb_is_converted_as_the_encoder_converted_it(clip):
    source = ["-f", "lavfi", "-i", "smptebars=64x48,format=rgb24", "-frames:v", 2]
    rgb = clip("quality_rgb.mov", *source, "-c:v", "png")
    convert = ["-vf", "scale=out_color_matrix=bt709,format=yuv444p", "-colorspace", "bt709"]
    yuv = clip("quality_bt709.mkv", "-i", rgb, *convert, "-c:v", "ffv1")
    assert least_psnr(score(rgb, yuv)) > 50
    assert least_psnr(score(yuv, rgb)) > 50


def test_hdr_is_not_scored_against_sdr(clip, cli):
    hdr, sdr = (
        clip(f"quality_{name}_curve.mp4", *PATTERN, "-vf", f"setparams=color_trc={name}", *LOSSLESS)
        for name in ("smpte2084", "bt709")
    )
    done = cli("score", hdr, sdr, status=1)
    assert all(part in done.stderr for part in ["is PQ", "SDR", "--ignore-tags", sdr.name])
    assert least_psnr(score(hdr, sdr, ignore_tags=True)) == 60


@pytest.mark.parametrize("name", ["y.mkv", "y.ts", "y.avi", "y.nut"])
def test_time_bases_and_start_times_do_not_matter(data_dir, name):
    files = [data_dir / f"quality/bbb_176x144_{side}.mp4" for side in ("ref", "dis")]
    offset = [] if name == "y.avi" else ["-output_ts_offset", "7"]
    command = ["ffmpeg", "-v", "error", "-i", files[1], "-c", "copy", *offset, name]
    subprocess.run(command, check=True)
    mp4, other = score(files[0], [files[1], name])
    assert mp4.frames == other.frames


@pytest.mark.parametrize("align", ["order", "time"])
def test_unequal_lengths_need_align(cli, tmp_path, device, align):
    write_y4m("short.y4m", Y[:7])
    done = cli("score", "x.y4m", "short.y4m", "--csv", "s.csv", status=1)
    assert all(part in done.stderr for part in ["has 12 frames", "has 7", f"--align {align}"])
    assert not (tmp_path / "s.csv").exists()
    got = score("x.y4m", "short.y4m", align=align, device=device)
    assert got.frames["motion2"] == pytest.approx(oracle.features(X[:7], Y[:7])["motion2"])


@pytest.mark.parametrize(
    ("rate", "align", "frames"),
    [
        ("30:1", "order", list(range(12))),
        ("30:1", "order", list(range(9))),
        ("25:2", "time", [0, 2, 4, 6, 8, 10]),
        ("10:1", "time", [1, 3, 6, 8, 11]),
        ("50:1", "time", [i // 2 for i in range(24)]),
    ],
)
def test_unequal_rates_need_align(rate, align, frames):
    write_y4m("x.y4m", panning(12))
    write_y4m("other.y4m", panning(12)[frames], rate)
    with pytest.raises(vp.InputError, match=r"at 25 a second, but .* at [\d.]+; .*align='time'"):
        score("x.y4m", "other.y4m")
    got = score("x.y4m", "other.y4m", align=align)
    assert (got.frames["frame"], least_psnr(got)) == (frames, 60)


@pytest.mark.parametrize("containers", [("mp4", "mp4"), ("mkv", "mp4"), ("mkv", "mkv")], ids=str)
@pytest.mark.parametrize("how", ["-r 30", "-r 25", "-r 50", "-r 5", "-vf fps=30", "-vf fps=24"])
def test_time_pairs_the_frames_that_ffmpeg_keeps(clip, containers, how):
    pattern = ["-f", "lavfi", "-i", "testsrc2=96x64:r=60:d=1"]
    source = clip(f"quality_60.{containers[0]}", *pattern, *LOSSLESS)
    name = f"quality_60_{containers[0]}{how.replace(' ', '')}.{containers[1]}"
    other = clip(name, "-i", source, *how.split(), *LOSSLESS)
    got = score(source, other, align="time")
    assert (len(got.frames["frame"]), least_psnr(got)) == (int(re.findall(r"\d+", how)[0]), 60)


def test_each_rendition_keeps_its_own_frames(device):
    kept = {"25:2": [0, 1, 3, 5, 7, 9], "25:4": [1, 5, 9], "25:1": list(range(12))}
    x, y = panning(12), panning(12) & 0xFC
    files = [write_y4m(f"{len(kept[rate])}.y4m", y[kept[rate]], rate) for rate in kept]
    ladder = score(write_y4m("x.y4m", x), files, align="time", device=device, plot="ladder.svg")
    for got, frames in zip(ladder, kept.values(), strict=True):
        assert got.frames["frame"] == frames
        wanted = oracle.predict(oracle.features(x[frames], y[frames]))
        assert got.frames["vmaf"] == pytest.approx(wanted, abs=1e-3)


def test_a_still_is_paired_by_its_times():
    still = X[[0] * 12]
    files = write_y4m("a.y4m", still), write_y4m("b.y4m", still[::2], "25:2")
    assert score(*files, align="time").frames["frame"] == [0, 2, 4, 6, 8, 10]


def test_a_lost_range_tag_does_not_mislead_the_pairing_of_a_fade():
    fade = (panning(1) // 4 + 4 * np.arange(48)[:, None, None]).astype(np.uint8)
    files = write_y4m("a.y4m", fade, colour=FULL), write_y4m("b.y4m", fade[::2], "25:2")
    assert least_psnr(score(*files, align="time")) == 60


@pytest.mark.parametrize(
    ("frames", "right", "wrong"),
    [
        (np.s_[:40:2], "time", "order"),
        (np.s_[:80:2], "time", "order"),  # both were cut to one count
        (np.s_[:40], "order", "time"),
        (np.s_[:30], "order", "time"),
    ],
    ids=str,
)
def test_the_wrong_alignment_names_the_right_one(frames, right, wrong):
    write_y4m("a.y4m", panning(40))
    write_y4m("b.y4m", panning(80)[frames], "25:2")
    with pytest.raises(vp.InputError, match=f"match those of 'a.y4m' .*; give align='{right}'"):
        score("a.y4m", "b.y4m", align=wrong)
    assert least_psnr(score("a.y4m", "b.y4m", align=right)) == 60
    assert least_psnr(score("a.y4m", "b.y4m", align=wrong, force=True)) < 40


def test_a_variable_rate_made_constant_needs_align(clip):
    times = "settb=1/1000,setpts='if(lt(N,4),20*N,if(lt(N,6),80*N-240,40*N))'"
    encode = ["-fps_mode", "passthrough", "-enc_time_base", "1/1000", *LOSSLESS]
    source = ["-f", "lavfi", "-i", "testsrc2=96x64", "-frames:v", 12]
    variable = clip("quality_variable.mkv", *source, "-vf", times, *encode)
    frames = vp.ops.video.read(variable)
    with vp.Pipeline(frames, batch_size=12, device="cpu") as pipe:
        luma = np.stack([np.asarray(picture.planes[0]) for picture in next(pipe)])
    write_y4m("constant.y4m", luma[[0, 2, 4, 4, 5, 5, 6, 7, 8, 9, 10, 11]])
    with pytest.raises(vp.InputError, match=r"frame 2 is at 0\.040 s .* 0\.080 s .*align='time'"):
        score(variable, "constant.y4m")
    assert score(variable, "constant.y4m", align="time").pooled["psnr_y"]["min"] == 60


@pytest.mark.parametrize("shift", [-12, -3, -1, 1, 2, 7])
def test_a_rendition_out_of_step_needs_force(device, shift):
    write_y4m("a.y4m", panning(20))
    write_y4m("b.y4m", panning(20, shift))
    with pytest.raises(vp.InputError, match=r"'b\.y4m' is out of step.*force=True"):
        score("a.y4m", ["a.y4m", "b.y4m"], device=device)
    assert len(score("a.y4m", "b.y4m", force=True, device=device).frames["vmaf"]) == 20


def test_a_frame_repeated_midway_puts_the_rest_out_of_step():
    write_y4m("a.y4m", panning(70))
    write_y4m("b.y4m", panning(70)[[*range(41), *range(40, 70)]])
    with pytest.raises(vp.InputError, match=r"frame 67 is paired with frame 67 .* to frame 66"):
        score("a.y4m", "b.y4m", align="order")


@pytest.mark.parametrize("frozen", [np.s_[2:4], np.s_[1:5], np.s_[3:19], np.s_[0:20]], ids=str)
def test_frozen_frames_are_only_poor_ones(frozen):
    frames = panning(20)
    write_y4m("a.y4m", frames)
    frames[frozen] = frames[frozen.start]
    assert least_psnr(score("a.y4m", write_y4m("b.y4m", frames))) < 40


@pytest.mark.parametrize(
    ("x_tags", "y_tags", "message"),
    [
        ({"range": "full"}, {}, "range is full but the distorted picture's limited"),
        ({"matrix": 1}, {"matrix": 5}, r"matrix is BT\.709 but the distorted picture's BT\.601"),
        ({"transfer": 16}, {"transfer": 18}, "transfer is PQ but the distorted picture's HLG"),
        ({"primaries": 12}, {"primaries": 1}, r"gamut is number 12 of H\.273"),
        ({"range": "limited", "matrix": 1, "transfer": 16, "primaries": 9}, {}, None),
        ({"matrix": 5, "transfer": 13}, {"matrix": 6, "transfer": 1}, None),
        ({"primaries": 1}, {"primaries": 6}, None),
    ],
)
def test_the_operators_refuse_other_colours(x_tags, y_tags, message):
    x, y = (vp.picture(X[0], "yuv420p", **tags) for tags in (x_tags, y_tags))
    if message:
        with pytest.raises(vp.InputError, match=message):
            vp.ops.quality.ssim(x, y)
    assert vp.ops.quality.psnr(x, y, ignore_tags=bool(message)).props["psnr_y"] == 60
