"""Runs the ABI gate on this tree, and tests the gate itself by mutation."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import abi_listing
import abi_rules
import gate

BUILD = Path(os.environ.get("VP_BUILD", gate.ROOT / "build")).resolve()
TOOLS = ("clang", "abi-dumper", "abi-compliance-checker", "ctags")
pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, TOOLS)), reason=f"the ABI gate needs {', '.join(TOOLS)}"
)

ATTR_END = "} vp_attr;"
API_END = "} vp_api;"
OP_DESTROY = "VP_EXPORT void vp_op_destroy(vp_op *op);"
AFTER_OP_DESTROY = re.escape(OP_DESTROY)


def swap(first, second):
    return rf"{first}(.*?){second}", rf"{second}\1{first}"


def before(anchor, text):
    return re.escape(anchor), f"{text}\n{anchor}"


# name: (header, pattern, replacement, what the gate must say)
BREAKING = {
    "field moved": ("schema.h", *swap("double min;", "double max;"), "vp_attr, min"),
    "field inserted": ("view.h", *before("    uint32_t dtype;", "int64_t n;"), "vp_view, dtype"),
    "field removed": ("schema.h", r"int64_t read_ahead;", "", "read_ahead"),
    "field retyped": ("schema.h", r"double min;", "int64_t min;", "vp_attr, min"),
    "field's sign changed": ("view.h", r" int32_t width;", " uint32_t width;", "vp_view, width"),
    "field renamed": ("view.h", r"aspect_den;", "aspect_under;", "aspect_den"),
    "array resized": ("api.h", r"grid\[3\]", "grid[5]", "vp_launch, grid"),
    "field under #ifdef": ("schema.h", *before(ATTR_END, "#ifdef X\ndouble x;\n#endif"), "#ifdef"),
    "field under #ifndef": (
        "schema.h",
        r"double max;",
        "\n#ifndef NO_MAX\ndouble max;\n#endif",
        "#ifndef NO_MAX",
    ),
    "structs packed": ("value.h", *before("typedef struct", "#pragma pack(4)"), "pragma pack"),
    "slots swapped": ("api.h", *swap(r"\*retain", r"\*release"), "vp_api, retain"),
    "slot inserted": ("api.h", *before("    void (*retain)", "void (*x)(void);"), "vp_api, retain"),
    "callback's argument changed": ("schema.h", r"void \*\*state", "void *state", "create"),
    "callback's result changed": ("schema.h", r"void \(\*destroy", "int32_t (*destroy", "destroy"),
    "callback type changed": ("base.h", r"\(void \*user\)", "(void *a, void *b)", "vp_release_fn"),
    "argument added": (
        "runtime.h",
        r"destroy\(vp_op \*op",
        "destroy(vp_op *op, double x",
        "op_des",
    ),
    "typedef widened": ("pipeline.h", r"int32_t vp_link", "int64_t vp_link", "vp_link"),
    "constant renumbered": ("base.h", r"VP_ERR_IO \(-3\)", "VP_ERR_IO (-30)", "VP_ERR_IO"),
    "constant removed": ("schema.h", r"#define VP_ATTR_SECRET 2U", "", "VP_ATTR_SECRET"),
    "macro's formula changed": ("base.h", r"\(1 \+ \(n\)\)", "(2 + (n))", "VP_CUDA"),
    "extension renamed": ("extensions.h", r"vp\.progress/1", "vp.progress/2", "VP_EXT_PROGRESS"),
    "function removed": ("runtime.h", AFTER_OP_DESTROY, "", "vp_op_destroy"),
    "error struct grown": ("base.h", *before("} vp_error;", "int32_t line;"), "STRUCT(vp_error"),
    "padding appended": ("schema.h", *before(ATTR_END, "int32_t x;"), "implicit padding"),
    "long appended": ("schema.h", *before(ATTR_END, "long x;"), "uses long"),
    "bit-field appended": ("schema.h", *before(ATTR_END, "uint64_t x : 1;"), "bit-field"),
    "enum added": ("base.h", *before("#define VP_CPU", "enum { VP_NEW };"), "enum"),
    "struct by value": ("runtime.h", *before(OP_DESTROY, "void vp_x(vp_view v);"), "uses vp_view"),
}

NEW_FUNCTION = ("runtime.h", *before(OP_DESTROY, "VP_EXPORT int32_t vp_op_calls(vp_op *op);"))
PERMITTED = {
    "field appended": ("schema.h", *before(ATTR_END, "const char *unit;")),
    "slot appended": ("api.h", *before(API_END, "void (*yield)(vp_call *call);")),
    "reserved field used": ("schema.h", r"uint32_t reserved;", "uint32_t alignment;"),
    "new function": NEW_FUNCTION,
    "new extension": (
        "extensions.h",
        *before(
            "#define VP_EXT_CUDA",
            '#define VP_EXT_SEEK "vp.seek/1"\ntypedef struct vp_ext_seek {\n'
            "uint32_t size;\nuint32_t flags;\nvoid (*to)(vp_op *op, double time);\n} vp_ext_seek;",
        ),
    ),
}


def mutate(headers, name, pattern, replacement):
    path = headers.include / "vp_abi" / name
    text, count = re.subn(pattern, replacement, path.read_text(), count=1, flags=re.DOTALL)
    assert count == 1, f"{name} no longer has {pattern}"
    path.write_text(text.replace("\\*", "*"))


def copy_headers(folder):
    shutil.copytree(gate.ROOT / "include", folder / "include")
    return abi_listing.Headers(folder / "include", gate.headers_of(BUILD).dlpack)


def stub_library(headers, folder, script="VP_1.0 { global: vp_*; local: *; };"):
    """Builds a libvp of empty functions from `headers`, as a stand-in for an edited runtime."""
    text = "".join(path.read_text() for path in headers.files() if path.name != "plugin.h")
    functions = re.findall(r"^VP_EXPORT ([^;]*);", text, re.MULTILINE)
    code = "".join(f"{function} {{}}\n" for function in functions) + "void stray(void) {}\n"
    (folder / "stub.c").write_text(headers.source() + code)
    (folder / "stub.map").write_text(script)
    flags = ["-w", "-g", "-Og", "-shared", "-fPIC", f"-I{headers.include}", f"-I{headers.dlpack}"]
    command = ["gcc", *flags, "-Wl,--version-script=stub.map", "stub.c", "-o", "libvp.so.1"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "libvp.so.1"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A record of today's headers, as a release would leave it."""
    folder = tmp_path_factory.mktemp("released")
    headers, record = copy_headers(folder), gate.Record(folder / "record")
    record.folder.mkdir()
    assert gate.update(headers, stub_library(headers, folder), record, released=False) == []
    return record


