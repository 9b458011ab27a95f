"""Exits in the middle of things, many times: exit_trials.py DEVICE TRIALS MODULE...

The modules are imported once, in the order given. Each trial is a fork from there, which starts vp
afresh and goes through the whole of Python's exit. Whatever it prints is a failure.
"""

import atexit
import gc
import importlib
import os
import signal
import sys
import threading
import time

device, trials, *modules = sys.argv[1:]
late = []  # runs after vp's own exit hook
atexit.register(lambda: [work() for work in late])
for module in modules:
    importlib.import_module(module)
vp, torch = sys.modules["vp"], sys.modules.get("torch")
kept = []


def foreign():
    from probe_support import Strict

    return torch.ones(4, device=device) if torch else Strict()


def export(tensor):
    return torch.from_dlpack(tensor) if torch else tensor.__dlpack__()


def start(node):
    kept.append(vp.Pipeline(node, device=device, threads=3, batch_size=4))
    return kept[-1]


def in_daemon(work):
    def forever():
        while True:
            work()
            working.set()

    working = threading.Event()
    threading.Thread(target=forever, daemon=True).start()
    working.wait()


def live_objects(probe):
    pipe = start(probe.scale(vp.input("x")))
    pipe.feed("x", [foreign(), foreign()], borrow=True)
    kept.extend([export(next(pipe)), export(vp.from_dlpack(foreign())), probe.scale(foreign())])
    pipe.feed("x", foreign(), borrow=True)
    kept.append(kept)


def prefetching(probe):
    kept.append(export(next(start(probe.nap(probe.scale(probe.count(10**12)), ms=1)))))


def python_functions(probe):
    slow = vp.operator(concurrent=True)(lambda x: time.sleep(0.001) or x)
    pipe = start(slow(probe.scale(vp.source(iter(foreign, None)))))
    in_daemon(pipe.pull)


def daemon_threads(probe):
    busy, idle = start(probe.scale(probe.count(10**12))), start(probe.nap(vp.input("x")))
    threading.Thread(target=idle.pull, daemon=True).start()
    tensor = foreign()
    in_daemon(busy.pull)
    in_daemon(lambda: probe.scale(tensor))


def use_after_the_exit_hook(probe):
    pipe = start(probe.count(10**12))
    late.extend([pipe.pull, lambda: probe.scale(foreign()), pipe.close])


def uncaught_exception(probe):
    live_objects(probe)
    prefetching(probe)
    sys.excepthook = lambda *_: None
    raise ZeroDivisionError


SCENARIOS = [
    live_objects,
    prefetching,
    python_functions,
    daemon_threads,
    use_after_the_exit_hook,
    uncaught_exception,
]

importlib.import_module("probe_support")
gc.freeze()  # or each exit spends most of its time going through PyTorch's objects
for trial in range(int(trials)):
    scenario = SCENARIOS[trial % len(SCENARIOS)]
    child = os.fork()
    if not child:
        signal.alarm(60)
        scenario(sys.modules["probe_support"].probe)
        break
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status != (scenario is uncaught_exception):
        sys.exit(f"{scenario.__name__} ended with status {status} in trial {trial}")
