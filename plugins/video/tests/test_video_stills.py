"""Picture files come out as a viewer shows them, or are refused for a reason that is named."""

import numpy as np
import pytest
from video_zoo import ffmpeg, pictures, planes, read, video, vp

Image = pytest.importorskip("PIL.Image")
ImageOps = pytest.importorskip("PIL.ImageOps")

GRAY = Image.radial_gradient("L").crop((0, 0, 150, 90))
MORE_PAGES = {"save_all": True, "append_images": [GRAY.rotate(90), GRAY.rotate(180)]}


def exif(orientation):
    tags = Image.Exif()
    tags[0x112] = orientation
    return tags


def first_channel(picture):
    plane = planes(picture)[0].astype(int)
    return plane if plane.ndim == 2 else plane[..., 0]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("photo.jpg", {}),
        ("photo.png", {}),
        ("photo.webp", {"lossless": True}),
        ("photo.tiff", {}),
        ("animated.png", MORE_PAGES),
    ],
)
def test_a_picture_is_turned_by_its_exif_data(name, options, tmp_path):
    paths = [tmp_path / f"{orientation}{name}" for orientation in range(1, 9)]
    expected = []
    for orientation, path in enumerate(paths, 1):
        GRAY.save(path, exif=exif(orientation), **options)
        tagged = GRAY.copy()
        tagged.info["exif"] = exif(orientation).tobytes()
        expected.append(np.asarray(ImageOps.exif_transpose(tagged)))
    last = pictures(paths, indices=[-1])
    probed = [item.props for batch in vp.Pipeline(vp.ops.video.probe(paths)) for item in batch]
    for i, first in enumerate(pictures(paths, limit=1)):
        assert np.abs(first_channel(first) - expected[i]).max() <= 2
        assert (probed[i]["height"], probed[i]["width"]) == expected[i].shape
        assert (last[i].height, last[i].width) == expected[i].shape


def test_exif_data_in_the_other_byte_order_and_after_the_pixels(tmp_path):
    tags = exif(6)
    tags.endian = "<"
    path = tmp_path / "photo.png"
    GRAY.save(path, exif=tags)
    data = path.read_bytes()
    start, end = data.index(b"eXIfII") - 4, data.index(b"IDAT") - 4
    path.write_bytes(data[:start] + data[end:-12] + data[start:end] + data[-12:])
    [photo] = pictures(path)
    np.testing.assert_array_equal(first_channel(photo), np.rot90(GRAY, -1))


def test_a_lossy_webp_is_turned_and_has_centred_chroma(tmp_path):
    GRAY.save(tmp_path / "photo.webp", exif=exif(8))
    [photo] = pictures(tmp_path / "photo.webp")
    assert (photo.width, photo.height, photo.siting) == (90, 150, "center")


@pytest.mark.parametrize(
    ("name", "options"), [("a.jpg", {}), ("a.png", {}), ("a.tiff", {}), ("b.png", MORE_PAGES)]
)
def test_dots_per_inch_do_not_stretch_a_picture(name, options, tmp_path):
    GRAY.save(tmp_path / name, dpi=(72, 96), **options)
    assert {picture.aspect for picture in pictures(tmp_path / name)} == {(1, 1)}


def test_a_gif_has_square_pixels(tmp_path):
    data = bytearray(video("animated.gif").read_bytes())
    data[12] = 113  # twice as wide as high
    (tmp_path / "a.gif").write_bytes(data)
    assert {picture.aspect for picture in pictures(tmp_path / "a.gif")} == {(1, 1)}


def test_a_ycbcr_tiff_has_the_colours_that_pillow_sees(tmp_path):
    Image.open(video("still.png")).convert("YCbCr").save(tmp_path / "a.tiff")
    [picture] = pictures(tmp_path / "a.tiff")
    ours = vp.ops.image.convert(picture, format="rgb24").numpy().astype(int)
    assert np.abs(ours - Image.open(tmp_path / "a.tiff").convert("RGB")).max() <= 2


def test_a_ycbcr_tiff_is_tagged_as_it_says(tmp_path):
    ffmpeg("-i", video("still.png"), "-s", "74x50", "-pix_fmt", "yuv420p", tmp_path / "tv.tiff")
    tags = {529: (0.2126, 0.7152, 0.0722), 531: 2}
    GRAY.convert("YCbCr").save(tmp_path / "bt709.tiff", tiffinfo=tags)
    limited, bt709 = pictures([tmp_path / "tv.tiff", tmp_path / "bt709.tiff"])
    assert (limited.range, limited.siting) == ("limited", "center")
    assert (bt709.range, bt709.matrix, bt709.siting) == ("full", "bt709", "topleft")


