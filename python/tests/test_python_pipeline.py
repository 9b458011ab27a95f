"""Pipelines, their waits, and Python functions in them."""

import gc
import itertools
import pickle
import queue
import threading
import time
import weakref

import numpy as np
import pytest
from probe_support import probe, run_child

import vp


def full(value, length=4):
    return np.full(length, value, np.float32)


def firsts(batches):
    return [item.numpy().flat[0] for batch in batches for item in batch]


def test_batches_come_in_order(device):
    with vp.Pipeline(probe.scale(probe.count(10), 2.0), batch_size=4, device=device) as pipe:
        batches = list(pipe)
    assert [batch.shape for batch in batches] == [(4, 4), (4, 4), (2, 4)]
    assert firsts(batches) == list(range(0, 20, 2))
    assert batches[2].props == {"index": [8, 9]}
    assert pipe.device == batches[0].device
    assert repr(pipe) == f"<vp.Pipeline of probe.scale on {pipe.device}; closed>"
    assert pipe.stats()["rows"] == 10
    with pytest.raises(vp.CancelledError, match="closed"):
        next(pipe)


def test_several_outputs():
    same, negated = probe.split(probe.count(3))
    for pipe in (vp.Pipeline(same, negated), vp.Pipeline([same, negated])):
        assert firsts(next(pipe)) == [0, 1, 2, 0, -1, -2]
    named = next(vp.Pipeline({"Same": same, "not same": negated}))
    assert firsts([named["not same"], named["Same"]]) == [0, -1, -2, 0, 1, 2]


def test_a_long_chain():
    node = probe.count(2)
    for _ in range(1501):
        node = probe.scale(node, -1.0)
    assert firsts(vp.Pipeline(node, device="cpu")) == [0, -1]


def test_a_node_keeps_the_attributes_that_it_was_given():
    numbers = [1]
    node = probe.echo(probe.count(1), wholes=numbers)
    numbers.append(2)
    assert next(vp.Pipeline(node)).props["wholes"] == [[1]]


def test_feeding_copies(device):
    pipe = vp.Pipeline(probe.scale(vp.input("x"), factor=2.0), device=device)
    reused = full(0)
    for i in range(100):
        reused[:] = i
        pipe.feed("x", reused)
        reused[:] = -1
        assert firsts([next(pipe)]) == [2 * i]


def test_feeding_lists_batches_and_properties():
    pipe = vp.Pipeline(probe.nap(vp.input("x")), device="cpu")
    own = vp.from_dlpack(full(0))
    pipe.feed("x", own, props={"name": "a"})
    pipe.feed("x", [])
    pipe.feed("x", [full(1), full(2)], props=[{"name": "b"}, {"size": 2}])
    pipe.feed("x", probe.scale([full(3), full(4)]), props={"name": "c"})
    batch = next(pipe)
    assert firsts([batch]) == [0, 1, 2, 3, 4]
    assert batch.props == {"name": ["a", "b", None, "c", "c"], "size": [None, None, 2, None, None]}
    assert own.props == {}
    pipe.feed("x", batch[1:4:2], props={"label": np.array([7, 8]), "box": [[1, 2], [3]], "n": 1})
    pipe.feed("x", own, props={"box": [4, 5]})
    again = next(pipe)
    assert firsts([again]) == [1, 3, 0]
    assert again.props["label"] == [7, 8, None]
    assert (again.props["box"], again.props["n"]) == ([[1, 2], [3], [4, 5]], [1, 1, None])
    with pytest.raises(vp.UsageError, match="has 3 values for 2 items"):
        pipe.feed("x", [own, own], props={"label": [1, 2, 3]})
    with pytest.raises(vp.UsageError, match="properties for 1 items, not for 2"):
        pipe.feed("x", own, props=[{}, {}])
    with pytest.raises(vp.UsageError, match="'y'"):
        pipe.feed("y", own)


def test_borrowing_does_not_copy_and_lets_go():
    pipe = vp.Pipeline(probe.nap(vp.input("x")), device="cpu")
    lent = full(1)
    pipe.feed("x", lent, borrow=True)
    batch, alive = next(pipe), weakref.ref(lent)
    lent[:] = 5
    assert firsts([batch]) == [5]
    del lent, batch
    pipe.close()
    vp.collect()
    assert alive() is None


def test_epochs_with_two_inputs():
    pipe = vp.Pipeline(probe.add(vp.input("a"), probe.add(vp.input("b"), vp.input("a"))))
    for epoch in range(3):
        pipe.feed("a", [full(epoch), full(10)])
        pipe.feed("b", [full(1), full(2)])
        pipe.end()
        assert firsts(pipe) == [2 * epoch + 1, 22]


