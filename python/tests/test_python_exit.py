"""Exit is clean, whatever is going on. VP_EXIT_TRIALS sets the number of trials in every case."""

import os
from pathlib import Path

import pytest
from probe_marks import needs
from probe_support import run_child

TRIALS = Path(__file__).with_name("exit_trials.py").read_text()


def leave(device, trials, *modules):
    trials = os.environ.get("VP_EXIT_TRIALS", trials)
    assert run_child(TRIALS, device, trials, *modules, timeout=3600).stdout == ""


def test_exit_in_the_middle_of_things(device):
    leave(device, 204 if device == "cpu" else 6, "vp")


@needs("torch")
@pytest.mark.parametrize("order", [("vp", "torch"), ("torch", "vp")], ids="-".join)
def test_exit_with_pytorch(device, order):
    leave(device, 6, *order)


def test_exit_does_not_wait_for_a_function_that_never_returns():
    code = """
        import threading, vp
        from probe_support import probe
        inside = threading.Event()
        stuck = vp.operator(lambda x: inside.set() or threading.Event().wait())
        pipe = vp.Pipeline(stuck(probe.count(1)), device="cpu")
        inside.wait()
    """
    run_child(code)


def test_exit_lets_a_function_finish_and_starts_no_other():
    code = """
        import atexit, threading, time
        calls = []
        atexit.register(lambda: time.sleep(0.2) or print(*calls))  # runs after vp's own hook
        import vp
        from probe_support import probe
        inside = threading.Event()

        @vp.operator
        def slow(x):
            inside.set()
            time.sleep(0.3)
            calls.append(x.props["index"])
            return x

        pipe = vp.Pipeline(slow(probe.count(10)), device="cpu")
        inside.wait()
    """
    assert run_child(code).stdout == "0\n"
