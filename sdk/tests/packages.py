"""What `./dev package` left in dist/, each in a new environment outside the checkout.

These take minutes and need the package index, so pytest collects them only when told to.
"""

import functools
import os
import re
import shutil
import struct
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

import numpy as np
import pytest
from pages import ROOT, follow

MAIN_JOB = "video.read a.mp4 fps=1 ! image.preprocess preset=clip ! io.write_npy"
FIRST_MINUTE = """
vp new mine && cmake -S mine -B mine/build && cmake --build mine/build
ctest --test-dir mine/build --output-on-failure
"""
FROM_PYTHON = """
import vp
frames = vp.ops.image.preprocess(vp.ops.video.read("a.mp4", fps=1), preset="clip")
print(next(vp.Pipeline(frames)).shape, vp.score("a.mp4", "a.mp4").pooled["psnr_y"]["mean"])
"""


def built(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path


def run(prefix, script, cwd, status=0, **variables):
    """Runs commands with nothing of the checkout on any path. Gives all that they print."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("VP_", "PYTHON"))}
    env |= {"PATH": f"{prefix}/bin:{env['PATH']}", **variables}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert done.returncode == status, done.stdout.decode()
    return done.stdout.decode()


def pip_install(what, folder):
    venv.create(folder / "env", with_pip=True)
    shell = functools.partial(run, folder / "env")
    shell('pip install --no-cache-dir "$WHAT"', folder, WHAT=str(what))
    return shell


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """A shell in an environment with the wheel, which was built from the source archive."""
    return pip_install(built("*.whl"), tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def folder(video, tmp_path):
    shutil.copy(video, tmp_path / "a.mp4")
    return tmp_path


def check_install(shell, folder, cli):
    shell(f"vp run {MAIN_JOB} installed.npy", folder)
    cli("run", *MAIN_JOB.split(), "built.npy", cwd=folder)
    assert np.array_equal(np.load(folder / "installed.npy"), np.load(folder / "built.npy"))
    assert "100% tests passed" in shell(FIRST_MINUTE, folder)
    assert str(ROOT) not in shell("vp doctor; grep vp_DIR mine/build/CMakeCache.txt", folder)


def check_python(shell, folder):
    assert shell('python -c "$CODE"', folder, CODE=FROM_PYTHON) == "(2, 3, 224, 224) 60.0\n"


def test_the_wheel(wheel, folder, cli):
    check_install(wheel, folder, cli)
    check_python(wheel, folder)
    wheel('test -f "$(dirname "$(which vp)")/../share/bash-completion/completions/vp"', folder)


@pytest.mark.parametrize("source", ["archive", "git"])
def test_pip_builds_from_source(source, folder, cli):
    shell = pip_install(built("*.tar.gz") if source == "archive" else f"git+file://{ROOT}", folder)
    check_install(shell, folder, cli)
    check_python(shell, folder)


def test_the_archive_holds_only_what_git_would():
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    sources = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    with tarfile.open(built("*.tar.gz")) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names - set(sources) == {"PKG-INFO"}


def test_the_debian_package(folder, cli):
    subprocess.run(["dpkg-deb", "--raw-extract", built("*.deb"), folder / "root"], check=True)
    depends = re.search("^Depends: (.*)", (folder / "root/DEBIAN/control").read_text(), re.M)[1]
    assert "libjansson" in depends
    assert "libavformat" in depends
    assert not re.search("cuda|nvidia", depends)
    check_install(functools.partial(run, folder / "root/usr"), folder, cli)
    # CMake may come by way of /lib, which is a link into /usr.
    (folder / "root/lib").symlink_to("usr/lib")
    again = 'cmake -S mine -B again -Dvp_DIR="$PWD/root/lib/cmake/vp" && cmake --build again'
    run(folder / "root/usr", again, folder)


def package_of(shell, folder):
    return shell("python -c 'import vp; print(vp.__path__[0])'", folder).strip()


def kernel_images(library):
    """The kind and the architecture of each image in a library's fatbin."""
    data = Path(library).read_bytes()
    start = data.index(bytes.fromhex("50ed55ba01001000"))
    (size,) = struct.unpack_from("<Q", data, start + 8)
    at = start + 16
    while at < start + 16 + size:
        kind, header, payload, architecture = struct.unpack_from("<H2xIQ12xI", data, at)
        yield {1: "ptx", 2: "cubin"}[kind], architecture
        at += header + payload


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
@pytest.mark.parametrize("plugin", ["image", "quality", "video"])
def test_the_wheel_has_kernels_from_turing_to_blackwell(plugin, wheel, tmp_path):
    images = set(kernel_images(f"{package_of(wheel, tmp_path)}/lib/vp/lib{plugin}.so"))
    assert images == {("cubin", number) for number in (75, 80, 90, 100, 120)} | {("ptx", 120)}


def test_a_missing_library_is_named(wheel, folder):
    def without(library, needer):
        """A copy of the package, in which `needer` asks for a library that no machine has."""
        copy = folder / library
        shutil.copytree(package_of(wheel, folder), copy / "vp")
        path = copy / "vp" / needer
        path.write_bytes(re.sub(rb"(?<=%b\.so\.)\d" % library.encode(), b"0", path.read_bytes()))
        return {"PYTHONPATH": str(copy)}

    said = wheel("vp list", folder, status=1, **without("libjansson", "lib/libvp.so.1"))
    assert "apt-get install libjansson4" in said

    no_ffmpeg = without("libavformat", "lib/vp/libvideo.so")
    said = wheel(f"vp run {MAIN_JOB} a.npy", folder, status=1, **no_ffmpeg)
    assert re.fullmatch(r"vp: .*libavformat.*install that library.*\n", said)
    assert "image.resize" in wheel("vp inspect image.resize", folder, **no_ffmpeg)


def test_a_plugin_as_a_wheel(wheel, folder):
    shutil.copytree(ROOT / "examples/wheel", folder / "wheel")
    assert follow("installing.md", wheel, folder) == "[255 200]\n"
    # A saved graph names it, in a new process and in its forked child.
    chain = "video.read a.mp4 ! image.preprocess size=8 dtype=uint8 ! invert.apply"
    code = """if True:
        import os, vp
        graph = vp.Graph.load("saved.json")
        if os.fork():
            os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
        print(graph.plan())
    """
    script = f'vp run --dry-run --save saved.json {chain} >/dev/null; python -c "$CODE"'
    assert "invert.apply" in wheel(script, folder, CODE=code)


@pytest.mark.parametrize("first", ["vp", "peer"])
@pytest.mark.parametrize(
    "peer",
    [
        "import av; sum(1 for _ in av.open('a.mp4').decode(video=0))",
        "import cv2; sum(1 for _ in iter(cv2.VideoCapture('a.mp4').grab, False))",
    ],
    ids=["pyav", "opencv"],
)
def test_beside_another_ffmpeg(peer, first, wheel, folder):
    imports, count = peer.split("; ")
    ours = "print(sum(map(len, vp.Pipeline(vp.ops.video.read('a.mp4')))))"
    steps = [f"import vp; {ours}", f"{imports}; print({count})"]
    code = "\n".join(2 * (steps if first == "vp" else steps[::-1]))
    site = os.path.dirname(package_of(wheel, folder))
    said = wheel('"$PYTHON" -c "$CODE"', folder, PYTHON=sys.executable, CODE=code, PYTHONPATH=site)
    assert said.split() == ["32"] * 4
