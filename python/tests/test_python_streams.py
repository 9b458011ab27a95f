"""Ordering against PyTorch, CuPy and JAX on a real GPU, where their work is queued behind a delay.

Each tensor is filled with its number, so a stale or overwritten one shows in its sum.
"""

import contextlib
import os
import threading

import numpy as np
import pytest
from probe_support import probe

import vp

pytestmark = pytest.mark.gpu
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

TRIALS = 1000
LENGTH = 4096
DELAY_CYCLES = 400_000


class Torch:
    def __init__(self):
        self.torch = pytest.importorskip("torch")
        self.side = self.torch.cuda.stream(self.torch.cuda.Stream())

    def total(self, tensor):
        with self.side:
            shared = self.torch.from_dlpack(tensor)
            self.torch.cuda._sleep(DELAY_CYCLES)
            return shared.mean()

    def lend(self, value, use):
        with self.side:
            self.torch.cuda._sleep(DELAY_CYCLES)
            return use(self.torch.full((LENGTH,), float(value), device="cuda"))

    def share(self, tensor):
        with self.side:
            return self.torch.from_dlpack(tensor)

    def fill(self, shared, value):
        with self.side:
            self.torch.cuda._sleep(DELAY_CYCLES)
            shared.fill_(value)

    def capture(self, meanwhile):
        x, graph = self.torch.zeros(4, device="cuda"), self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            x += 1
            meanwhile()
        graph.replay()
        return x.tolist()

    def wait(self):
        self.torch.cuda.synchronize()


class OldTorch(Torch):
    """As before 2.10, without DLPack's C table."""

    def __init__(self):
        super().__init__()
        self.old = type("Old", (self.torch.Tensor,), {"__dlpack_c_exchange_api__": None})

    def lend(self, value, use):
        return super().lend(value, lambda tensor: use(tensor.as_subclass(self.old)))


class CuPy:
    def __init__(self):
        self.cupy = pytest.importorskip("cupy")
        self.side = self.cupy.cuda.Stream(non_blocking=True)
        spin = f"long long t = clock64(); while (clock64() - t < {DELAY_CYCLES});"
        self.sleep = self.cupy.RawKernel(f'extern "C" __global__ void nap() {{ {spin} }}', "nap")

    def total(self, tensor):
        with self.side:
            shared = self.cupy.from_dlpack(tensor)
            self.sleep((1,), (1,), ())
            return shared.mean()

    def lend(self, value, use):
        with self.side:
            self.sleep((1,), (1,), ())
            return use(self.cupy.full(LENGTH, value, np.float32))

    def share(self, tensor):
        with self.side:
            return self.cupy.from_dlpack(tensor)

    def fill(self, shared, value):
        with self.side:
            self.sleep((1,), (1,), ())
            shared.fill(value)

    def capture(self, meanwhile):
        with self.side:
            x = self.cupy.zeros(4, np.float32)
            x += 0  # compiles the kernel
            self.side.begin_capture()
            x += 1
            meanwhile()
            self.side.end_capture().launch()
            return x.tolist()

    def wait(self):
        self.cupy.cuda.runtime.deviceSynchronize()


class Jax:
    """It has a stream of its own, on which a product of matrices is the delay."""

    def __init__(self):
        self.jax = pytest.importorskip("jax")
        numpy = self.jax.numpy
        self.zeros = numpy.zeros((3072, 3072))
        self.mean = self.jax.jit(lambda x, zeros: (x + (zeros @ zeros).max()).mean())
        self.full = self.jax.jit(lambda x, zeros: numpy.full(LENGTH, x + (zeros @ zeros).max()))

    def total(self, tensor):
        return self.mean(self.jax.dlpack.from_dlpack(tensor), self.zeros)

    def lend(self, value, use):
        return use(self.full(float(value), self.zeros))

    def wait(self):
        pass


@pytest.fixture(scope="module", params=[Torch, CuPy, Jax])
def framework(request):
    return request.param()


def count_wrong(means):
    assert len(means) == TRIALS
    return sum(float(mean) != number for number, mean in enumerate(means))


def test_a_framework_reads_late_and_releases_at_once(framework):
    numbers = probe.scale(probe.count(TRIALS, length=LENGTH), delay_us=20)
    with vp.Pipeline(numbers, batch_size=1, device="cuda") as pipe:
        means = [framework.total(batch) for batch in pipe]
    framework.wait()
    assert count_wrong(means) == 0


def test_the_same_after_eager_calls_that_reuse_memory(framework):
    ones = vp.from_dlpack(np.ones(LENGTH, np.float32)).to("cuda")
    means = [framework.total(probe.scale(ones, float(i))) for i in range(TRIALS)]
    framework.wait()
    assert count_wrong(means) == 0


@pytest.mark.parametrize("way", ["call", "import", "feed", "borrow"])
def test_vp_reads_late_what_a_framework_wrote_late_and_released(framework, way):
    pipe = vp.Pipeline(probe.scale(vp.input("x"), delay_us=200), device="cuda")

    def use(tensor):
        if way in ("call", "import"):
            return probe.scale(vp.from_dlpack(tensor) if way == "import" else tensor, delay_us=200)
        pipe.feed("x", tensor, borrow=way == "borrow")
        return next(pipe)

    results = [framework.lend(i, use) for i in range(TRIALS)]
    assert count_wrong([result.numpy().mean() for result in results]) == 0


