"""What the writers make, read back by NumPy and by Python's csv module."""

import csv
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import vp

DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()


def write(operator, path, items, props=None):
    with vp.Pipeline(operator(vp.input("x"), path=str(path)), device="cpu", threads=2) as pipe:
        for index, item in enumerate(items):
            pipe.feed("x", item, props=props[index] if props else None)
        pipe.end()
        return [item for batch in pipe for item in batch]


@settings(max_examples=60)
@given(
    stack=arrays.arrays(
        st.sampled_from(DTYPES), arrays.array_shapes(max_dims=9, max_side=3, min_side=0)
    ).filter(len),
    flip=st.booleans(),
)
def test_any_array_comes_back(tmp_path_factory, stack, flip):
    path = tmp_path_factory.mktemp("npy") / "a.npy"
    stack = stack[..., ::-1] if flip else stack
    passed = write(vp.ops.io.write_npy, path, [stack[i, ...] for i in range(len(stack))])
    np.testing.assert_array_equal(np.load(path), stack, strict=True)
    np.testing.assert_array_equal(np.stack([np.asarray(item) for item in passed]), stack)


@pytest.mark.parametrize(("path", "file"), [("a.npy", "a.npy"), ("{part}.npy", "00000.npy")])
def test_each_eager_call_replaces_the_file(tmp_path, path, file):
    for size in (3, 3, 5):
        vp.ops.io.write_npy(np.arange(size), path=str(tmp_path / path))
        assert np.load(tmp_path / file).tolist() == [list(range(size))]
    assert len(list(tmp_path.iterdir())) == 1


def test_items_on_both_sides_of_the_buffer_size_keep_their_order(tmp_path):
    random = np.random.default_rng(0)
    sizes = [1, 65535, 65536, 3, 60000, 60000, 60000, 60000, 60000, 1 << 20, 0, 7]
    items = [random.integers(0, 256, size, np.uint8) for size in sizes]
    write(vp.ops.io.write_raw, tmp_path / "raw", items)
    assert (tmp_path / "raw").read_bytes() == b"".join(item.tobytes() for item in items)


@pytest.mark.parametrize(
    ("name", "planes", "shape"),
    [
        ("gray", [(4, 6)], (4, 6)),
        ("rgb24", [(4, 6, 3)], (4, 6, 3)),
        ("yuv444p", [(4, 6)] * 3, (3, 4, 6)),
        ("yuv420p", [(4, 6), (2, 3), (2, 3)], (6, 6)),
        ("yuv420p", [(3, 5), (2, 3), (2, 3)], (27,)),
        ("yuv420p10le", [(4, 6), (2, 3), (2, 3)], (6, 6)),
    ],
)
def test_a_picture_is_its_planes_without_their_padding(tmp_path, name, planes, shape):
    random = np.random.default_rng(0)
    dtype = np.uint16 if "10" in name else np.uint8
    padded = [random.integers(0, 256, (h, w + 5, *c), dtype) for h, w, *c in planes]
    views = [plane[:, :-5] for plane in padded]
    write(vp.ops.io.write_npy, tmp_path / "a.npy", [vp.picture(views, name)])
    expected = np.concatenate([view.ravel() for view in views]).reshape(1, *shape)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), expected, strict=True)


TEXT = st.text(st.characters(exclude_characters="\0", codec="utf-8") | st.sampled_from("\",\r\n='"))


@settings(max_examples=60)
@given(
    st.lists(
        st.fixed_dictionaries({}, optional={"text": TEXT, "number": st.floats(), "more": TEXT}),
        min_size=1,
        max_size=6,
    )
)
def test_any_properties_come_back(tmp_path_factory, props):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    write(vp.ops.io.write_table, path, [np.zeros(1)] * len(props), props)
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row, expected in zip(rows, props, strict=True):
        assert None not in [*row, *row.values()], "a row is longer or shorter than the header"
        for name in ("text", "more"):
            assert row.get(name, "").removeprefix("'") == expected.get(name, "")
            assert not row.get(name, "").startswith(("=", "+", "-", "@"))
        if "number" in expected and not math.isnan(expected["number"]):
            assert float(row["number"]) == expected["number"]
