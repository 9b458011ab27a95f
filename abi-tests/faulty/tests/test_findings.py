"""vp check catches each faulty plugin, for the right reason and no other."""

import os
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

# plugin: (the check that fails, what it says)
ON_CPU = {
    "load_crash": ("description", "crashed (Aborted) while it was being loaded"),
    "malformed": ("description", "level"),
    "crash": ("runs", 'crashed (Segmentation fault) in the case {"attrs": {}, "inputs": [{"dtype"'),
    "hang": ("runs", "hung for 2 s"),
    "exits": ("runs", "ended the process with status 0"),
    "input_write": ("inputs", "wrote to its input 'x'"),
    "overrun": ("bounds", "past the end of its output 'y'"),
    "underrun": ("bounds", "before the start of its output 'y'"),
    "unwritten": ("written", "left element 14 of its output 'y' unwritten"),
    "stale_scratch": ("written", "memory that was never written"),
    "leak": ("handles", "7 items still retained"),
    "open_scope": ("handles", "1 scope still open"),
    "over_release": ("handles", "vp->release an item that it had not retained"),
    "stale_item": ("handles", "vp->prop an item that it does not hold"),
    "wrong_thread": ("handles", "vp->set_prop on a thread that is not in the call"),
    "erratic": ("repeats", "two like runs differ"),
    "thread_count": ("threads", "1 thread and 4 differ"),
    "batch_size": ("batch", "the property index is 1 against 0"),
    "strides": ("strides", "dense and strided inputs differ"),
    "empty_input": ("empty", '"shape": [0, 5]'),
    "cancel_leak": ("cancel", "still retained"),
    "cancel_deaf": ("cancel", "took more than 2 s to stop"),
    "alloc_ignored": ("allocation", "crashed (Segmentation fault) with allocation 1 failing"),
    "alloc_leak": ("allocation", "1 item still retained"),
}
ON_CUDA = {
    "cuda_disagrees": ("agrees", "the CPU and CUDA differ"),
    "cuda_input_write": ("inputs", "wrote to its input 'x'"),
    "cuda_overrun": ("bounds", "past the end of its output 'y'"),
    "cuda_unwritten": ("written", "left element 14 of its output 'y' unwritten"),
    "cuda_wrong_stream": ("stream", "on a stream other than the one that it was lent"),
}
OTHERS = {"sound", "stray_export", "drops_tags", "cuda_device_sync"}
OPTIONS = {
    "hang": ("--timeout", 2),
    "cancel_deaf": ("--only", "cancel"),
    "cancel_leak": ("--only", "cancel"),
}


@pytest.fixture
def check(cli, build_dir):
    """Runs vp check, and gives its test cases by outcome: {"failure": {check: message}, ...}."""

    def run(plugin, *options, status, env=None):
        file = build_dir / f"tests/faulty/lib{plugin}.so"
        done = cli("check", file, "--junit", "-", *options, status=None, env=env)
        assert done.returncode == status, done.stdout + done.stderr
        found = {"passed": {}, "failure": {}, "skipped": {}, "system-out": {}}
        for case in ET.fromstring(done.stdout).iter("testcase"):
            child = case[0] if len(case) else ET.Element("passed")
            found[child.tag][case.get("name")] = child.get("message") or child.text
        return found

    return run


@pytest.fixture(params=["simulated", pytest.param("real", marks=pytest.mark.gpu)])
def gpu_env(request, build_dir):
    if request.param == "real":
        return None
    paths = [str(build_dir / "tests/sim"), os.environ.get("LD_LIBRARY_PATH")]
    return {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths))}


@pytest.fixture
def no_gpu_env():
    return {**os.environ, "CUDA_VISIBLE_DEVICES": ""}


def test_every_faulty_plugin_is_tested():
    plugins = {path.stem for path in Path(__file__).parents[1].glob("*.c")}
    assert plugins == {*ON_CPU, *ON_CUDA, *OTHERS}


@pytest.mark.parametrize("plugin", ON_CPU)
def test_a_fault_is_found(check, plugin):
    name, reason = ON_CPU[plugin]
    failures = check(plugin, *OPTIONS.get(plugin, ()), status=1)["failure"]
    assert list(failures) == [name]
    assert reason in failures[name]


@pytest.mark.parametrize("plugin", ON_CUDA)
def test_a_fault_on_cuda_is_found(check, plugin, gpu_env):
    name, reason = ON_CUDA[plugin]
    failures = check(plugin, status=1, env=gpu_env)["failure"]
    assert list(failures) == [name]
    assert reason in failures[name]


def test_a_sound_plugin_passes_everything(check, gpu_env):
    found = check("sound", "--require", "cuda", status=0, env=gpu_env)
    assert {"stream", "agrees", "sync", "allocation", "exports"} <= set(found.pop("passed"))
    assert not any(found.values())


def test_a_device_wide_sync_is_a_warning(check, gpu_env):
    warnings = check("cuda_device_sync", status=0, env=gpu_env)["system-out"]
    assert list(warnings) == ["sync"]


def test_a_stray_symbol_is_a_warning(check):
    warnings = check("stray_export", status=0)["system-out"]
    assert list(warnings) == ["exports"]
    assert "helper" in warnings["exports"]


def test_lost_colour_tags_are_a_warning(check):
    assert list(check("drops_tags", status=0)["system-out"]) == ["tags"]


def test_the_checks_after_a_crash_are_still_made(check):
    assert {"cancel", "allocation"} <= set(check("empty_input", status=1)["passed"])


def test_a_looser_tolerance_lets_the_devices_agree(check, gpu_env):
    options = ("--only", "agrees", "--tolerance", 0.02)
    assert "agrees" in check("cuda_disagrees", *options, status=0, env=gpu_env)["passed"]


def test_without_a_gpu_cuda_is_skipped_unless_required(check, no_gpu_env):
    assert "agrees" in check("sound", status=0, env=no_gpu_env)["skipped"]
    failures = check("sound", "--require", "cuda", status=1, env=no_gpu_env)["failure"]
    assert "cuda is required" in failures["agrees"]


def test_requiring_cuda_fails_a_plugin_that_was_built_without_it(check):
    failures = check("stray_export", "--require", "cuda", status=1)["failure"]
    assert "no operator runs there" in failures["description"]
