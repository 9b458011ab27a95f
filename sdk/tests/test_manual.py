"""The manual: its snippets run, its links lead somewhere and its operator reference is current."""

import importlib.util
import re
import runpy
import shlex
import shutil
import tempfile

import pytest
from pages import DOCS, ROOT, blocks

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))]
# test_guides.py and packages.py follow these step by step.
GUIDES = {"abi.md", "embedding.md", "installing.md", "plugins.md"}
NOT_CODE = {"text", "mermaid"}

# What a page's Python leaves to the reader.
GIVEN = {
    "python.md": """
import numpy
array, buffer = numpy.zeros((448, 448, 3), "u1"), numpy.empty((224, 224, 3), "u1")
""",
    # A small cluster, on the loopback address only.
    "scaling.md": """
import functools, os, ray
ray.init = functools.partial(
    ray.init, address="local", num_cpus=2, num_gpus=0, object_store_memory=100 << 20,
    _temp_dir=os.environ["SCRATCH"], _node_ip_address="127.0.0.1", include_dashboard=False,
)
""",
}


def snippets(page):
    found = [(language, code) for _, language, code in blocks(page.read_text())]
    # ./dev is what runs this test.
    return [(kind, code) for kind, code in found if kind not in NOT_CODE and code[:5] != "./dev"]


def lay_out(folder, text, video, clip, build_dir):
    """The files that a page takes for granted."""
    (folder / "build").symlink_to(build_dir)
    (folder / "clips").mkdir()
    for name in {"clips/a.mp4", "clips/b.mp4", *re.findall(r"\b\w+\.(?:mp4|mkv|y4m)\b", text)}:
        shutil.copy(video, folder / name)
    if "talk.mp4" in text:
        source = "testsrc2=size=64x48:rate=2:duration=100"
        shutil.copy(clip("manual_talk.mp4", "-f", "lavfi", "-i", source), folder / "talk.mp4")
    for name in set(re.findall(r"\bvmaf_[\w.]+\.json", text)):
        oracle = runpy.run_path(str(ROOT / "plugins/quality/tests/quality_oracle.py"))
        oracle["write_model"](folder / name)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in GUIDES and snippets(page)],
    ids=lambda p: p.name,
)
def test_the_snippets_run(page, shell, video, clip, build_dir, private_ray, tmp_path):
    found = snippets(page)
    lay_out(tmp_path, "".join(code for _, code in found), video, clip, build_dir)
    program = ""
    for language, code in found:
        if language == "sh":
            shell(f"set -o pipefail\n{code}", tmp_path)
        elif language == "json":
            (tmp_path / "saved.json").write_text(code)
            shell("vp run saved.json", tmp_path)
        elif language == "c":
            (tmp_path / "plugin.c").write_text(code)
            build = (
                "cc -Wall -Werror -shared $(pkg-config --cflags vp-plugin) plugin.c -o libmine.so"
            )
            shell(f"{build} && vp check libmine.so", tmp_path)
        else:
            assert language == "python", f"nothing runs a block of {language}"
            program += code.replace("/data/videos", str(tmp_path / "clips"))
    for module in {"torch", "ray"}.intersection(re.findall(r"\w+", program)):
        if not importlib.util.find_spec(module):
            pytest.skip(f"{module} is not installed")
    if program:  # later blocks use the names of earlier ones
        with tempfile.TemporaryDirectory() as scratch:  # short enough for a socket's path
            command = f"python -c {shlex.quote(GIVEN.get(page.name, '') + program)}"
            shell(command, tmp_path, SCRATCH=scratch, **private_ray)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken


def test_the_operator_reference_is_current(build_dir, cli):
    made = runpy.run_path(str(ROOT / "tools/operators.py"))["page"](build_dir)
    kept = (DOCS / "operators.md").read_text()
    if "kernels: none" in cli("doctor").stdout:
        made, kept = (text.replace("cpu, cuda", "cpu") for text in (made, kept))
    assert kept == made, "run python3 tools/operators.py"
