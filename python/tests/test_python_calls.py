"""Eager calls, attributes, and what is derived from a schema."""

import array
import inspect
import io
import pickle
import pydoc
import re
import sys
import threading
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from probe_support import BUILD, probe, run_child

import vp

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_a_call_runs_now(device):
    y = probe.scale(vp.from_dlpack(X).to(device), factor=2.0)
    assert (y.shape, y.dtype) == ((2, 3), "float32")
    assert y.device.startswith(device)
    np.testing.assert_array_equal(y.numpy(), X * 2)


def test_ways_to_pass_attributes():
    expected = (X * 3).tolist()
    assert probe.scale(X, 3).numpy().tolist() == expected
    assert probe.scale(X, factor=np.float32(3)).numpy().tolist() == expected
    assert probe.scale(X, factor=Fraction(3), delay_us=None).numpy().tolist() == expected
    assert probe.scale.__call__(X, **{"".join(["fac", "tor"]): 3}).numpy().tolist() == expected


@st.composite
def views(draw):
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4))
    whole = np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)
    view = np.asarray(whole[draw(arrays.basic_indices(shape, allow_newaxis=True))])
    view = view.transpose(draw(st.permutations(range(view.ndim))))
    return (
        np.broadcast_to(view, (2, *view.shape)) if view.ndim < 8 and draw(st.booleans()) else view
    )


@given(views())
def test_any_layout_is_an_ordinary_input(view):
    for source in (view, view.__dlpack__(max_version=(1, 0))):
        result = np.asarray(probe.scale(source, factor=2.0))
        np.testing.assert_array_equal(result, view * 2, strict=True)


@given(views())
def test_any_layout_reaches_a_writer(tmp_path_factory, view):
    path = tmp_path_factory.getbasetemp() / "view.npy"
    vp.ops.io.write_npy(view, path)
    np.testing.assert_array_equal(np.load(path), view[None], strict=True)


def test_a_flipped_and_transposed_picture(device):
    pixels = np.random.default_rng(1).integers(0, 256, (3, 40, 30), np.uint8).T[::-1, :, ::-1]
    strided, dense = (vp.from_dlpack(each).to(device) for each in (pixels, pixels.copy()))
    results = [vp.ops.image.resize(each, 20).numpy() for each in (strided, dense)]
    np.testing.assert_array_equal(*results)


def test_a_misaligned_field_of_records():
    records = np.zeros(5, dtype=[("tag", "u1"), ("value", "f4")])
    records["value"] = range(5)
    assert probe.scale(records["value"], 2.0).numpy().tolist() == [0, 2, 4, 6, 8]


def test_buffers_and_numpy_scalars_are_tensors():
    assert probe.scale(array.array("f", [1, 2]), 2.0).numpy().tolist() == [2, 4]
    assert probe.scale(np.float32(4), 2.0).numpy() == 8


def test_several_inputs_and_outputs():
    same, negated = probe.split(probe.add(X, X))
    np.testing.assert_array_equal(same, 2 * X)
    np.testing.assert_array_equal(negated, -2 * X)


def test_lists_are_rows_of_one_call():
    rows = [np.full(length, length, np.float32) for length in (1, 2, 3)]
    same, negated = probe.split(probe.add(rows, probe.scale(rows, 2.0)))
    assert [item.numpy().tolist() for item in same] == [[3], [6, 6], [9, 9, 9]]
    assert negated[-1].numpy().tolist() == [-9, -9, -9]
    assert [item.shape for item in same[::-2]] == [(3,), (1,)]
    for outside in (3, -4, slice(3, None)):
        with pytest.raises(IndexError):
            same[outside]
    with pytest.raises(vp.UsageError, match="expected 3 items in every list, not 2"):
        probe.add(rows, rows[:2])


def test_out_is_written():
    out = np.zeros((2, 6), np.float32)[:, ::2]
    assert probe.scale(X, 2.0, out=out) is out
    np.testing.assert_array_equal(out, X * 2)
    outs = ([X * 0, X * 0], [X * 0, X * 0])
    probe.split([X, X + 1], out=outs)
    np.testing.assert_array_equal(outs, [[X, X + 1], [-X, -X - 1]])


def test_in_place_changes_only_what_is_writable():
    writable, frozen = X.copy(), X.copy()
    frozen.flags.writeable = False
    for given_array in (writable, frozen):
        np.testing.assert_array_equal(probe.negate(given_array), -X)
    np.testing.assert_array_equal(writable, -X)
    np.testing.assert_array_equal(frozen, X)


texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
wholes = st.integers(-(2**63), 2**63 - 1)
reals = st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.fixed_dictionaries(
        {"flag": st.booleans(), "wholes": st.lists(wholes, min_size=1)},
        optional={
            "whole": wholes,
            "real": reals,
            "text": texts,
            "texts": st.lists(texts, min_size=1),
            "reals": st.lists(reals, min_size=1),
        },
    )
)
def test_attributes_arrive_unchanged(attrs):
    assert probe.echo(X, **attrs).props == attrs


