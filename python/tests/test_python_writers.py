"""What becomes of a writer's file for each way of leaving a pipeline."""

import numpy as np
import pytest
from probe_support import probe, run_child

import vp

EARLIER = [-1]


@pytest.fixture
def path(tmp_path):
    np.save(tmp_path / "out.npy", np.array([EARLIER]))
    yield tmp_path / "out.npy"
    assert not list(tmp_path.glob("*out.npy?*")), "a partial file is left"


def written(path):
    return np.load(path)[:, 0].tolist()


def writer(node, path, **options):
    return vp.Pipeline(vp.ops.io.write_npy(node, path), **{"batch_size": 4, **options})


def feed(pipe, *numbers):
    pipe.feed("x", [np.float32([number]) for number in numbers])


@pytest.mark.parametrize("pulls", [False, True])
@pytest.mark.parametrize("ends", [False, True])
def test_all_that_was_fed_is_written(path, pulls, ends):
    with writer(vp.input("x"), path) as pipe:
        feed(pipe, *range(100))
        if pulls:
            next(pipe)
        if ends:
            pipe.end()
    assert written(path) == list(range(100))


def test_closing_does_the_same_for_a_saved_graph(path):
    vp.Graph(vp.ops.io.write_npy(vp.input("x"), path)).save(path.with_name("graph.json"))
    pipe = vp.Pipeline(vp.Graph.load(path.with_name("graph.json")))
    feed(pipe, 1, 2)
    pipe.close()
    pipe.close()
    assert written(path) == [1, 2]


def test_a_pipeline_that_is_never_iterated_runs_to_its_end(path):
    with writer(probe.count(1000), path):
        pass
    assert written(path) == list(range(1000))


def test_leaving_after_the_last_batch_is_not_early(path):
    with writer(probe.count(4), path) as pipe:
        next(pipe)
    assert written(path) == [0, 1, 2, 3]


def test_breaking_out_needs_a_decision(path):
    def leave(count, decide):
        with writer(probe.count(count), path) as pipe:
            next(pipe)
            decide(pipe)

    with pytest.raises(vp.UsageError, match=r"finish\(\).*cancel\(\)"):
        leave(10**12, repr)
    leave(10**12, vp.Pipeline.cancel)
    assert written(path) == EARLIER
    leave(1000, vp.Pipeline.finish)
    assert written(path) == list(range(1000))


def test_an_exception_leaves_the_earlier_file(path):
    def fail():
        with writer(vp.input("x"), path) as pipe:
            feed(pipe, 1)
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert written(path) == EARLIER


def test_a_failure_is_raised_once_even_if_nothing_is_pulled(path):
    node = vp.operator(lambda x: 1 / 0)(vp.input("x"))
    unseen, seen = writer(node, path), writer(node, path.with_name("other.npy"))
    for pipe, ask in ((unseen, unseen.close), (seen, seen.pull)):
        feed(pipe, 1)
        with pytest.raises(vp.InputError) as caught:
            ask()
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
        pipe.close()
    assert written(path) == EARLIER


def test_a_timeout_is_no_failure(path):
    with writer(vp.input("x"), path) as pipe:
        with pytest.raises(vp.TimedOutError):
            pipe.pull(timeout=0.06)
        feed(pipe, 1)
    assert written(path) == [1]


def test_dropping_an_open_pipeline_is_not_silent(path):
    pipe = writer(vp.input("x"), path)
    feed(pipe, 1)
    with pytest.warns(RuntimeWarning, match="discarded"):
        del pipe
    assert written(path) == EARLIER


def test_ctrl_c_ends_the_finishing(path):
    code = """
        import signal, sys, vp
        from probe_support import probe
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        node = vp.ops.io.write_npy(probe.nap(probe.count(10**12), ms=1), sys.argv[1])
        try:
            with vp.Pipeline(node, device="cpu", batch_size=1):
                signal.setitimer(signal.ITIMER_REAL, 0.1)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_child(code, path).stdout == "interrupted\n"
    assert written(path) == EARLIER