@pytest.fixture
def record(released, tmp_path):
    return gate.Record(shutil.copytree(released.folder, tmp_path / "record"))


@pytest.fixture
def headers(tmp_path):
    return copy_headers(tmp_path)


def test_this_tree_passes_the_gate():
    problems = gate.check(gate.headers_of(BUILD), BUILD / "lib/libvp.so.1", gate.Record(gate.HERE))
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("edit", BREAKING)
def test_a_breaking_edit_is_rejected(edit, headers, record):
    *mutation, reason = BREAKING[edit]
    mutate(headers, *mutation)
    problems = "\n".join(gate.check_headers(headers, record))
    assert reason in problems
    assert "not in the listing" not in problems


@pytest.mark.parametrize("edit", PERMITTED)
def test_a_permitted_edit_passes_once_it_is_listed(edit, headers, record, tmp_path):
    mutate(headers, *PERMITTED[edit])
    library = stub_library(headers, tmp_path)
    assert "not in the listing" in gate.check(headers, library, record)[0]
    assert gate.update(headers, library, record, released=True) == []
    assert gate.check(headers, library, record) == []


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("VP_1.0 { global: vp_*; local: vp_version; *; };", "does not export vp_version"),
        ("VP_1.0 { global: *; };", "exports stray, which is not public"),
        ("{ global: vp_*; local: *; };", "vp_version has no VP_ symbol version"),
    ],
)
def test_wrong_exports_are_rejected(script, reason, headers, record, tmp_path):
    library = stub_library(headers, tmp_path, script)
    assert reason in "\n".join(abi_rules.exports(library, record.entries()))


def test_the_tool_rejects_what_only_the_library_shows(headers, record, tmp_path):
    library = stub_library(headers, tmp_path, "VP_2.0 { global: vp_*; local: *; };")
    assert "abi-compliance-checker rejects" in gate.check(headers, library, record)[0]


def test_after_a_release_neither_update_nor_editing_the_listing_hides_a_break(headers, record):
    mutate(headers, *BREAKING["constant renumbered"][:3])
    assert "VP_ERR_IO" in gate.update(headers, Path("unused"), record, released=True)[0]
    record.listing.write_text(abi_listing.render(abi_listing.read(headers)))
    assert "VP_ERR_IO" in gate.check_headers(headers, record)[0]


def test_a_layout_that_differs_on_aarch64_is_rejected(headers):
    mutate(headers, "schema.h", *before(ATTR_END, "__builtin_va_list arguments;"))
    assert abi_rules.other_layouts(headers, abi_listing.read(headers)) != []


def test_the_googletest_assertions_name_each_break(headers, tmp_path):
    edits = ("field moved", "slots swapped", "callback's argument changed", "constant renumbered")
    for edit in edits:
        mutate(headers, *BREAKING[edit][:3])
    flags = ["-std=c++17", f"-I{headers.include}", f"-I{headers.dlpack}"]
    command = ["c++", *flags, gate.HERE / "layout_test.cc", "-lgtest_main", "-lgtest", "-o", "test"]
    subprocess.run(command, cwd=tmp_path, check=True)
    done = subprocess.run([tmp_path / "test"], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    for name in ("vp_attr, min", "vp_api, retain", "vp_operator::create", "VP_ERR_IO"):
        assert name in done.stdout
