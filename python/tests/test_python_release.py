"""Release is safe from any thread and at any time, and memory stays flat. Each case is a child."""

import pytest
from probe_marks import needs
from probe_support import run_child

# Ways to let go of a list of tensors, for a child's loop.
DROPS = """
    import gc, queue, threading
    from probe_support import resident_bytes
    import vp

    def drop_here(tensors):
        tensors.clear()

    lists = queue.Queue(2)
    def drop_forever():
        while True:
            lists.get().clear()
            lists.task_done()
    for _ in range(2):
        threading.Thread(target=drop_forever, daemon=True).start()
    drop_on_threads = lists.put

    def drop_in_a_cycle(tensors):
        tensors.append(tensors)

    def settle():
        lists.join()
        gc.collect()
        vp.collect()
"""


@pytest.mark.parametrize("drop", ["drop_here", "drop_on_threads", "drop_in_a_cycle"])
def test_a_deleter_that_needs_the_interpreter_lock(device, drop):
    code = """
    import sys
    from probe_support import Strict, probe, strict_alive
    device, drop = sys.argv[1], globals()[sys.argv[2]]
    pipe = vp.Pipeline(probe.scale(vp.input("x"), 2.0), device=device, threads=3)
    for turn in range(400):
        # Let go of by an eager call, by a worker, and through one of vp's own exports.
        pipe.feed("x", [Strict(turn) for _ in range(20)], borrow=True)
        tensors = [probe.scale(Strict(turn)), vp.from_dlpack(Strict()).__dlpack__()]
        tensors += [vp.from_dlpack(vp.from_dlpack(Strict()).__dlpack__()), next(pipe)]
        assert memoryview(tensors[-1].to("cpu"))[19, 3] == 2 * turn
        drop(tensors)
        assert strict_alive() < 1000
    del tensors
    pipe.close()
    settle()
    assert strict_alive() == vp.memory()["items"] == 0, (strict_alive(), vp.memory())
    """
    run_child(DROPS + code, device, drop)


@needs("torch")
def test_100000_frames_through_pytorch_and_back(device, tiny_video):

    code = """
    import sys, torch
    device, path = sys.argv[1:]
    gc.freeze()
    drops = [drop_here, drop_on_threads, drop_in_a_cycle]
    marks, first = [], None
    frames = vp.ops.video.read([path] * 200)
    with vp.Pipeline(frames, batch_size=50, device=device) as pipe:
        for turn, batch in enumerate(pipe):
            layout = {"format": batch[0].format, "matrix": "bt601", "range": "limited"}
            tensors = []
            for frame in batch:
                yuv = torch.from_dlpack(frame)
                rgb = vp.ops.image.preprocess(yuv, size=16, dtype="uint8", **layout)
                tensors += [yuv, torch.from_dlpack(rgb)]
            if turn % 10 == 0:  # the file starts again
                first = tensors[-1].clone() if first is None else first
                assert torch.equal(tensors[-1], first) and first.float().std() > 10
            drops[turn % 3](tensors)
            if turn % 30 == 0:
                gc.collect()
            if turn in (300, 1999):
                marks.append((resident_bytes(), vp.memory(pipe.device)["peak"]))
        assert pipe.stats()["rows"] == 100_000
    # Keeping the frames would take 600 MB.
    assert all(late - early < 32 << 20 for early, late in zip(*marks)), marks
    del batch, frame, yuv, rgb, tensors
    settle()
    vp.collect(trim=True)
    assert vp.memory(pipe.device)["in_use"] == 0, vp.memory(pipe.device)
    """
    run_child(DROPS + code, device, tiny_video)


def test_an_abandoned_iterator_stops_its_threads():
    code = """
        import os, vp
        from probe_support import probe
        for _ in range(100):
            for batch in vp.Pipeline(probe.scale(probe.count(10**12)), device="cpu", threads=3):
                break
        assert memoryview(batch)[31, 0] == 31
        del batch
        vp.collect()
        assert len(os.listdir("/proc/self/task")) < 4 and vp.memory()["items"] == 0
    """
    run_child(code)


def test_a_forked_child_while_the_parent_runs(device):
    code = """
        import os, sys, threading, warnings, pytest, vp
        from probe_support import Strict, probe
        warnings.simplefilter("ignore", DeprecationWarning)
        same = vp.operator(lambda x: x)
        endless = vp.Pipeline(same(probe.scale(probe.count(10**12))), device=sys.argv[1])
        threading.Thread(target=lambda: [None for _ in endless if False], daemon=True).start()
        node, tensor = same(probe.count(3)), probe.scale(Strict(), 2.0)

        for _ in range(20):
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
                continue
            for use in (endless.pull, endless.end, tensor.__dlpack__, lambda: probe.scale(tensor)):
                with pytest.raises(vp.Error, match="fork"):
                    use()
            if sys.argv[1] == "cuda":
                with pytest.raises(vp.DeviceError, match="fork"):
                    vp.Pipeline(node, device="cuda")
            endless.close()
            assert next(vp.Pipeline(node)).props["index"] == [0, 1, 2]
            assert memoryview(probe.scale(Strict(), 2.0))[0] == 2
            sys.exit()
        assert len(next(endless)) > 0
    """
    run_child(code, device)


def test_a_forked_child_keeps_a_plugin_that_was_rebuilt(build_dir, tmp_path):
    code = """
        import os, shutil, sys, vp
        file = shutil.copy(sys.argv[1], sys.argv[2])
        node = vp.load_plugin(file).count(2)
        os.utime(file, (0, 0))
        if not os.fork():
            print(next(vp.Pipeline(node, device="cpu")).props)
            sys.exit()
        os.wait()
    """
    done = run_child(code, build_dir / "tests/python/libprobe.so", tmp_path)
    assert done.stdout == "{'index': [0, 1]}\n"


def test_forking_while_workers_enter_and_leave_python():
    code = """
        import os, threading, time, warnings, vp
        from probe_support import probe
        warnings.simplefilter("ignore", DeprecationWarning)
        node = vp.operator(concurrent=True)(lambda x: x)(probe.count(10**12))
        pipe = vp.Pipeline(node, device="cpu", threads=4, batch_size=4096)
        threading.Thread(target=lambda: [None for _ in pipe if False], daemon=True).start()
        for _ in range(500):
            child, deadline = os.fork(), time.monotonic() + 30
            if not child:
                os._exit(0)
            while not os.waitpid(child, os.WNOHANG)[0]:
                time.sleep(0.0005)
                if time.monotonic() > deadline:
                    os.kill(child, 9)
                    raise SystemExit("a child hung")
    """
    run_child(code)
