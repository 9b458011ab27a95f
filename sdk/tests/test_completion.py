"""Completion in bash."""

import shlex

import pytest
from pages import ROOT


@pytest.fixture
def complete(shell, tmp_path):
    """complete(line) gives what is offered at its end. The shell makes a word of each `=`."""

    def offered(line):
        words = line.replace("=", " = ").removesuffix(" " if line[-1] == "=" else "").split(" ")
        script = f"""
        set +e
        source {shlex.quote(str(ROOT / "sdk/completion/vp.bash"))}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _vp vp {shlex.quote(words[-1].strip("="))}
        echo "${{COMPREPLY[@]}}"
        """
        return shell(script, tmp_path).split()

    return offered


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("vp do", "doctor"),
        ("vp help sc", "score"),
        ("vp run --th", "--threads"),
        ("vp score a b --device ", "cpu cuda auto"),
        ("vp run --device=cu", "cuda"),
        ("vp new mine --lang c", "c cpp cuda"),
        ("vp inspect io.write_n", "io.write_npy"),
        ("vp run --trace out.trace video.r", "video.read"),
        ("vp run --plugin ", ""),
        ("vp run video.read a.mp4 f", "fps= film.mp4"),
        ("vp run video.read on_error=", "fail skip"),
        ("vp run video.read -- fp", ""),
        ("vp run video.read -- a.mp4 ! image.pre", "image.preprocess"),
        ("vp run video.read a.mp4 ! image.preprocess preset=cl", "clip"),
    ],
)
def test_what_is_offered(line, expected, complete, tmp_path):
    (tmp_path / "film.mp4").touch()
    assert complete(line) == expected.split()


def test_a_library_on_the_line_is_not_loaded(complete, scale_plugin, shell, tmp_path):
    mark = '#include <stdio.h>\n__attribute__((constructor)) void mark(void) { fopen("ran", "w"); }'
    scale_plugin(("#include", f"{mark}\n#include"))
    complete("vp run --plugin libmine.so fa")
    complete("vp run ./libmine.so fa")
    assert not (tmp_path / "ran").exists()
    shell("vp inspect libmine.so", tmp_path)
    assert (tmp_path / "ran").exists()
