"""The vp program: its help, its outputs, and what it does with bad input."""

import contextlib
import io
import json
import os
import pty
import re
import resource
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

LEVELS = range(16, 66)
NO_GPU = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, y4m):
    """Each test runs beside a video and an earlier result."""
    monkeypatch.chdir(tmp_path)
    y4m("a.y4m", LEVELS)
    Path("out.npy").write_text("earlier")
    Path("list.txt").write_text("a.y4m\n")
    Path("empty.mp4").touch()
    Path("text.mp4").write_text("This is no video.\n" * 100)
    Path("fake.so").write_text("This is no library.\n" * 100)


def snapshot():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def run(cli, line, **options):
    return cli("run", "--device", "cpu", *shlex.split(line), **options)


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("video.read none.mp4", 1, ["none.mp4", "No such file"]),
        ("video.read empty.mp4", 1, ["empty.mp4"]),
        ("video.read text.mp4", 1, ["text.mp4"]),
        ("video.read a.y4m text.mp4", 1, ["text.mp4"]),
        ("video.read 'line\nbreak\033[2J.mp4'", 1, ["break"]),
        ("video.read", 2, ["no video"]),
        ("a.y4m fps=1", 2, ["put video.read before"]),
        ("video.raed a.y4m", 2, ["video.raed", "video.read"]),
        ("vidoe.read a.y4m", 2, ["vidoe", "video"]),
        ("video.read a.y4m fsp=1", 2, ["fsp", "fps"]),
        ("video.read a.y4m ! image.preprocess prest=clip", 2, ["prest", "preset"]),
        ("video.read a.y4m ! image.preprocess preset=clap", 2, ["clap", "clip"]),
        ("video.read a.y4m fps=-1", 2, ["fps", "-1"]),
        ("video.read a.y4m fps=fast", 2, ["fps", "fast"]),
        ("video.read a.y4m ! video.decode", 2, ["video.decode", "picture"]),
        ("video.read a.y4m ! video.read a.y4m", 2, ["video.read"]),
        ("image.preprocess preset=clip", 2, ["image.preprocess"]),
        ("video.read a.y4m !", 2, ["!"]),
        ("--plugin fake.so video.read a.y4m", 1, ["fake.so"]),
        ("--plugin none.so video.read a.y4m", 1, ["none.so"]),
        ("--threads 0 video.read a.y4m", 2, ["--threads", "from 1 to"]),
        ("--batch-size=2x video.read a.y4m", 2, ["--batch-size", "2x"]),
        ("--device gpu video.read a.y4m", 2, ["gpu", "cuda"]),
        ("--device cuda video.read a.y4m", 1, []),
        ("--thread 2 video.read a.y4m", 2, ["--thread"]),
        ("video.read a.y4m ! io.write_raw --quite", 2, ["unknown option '--quite'"]),
        ("video.read a.y4m ! io.write_raw none/x", 1, ["none/x", "folder"]),
        ("video.read a.y4m ! io.write_raw .", 1, ["directory"]),
        ("video.read a.y4m ! io.write_raw /dev/full", 1, ["/dev/full", "No space left"]),
        ("video.read a.y4m ! io.write_raw x ! io.write_table /dev/full", 1, ["No space left"]),
        ("video.read a.y4m ! io.write_raw ./a.y4m", 2, ["both an input and an output"]),
        ("video.read . ! io.write_raw a.y4m", 2, ["both an input and an output"]),
        ("video.read a.y4m start=99 ! io.write_raw ./a.y4m", 2, ["both an input"]),
        ("video.read text.mp4 on_error=skip ! io.write_raw path=text.mp4", 2, ["both an input"]),
        ("video.read list=list.txt ! io.write_table list.txt", 2, ["both an input"]),
        ("--save list.txt video.read list=list.txt", 2, ["both an input"]),
        ("video.read . start=99 on_error=skip ! io.write_raw a.y4m", 2, ["both an input"]),
        ("video.read . shard=1 shards=3 ! io.write_raw a.y4m", 2, ["both an input"]),
        (
            "video.read list=list.txt start=99 ! io.write_raw {name} ! io.write_raw a.y4m",
            2,
            ["both"],
        ),
        ("video.probe list=list.txt ! video.decode ! io.write_raw {name}.y4m", 2, ["both"]),
        ("--dry-run --save a.y4m video.read .", 2, ["--save", "not JSON"]),
        ("video.read --trace a.y4m text.mp4", 2, ["--trace", "not JSON"]),
        ("--save empty.mp4 video.read . on_error=skip", 2, ["both an input"]),
        ("--trace empty.mp4 video.read . on_error=skip", 2, ["both an input"]),
        ("--save x --trace ./x video.read a.y4m", 2, ["two writers"]),
        ("video.read a.y4m ! io.write_raw ./out.npy", 2, ["two writers"]),
        ("video.read a.y4m ! io.write_raw {stem}.raw", 2, ["'{stem}'", "{name}"]),
        ("video.read a.y4m ! io.write_raw x rows=2", 2, ["{part}"]),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(cli, line, status, words):
    before = snapshot()
    line += " ! io.write_npy out.npy ! io.write_table out.csv"
    (message,) = run(cli, line, status=status, env=NO_GPU).stderr.splitlines()
    assert all(word in message for word in words), message
    assert "\033" not in message
    assert snapshot() == before


