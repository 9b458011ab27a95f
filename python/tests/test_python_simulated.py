"""Streams, against the simulated driver, which reports every access that nothing orders.

Small frameworks stand in for CuPy and PyTorch. Work runs late, so a missing wait always shows.
"""

import pytest
from probe_support import BUILD, run_child

SIMULATOR = BUILD / "tests/sim"
pytestmark = pytest.mark.skipif(not SIMULATOR.exists(), reason="the simulator was not built")

FRAMEWORK = """
    import ctypes, sys, types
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
    context = make("DevicePrimaryCtxRetain", 7000, 0)
    cu("CtxPushCurrent", 4000, context)
    BYTES = c_size_t(16)

    def pinned(value):
        memory = make("MemHostAlloc", 2020, BYTES, 0)
        floats = (ctypes.c_float * 4).from_address(memory.value)
        floats[:] = [value] * 4
        return floats

    def copy(to, source, stream):
        cu("MemcpyAsync", 4000, to, source, BYTES, stream)

    class Stream:
        def __init__(self):
            self.handle = make("StreamCreate", 2000, 1)
            self.ptr = self.handle.value

        def begin_capture(self):
            cu("StreamBeginCapture", 10010, self.handle, 0)

        def end_capture(self):
            cu("StreamEndCapture", 10000, self.handle, byref(c_void_p()))

    current = Stream()
    side = current.handle
    cuda = types.SimpleNamespace(Stream=Stream, get_current_stream=lambda device: current)
    sys.modules |= {"cupy": types.SimpleNamespace(cuda=cuda), "cupy.cuda": cuda}

    class Unknown:
        # An array of a framework that vp has never heard of, on a stream of its own.
        stream = make("StreamCreate", 2000, 1)
        alive = []  # as vp reads `managed` when it lets go

        def __init__(self, value):
            self.data = make("MemAlloc", 3020, BYTES)
            self.shape = ctypes.c_int64(4)
            tensor = DLTensor(self.data, 2, 0, 1, 2, 32, 1, ctypes.pointer(self.shape))
            self.managed = Managed(1, 0, tensor=tensor)
            self.alive.append(self)
            self.fill(value)

        def fill(self, value):
            copy(self.data, pinned(value), self.stream)

        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, stream, max_version):
            event = make("EventCreate", 2000, 2)
            cu("EventRecord", 2000, event, self.stream)
            cu("StreamWaitEvent", 3020, c_void_p(stream), event, 0)
            return new_capsule(ctypes.addressof(self.managed), VERSIONED, None)

        def read(self):
            return read(self.data, self.stream)

    class Array(Unknown):
        __module__ = "cupy"
        stream = side

    class Tensor(Unknown):
        __module__ = "torch"
        requires_grad = False
        is_neg = staticmethod(bool)

    torch_stream = types.SimpleNamespace(cuda_stream=Tensor.stream.value)
    torch_cuda = types.SimpleNamespace(current_stream=lambda device: torch_stream)
    sys.modules["torch"] = types.SimpleNamespace(cuda=torch_cuda)

    def read(data, stream):
        floats = pinned(-1)
        copy(floats, data, stream)
        cu("StreamSynchronize", 2000, stream)
        return floats[0]

    def exported(tensor, stream):
        managed = peek(tensor.__dlpack__(stream=stream.value, max_version=(1, 0)))
        data = c_void_p(managed.tensor.data)
        data.managed = managed
        return data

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


@pytest.mark.parametrize("kind", ["Array", "Tensor", "Unknown"])
def test_a_producer_may_overwrite_its_array_after_a_call_or_a_feed(kind):
    code = """
    array = eval(sys.argv[1])(0)
    pipe = vp.Pipeline(probe.scale(vp.input("x")), device="cuda")
    results = []
    for i in range(50):
        pipe.feed("x", array)
        results += [next(pipe), probe.scale(array), probe.nap(array)]
        results += probe.add([Strict(0)], [array])
        array.fill(i + 1)
    assert [first(result) for result in results] == sorted([*range(50)] * 4)
    """
    simulate(code, kind)


@pytest.mark.parametrize("kind", ["Tensor", "Unknown"])
def test_frameworks_on_different_streams_meet_in_one_call(kind):
    code = """
    a, b = Array(0), eval(sys.argv[1])(0)
    kept = vp.from_dlpack(a)
    pipe = vp.Pipeline(probe.scale(vp.input("x")), device="cuda")
    for i in range(20):
        a.fill(i)
        probe.scale(a, 2.0, out=b)
        assert b.read() == 2 * i
        b.fill(i)
        probe.scale(b, 3.0, out=kept)
        assert a.read() == 3 * i
        a.fill(1)
        total = probe.add(b, kept)
        pipe.feed("x", [kept, b])
        a.fill(-1), b.fill(-1)
        assert [first(each) for each in (total, *next(pipe))] == [i + 1, 1, i]
    """
    simulate(code, kind)


# Each gives the first number of `kept`.
USES = {
    "call": "first(probe.scale(kept))",
    "with_another": "first(probe.add(Array(0), kept.with_props({})))",
    "list": "first(probe.scale([kept])[0])",
    "to_cpu": "first(kept)",
    "to_gpu": "first(kept.to('cuda:1'))",
    "stack": "first(vp.from_dlpack(probe.nap([kept, kept])))",
    "export": "read(exported(kept, other), other)",
    "export_a_copy": "first(vp.from_dlpack(kept.__dlpack__(copy=True)))",
    "export_to_cpu": "first(vp.from_dlpack(kept.__dlpack__(dl_device=(1, 0))))",
    "feed": "pipe.feed('x', kept) or first(next(pipe))",
    "borrow": "pipe.feed('x', kept, borrow=True) or first(next(pipe))",
}


@pytest.mark.parametrize("origin", ["imported", "exported", "result"])
def test_a_kept_tensor_follows_what_a_framework_writes_later(origin):
    code = """
    pipe = vp.Pipeline(probe.scale(vp.input("x")), device="cuda")
    other, writer = Stream().handle, Stream().handle
    array = Array(0)
    for i, use in enumerate(sys.argv[2:], 1):
        if sys.argv[1] == "imported":
            kept, data, writer = vp.from_dlpack(array), array.data, side
        else:
            own = vp.from_dlpack(Strict()).to("cuda")
            kept = own if sys.argv[1] == "exported" else probe.scale(array)
            data = exported(kept, writer)
        copy(data, pinned(i), writer)
        assert eval(use) == i, use
    """
    simulate(code, origin, *USES.values())


def test_pinned_memory_is_the_hosts_again_once_a_call_returns():
    code = """
    host = probe.scale(Array(0)).to("cpu")
    floats = memoryview(host)
    for i in range(1, 30):
        probe.scale(Array(i), out=host)
        assert floats[0] == i
        results = probe.add(Array(0), host), host.to("cuda")
        floats[0] = -1
        assert [first(result) for result in results] == [i, i]
    """
    simulate(code)


def test_a_function_may_change_its_input_through_a_framework():
    code = """
    @vp.operator(cuda=True)
    def seven(x):
        cu("CtxPushCurrent", 4000, context)
        copy(exported(x.with_props({}), side), pinned(7), side)
        cu("CtxPopCurrent", 4000, byref(c_void_p()))
        return x
    pipe = vp.Pipeline(probe.scale(seven(probe.count(20))), device="cuda")
    assert [first(item) for batch in pipe for item in batch] == [7] * 20
    """
    simulate(code)


def test_no_thread_breaks_a_frameworks_capture():
    code = """
    import gc, threading
    pipe = vp.Pipeline(probe.count(10**9), device="cuda", batch_size=1)
    def fences_while_pulling():
        before = vp.memory("cuda")["fences"]
        shared = [next(pipe).__dlpack__() for _ in range(20)]
        del shared
        thread = threading.Thread(target=lambda: (next(pipe), vp.collect()))
        thread.start()
        thread.join()
        return vp.memory("cuda")["fences"] - before

    assert fences_while_pulling() > 0
    current.begin_capture()
    assert fences_while_pulling() == 0
    current.end_capture()
    assert fences_while_pulling() > 0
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