@pytest.mark.parametrize("skip_failed", [False, True])
def test_a_rejected_row(skip_failed):
    pipe = vp.Pipeline(probe.add(vp.input("a"), vp.input("b")), skip_failed=skip_failed)
    pipe.feed("a", [full(1), full(2), full(3)], props=[{"name": name} for name in "abc"])
    pipe.feed("b", [full(0), full(0, length=2), full(0)])
    pipe.end()
    if skip_failed:
        assert firsts(pipe) == [1, 3]
        pipe.close()
        [failure] = pipe.failures()
        assert (failure["name"], failure["operator"]) == ("b", "probe.add")
        assert "expected 4 elements, not 2" in failure["error"]
    else:
        assert firsts([next(pipe)]) == [1]
        with pytest.raises(vp.InputError, match="expected 4 elements, not 2"):
            next(pipe)


@pytest.mark.parametrize(
    "options",
    [{"batch_size": 0}, {"threads": -1}, {"prefetch": 1.5}, {"device": "gpu"}, {"resume": True}],
)
def test_wrong_settings(options):
    with pytest.raises(vp.UsageError, match=next(iter(options))):
        vp.Pipeline(probe.count(1), **options)


# ---- Waits


def test_timeouts():
    pipe = vp.Pipeline(probe.nap(vp.input("x")), batch_size=1, device="cpu")
    start = time.monotonic()
    with pytest.raises(TimeoutError):
        pipe.pull(timeout=0.12)
    assert time.monotonic() - start >= 0.11

    def overfill():
        for _ in range(10_000):
            pipe.feed("x", full(1), timeout=0.01)

    with pytest.raises(vp.TimedOutError):
        overfill()
    assert firsts([pipe.pull(timeout=10)]) == [1]


def test_a_call_that_could_never_finish_raises():
    code = """
        import itertools, pytest, vp
        from probe_support import probe
        pipe = vp.Pipeline(probe.nap(vp.input("x")), device="cpu")
        with pytest.raises(vp.StalledError):
            next(pipe)
        with pytest.raises(vp.StalledError):
            for _ in itertools.count():
                pipe.feed("x", b"x")

        # So does one that another thread could have ended, once that thread is gone.
        import threading
        pipe = vp.Pipeline(probe.nap(vp.input("x")), device="cpu")
        threading.Timer(0.2, int).start()
        with pytest.raises(vp.StalledError):
            next(pipe)
    """
    run_child(code)


def test_a_pull_waits_for_a_thread_that_has_not_fed_yet():
    pipe = vp.Pipeline(probe.scale(vp.input("x")), batch_size=8)

    def produce():
        for i in range(1000):
            pipe.feed("x", full(i))
        pipe.end()

    threading.Timer(0.3, produce).start()
    assert firsts(pipe) == list(range(1000))


def test_closing_wakes_other_threads():
    pipe = vp.Pipeline(probe.nap(probe.count(5), ms=60_000), device="cpu")
    errors = queue.Queue()

    def pull():
        try:
            next(pipe)
        except vp.Error as error:
            errors.put(type(error))

    for _ in range(3):
        threading.Thread(target=pull).start()
    time.sleep(0.1)
    pipe.close()
    assert [errors.get(timeout=20) for _ in range(3)] == [vp.CancelledError] * 3


def test_ctrl_c_interrupts_a_wait_and_the_pipeline_goes_on():
    code = """
        import signal, threading, vp
        from probe_support import probe
        go = threading.Event()
        pipe = vp.Pipeline(vp.operator(lambda x: go.wait() and x)(probe.count(1)), device="cpu")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            next(pipe)
        except KeyboardInterrupt:
            go.set()
            print(next(pipe).props)

        # A handler may also close the pipeline that is being waited for.
        pipe = vp.Pipeline(probe.nap(probe.count(1), ms=600_000), device="cpu")
        signal.signal(signal.SIGALRM, lambda *_: pipe.close())
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            next(pipe)
        except vp.CancelledError as error:
            print(error)
    """
    assert run_child(code).stdout == "{'index': [0]}\nthe pipeline is closed\n"


# ---- Python functions


@vp.operator
def shift(x, *, by=1.0):
    """Adds a number."""
    return np.asarray(x) + by


def test_a_function_is_an_operator(device):
    node = probe.scale(shift(probe.count(100), by=0.5), 2.0)
    batches = list(vp.Pipeline(pickle.loads(pickle.dumps(node)), device=device))
    assert firsts(batches) == list(range(1, 200, 2))
    assert batches[0].props["index"] == list(range(32))
    assert shift(full(1), by=2).numpy().tolist() == [3] * 4
    with pytest.raises(vp.UsageError, match="for each row"):  # not as one stacked tensor
        shift(batches[0])
    assert shift.__doc__ == "Adds a number."


def test_a_function_runs_in_order_and_may_reuse_its_result():
    total = full(0)

    @vp.operator
    def accumulate(x):
        return np.add(total, x, out=total)

    pipe = vp.Pipeline(accumulate(probe.count(200)), threads=4, batch_size=8)
    assert firsts(list(pipe)) == list(itertools.accumulate(range(200)))


