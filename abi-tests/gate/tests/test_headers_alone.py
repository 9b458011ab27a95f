"""Every public header compiles by itself, pedantically, in each language that vp promises."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("VP_BUILD", ROOT / "build"))
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wundef", "-pedantic-errors", "-Werror"]


def compile_each(folder, command, suffix, pattern="*.h"):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    dlpack = re.search(r"VP_DLPACK_INCLUDE:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    sources = []
    for header in (ROOT / "include/vp_abi").glob(pattern):
        source = folder / f"{header.stem}{suffix}"
        source.write_text(f"#include <vp_abi/{header.name}>\n" * 2)
        sources.append(source)
    assert sources
    paths = [f"-I{ROOT / 'include'}", "-isystem", dlpack]
    subprocess.run([*command, *paths, *sources], cwd=folder, check=True)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(("standard", "suffix"), [("c99", ".c"), ("c11", ".c"), ("c++11", ".cc")])
def test_c_and_cpp(compiler, standard, suffix, tmp_path):
    compile_each(tmp_path, [compiler, f"-std={standard}", *STRICT, "-fsyntax-only"], suffix)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_the_cpp17_layer(compiler, tmp_path):
    compile_each(tmp_path, [compiler, "-std=c++17", *STRICT, "-fsyntax-only"], ".cc", "*.hpp")


def test_cuda_under_nvcc(tmp_path):
    compile_each(tmp_path, ["nvcc", "-Werror=all-warnings", "-ptx"], ".cu")


def test_cuda_under_clang(tmp_path):
    flags = ["--cuda-host-only", "-nocudainc", "-nocudalib", "-Wno-unknown-cuda-version"]
    compile_each(tmp_path, ["clang++", *STRICT, *flags, "-fsyntax-only"], ".cu")
