"""Loading says exactly what is wrong."""

import os
import subprocess
import sys

import pytest

HELP = '.help = "Scales tensors."'
CALLS_HELPER = ("    return VP_OK;", "    int helper(void);\n    return helper();")


def test_a_missing_file(cli, tmp_path):
    said = cli("inspect", tmp_path / "libnone.so", status=1).stderr
    assert "libnone.so" in said
    assert "No such file" in said


def test_a_file_that_is_no_library(cli, tmp_path):
    (tmp_path / "libtext.so").write_text("hello\n" * 100)
    assert "ELF" in cli("inspect", tmp_path / "libtext.so", status=1).stderr


def test_a_missing_dependency(cli, scale_plugin, tmp_path):
    command = ["cc", "-shared", "-xc", "-", "-o", tmp_path / "libhelper.so"]
    subprocess.run(command, input="int helper(void) { return 0; }", text=True, check=True)
    plugin = scale_plugin(CALLS_HELPER, flags=[f"-L{tmp_path}", "-lhelper"])
    said = cli("inspect", plugin, status=1).stderr
    assert "libmine.so" in said
    assert "libhelper.so" in said
    # vp check works in a folder of its own, yet a relative path still serves.
    cli(
        "check",
        plugin,
        "--require",
        "cpu",
        cwd=tmp_path,
        env={**os.environ, "LD_LIBRARY_PATH": "."},
    )


@pytest.mark.parametrize(
    ("edit", "flags", "words"),
    [
        (CALLS_HELPER, [], ["undefined symbol: helper"]),
        ((HELP, HELP), ["-Dvp_plugin_entry=other"], ["vp_plugin_entry"]),
        ((HELP, HELP + ", .abi_major = 2"), [], ["for version 2", "has version 1"]),
        ((HELP, HELP + ', .needs = (const char *const[]){"vp.x/7", NULL}'), [], ["vp.x/7"]),
    ],
    ids=["symbol", "entry", "major version", "extension"],
)
def test_what_is_missing_is_named(edit, flags, words, cli, scale_plugin):
    said = cli("inspect", scale_plugin(edit, flags=flags), status=1).stderr
    assert all(word in said for word in ["libmine.so", *words]), said
    assert said.count("\n") == 1


def test_two_plugins_with_one_name(cli, scale_plugin):
    first, second = scale_plugin(folder="a"), scale_plugin(folder="b")
    said = cli("list", "--plugin", first, "--plugin", second, status=1).stderr
    assert str(first) in said
    assert str(second) in said


RELOADER = """
import os, vp
vp.load_plugin("libmine.so")
vp.load_plugin("libmine.so")
os.replace("new/libmine.so", "libmine.so")
try:
    vp.load_plugin("libmine.so")
except vp.Error as error:
    print(error)
print(len(vp.ops.mine.scale.__doc__) > 0)
"""


def test_a_rebuilt_plugin_does_not_pass_for_the_loaded_one(scale_plugin, tmp_path):
    pytest.importorskip("vp")
    scale_plugin()
    scale_plugin(folder="new")
    said = subprocess.check_output([sys.executable, "-c", RELOADER], cwd=tmp_path, text=True)
    assert said.endswith("restart the process\nTrue\n")


def test_a_broken_plugin_on_the_path_does_not_stop_the_others(cli, scale_plugin, tmp_path):
    scale_plugin(CALLS_HELPER, name="broken")
    scale_plugin(name="mine")
    env = {**os.environ, "VP_PLUGIN_PATH": str(tmp_path)}
    listed = cli("list", env=env)
    assert "mine.scale" in listed.stdout
    assert "undefined symbol: helper" in listed.stderr
    assert "factor" in cli("inspect", "mine.scale", env=env).stdout
    assert "undefined symbol: helper" in cli("inspect", "broken.scale", env=env, status=1).stderr