def test_a_function_cannot_change_another_branch():
    @vp.operator(concurrent=True)
    def vandalise(x):
        np.asarray(x)[:] = -1
        return x

    numbers = probe.count(50)
    batches = list(vp.Pipeline(vandalise(numbers), probe.nap(numbers, ms=1), device="cpu"))
    assert firsts(changed for changed, _ in batches) == [-1] * 50
    assert firsts(kept for _, kept in batches) == list(range(50))


def test_a_function_with_two_inputs_and_outputs_and_properties():
    @vp.operator(outputs=2)
    def both(a, b):
        return probe.add(a, b).with_props({"twice": 2 * a.props["index"]}), b"text"

    numbers = probe.count(3)
    sums, texts = next(vp.Pipeline(*both(numbers, numbers), device="cpu"))
    assert firsts([sums]) == sums.props["twice"] == [0, 2, 4]
    assert bytes(texts[2]) == b"text"


def test_an_exception_in_a_function():
    @vp.operator
    def fussy(x):
        return x if x.props["index"] != 2 else {}["key"]

    pipe = vp.Pipeline(fussy(probe.count(5)))
    assert firsts([next(pipe)]) == [0, 1]
    with pytest.raises(vp.InputError, match=r"fussy.*KeyError: 'key'") as caught:
        next(pipe)
    assert isinstance(caught.value.__cause__, KeyError)
    assert firsts(vp.Pipeline(fussy(probe.count(5)), skip_failed=True)) == [0, 1, 3, 4]
    with pytest.raises(vp.Error, match="not NoneType"):
        next(vp.Pipeline(vp.operator(lambda x: None)(probe.count(1))))


def test_a_source_is_read_as_it_is_needed():
    numbers = itertools.count()
    with vp.Pipeline(vp.source(full(i) for i in numbers), batch_size=4) as pipe:
        assert firsts(itertools.islice(pipe, 3)) == list(range(12))
        time.sleep(0.05)
    assert next(numbers) < 1000


def test_a_source_that_raises():
    pipe = vp.Pipeline(vp.source(full(1 // i) for i in (1, 0)))
    assert firsts([next(pipe)]) == [1]
    with pytest.raises(vp.Error, match="ZeroDivisionError"):
        next(pipe)


def test_a_cycle_through_a_function_is_collected():
    class Holder:
        def __init__(self):
            self.pipe = vp.Pipeline(vp.operator(self.same)(probe.count(3)), device="cpu")

        def same(self, x):
            return x

    holder = Holder()
    assert firsts(holder.pipe) == [0, 1, 2]
    alive = weakref.ref(holder)
    del holder
    gc.collect()
    assert alive() is None


def test_a_function_may_close_its_own_pipeline():
    code = """
        import os, time, vp
        from probe_support import probe
        pipe = vp.Pipeline(vp.operator(lambda x: pipe.close() or x)(vp.input("x")), device="cpu")
        pipe.feed("x", b"x")
        try:
            next(pipe)
        except vp.CancelledError:
            while len(os.listdir("/proc/self/task")) > 1:
                vp.collect()
                time.sleep(0.01)
            print("closed")
    """
    assert run_child(code).stdout == "closed\n"


def test_a_function_that_blocks_holds_up_neither_ctrl_c_nor_dropping_the_pipeline():
    code = """
        import os, signal, threading, time, vp
        inside, go = threading.Event(), threading.Event()
        pipe = vp.Pipeline(vp.source(iter(lambda: inside.set() or go.wait(), True)), device="cpu")
        inside.wait()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            pipe.close()
        except KeyboardInterrupt:
            print("interrupted")
        del pipe
        go.set()
        while len(os.listdir("/proc/self/task")) > 1:
            vp.collect()
            time.sleep(0.01)
    """
    assert run_child(code).stdout == "interrupted\n"


def test_functions_are_named_as_the_user_named_them():
    code = """
        import vp
        def add(*inputs):
            return inputs[0]
        def add_2(x):
            return x
        add, add_2, x = vp.operator(add), vp.operator(add_2), vp.source([b"x"])
        pipe = vp.Pipeline(add_2(add(add(x), add(x))), device="cpu", stats=True)
        assert bytes(next(pipe)[0]) == b"x"
        print(*[each["name"] for each in pipe.stats()["operators"]])
    """
    names = ["source", "add", "add", "add_2", "add_2_2"]
    assert run_child(code).stdout.split() == [f"python.{name}" for name in names]


def test_a_second_loop_over_a_source_is_an_error_and_not_empty():
    pipe = vp.Pipeline(probe.count(3))
    batches = iter(pipe)
    assert (firsts(batches), firsts(batches), pipe.pull()) == ([0, 1, 2], [], None)
    with pytest.raises(vp.UsageError, match="new one for each epoch"):
        iter(pipe)
