"""Saved graphs, plans, figures, traces and resuming."""

import itertools
import json
import time
from pathlib import Path

import numpy as np
import pytest
from probe_support import probe, run_child

import vp


def test_a_saved_graph_runs_as_it_was_given(tmp_path):
    path = tmp_path / "graph.json"
    same, negated = probe.split(probe.scale(probe.count(3), 2.0))

    def saved(*outputs):
        vp.Graph(*outputs).save(path)
        return next(vp.Pipeline(vp.Graph.load(path)))

    assert saved(negated).numpy()[:, 0].tolist() == [0, -2, -4]
    assert saved(same, negated)[1].numpy()[:, 0].tolist() == [0, -2, -4]
    assert saved({"plus": same, "minus": negated})["plus"].numpy()[:, 0].tolist() == [0, 2, 4]

    vp.Graph(vp.ops.io.write_npy(negated, tmp_path / "out.npy")).save(path)
    list(vp.Pipeline(vp.Graph.load(path)))
    assert np.load(tmp_path / "out.npy")[:, 0].tolist() == [0, -2, -4]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["graph.json", "out.npy"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_graph_from_a_windows_editor_takes_feeds(tmp_path, encoding):
    path = tmp_path / "graph.json"
    vp.Graph(probe.echo(vp.input("x"), text="é")).save(path)
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    pipe = vp.Pipeline(vp.Graph.load(path))
    pipe.feed("x", b"x")
    assert next(pipe).props["text"] == ["é"]


def test_what_cannot_be_saved_or_loaded(tmp_path):
    path = tmp_path / "graph.json"
    with pytest.raises(vp.UsageError, match="Python function"):
        vp.Graph(vp.source([b"x"])).save(path)
    with pytest.raises(vp.FileError, match=r"cannot read .*graph\.json"):
        vp.Graph.load(path)
    with pytest.raises(vp.FileError, match="cannot write"):
        vp.Graph(probe.count(1)).save(tmp_path / "missing/graph.json")
    path.write_text("{\n\n nonsense")
    with pytest.raises(vp.Error, match=r"graph\.json: line 3"):
        vp.Graph.load(path)


def test_saving_does_not_replace_an_input(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"video")
    (tmp_path / "link").symlink_to("a.mp4")
    with pytest.raises(vp.UsageError, match="another name"):
        vp.Graph(vp.ops.video.read(["b.mp4", tmp_path / "link"])).save(tmp_path / "a.mp4")
    assert (tmp_path / "a.mp4").read_bytes() == b"video"


def test_ctrl_c_ends_a_wait_to_save_into_a_pipe(tmp_path):
    code = """
        import os, signal, sys, vp
        os.mkfifo(sys.argv[1])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            vp.Graph(vp.input("x")).save(sys.argv[1])
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_child(code, tmp_path / "pipe").stdout == "interrupted\n"


def test_a_plan_and_a_saved_graph_hold_no_secret(tmp_path):
    graph = vp.Graph(probe.echo(probe.count(1), token="hunter2"))
    graph.save(tmp_path / "graph.json")
    texts = (
        graph.plan(device="cpu"),
        graph.plan(graphviz=True),
        (tmp_path / "graph.json").read_text(),
    )
    assert all("probe.echo" in text and "hunter2" not in text for text in texts)
    assert texts[1].startswith("digraph")


def test_figures_name_the_bottleneck():
    node = probe.scale(probe.nap(probe.count(20), ms=5))
    with vp.Pipeline(node, device="cpu", stats=True, batch_size=2) as pipe:
        assert sum(map(len, pipe)) == 20
    figures = {each["name"]: each for each in pipe.stats()["operators"]}
    assert [name for name in figures if figures[name]["bottleneck"]] == ["probe.nap"]
    assert (figures["probe.scale"]["items"], figures["probe.scale"]["bytes"]) == (20, 320)
    assert figures["probe.nap"]["host_seconds"] >= 0.1


def test_a_trace(tmp_path):
    with vp.trace(tmp_path / "trace.json"):
        list(vp.Pipeline(probe.scale(probe.count(3))))
    text = (tmp_path / "trace.json").read_text()
    assert json.loads(text)
    assert "probe.scale" in text


def test_resuming_leaves_out_finished_files(short_video, tmp_path):
    code = """
        import os, sys, vp
        folder, stop_at = sys.argv[1:]
        frames = vp.ops.video.read([f"{folder}/{name}.mp4" for name in "abcdef"])
        written = vp.ops.io.write_npy(frames, folder + "/{name}.npy")
        for batch in vp.Pipeline(written, batch_size=4, resume=f"{folder}/progress", device="cpu"):
            name = os.path.basename(batch.props["path"][0])
            print(name, flush=True)
            if name == stop_at:
                os._exit(0)
    """
    for name in "abcdef":
        (tmp_path / f"{name}.mp4").write_bytes(short_video.read_bytes())
    run_child(code, tmp_path, "c.mp4")
    assert "a.mp4" not in run_child(code, tmp_path, "never").stdout
    assert [len(np.load(tmp_path / f"{name}.npy")) for name in "abcdef"] == [20] * 6


@pytest.mark.parametrize("writes", [True, False])
def test_resuming_withholds_nothing_from_the_loop(tmp_path, y4m, writes):
    paths = [str(tmp_path / f"{number:02}.y4m") for number in range(20)]
    for path in paths:
        y4m(Path(path), [1, 2, 3])
    frames = vp.ops.video.read(paths)
    if writes:
        frames = vp.ops.io.write_table(frames, tmp_path / "{name}.csv")

    def rows_until(batches):
        rows = []
        pipe = vp.Pipeline(frames, batch_size=8, device="cpu", resume=tmp_path / "progress")
        for batch in itertools.islice(pipe, batches):
            rows += batch.props["path"]
        while writes and not (tmp_path / "06.csv").exists():  # the writer gets ahead of the loop
            time.sleep(0.01)
        pipe.cancel()
        pipe.close()
        return rows

    every = [path for path in paths for _ in range(3)]
    assert rows_until(2) == every[:16]
    # The loop may not have finished its second batch, and the first ends inside the third file.
    assert rows_until(None) == every[6:]
    assert rows_until(None) == []