def test_a_library_that_is_no_plugin(cli, build_dir):
    done = cli("inspect", build_dir / "lib/libvp.so.1", status=1)
    (message,) = done.stderr.splitlines()
    assert "vp_plugin_entry" in message


def test_inspect_never_takes_an_operators_name_for_a_file(cli, build_dir):
    Path("io.none").symlink_to(build_dir / "examples/libclamp.so")
    assert "no operator" in cli("inspect", "io.none", status=2).stderr


def test_a_disk_that_fills_up_midway(cli):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    before = snapshot()
    line = "video.read a.y4m ! io.write_table out.csv ! io.write_npy out.npy"
    (message,) = run(cli, line, status=1, preexec_fn=limit).stderr.splitlines()
    assert "cannot write 'out.npy': File too large" in message
    assert snapshot() == before


@contextlib.contextmanager
def blocked_run(build_dir, **options):
    """A run that has written to its files, and is stuck behind a pipe that nobody reads."""
    line = "video.read a.y4m fps=1000 ! io.write_npy out.npy ! io.write_raw -"
    command = [build_dir / "bin/vp", "run", "--device=cpu", *line.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        try:
            assert process.stdout.read(1 << 20)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_behind(build_dir, number):
    before = snapshot()
    with blocked_run(build_dir, stderr=subprocess.PIPE) as process:
        process.send_signal(number)
        assert process.wait(20) == -number
        said = process.stderr.read()
    assert said == (
        b"" if number == signal.SIGKILL else b"vp: interrupted; unfinished files were discarded\n"
    )
    assert snapshot() == before


def test_a_closed_pipe_is_an_error(build_dir):
    with blocked_run(build_dir, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.wait(20) == 1
        assert b"Broken pipe" in process.stderr.read()
    assert Path("out.npy").read_text() == "earlier"


def test_a_terminal_shows_the_rate_and_the_time_left(build_dir):
    terminal, child = pty.openpty()
    os.set_blocking(terminal, False)
    shown = b""
    with blocked_run(build_dir, stderr=child):
        deadline = time.monotonic() + 20
        while b"left" not in shown and time.monotonic() < deadline:
            time.sleep(0.05)
            with contextlib.suppress(BlockingIOError):
                shown += os.read(terminal, 4096)
    os.close(child)
    os.close(terminal)
    assert re.search(rb"\r\d+ items on cpu, [\d.]+ a second, \d+%, \d+:\d\d:\d\d left", shown)


def test_an_array_and_a_table_can_go_to_pipes(cli):
    piped = run(cli, "video.read a.y4m ! io.write_npy -", text=False).stdout
    assert np.load(io.BytesIO(piped))[:, 0, 0].tolist() == list(LEVELS)
    table = run(cli, "video.read a.y4m fps=1 ! io.write_table /dev/stdout").stdout
    assert table == "path,index,time\na.y4m,0,0.0\na.y4m,25,1.0\n"


def test_no_items_give_empty_files_and_a_warning(cli):
    line = "video.read text.mp4 on_error=skip ! io.write_npy out.npy ! io.write_table out.csv"
    done = run(cli, line)
    assert np.load("out.npy").shape == (0,)
    assert Path("out.csv").read_text() == ""
    assert "'out.npy' is empty" in done.stderr


def test_the_summary_names_skipped_files_and_the_reason_for_the_device(cli):
    done = cli("run", "video.read", "text.mp4", "a.y4m", "on_error=skip", env=NO_GPU)
    skipped, summary = done.stderr.splitlines()
    assert re.match(r"vp: skipped.*text\.mp4", skipped)
    assert re.fullmatch(r"vp: 50 items, 1 skipped, in [\d.]+ s on cpu; .+", summary)
    assert run(cli, "--quiet video.read a.y4m").stderr == ""


def test_rejected_items_end_the_run_unless_they_may_be_dropped(cli, build_dir):
    Path("deep.y4m").write_bytes(b"YUV4MPEG2 W2 H2 F25:1 C420p10\nFRAME\n" + bytes(12))
    plugin = build_dir / "examples/libbrightness.so"
    line = f"--plugin {plugin} video.read deep.y4m a.y4m ! brightness.measure ! io.write_table -"
    assert run(cli, line, status=1).stdout == ""
    done = run(cli, f"{line} --skip-failed")
    assert len(done.stdout.splitlines()) == 1 + len(LEVELS)
    assert re.match(r"vp: skipped.*deep\.y4m.*8-bit", done.stderr)


def test_a_finding_is_printed_once(cli, build_dir):
    plugin = build_dir / "tests/faulty/libinput_write.so"
    if not plugin.exists():
        pytest.skip("abi-tests was not built")
    (name,) = re.findall(r"^(\w+\.\w+) \(", cli("inspect", plugin).stdout, re.MULTILINE)
    line = f"--plugin {plugin} video.read a.y4m ! image.preprocess preset=clip ! {name}"
    said = run(cli, line, status=1, env={**os.environ, "VP_DEBUG": "1"}).stderr
    finding, end = said.splitlines()
    assert re.fullmatch(rf"vp: {name}: .+ \[[a-z-]+\]", finding)
    assert re.fullmatch(r"vp: that ended the run \(item.*a\.y4m.*\)", end)


@pytest.mark.parametrize("name", ["--quiet", "fps=2", "a,b c.y4m", "é€.y4m"])
def test_any_name_can_follow_two_dashes(cli, y4m, name):
    y4m(name, [7])
    cli("run", "video.read", "--", name, "!", "io.write_npy", "out.npy", "--device", "cpu")
    assert np.load("out.npy")[:, 0, 0].tolist() == [7]


JOB = "video.read a.y4m fps=5 ! image.resize size=8 ! io.write_npy out.npy"


def test_a_saved_pipeline_gives_the_same_result(cli):
    run(cli, f"--save job.json {JOB}")
    expected = Path("out.npy").read_bytes()
    saved = Path("job.json").read_text()
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        Path("out.npy").unlink()
        Path("job.json").write_text(saved, encoding=encoding, newline="\r\n")
        run(cli, "job.json")
        assert Path("out.npy").read_bytes() == expected


def test_a_pipeline_without_outputs_does_not_claim_to_have_no_items(cli):
    run(cli, f"--dry-run --save job.json {JOB}")
    saved = json.loads(Path("job.json").read_text())
    Path("job.json").write_text(json.dumps({**saved, "outputs": []}))
    assert run(cli, "job.json").stderr.startswith("vp: done in ")
    assert len(np.load("out.npy")) == 10


def test_a_saved_pipeline_never_replaces_its_input(cli):
    run(cli, "--dry-run --save job.json video.read list=list.txt ! io.write_table list.txt")
    before = snapshot()
    assert "'list.txt' is both an input and an output" in run(cli, "job.json", status=2).stderr
    assert snapshot() == before


def test_redirections_never_change_an_input(build_dir):
    before = snapshot()
    for line in ("video.read - ! io.write_raw a.y4m <", "video.read a.y4m ! io.write_raw - >>"):
        command = f"{shlex.quote(str(build_dir))}/bin/vp run {line} a.y4m"
        assert "both an input" in subprocess.getoutput(command)
    assert snapshot() == before


def test_a_saved_pipeline_that_cannot_run(cli):
    assert "'none.json': No such file" in run(cli, "none.json", status=1).stderr
    Path("job.json").write_text('{\n"vp": 1,\n]')
    assert "'job.json': line 3" in run(cli, "job.json", status=None).stderr
    outputs = [{"name": "y", "link": "x"}]
    fed = {"vp_pipeline": 1, "nodes": [{"id": "x", "input": "x"}], "outputs": outputs}
    Path("job.json").write_text(json.dumps(fed))
    assert "only a C or Python host can feed" in run(cli, "job.json", status=2).stderr


def test_a_dry_run_shows_the_plan_and_touches_nothing(cli):
    before = snapshot()
    plan = run(cli, f"--dry-run --resume progress {JOB}").stdout
    assert re.search(r"video\.read.*image\.resize.*io\.write_npy", plan, re.DOTALL)
    assert run(cli, f"--graphviz {JOB}").stdout.startswith("digraph")
    assert snapshot() == before


def test_stats_count_each_operators_items(cli):
    said = run(cli, f"--stats {JOB}").stderr
    counts = re.findall(r"^(\S+) +cpu +\d+ +(\d+)", said, re.MULTILINE)
    assert counts == [("video.read", "10"), ("image.resize", "10"), ("io.write_npy", "10")]


def test_a_trace_names_the_operators_and_never_replaces_an_input(cli):
    run(cli, f"--trace trace.json {JOB}")
    trace = json.loads(Path("trace.json").read_text())
    names = " ".join(event["name"] for event in trace)
    assert "image.resize" in names
    writers = [event for event in trace if event["name"].startswith("io.write")]
    callbacks = {event["args"]["callback"] for event in writers}
    assert callbacks == {"create", "run", "flush", "flush_epoch", "commit", "destroy"}
    before = snapshot()
    for option in ("--trace", "--save"):
        assert "both an input" in run(cli, f"{option} ./a.y4m {JOB}", status=2).stderr
    assert snapshot() == before


def test_every_command_has_help_with_examples(cli):
    overview = cli("--help").stdout
    commands = re.findall(r"^  ([a-z]+)  ", overview, re.MULTILINE)
    assert {"run", "list", "inspect", "doctor"} <= set(commands)
    for command in commands:
        text = cli(command, "--help").stdout
        assert text.startswith(f"Usage: vp {command}")
        assert "\nExamples:\n" in text
        assert cli("help", command).stdout == text
    assert re.fullmatch(r"vp \d+\.\d+\.\d+\n", cli("--version").stdout)


@pytest.mark.parametrize("line", ["", "nonsense", "run", "inspect", "inspect io.none", "list x"])
def test_a_wrong_call_has_status_2(cli, line):
    done = cli(*line.split(), status=2)
    assert done.stderr
    assert not done.stdout


def test_list_and_inspect_come_from_the_schemas(cli, build_dir):
    assert re.search(r"^io\.write_npy +cpu +Stacks", cli("list").stdout, re.MULTILINE)
    assert "on_error=fail|skip  (default: fail)" in cli("inspect", "video.read").stdout
    assert "path=TEXT  (required)" in cli("inspect", "io").stdout
    assert "tensor of float32" in cli("inspect", build_dir / "examples/libclamp.so").stdout


def test_doctor_explains_the_gpu_and_a_broken_plugin(cli, tmp_path):
    Path("fake.so").rename("libfake.so")
    done = cli("doctor", env={**NO_GPU, "VP_PLUGIN_PATH": str(tmp_path)})
    assert re.search(r"cuda: not usable: \w", done.stdout)
    assert f"\n  {tmp_path}\n" in done.stdout
    assert "libvideo.so" in done.stdout
    assert "libfake.so" in done.stderr
    assert "no usable GPU" in cli("doctor", "--require-gpu", status=1, env=NO_GPU).stderr
