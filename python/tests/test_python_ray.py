"""vp.ray on a real cluster of one machine, which listens on the loopback address only."""

import shutil
import tempfile

import pytest
from probe_marks import needs
from probe_support import BUILD, run_child

SIMULATOR = BUILD / "tests/sim"

CLUSTER = """
    import collections, logging, os, signal, sys
    import numpy as np, ray, vp
    folder, plugin, scratch = sys.argv[1:]
    ray.init(
        address="local", num_cpus=2, object_store_memory=100 << 20, _temp_dir=scratch,
        num_gpus=int(os.environ.get("VP_SIM_DEVICES", 0)),
        _node_ip_address="127.0.0.1", include_dashboard=False, logging_level=logging.ERROR,
    )
"""

SCRIPT = """
    died = os.path.join(scratch, "died")

    def die_once(frame):
        if frame.props["index"] == 15 and not os.path.exists(died):
            open(died, "w").close()
            os.kill(os.getpid(), signal.SIGKILL)
        return frame

    def transform(frames, hazard=vp.operator(die_once)):
        pixels = vp.ops.image.preprocess(hazard(frames), size=8)
        return {"pixels": pixels, "doubled": vp.ops.probe.scale(pixels, 2.0)}

    paths = [f"{folder}/{name}" for name in ("a.mp4", "b.mp4", "broken.mp4", "more")]
    rows = vp.ray.read_videos(
        paths, transform, plugins=[plugin], files_per_task=2, batch_size=4, on_error="skip"
    ).take_all()
    assert os.path.exists(died)

    vp.load_plugin(plugin)
    nodes = transform(vp.ops.video.read(paths, on_error="skip"), lambda frames: frames)
    expected = {
        (item.props["path"], item.props["index"]): item.numpy()
        for batch in vp.Pipeline(nodes["doubled"], device="cpu") for item in batch
    }
    assert sorted((row["path"], row["index"]) for row in rows) == sorted(expected)
    for row in rows:
        assert np.array_equal(row["doubled"], expected[row["path"], row["index"]])
        assert np.array_equal(row["doubled"], 2 * row["pixels"])
    print("rows", len(rows))
    print("shape", vp.ray.read_videos(paths[0], fps=1).take_batch()["data"].shape)
"""

ON_GPUS = """
    def note_place(frame):
        return frame.with_props({"device": frame.device, "gpu": os.environ["CUDA_VISIBLE_DEVICES"]})

    def transform(frames):
        return vp.operator(cuda=True)(note_place)(frames)

    paths = [f"{folder}/a.mp4"] * 3
    rows = vp.ray.read_videos(paths, transform, files_per_task=1, limit=1).take_all()
    assert [(row["device"], row["gpu"]) for row in rows] == [("cuda:0", "0")] * 3, rows
    on_cpu = next(vp.Pipeline(vp.ops.video.read(paths[0]), device="cpu"))[0].numpy()
    assert np.array_equal(rows[0]["data"], on_cpu)
"""


@needs("ray")
def test_every_frame_arrives_once_though_a_worker_is_killed(short_video, private_ray, tmp_path):
    (tmp_path / "more").mkdir()
    for name in ("a", "b", "more/c", "more/d", "more/e"):
        shutil.copy(short_video, tmp_path / f"{name}.mp4")
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    with tempfile.TemporaryDirectory() as scratch:  # short, as it will hold sockets
        plugin = BUILD / "tests/python/libprobe.so"
        done = run_child(
            CLUSTER + SCRIPT, tmp_path, plugin, scratch, quiet=False, timeout=300, **private_ray
        )
    assert "rows 100\n" in done.stdout
    assert "shape (2, 180, 320, 3)\n" in done.stdout


@needs("ray")
@pytest.mark.skipif(not SIMULATOR.exists(), reason="the simulator was not built")
def test_each_task_gets_a_gpu_where_the_cluster_has_one(short_video, private_ray, tmp_path):
    shutil.copy(short_video, tmp_path / "a.mp4")
    simulated = {**private_ray, "LD_LIBRARY_PATH": str(SIMULATOR), "VP_SIM_DEVICES": "1"}
    with tempfile.TemporaryDirectory() as scratch:
        done = run_child(
            CLUSTER + ON_GPUS, tmp_path, "", scratch, quiet=False, timeout=300, **simulated
        )
    assert "sim: " not in done.stdout + done.stderr