def test_the_cache_tells_similar_attributes_apart():
    assert [str(probe.echo(X, real=zero).props["real"]) for zero in (0.0, -0.0)] == ["0.0", "-0.0"]
    for numbers in ([1, 2], np.array([1, 2])):
        assert probe.echo(X, wholes=numbers).props["wholes"] == [1, 2]
        numbers[1] = 5
        assert probe.echo(X, wholes=numbers).props["wholes"] == [1, 5]
    assert [probe.echo(X, whole=i % 40).props["whole"] for i in range(80)] == [*range(40)] * 2


def test_the_cache_notices_another_file_under_the_same_name(tmp_path, monkeypatch):
    def factor():
        return probe.scale_by_file(X, "model").numpy()[0, 1]

    for folder, text in (("a", "1"), ("b", "22")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "model").write_text(text)
        monkeypatch.chdir(tmp_path / folder)
        assert factor() == len(text)
    Path("model").write_text("333")
    assert factor() == 3
    Path("model").unlink()
    with pytest.raises(vp.FileError):
        factor()


def test_paths_and_file_names_that_are_not_utf8():
    props = probe.echo(X, text="caf\udce9", texts=[Path("a,b"), "c"], reals=[1, 2.5]).props
    assert (props["text"], props["texts"], props["reals"]) == ("caf\udce9", ["a,b", "c"], [1, 2.5])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: probe.scale(X.astype(np.int16)), ["float32", "int16"]),
        (lambda: probe.cuda_scale(X), ["expects data on cuda, not on cpu"]),
        (lambda: probe.add(X, X[0]), ["expected 6 elements, not 3"]),
        (lambda: probe.scale(X, out=np.zeros((5, 7), np.float32)), ["2", "3", "5", "7"]),
        (lambda: probe.scale(X, out=np.broadcast_to(X, X.shape)), ["read-only"]),
        (lambda: probe.scale(X.astype(">f4")), ["byte order", ">f"]),
        (lambda: probe.scale(np.array(["2020"], "M8[D]")), ["numbers or bools"]),
        (lambda: probe.scale(np.zeros((1,) * 9, np.float32)), ["at most 8 axes, not 9"]),
        (lambda: probe.scale(3.0), ["expected a tensor", "float"]),
        (lambda: probe.scale([]), ["not 0"]),
        (lambda: probe.scale(), ["takes 1 input"]),
        (lambda: probe.scale(X, 1.0, 2), ["1 input and perhaps factor by position, not 3"]),
        (lambda: probe.echo(X, text=np.float16), ["'text' must be", "not type"]),
        (lambda: probe.scale(X, 1.0, factor=2.0), ["'factor' was given twice"]),
        (lambda: probe.scale(X, facter=2.0), ["facter", "factor"]),
        (lambda: probe.scale(X, factor={}), ["'factor' must be", "dict"]),
        (lambda: probe.scale(X, delay_us=-1), ["delay_us", "-1"]),
        (lambda: probe.scale(X, delay_us=2**70), ["64 bits"]),
        (lambda: probe.echo(X, text="a\0b"), ["NUL"]),
        (lambda: probe.echo(X, texts=["a", 1]), ["mixes numbers and text"]),
        (lambda: vp.ops.video.read("a.mp4", indices=np.arange(4) > 1), ["'indices'", "mask"]),
        (lambda: probe.echo(X, mode="slow"), ["slow", "exact"]),
        (lambda: probe.scale(X, out=probe.scale(list(X))), ["out is a Batch"]),
        (lambda: probe.split(X, out=X), ["tuple of 2"]),
        (lambda: probe.scale(vp.input("x"), facter=2), ["facter"]),
        (lambda: probe.add(vp.input("x"), X), ["a node and a ndarray"]),
        (lambda: list(probe.count(1)), ["vp.Pipeline(node)"]),
        (lambda: vp.ops.video.read(io.StringIO("a.mp4")), ["not StringIO"]),
        (lambda: probe.scael, ["scael", "scale"]),
        (lambda: vp.ops.nothing, ["nothing"]),
        (lambda: vp.load_plugin("no-such.so"), ["no-such.so"]),
        (lambda: vp.from_dlpack(X).to("gpu"), ["'cpu', 'cuda' or 'cuda:N'", "'gpu'"]),
        (lambda: vp.configure(host_cap=0), ["host_cap", "from 1 up"]),
        (lambda: vp.configure(host_cap=1), ["in use already"]),
    ],
)
def test_a_wrong_call_says_what_was_expected_and_what_came(call, words):
    with pytest.raises(vp.Error) as caught:
        call()
    message = str(caught.value)
    assert "\n" not in message
    assert all(word in message for word in words), message


def test_signature_and_help_come_from_the_schema():
    expected = "(x, /, factor: float = 1.0, *, delay_us: int = 0, out=None)"
    assert str(inspect.signature(probe.scale)) == expected
    assert inspect.signature(probe.echo).parameters["wholes"].default == (1, 2)
    assert inspect.signature(probe.count).parameters["items"].default is inspect.Parameter.empty
    text = pydoc.render_doc(probe.scale, renderer=pydoc.plaintext)
    assert "Multiplies by a factor." in text
    assert "factor (float): the factor" in text
    assert "one of fast, exact" in probe.echo.__doc__


