"""Plugins of installed Python packages. packages.py builds a real wheel of one."""

import os
import shlex

import pytest

pytest.importorskip("vp")


@pytest.fixture
def python(shell, scale_plugin, tmp_path):
    """python(*words) runs Python where `mine` is installed, and where `gone` has lost its files."""
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/__init__.py").write_text("raise SystemExit('imported')")
    scale_plugin(folder="theirs/native")
    about = tmp_path / "theirs-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[vp.plugins]\ngone = lost\nmine = theirs.native\n")
    path = f"{tmp_path}:{os.environ['PYTHONPATH']}"

    def run(*words, **variables):
        return shell(f"python {shlex.join(words)} 2>errors", tmp_path, PYTHONPATH=path, **variables)

    return run


def test_python_finds_it_and_warns_of_the_broken_one(python, tmp_path):
    code = "import vp; print(vp.ops.mine.scale, 'mine' in dir(vp.ops))"
    said = python("-c", code)
    assert "mine.scale" in said
    assert said.endswith("True\n")
    assert "no package that holds libgone.so" in (tmp_path / "errors").read_text()


def test_the_command_finds_it(python):
    assert "mine.scale" in python("-m", "vp", "list")


def test_the_plugin_path_comes_first(python, scale_plugin):
    newer = scale_plugin(folder="newer")
    code = "import vp; print(vp.ops.mine.__file__)"
    assert python("-c", code, VP_PLUGIN_PATH=str(newer.parent)) == f"{newer}\n"


def test_vps_own_operators_do_not_wait_for_the_metadata(python):
    code = "import sys, vp; vp.ops.io.write_npy; print('importlib.metadata' in sys.modules)"
    assert python("-c", code) == "False\n"