def test_an_avif_picture_is_upright_or_refused(tmp_path):
    if ".avif" not in Image.registered_extensions():
        pytest.skip("this Pillow cannot write AVIF")
    GRAY.save(tmp_path / "turned.avif", exif=exif(6))
    with vp.Pipeline(vp.ops.video.read(tmp_path / "turned.avif", on_error="skip")) as run:
        found = [(picture.width, picture.height) for batch in run for picture in batch]
        found += ["needs FFmpeg 8" in failure["error"] for failure in run.failures()]
    assert found in ([(90, 150)], [True])


def test_a_tiled_heic_picture_is_refused(tmp_path):
    path = tmp_path / "phone.heic"
    path.write_bytes(b"\0\0\0\x10ftypheic\0\0\0\0\0\0\0\x20meta\0\0\0\0" + b"infegrid".ljust(20))
    with pytest.raises(vp.InputError, match="HEIC or AVIF picture made of tiles"):
        read(path)


@pytest.mark.parametrize(
    ("name", "mode", "options", "cause"),
    [
        ("a.webp", "RGB", MORE_PAGES, "is an animated WebP"),
        ("a.tiff", "L", MORE_PAGES, "is a TIFF of several pages"),
        ("a.tiff", "RGB", {"compression": "jpeg"}, "is a TIFF compressed with JPEG"),
        ("a.tiff", "F", {}, "floating-point samples"),
        ("a.tiff", "L", {"big_tiff": True}, "is a BigTIFF"),
        ("a.tiff", "L", {"tiffinfo": {254: 1}}, "starts with a preview"),
    ],
)
def test_what_would_come_out_wrong_is_refused(name, mode, options, cause, tmp_path):
    GRAY.convert(mode).save(tmp_path / name, **options)
    for operator in (vp.ops.video.read, vp.ops.video.probe):
        with pytest.raises(vp.InputError, match=cause):
            list(vp.Pipeline(operator(tmp_path / name), device="cpu"))


def test_a_tiffs_previews_are_not_pages(tmp_path):
    path = tmp_path / "with_preview.tiff"
    GRAY.save(path, tiffinfo={254: 1}, save_all=True, append_images=[GRAY.reduce(2)])
    subfile_type = b"\xfe\0\4\0\1\0\0\0"
    assert path.read_bytes().count(subfile_type + b"\1") == 2
    path.write_bytes(path.read_bytes().replace(subfile_type + b"\1", subfile_type + b"\0", 1))
    [page] = pictures(path)
    np.testing.assert_array_equal(first_channel(page), GRAY)


@pytest.mark.parametrize("name", ["with_previews.JPG", "stereo.mpo"])
@pytest.mark.parametrize("has_video", [False, True])
def test_what_follows_a_photo_is_not_a_frame(name, has_video, tmp_path):
    tail = video("h264.mp4").read_bytes() if has_video else b""
    (tmp_path / name).write_bytes(video("still.jpg").read_bytes() * 4 + tail)
    assert read(tmp_path / name) == read(video("still.jpg"))


def test_a_motion_jpeg_file_may_have_exif_data(tmp_path):
    GRAY.save(tmp_path / "frame.jpg", exif=exif(1))
    data = (tmp_path / "frame.jpg").read_bytes()
    (tmp_path / "camera.mjpeg").write_bytes((data[:2] + data[data.index(b"\xff\xe1") :]) * 4)
    assert len(read(tmp_path / "camera.mjpeg")) == 4


@pytest.mark.parametrize(("name", "options"), [("a.tiff", {}), ("a.png", MORE_PAGES)])
def test_standard_input(name, options, cli, tmp_path):
    GRAY.save(tmp_path / name, **options)
    words = ["run", "--device", "cpu", "video.read", "-", "limit=1", "!", "io.write_raw", "-"]
    assert cli(*words, input=(tmp_path / name).read_bytes(), text=False).stdout == GRAY.tobytes()


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "webp", "tiff"])
def test_a_picture_that_lacks_its_last_bytes_is_right_or_refused(suffix, tmp_path):
    whole = tmp_path / f"whole.{suffix}"
    GRAY.convert("RGB").save(whole)
    paths = [tmp_path / f"{missing}.{suffix}" for missing in range(1, 60)]
    for path in paths:
        path.write_bytes(whole.read_bytes()[: -int(path.stem)])
    assert set(read(paths, on_error="skip")) <= set(read(whole))
