"""The DLPack and buffer protocols on the CPU, in both directions, and the kinds of item."""

import ctypes
import hashlib
import weakref
from pathlib import Path

import numpy as np
import pytest
from probe_support import (
    IS_COPIED,
    READ_ONLY,
    DLTensor,
    Managed,
    Strict,
    capsule_pointer,
    peek,
    probe,
    strict_alive,
)

import vp

V1 = {"max_version": (1, 0)}
DTYPES = ["bool", "float16", "float32", "float64", "complex64", "complex128"] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]


@pytest.fixture
def x():
    return np.arange(6, dtype=np.float32).reshape(2, 3)


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, stream=None):
        return self.tensor.__dlpack__()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("way_in", [np.asarray, Legacy, np.ndarray.__dlpack__, memoryview])
@pytest.mark.parametrize(
    "way_out", [np.asarray, np.from_dlpack, lambda t: np.from_dlpack(Legacy(t))]
)
def test_a_round_trip_shares_memory(x, dtype, way_in, way_out):
    x = x.astype(dtype)
    back = way_out(vp.from_dlpack(way_in(x)))
    np.testing.assert_array_equal(back, x, strict=True)
    assert back.ctypes.data == x.ctypes.data


@pytest.mark.parametrize(("version", "name"), [(None, "dltensor"), ((0, 8), "dltensor"),
    ((1, 0), "dltensor_versioned"), ((2, 0), "dltensor_versioned")])  # fmt: skip
def test_capsules_are_used_once(x, version, name):
    capsule = vp.from_dlpack(x).__dlpack__(max_version=version)
    assert f'"{name}"' in repr(capsule)
    vp.from_dlpack(capsule)
    assert f'"used_{name}"' in repr(capsule)
    with pytest.raises(vp.ExchangeError, match="unused"):
        vp.from_dlpack(capsule)


@pytest.mark.parametrize("options", [{}, V1])
def test_the_source_lives_as_long_as_a_capsule_and_no_longer(options):
    source = np.ones(3)
    alive = weakref.ref(source)
    capsule = vp.from_dlpack(source).__dlpack__(**options)
    del source
    vp.collect()
    assert alive() is not None
    del capsule
    vp.collect()
    assert alive() is None


@pytest.mark.parametrize(("copy", "flags"), [(None, 0), (False, 0), (True, IS_COPIED)])
def test_copy(x, copy, flags):
    managed = peek(vp.from_dlpack(x).__dlpack__(copy=copy, dl_device=(1, 0), **V1))
    assert managed.flags == flags
    assert (managed.tensor.data == x.ctypes.data) == (not copy)


@pytest.mark.parametrize("view", [lambda x: x[:, ::-1], lambda x: np.broadcast_to(x, x.shape)])
def test_strided_and_read_only_data_is_exported_as_a_copy(x, view):
    tensor = vp.from_dlpack(view(x))
    assert peek(tensor.__dlpack__(**V1)).flags == IS_COPIED
    exported = np.from_dlpack(tensor)
    np.testing.assert_array_equal(exported, view(x))
    assert not np.shares_memory(exported, x)
    for options in ({}, V1):
        with pytest.raises(BufferError, match="copy=False"):
            tensor.__dlpack__(copy=False, **options)


def test_the_read_only_flag_is_honoured():
    tensor = vp.from_dlpack(Strict(change=lambda managed: setattr(managed, "flags", READ_ONLY)))
    assert tensor.read_only
    np.asarray(tensor)[:] = 7
    probe.negate(tensor)
    assert tensor.numpy().tolist() == [1] * 4


def test_a_result_is_not_lost_in_a_producers_copy():
    copy = Strict(change=lambda managed: setattr(managed, "flags", IS_COPIED))
    with pytest.raises(vp.UsageError, match="read-only"):
        probe.scale(Strict(), out=copy)


def test_a_later_minor_version_and_missing_strides_are_taken():
    def change(managed):
        managed.minor, managed.tensor.strides = 99, None

    assert vp.from_dlpack(Strict(2, change=change)).numpy().tolist() == [2] * 4


def test_an_empty_export_has_strides_and_no_data():
    tensor = peek(vp.from_dlpack(np.zeros((0, 3))).__dlpack__(**V1)).tensor
    assert (tensor.data, tensor.byte_offset, tensor.strides[1]) == (None, 0, 1)


def test_a_byte_offset_is_honoured():
    def skip_one(managed):
        ctypes.c_float.from_address(managed.tensor.data).value = 9
        managed.tensor.byte_offset = 4
        managed.tensor.shape[0] = 3

    assert vp.from_dlpack(Strict(change=skip_one)).numpy().tolist() == [1] * 3


@pytest.mark.parametrize(
    "options", [{"stream": 0}, {"stream": 1}, {"stream": "a"}, {"dl_device": (10, 0)}]
)
def test_refusals_are_buffer_errors(x, options):
    with pytest.raises(BufferError) as caught:
        vp.from_dlpack(x).__dlpack__(**options)
    assert isinstance(caught.value, vp.Error)


@pytest.mark.parametrize(
    "change",
    [
        lambda managed: setattr(managed, "major", 2),
        lambda managed: setattr(managed.tensor, "device_type", 10),
        lambda managed: setattr(managed.tensor, "lanes", 4),
        lambda managed: setattr(managed.tensor, "code", 200),
        lambda managed: setattr(managed.tensor, "bits", 4),
        lambda managed: setattr(managed.tensor, "byte_offset", 1),
        lambda managed: setattr(managed.tensor, "ndim", -1),
    ],
)
def test_a_tensor_that_is_refused_is_deleted_once(change):
    vp.collect()
    before = strict_alive()
    with pytest.raises(vp.Error):
        vp.from_dlpack(Strict(change=change))
    assert strict_alive() == before