def test_every_operator_describes_itself():
    plugins = [getattr(vp.ops, name) for name in dir(vp.ops)]
    for operator in (getattr(plugin, name) for plugin in plugins for name in plugin.__all__):
        assert operator.__doc__.startswith(f"{operator.name}{inspect.signature(operator)}")


def test_completion():
    assert "probe" in dir(vp.ops)
    assert {"scale", "count"} <= set(dir(vp.ops.probe))
    assert not hasattr(vp.ops, "nothing")
    assert not hasattr(probe, "__wrapped__")


def test_reprs():
    y = probe.echo(X, wholes=[7])
    assert repr(y) == "<vp.Tensor float32[2, 3] on cpu; flag=False, wholes=[7]>"
    assert repr(probe.scale([X, X])) == "<vp.Batch float32[2, 2, 3] on cpu>"
    assert repr(probe.scale([X, X[0]])) == "<vp.Batch mixed shapes on cpu>"
    node = probe.echo(probe.split(vp.input("x"))[1], whole=1, token="hunter2")
    assert repr(node) == "<vp.Node probe.echo(probe.split, whole=1, token='***')>"


def test_a_pickled_node_loads_its_plugin():
    code = """
        import pickle, sys, vp
        print(next(vp.Pipeline(pickle.loads(bytes.fromhex(sys.argv[1])))).props["index"])
    """
    node = probe.scale(probe.count(3), factor=2.0)
    assert run_child(code, pickle.dumps(node).hex()).stdout == "[0, 1, 2]\n"


def test_a_long_call_lets_other_threads_run():
    thread = threading.Thread(target=probe.nap, args=(X,), kwargs={"ms": 200})
    thread.start()
    turns = 0
    while thread.is_alive():
        turns += 1
        time.sleep(0.001)
    assert turns > 10


def test_threads_share_an_operator_while_its_cache_turns_over():
    wrong = []

    def work(first):
        for i in range(1500):
            factor = float(first + i % 23)
            if probe.scale(X, factor=factor).numpy()[0, 1] != factor:
                wrong.append(factor)

    threads = [threading.Thread(target=work, args=(10 * i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not wrong


def test_calls_keep_no_references():
    x, numbers = X.copy(), [1, 2]
    vp.collect()
    before = sys.getrefcount(x), sys.getrefcount(numbers), vp.memory()["items"]
    for _ in range(10):
        probe.echo([x, x], wholes=numbers)
        probe.scale(x, out=x)
        with pytest.raises(vp.Error):
            probe.add(x, None)
        with pytest.raises(vp.Error):
            probe.scale([x, x], facter=numbers)
    assert (sys.getrefcount(x), sys.getrefcount(numbers), vp.memory()["items"]) == before


def test_every_public_name_is_in_the_manual():
    """What has no underscore in front is promised to stay."""
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    kinds = (
        vp.Batch,
        vp.Bytes,
        vp.Function,
        vp.Graph,
        vp.Node,
        vp.Operator,
        vp.Picture,
        vp.Pipeline,
    )
    names = {name for each in (vp, *kinds) for name in dir(each) if not name.startswith("_")}
    assert names - set(re.findall(r"\w+", manual)) == set()


def test_importing_is_light():
    code = """
        import sys
        before = set(sys.modules)
        import vp
        maps = open("/proc/self/maps").read()
        assert not any(name in maps for name in ("libcuda", "libav", "libvideo")), maps
        assert not {"typing", "inspect", "re", "numpy"} & (set(sys.modules) - before)
    """
    run_child(code)


def test_another_interpreter_is_refused_and_does_no_harm():
    pytest.importorskip("_testcapi")
    code = """
        import _testcapi
        attempt = "try: import vp\\nexcept ImportError as error: print(error, flush=True)"
        _testcapi.run_in_subinterp(attempt)
        from probe_support import Strict, probe
        _testcapi.run_in_subinterp(attempt)
        print(probe.scale(Strict()))
    """
    refusal = "vp works only in a process's main interpreter\n"
    assert run_child(code).stdout == refusal * 2 + "<vp.Tensor float32[4] on cpu>\n"


def test_the_cap_and_memory_figures():
    code = f"""
        import array, vp
        vp.configure(host_cap=8 << 20)
        scale = vp.load_plugin("{BUILD}/tests/python/libprobe.so").scale
        x = array.array("f", bytes(1 << 20))
        kept = [scale(x)]
        assert vp.memory()["cap"] == 8 << 20 and vp.memory()["in_use"] >= 1 << 20
        try:
            while len(kept) < 20:
                kept.append(scale(x))
        except vp.OutOfMemoryError:
            print("refused")
        del kept
        vp.collect(trim=True)
        assert vp.memory()["in_use"] == vp.memory()["idle"] == 0
    """
    assert run_child(code).stdout == "refused\n"
