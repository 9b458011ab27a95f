"""Resizing and cropping, against Pillow and NumPy."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from image_helpers import FILTERS, errors, natural, noise, pillow, pixels, run, vp

sides = st.integers(1, 150)
with_device = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(
    "size", [(224, 398), (224, 224), (719, 1281), (1000, 1500), (1, 1), (720, 33)]
)
def test_natural_frame_is_within_a_level_of_pillow(device, name, size):
    got = run("resize", natural(), device, size=size, filter=name).numpy()
    assert errors(got, pillow(natural(), size, name)).max() <= (name != "nearest")


@with_device
@given(st.tuples(sides, sides), st.tuples(sides, sides), st.sampled_from(list(FILTERS)))
def test_so_is_black_and_white_noise(device, shape, size, name):
    # It overshoots, so it tells whether the first pass is clamped as Pillow's is.
    rgb = noise(*shape, 3) // 128 * 255
    got = run("resize", rgb, device, size=size, filter=name, format="rgb24").numpy()
    assert errors(got, pillow(rgb, size, name)).max() <= (name != "nearest")


def test_one_number_is_the_shorter_side():
    assert run("resize", natural(), size=224).shape == (224, 398, 3)
    assert run("resize", natural().transpose(1, 0, 2), size=256).shape == (455, 256, 3)


def test_sixteen_bits_keep_their_precision(device):
    ramp = np.tile(np.arange(30000, 30400, 2, dtype=np.uint16), (8, 1))
    got = run("resize", ramp, device, size=(4, 100), format="gray16le").numpy()
    assert np.array_equal(got[2, 2:-2], np.arange(30001, 30400, 4)[2:-2])


@pytest.mark.parametrize(("name", "scale"), [("yuv420p", 1), ("yuv420p10le", 4)])
def test_yuv_keeps_its_format_and_tags(device, name, scale):
    levels = [natural()[::2, ::2, 0], natural()[::4, ::4, 1], natural()[::4, ::4, 2]]
    planes = [(p * np.uint16(scale)).astype(np.uint8 if scale == 1 else np.uint16) for p in levels]
    picture = vp.picture(planes, name, matrix="bt709", range="full", siting="center")
    got = run("resize", picture, device, size=(540, 960))
    assert (got.format, got.matrix, got.range, got.siting) == (name, "bt709", "full", "center")
    for plane, source in zip(got.planes, levels, strict=True):
        assert errors(plane.numpy() / scale, pillow(source, plane.shape)).max() <= 1.5


def test_transparent_colours_do_not_bleed(device):
    rgba = np.full((40, 40, 4), (0, 200, 0, 255), np.uint8)
    rgba[:, 21:] = (255, 0, 0, 0)
    got = run("resize", rgba, device, size=9).numpy()
    expected = pillow(rgba, (9, 9))
    visible = expected[..., 3] > 100
    assert 0 < expected[0, 4, 3] < 255
    assert errors(got[visible], expected[visible]).max() <= 2


def test_non_square_pixels_become_square(device):
    picture = vp.picture(natural(), "rgb24", aspect=(3, 4))
    got = run("resize", picture, device, size=360)
    assert (got.width, got.height, got.aspect) == (480, 360, (1, 1))
    assert errors(got.numpy(), pillow(natural(), (360, 480))).max() <= 1
    assert pixels(picture, device).shape == (720, 960, 3)
    assert run("crop", picture, device, size=100).aspect == (3, 4)


def test_crop(device):
    rgb = noise(50, 70, 3)
    assert np.array_equal(run("crop", rgb, device, box=(3, 5, 60, 44)).numpy(), rgb[5:44, 3:60])
    assert np.array_equal(run("crop", rgb, device, size=(21, 30)).numpy(), rgb[14:35, 20:50])


def test_crop_of_yuv_at_even_places_copies(device):
    planes = [noise(20, 30), noise(10, 15, 2)]
    y, uv = run("crop", vp.picture(planes, "nv12"), device, box=(4, 2, 25, 20)).planes
    assert np.array_equal(y.numpy(), planes[0][2:20, 4:25])
    assert np.array_equal(uv.numpy(), planes[1][1:10, 2:13])


@pytest.mark.parametrize("attrs", [{"box": (5, 0, 35, 8)}, {"size": (8, 30)}])
def test_crop_at_an_odd_place_moves_chroma_by_half_a_sample(device, attrs):
    ramp = np.tile(np.arange(0, 200, 10, dtype=np.uint8), (4, 1))
    picture = vp.picture([noise(8, 40), ramp, ramp], "yuv420p")
    u = run("crop", picture, device, **attrs).planes[1].numpy()
    assert u[0, 1:-1].tolist() == list(range(35, 165, 10))


VIEWS = {
    "chw": (lambda x: x.transpose(2, 0, 1).copy(), lambda y: y.transpose(1, 2, 0)),
    "chw order of hwc memory": (lambda x: x.transpose(2, 0, 1), lambda y: y.transpose(1, 2, 0)),
    "hwc order of chw memory": (lambda x: x.transpose(2, 0, 1).copy().transpose(1, 2, 0), None),
    "pitched": (lambda x: np.pad(x, ((0, 0), (1, 6), (0, 0)))[:, 1:-6], None),
    "rgb of rgba": (lambda x: np.pad(x, ((0, 0), (0, 0), (0, 1)))[..., :3], None),
    "negative strides": (lambda x: x[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1], None),
    "upside down": (lambda x: x[::-1].copy()[::-1], None),
    "batch": (lambda x: np.stack([x * 0, x]), lambda y: y[1]),
    "repeated batch": (lambda x: np.broadcast_to(x, (2, *x.shape)), lambda y: y[1]),
    "chw batch": (
        lambda x: np.stack([x * 0, x]).transpose(0, 3, 1, 2).copy(),
        lambda y: y[1].transpose(1, 2, 0),
    ),
}


@pytest.mark.parametrize("name", VIEWS)
def test_any_layout_gives_the_same_result_in_that_layout(device, name):
    arrange, restore = VIEWS[name]
    rgb = noise(37, 53, 3)
    got = run("resize", arrange(rgb), device, size=(20, 30)).numpy()
    expected = run("resize", rgb, device, size=(20, 30)).numpy()
    assert np.array_equal(restore(got) if restore else got, expected)


@pytest.mark.parametrize(
    ("shape", "attrs", "expected"),
    [
        ((9, 8), {"format": "gray"}, (4, 6)),
        ((5, 9, 8), {"format": "gray"}, (5, 4, 6)),
        ((9, 8, 1), {}, (4, 6, 1)),
        ((1, 9, 8), {}, (1, 4, 6)),
        ((3, 9, 3), {"input_layout": "chw"}, (3, 4, 6)),
        ((3, 9, 3), {"input_layout": "hwc"}, (4, 6, 3)),
        ((4, 9, 3), {}, (4, 6, 3)),
        ((0, 9, 8, 3), {}, (0, 4, 6, 3)),
        ((12, 8), {"format": "nv12"}, (6, 6)),
        ((2, 12, 8), {"format": "yuv420p"}, (2, 6, 6)),
        ((16, 8), {"format": "yuv422p"}, (8, 6)),
        ((3, 9, 8), {"format": "yuv444p"}, (3, 4, 6)),
    ],
)
def test_shapes_of_bare_tensors(device, shape, attrs, expected):
    got = run("resize", np.full(shape, 77, np.uint8), device, size=(4, 6), **attrs).numpy()
    assert np.array_equal(got, np.full(expected, 77))
