"""vp new, the CMake package, the pkg-config files and the install."""

import shutil
import subprocess

import pytest

AS_TYPED = """
vp new mine --lang {}
cmake -S mine -B mine/build && cmake --build mine/build
vp check mine/build/libmine.so
ctest --test-dir mine/build --output-on-failure
"""


@pytest.fixture(scope="module")
def installed(build_dir, tmp_path_factory):
    """An install that has been moved, to a folder with an awkward name."""
    folder = tmp_path_factory.mktemp("install")
    command = ["cmake", "--install", build_dir, "--prefix", folder / "first"]
    subprocess.run(command, check=True, capture_output=True)
    return (folder / "first").rename(folder / "moved here")


@pytest.mark.parametrize("language", ["c", "cpp", "cuda"])
@pytest.mark.parametrize("source", ["build_dir", "installed"])
def test_the_first_minute(language, source, shell, request, tmp_path):
    said = shell(AS_TYPED.format(language), tmp_path, request.getfixturevalue(source))
    assert " 0 failed" in said
    assert " 0 warnings" in said
    assert "100% tests passed" in said
    assert ("mine.scale on cuda" in said) == (language == "cuda" and bool(shutil.which("nvcc")))
    assert (tmp_path / "mine/.github/workflows/ci.yml").exists()
    files = [path for path in (tmp_path / "mine").iterdir() if path.is_file()]
    assert not any("@NAME@" in path.read_text() for path in files)


@pytest.mark.gpu
def test_the_cuda_project_passes_on_a_gpu(shell, tmp_path):
    script = """
    vp new mine --lang cuda && cd mine && cmake -B build && cmake --build build
    vp check build/libmine.so --fixtures fixtures.json --require cuda
    """
    assert "0 failed, 0 skipped, 0 warnings" in shell(script, tmp_path)


def test_the_cuda_project_builds_without_nvcc(shell, tmp_path):
    script = """
    vp new mine --lang cuda && cd mine && cmake -B build -DVP_CUDA=OFF && cmake --build build
    vp check build/libmine.so --fixtures fixtures.json
    """
    assert "0 failed, 0 skipped, 0 warnings" in shell(script, tmp_path)


def test_the_project_finds_vp_off_the_path_and_its_test_can_fail(cli, tmp_path):
    cli("new", "test/", cwd=tmp_path)  # CMake keeps that name for itself
    source = tmp_path / "test/plugin.c"
    source.write_text(source.read_text().replace("x[i] * factor", "x[i] + factor"))
    script = "cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure"
    done = subprocess.run(script, shell=True, cwd=source.parent, capture_output=True, text=True)
    assert done.returncode != 0
    assert "element 0 is 2.5 against 3.5" in done.stdout


def test_an_install_holds_the_shipped_plugins_and_no_link_to_the_sources(installed, build_dir):
    names = [sorted(path.name for path in root.glob("lib/vp/*")) for root in (installed, build_dir)]
    assert names[0] == names[1]
    assert all(installed in path.resolve().parents for path in installed.rglob("*"))


def test_an_existing_folder_is_never_overwritten(cli, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/plugin.c").write_text("precious")
    assert "it exists" in cli("new", "mine", cwd=tmp_path, status=1).stderr
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ["precious"]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["My-Plugin"], "lower-case letters"),
        (["9lives"], "a letter first"),
        (["_x"], "a letter first"),
        (["x" * 49], "up to 48"),
        ([""], "cannot name a plugin"),
        (["io"], "already has a plugin"),
        (["mine", "--lang", "go"], "c, cpp or cuda"),
        ([], "give one name"),
    ],
)
def test_a_wrong_call_writes_nothing(words, reason, cli, tmp_path):
    assert reason in cli("new", *words, cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())