@pytest.mark.parametrize("framework", [Torch, OldTorch, CuPy], indirect=True)
def test_an_eager_call_runs_on_the_callers_stream(framework):
    def use(tensor):
        result = probe.scale(tensor, delay_us=200)
        tensor[:] = -1  # which only the stream orders after the call
        return result

    results = [framework.lend(i, use) for i in range(TRIALS)]
    assert count_wrong([result.numpy().mean() for result in results]) == 0


@pytest.mark.parametrize("framework", [Torch, CuPy], indirect=True)
def test_a_kept_import_stays_on_its_frameworks_stream(framework):
    def use(tensor):
        kept = vp.from_dlpack(tensor)
        results = []
        for i in range(TRIALS):
            framework.fill(tensor, i)
            results.append(probe.scale(kept, delay_us=50))
        return results

    assert count_wrong([result.numpy().mean() for result in framework.lend(-1, use)]) == 0


@pytest.mark.parametrize("framework", [Torch, CuPy], indirect=True)
def test_a_kept_export_is_in_order_with_its_consumer(framework):
    kept = vp.from_dlpack(np.ones(LENGTH, np.float32)).to("cuda")
    shared, results = framework.share(kept), []
    for i in range(TRIALS):
        framework.fill(shared, i)
        results.append(probe.scale(kept, delay_us=300 * (i % 2)))
    assert count_wrong([result.numpy().mean() for result in results]) == 0


@pytest.mark.parametrize("framework", [Torch, CuPy], indirect=True)
def test_a_function_changes_its_input_late(framework):
    @vp.operator(cuda=True)
    def number(x):
        framework.fill(framework.share(x), x.props["index"])
        return x

    node = probe.scale(number(probe.scale(probe.count(TRIALS, length=LENGTH), 0.0)))
    batches = list(vp.Pipeline(node, device="cuda"))
    assert count_wrong([row.mean() for batch in batches for row in batch.numpy()]) == 0


def test_one_call_with_two_frameworks():
    torch, cupy = Torch(), CuPy()
    out = cupy.lend(-1, lambda array: array)

    def use(tensor):
        with cupy.side:
            return probe.scale(tensor, delay_us=200, out=out).mean()

    means = [torch.lend(i, use) for i in range(TRIALS)]
    cupy.wait()
    assert count_wrong(means) == 0


@pytest.mark.parametrize("framework", [Torch, CuPy], indirect=True)
def test_another_threads_pulls_do_not_break_a_capture(framework):
    pipe = vp.Pipeline(probe.count(10**9, length=1 << 16), batch_size=2, device="cuda")
    exported = [framework.share(next(pipe)) for _ in range(50)]

    def pull():
        while exported:
            exported.pop()
            next(pipe)
        pipe.close()

    thread = threading.Thread(target=pull)
    assert framework.capture(lambda: (thread.start(), thread.join())) == [1] * 4
    assert not exported
    vp.collect()
    assert vp.memory("cuda")["quarantined"] == 0


def test_jax_arrays_are_never_written():
    array = pytest.importorskip("jax").numpy.ones(4)
    assert probe.negate(array).numpy().tolist() == [-1] * 4
    assert array.tolist() == [1] * 4


def test_pulling_does_not_break_a_capture():
    torch = pytest.importorskip("torch")
    x, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    with vp.Pipeline(probe.count(10**9, length=1 << 20), batch_size=2, device="cuda") as pipe:
        exported = [torch.from_dlpack(next(pipe)) for _ in range(50)]
        with torch.cuda.graph(graph):
            exported.clear()
            for _ in range(50):
                x += len(next(pipe))
            with pytest.raises(vp.Error, match="captur"):
                probe.scale(x)
    graph.replay()
    assert x.tolist() == [100] * 4


def test_torch_compile_captures_while_another_thread_pulls():
    torch = pytest.importorskip("torch")
    pipe = vp.Pipeline(probe.count(10**12, length=1 << 16), batch_size=2, device="cuda")

    def pull():
        with contextlib.suppress(vp.CancelledError):
            for batch in pipe:
                torch.from_dlpack(batch)

    def add_often(x):
        for _ in range(100):
            x = x + 1
        return x

    thread = threading.Thread(target=pull)
    thread.start()
    try:
        compiled = torch.compile(add_often, backend="cudagraphs")
        sums = [compiled(torch.zeros(4, device="cuda")).tolist() for _ in range(5)]
    finally:
        pipe.close()
        thread.join()
    assert sums == [[100] * 4] * 5


def test_moving_between_host_and_device():
    torch = pytest.importorskip("torch")
    tensor = probe.scale(torch.ones(4, device="cuda"), 3.0)
    with pytest.raises(vp.ExchangeError, match="expected data on the cpu, not on cuda:0"):
        np.asarray(tensor)
    assert np.from_dlpack(tensor, device="cpu").tolist() == [3] * 4
    assert probe.add(torch.ones(4).pin_memory(), tensor).numpy().tolist() == [4] * 4
    assert probe.nap(tensor).numpy().tolist() == [3] * 4
