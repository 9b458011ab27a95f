"""Wrong calls and bad items get one line that says what to do."""

import numpy as np
import pytest
from image_helpers import noise, run, vp


@pytest.mark.parametrize(
    ("operator", "attrs", "message"),
    [
        ("resize", {"size": 0}, "size"),
        ("resize", {"size": (4, 70000)}, "size"),
        ("resize", {}, "size"),
        ("convert", {"format": "rgb25"}, "unknown format 'rgb25'"),
        ("crop", {}, "give size, box or box_from"),
        ("crop", {"box": (1, 2, 3)}, "box has 3 numbers"),
        ("crop", {"box": (0, 0, 2, 2), "box_from": "b"}, "not both"),
        ("preprocess", {"format": "yuyv"}, "unknown format 'yuyv'"),
        ("preprocess", {"preset": "clpi"}, "clip"),
        ("preprocess", {"std": (1, 0, 1)}, "std is zero"),
        ("preprocess", {"mean": 127.5, "std": 127.5}, "divide both by 255"),
        ("preprocess", {"std": 255}, "divide both by 255"),
        ("convert", {"format": "rgb24", "to_range": "limited"}, "always in full range"),
        ("convert", {"format": "gbrp", "to_matrix": "bt709"}, "use matrix and range"),
        ("preprocess", {"mean": (1, 2)}, "give 1 or 3"),
        ("preprocess", {"mean": float("nan")}, "mean"),
        ("preprocess", {"mean": 0.5, "dtype": "uint8"}, "leave out mean and std"),
        ("preprocess", {"fit": "crop"}, "fit needs a size"),
        ("preprocess", {"preset": "yolo", "crop": 100}, "leave out crop"),
        ("preprocess", {"random_area": (0.1, 1)}, "needs a size"),
        ("preprocess", {"size": 9, "random_area": (1, 0.1)}, "lower end first"),
        ("preprocess", {"size": 9, "random_ratio": (1, 2)}, "needs random_area"),
    ],
)
def test_wrong_attributes(operator, attrs, message):
    with pytest.raises(vp.UsageError, match=message):
        run(operator, noise(8, 10, 3), **attrs)


@pytest.mark.parametrize(
    ("operator", "shape", "attrs", "message"),
    [
        ("crop", (8, 10, 3), {"box": (0, 0, 11, 8)}, "outside the picture, which is 10 wide and 8"),
        ("crop", (8, 10, 3), {"box": (-1, 0, 5, 5)}, "outside the picture"),
        ("crop", (8, 10, 3), {"box": (5, 0, 5, 5)}, "empty"),
        ("crop", (8, 10, 3), {"size": 9}, "outside the picture"),
        ("crop", (8, 10, 3), {"box_from": "face"}, "no property 'face'"),
        ("crop", (2, 8, 10, 3), {"box": (0, 0, 2, 2, 0, 0, 3, 3)}, "different sizes"),
        ("crop", (3, 8, 10, 3), {"box": (0, 0, 2, 2, 0, 0, 2, 2)}, "four for each frame"),
        ("preprocess", (8, 10, 3), {"size": 20, "crop": 21}, "raise size or lower crop"),
        ("preprocess", (0, 10, 3), {}, "each side must be from 1"),
        ("preprocess", (8, 10, 5), {}, r"shape \(8, 10, 5\) has no axis"),
        ("preprocess", (8, 10, 4), {"format": "rgb24"}, "no axis for its format's channels"),
        ("preprocess", (3, 10, 3), {}, "input_layout"),
        ("preprocess", (12, 10), {}, "give its format"),
        ("preprocess", (), {}, "is no image"),
        ("preprocess", (12, 10), {"format": "nv12"}, "give matrix .* and range"),
        ("preprocess", (12, 10), {"format": "nv12", "matrix": "bt709"}, "give matrix .* and range"),
        ("resize", (11, 10), {"format": "nv12", "size": 4}, "whole planes"),
        ("resize", (12, 10), {"format": "nv12", "size": (5, 4)}, "even sides"),
        ("resize", (12, 10), {"format": "p010le", "size": 4}, "p010le needs uint16"),
        ("resize", (1, 900, 3), {"size": 100}, "past the limit of 65536"),
    ],
)
def test_bad_items(device, operator, shape, attrs, message):
    with pytest.raises(vp.InputError, match=message):
        run(operator, np.zeros(shape, np.uint8), device, **attrs)


def test_float_images_are_refused():
    with pytest.raises(vp.InputError, match=r"float32: images must be uint8 .* by 255"):
        run("resize", np.zeros((8, 10, 3), np.float32), size=4)


def test_format_is_not_ignored_on_a_picture():
    picture = vp.picture(noise(3, 4, 4), "yuv444p")
    with pytest.raises(vp.InputError, match=r"yuv444p picture.*channels="):
        run("preprocess", picture, format="bgr24")
    with pytest.raises(vp.InputError, match=r"image\.convert"):
        run("resize", picture, size=2, format="rgb24")
    plain = run("preprocess", picture).numpy()
    for harmless in ("yuv444p", "rgb24"):
        assert np.array_equal(run("preprocess", picture, format=harmless).numpy(), plain)


def test_an_unknown_matrix_is_refused_not_guessed():
    with pytest.raises(vp.InputError, match=r"number 14 of ITU-T H\.273"):
        run("preprocess", vp.picture(noise(3, 4, 4), "yuv444p", matrix=14))


def test_a_bad_item_takes_only_its_own_row(device):
    node = vp.ops.image.crop(vp.input("x"), size=5)
    with vp.Pipeline(node, device=device, skip_failed=True) as pipe:
        pipe.feed("x", [np.full((side, 9, 3), side, np.uint8) for side in (6, 2, 7)])
        pipe.end()
        assert [item.numpy().mean() for batch in pipe for item in batch] == [6, 7]
        assert "outside the picture" in pipe.failures()[0]["error"]