def test_numpy_hears_why_it_cannot_have_a_tensor():
    def to_bfloat16(managed):
        managed.tensor.code, managed.tensor.bits = 4, 16

    with pytest.raises(vp.ExchangeError, match="bfloat16"):
        np.asarray(vp.from_dlpack(Strict(change=to_bfloat16)))


def test_a_batch_has_a_leading_axis(x):
    batch = probe.scale([x, x + 1])
    for convert in (np.asarray, np.from_dlpack, lambda b: vp.from_dlpack(b).numpy()):
        np.testing.assert_array_equal(convert(batch), [x, x + 1])
    assert np.array(batch, dtype=np.float64).dtype == np.float64


@pytest.mark.parametrize("convert", [np.asarray, np.from_dlpack])
def test_mixed_shapes_are_not_one_tensor(x, convert):
    with pytest.raises(vp.ExchangeError, match="shape"):
        convert(probe.scale([x, x[0]]))


def test_plain_buffers(x):
    assert hashlib.md5(vp.from_dlpack(x)).digest() == hashlib.md5(x).digest()
    assert memoryview(vp.from_dlpack(x)).tolist() == x.tolist()


class Table(ctypes.Structure):
    SetError = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)
    Out = ctypes.POINTER(ctypes.c_void_p)
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("previous", ctypes.c_void_p),
        (
            "allocate",
            ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, Out, ctypes.c_void_p, SetError),
        ),
        ("export", ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, Out)),
        (
            "adopt",
            ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ctypes.py_object)),
        ),
    )


def test_the_c_table(x):
    capsule = vp.Tensor.__dlpack_c_exchange_api__
    table = Table.from_address(capsule_pointer(capsule, b"dlpack_exchange_api"))
    address, adopted, errors = ctypes.c_void_p(), ctypes.py_object(), []
    assert (table.major, table.export(vp.from_dlpack(x), address)) == (1, 0)
    assert Managed.from_address(address.value).tensor.data == x.ctypes.data
    assert table.adopt(address, adopted) == 0
    np.testing.assert_array_equal(adopted.value, x)

    like = DLTensor(None, 1, 0, 2, 2, 32, 1, (ctypes.c_int64 * 2)(5, 7))
    set_error = Table.SetError(lambda _, kind, message: errors.append(kind))
    assert table.allocate(ctypes.byref(like), address, None, set_error) == 0
    assert table.adopt(address, adopted) == 0
    assert (adopted.value.shape, adopted.value.dtype) == ((5, 7), "float32")
    like.device_type = 10
    assert table.allocate(ctypes.byref(like), address, None, set_error) == -1
    assert errors == [b"ValueError"]


def test_bytes_and_text():
    assert bytes(probe.nap(b"\0\xff")) == b"\0\xff"
    assert bytes(probe.nap(b"")) == b""
    assert str(probe.nap(Path("caf\udce9.mp4"))) == "caf\udce9.mp4"
    assert str(probe.nap(b"ab")) == "<vp.Bytes uint8[2] on cpu>"


def test_properties_belong_to_one_handle(x):
    plain = vp.from_dlpack(x)
    named = plain.with_props({"path": Path("a"), "box": np.array([1.5, 2])})
    assert (plain.props, named.props) == ({}, {"path": "a", "box": [1.5, 2]})
    assert probe.scale([named, plain]).props == {"path": ["a", None], "box": [[1.5, 2], None]}


@pytest.mark.parametrize(
    ("name", "dtype", "shapes", "as_tensor"),
    [
        ("gray", "u1", [(4, 6)], (4, 6)),
        ("rgb24", "u1", [(4, 6, 3)], (4, 6, 3)),
        ("nv12", "u1", [(4, 6), (2, 3, 2)], (6, 6)),
        ("yuv420p10le", "u2", [(4, 6), (2, 3), (2, 3)], (6, 6)),
        ("yuv444p", "u1", [(4, 6)] * 3, (3, 4, 6)),
    ],
)
def test_pictures(device, name, dtype, shapes, as_tensor):
    random = np.random.default_rng(1)
    planes = [random.integers(0, 256, shape, dtype) for shape in shapes]
    made = vp.picture(planes, name, matrix="bt709", range="pc", transfer=17).to(device)
    assert made.shape == made.numpy().shape == as_tensor
    assert made.numpy().tobytes() == b"".join(plane.tobytes() for plane in planes)
    assert (made.matrix, made.range, made.transfer, made.siting) == ("bt709", "full", 17, None)
    for picture in (made, vp.picture(made, name)):
        assert (picture.format, picture.width, picture.height) == (name, 6, 4)
        for plane, expected in zip(picture.planes, planes, strict=True):
            np.testing.assert_array_equal(plane.numpy(), expected, strict=True)


def test_wrong_pictures():
    plane = np.zeros((4, 6), np.uint8)
    with pytest.raises(vp.UsageError, match=r"expects .*uint8\[2, 3\], not uint8\[4, 6\]"):
        vp.picture([plane] * 3, "yuv420p")
    with pytest.raises(vp.UsageError, match="unknown format 'grey'"):
        vp.picture(plane, "grey")
    with pytest.raises(vp.UsageError, match="limited, full"):
        vp.picture(plane, "gray", range="wide")
