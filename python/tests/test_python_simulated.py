"""Streams, against the simulated driver, which reports every access that nothing orders.

A small framework stands in for CuPy. Its work runs late, so a missing wait shows on any machine.
"""

import pytest
from probe_support import BUILD, run_child

SIMULATOR = BUILD / "tests/sim"
pytestmark = pytest.mark.skipif(not SIMULATOR.exists(), reason="the simulator was not built")

FRAMEWORK = """
    import ctypes, sys
    from ctypes import byref, c_size_t, c_void_p
    import vp
    from probe_support import VERSIONED, DLTensor, Managed, Strict, new_capsule, peek, probe

    def cu(name, version, *arguments):
        function = c_void_p()
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuGetProcAddress_v2(b"cu" + name.encode(), byref(function), version, 0, None)
        assert ctypes.CFUNCTYPE(ctypes.c_int)(function.value)(*arguments) == 0, name

    def make(name, version, *arguments):
        made = c_void_p()
        cu(name, version, byref(made), *arguments)
        return made

    cu("Init", 2000, 0)
    cu("CtxPushCurrent", 4000, make("DevicePrimaryCtxRetain", 7000, 0))
    side = make("StreamCreate", 2000, 1)
    BYTES = c_size_t(16)

    def pinned(value):
        memory = make("MemHostAlloc", 2020, BYTES, 0)
        floats = (ctypes.c_float * 4).from_address(memory.value)
        floats[:] = [value] * 4
        return floats

    def copy(to, source, stream):
        cu("MemcpyAsync", 4000, to, source, BYTES, stream)

    class Array:
        __cuda_array_interface__ = {"stream": side.value}

        def __init__(self, value):
            self.data = make("MemAlloc", 3020, BYTES)
            self.shape = ctypes.c_int64(4)
            tensor = DLTensor(self.data, 2, 0, 1, 2, 32, 1, ctypes.pointer(self.shape))
            self.managed = Managed(1, 0, tensor=tensor)
            self.fill(value)

        def fill(self, value):
            copy(self.data, pinned(value), side)

        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, stream, max_version):
            assert stream == side.value
            return new_capsule(ctypes.addressof(self.managed), VERSIONED, None)

    def first(tensor):
        return memoryview(tensor.to("cpu")).cast("B").cast("f")[0]
"""


def simulate(code, *arguments):
    run_child(FRAMEWORK + code, *arguments, LD_LIBRARY_PATH=str(SIMULATOR))


@pytest.mark.parametrize("stream", ["side", "None", "1", "2", "-1"])
def test_a_consumer_reads_on_its_stream_and_releases_at_once(stream):
    code = """
    number = side.value if sys.argv[1] == "side" else eval(sys.argv[1])
    stream = side if number == -1 else c_void_p(number)
    seen = []
    for batch in vp.Pipeline(probe.scale(probe.count(200)), batch_size=1, device="cuda"):
        managed = peek(batch.__dlpack__(stream=number, max_version=(1, 0)))
        seen.append(pinned(-1))
        copy(seen[-1], c_void_p(managed.tensor.data), stream)
        del managed, batch
    cu("StreamSynchronize", 2000, stream)
    assert [floats[0] for floats in seen] == list(range(200))
    """
    simulate(code, stream)


def test_calls_and_feeds_run_on_the_producers_stream():
    code = """
    array = Array(0)
    pipe = vp.Pipeline(probe.scale(vp.input("x")), device="cuda")
    results = []
    for i in range(50):
        pipe.feed("x", array)
        results += [next(pipe), probe.scale(array), probe.nap(array)]
        results += probe.add([Strict(0)], [array])
        array.fill(i + 1)
    assert [first(result) for result in results] == sorted([*range(50)] * 4)
    """
    simulate(code)


def test_moves_copies_and_refusals():
    code = """
    import pytest
    host = vp.from_dlpack(Strict(3))
    second = probe.scale(host.to("cuda:1"), 2.0)
    assert (second.device, second.__dlpack_device__()) == ("cuda:1", (2, 1))
    moved = vp.from_dlpack(second.__dlpack__(dl_device=(1, 0)))
    assert (moved.device, first(moved)) == ("cpu", 6)
    assert first(vp.from_dlpack(host.__dlpack__(dl_device=(2, 0), stream=1))) == 3
    assert first(probe.add(host.to("cuda"), second)) == 9
    for options in ({"dl_device": (1, 0), "copy": False}, {"stream": 0}, {"stream": -2}):
        with pytest.raises(vp.ExchangeError):
            second.__dlpack__(**options)
    with pytest.raises(vp.ExchangeError, match="not on cuda:1"):
        memoryview(second)
    """
    simulate(code)


@pytest.mark.parametrize("cuda", [False, True])
def test_a_function_between_cuda_operators(cuda):
    code = """
    cuda = sys.argv[1] == "True"
    @vp.operator(cuda=cuda, outputs=2)
    def twice(x):
        assert x.device == ("cuda:0" if cuda else "cpu")
        return probe.scale(x, 2.0), x
    pipe = vp.Pipeline(probe.add(*twice(probe.count(100))), device="cuda", batch_size=7)
    assert [first(item) for batch in pipe for item in batch] == list(range(0, 300, 3))
    """
    simulate(code, cuda)
