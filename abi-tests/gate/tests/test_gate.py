"""Runs the ABI gate on this tree, and tests the gate itself by mutation."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import abi_dump
import abi_listing
import abi_rules
import gate

BUILD = Path(os.environ.get("VP_BUILD", gate.ROOT / "build")).resolve()
TOOLS = ("clang", "abi-dumper", "abi-compliance-checker", "ctags")
pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, TOOLS)), reason=f"the ABI gate needs {', '.join(TOOLS)}"
)

NEXT = abi_listing.Headers(gate.ROOT / "include", BUILD).minor() + 1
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
    "extension renamed": ("extensions.h", r"vp\.resume/1", "vp.resume/2", "VP_EXT_RESUME"),
    "function removed": ("runtime.h", AFTER_OP_DESTROY, "", "vp_op_destroy"),
    "error struct grown": ("base.h", *before("} vp_error;", "int32_t line;"), "STRUCT(vp_error"),
    "view grown": ("view.h", *before("} vp_view;", "int64_t n;"), "STRUCT(vp_view"),
    "value grown": ("value.h", *before("} vp_value;", "int64_t n;"), "STRUCT(vp_value"),
    "padding appended": ("schema.h", *before(ATTR_END, "int32_t x;"), "implicit padding"),
    "long appended": ("schema.h", *before(ATTR_END, "long x;"), "uses long"),
    "bit-field appended": ("schema.h", *before(ATTR_END, "uint64_t x : 1;"), "bit-field"),
    "enum added": ("base.h", *before("#define VP_CPU", "enum { VP_NEW };"), "enum"),
    "inline function changed": ("picture.h", r"== VP_LAYOUT_NV \? 2", "== 9 ? 2", "vp_plane_count"),
    "one-line function changed": ("view.h", r"255\) / 8", "255) / 4", "body of vp_dtype_bytes"),
    "macro's body changed": ("base.h", r"!= VP_OK", "< VP_OK", "body of VP_TRY"),
    "struct by value": ("runtime.h", *before(OP_DESTROY, "void vp_x(vp_view v);"), "uses vp_view"),
}

RAISE_MINOR = ("base.h", r"(#define VP_ABI_MINOR) (\d+)", rf"\1 {NEXT}")
NEW_FUNCTION = "VP_EXPORT int32_t vp_op_calls(vp_op *op);"
NEW_EXTENSION = (
    '#define VP_EXT_SEEK "vp.seek/1"\ntypedef struct vp_ext_seek {\n'
    "uint32_t size;\nuint32_t flags;\nvoid (*to)(vp_op *op, double time);\n} vp_ext_seek;"
)


def hidden(text, otherwise=""):
    return f"\n#if VP_ABI_TARGET >= {NEXT}\n{text}\n#else\n{otherwise}\n#endif\n"


# name: (header, pattern, replacement)
PERMITTED = {
    "field appended": ("schema.h", *before(ATTR_END, hidden("char *unit;", "char *reserved9;"))),
    "slot appended": ("api.h", *before(API_END, hidden("void (*x)(void);", "void *reserved9;"))),
    "reserved field used": (
        "runtime.h",
        r"uint32_t reserved;",
        hidden("uint32_t alignment;", "uint32_t reserved;"),
    ),
    "new constant": ("base.h", *before("#define VP_CPU", hidden("#define VP_NEW 4U"))),
    "new function": ("runtime.h", *before(OP_DESTROY, hidden(NEW_FUNCTION))),
    "new extension": ("extensions.h", *before("#define VP_EXT_CUDA", NEW_EXTENSION)),
    "new helper": ("base.h", *before("#define VP_CPU", "static inline void vp_new(void) {}")),
}

# name: (header, pattern, replacement, what the gate must say)
CARELESS = {
    "field in view": ("schema.h", *before(ATTR_END, "char *unit;"), "hide it"),
    "slot in view": ("api.h", *before(API_END, "void (*x)(void);"), "hide it"),
    "constant in view": ("base.h", *before("#define VP_CPU", "#define VP_NEW 4U"), "hide it"),
    "function in view": ("runtime.h", *before(OP_DESTROY, NEW_FUNCTION), "hide it"),
    "size by target": ("schema.h", *before(ATTR_END, hidden("char *unit;")), "depends on"),
    "old name hidden": ("runtime.h", AFTER_OP_DESTROY, hidden(OP_DESTROY), "is gone"),
}


def mutate(headers, name, pattern, replacement):
    path = headers.include / "vp_abi" / name
    text, count = re.subn(pattern, replacement, path.read_text(), count=1, flags=re.DOTALL)
    assert count == 1, f"{name} no longer has {pattern}"
    path.write_text(text.replace("\\*", "*"))


def copy_headers(folder):
    shutil.copytree(gate.ROOT / "include", folder / "include")
    return abi_listing.Headers(folder / "include", gate.headers_of(BUILD).dlpack)


def stub_library(headers, folder, **changes):
    """A stand-in for an edited runtime: today's exports, with other versions or with None."""
    versions = abi_dump.exported(BUILD / "lib/libvp.so.1") | changes
    return abi_dump.build_shell(headers, {k: v for k, v in versions.items() if v}, folder)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A record of today's headers, as a release would leave it."""
    folder = tmp_path_factory.mktemp("released")
    headers, record = copy_headers(folder), gate.Record(folder / "record")
    record.folder.mkdir()
    assert gate.update(headers, record) == []
    assert gate.freeze(headers, BUILD / "lib/libvp.so.1", record) == []
    return record


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def record(released, tmp_path):
    return gate.Record(shutil.copytree(released.folder, tmp_path / "record"))


@pytest.fixture
def headers(tmp_path):
    return copy_headers(tmp_path)


def test_this_tree_passes_the_gate():
    command = [gate.HERE / "gate.py", "check", "--build", BUILD]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("edit", BREAKING)
def test_a_breaking_edit_is_rejected(edit, headers, record):
    *mutation, reason = BREAKING[edit]
    mutate(headers, *mutation)
    try:
        problems = "\n".join(gate.check_headers(headers, record))
    except abi_listing.HeaderError as error:
        problems = str(error)
    assert reason in problems
    assert "not in the listing" not in problems


@pytest.mark.parametrize("edit", CARELESS)
def test_an_addition_must_stay_out_of_sight_of_earlier_targets(edit, headers, record):
    *mutation, reason = CARELESS[edit]
    mutate(headers, *mutation)
    mutate(headers, *RAISE_MINOR)
    assert reason in "\n".join(gate.update(headers, record))


def test_an_addition_must_raise_the_minor_version(headers, record):
    mutate(headers, *PERMITTED["new extension"])
    assert "raise VP_ABI_MINOR" in gate.update(headers, record)[0]


def test_permitted_edits_pass_once_listed_and_leave_the_baseline_alone(headers, record, tmp_path):
    released = contents(record.folder / "baseline")
    for edit in (*PERMITTED.values(), RAISE_MINOR):
        mutate(headers, *edit)
    assert "not in the listing" in gate.check_headers(headers, record)[0]
    assert gate.update(headers, record) == []

    library = stub_library(headers, tmp_path, vp_op_calls="VP_1.0")
    assert gate.check_library(headers, library, record) == [
        f"vp_op_calls must have the symbol version VP_1.{NEXT}: see runtime/libvp.map"
    ]
    library = stub_library(headers, tmp_path, vp_op_calls=f"VP_1.{NEXT}")
    assert gate.freeze(headers, library, record) == []
    assert released.items() < contents(record.folder / "baseline").items()
    assert "frozen already" in gate.freeze(headers, library, record)[0]


def test_a_new_body_is_listed_only_on_request(headers, record):
    mutate(headers, "view.h", r"255\) / 8", "255) >> 3")
    assert "body of vp_dtype_bytes" in gate.update(headers, record)[0]
    assert gate.update(headers, record, same_behaviour=["vp_dtype_bytes"]) == []
    assert gate.check_headers(headers, record) == []


def test_a_comment_in_a_body_is_no_change(headers, record):
    mutate(headers, "view.h", r"return view;", "// As asked.\n        return  view;")
    assert gate.check_headers(headers, record) == []


def test_the_baseline_holds_nothing_private(record):
    dump = (record.baselines()[0] / gate.DUMP).read_text()
    assert "'struct vp_view'" in dump
    assert "pthread" not in dump


def test_a_missing_export_is_rejected(headers, record, tmp_path):
    library = stub_library(headers, tmp_path, vp_version=None)
    assert gate.check_library(headers, library, record) == ["libvp.so.1 does not export vp_version"]


def test_a_stray_export_is_rejected(headers, record, tmp_path):
    library = stub_library(headers, tmp_path, vp_plugin_entry="VP_1.0")
    assert "vp_plugin_entry, which is not public" in gate.check_library(headers, library, record)[0]


@pytest.mark.parametrize("edit", ["field inserted", "argument added"])
def test_the_tool_rejects_a_break_by_itself(edit, headers, record, tmp_path):
    mutate(headers, *BREAKING[edit][:3])
    problems = gate.check_library(headers, BUILD / "lib/libvp.so.1", record)
    assert "abi-compliance-checker rejects" in problems[0]


def test_after_a_release_neither_update_nor_editing_the_listing_hides_a_break(headers, record):
    mutate(headers, *BREAKING["constant renumbered"][:3])
    assert "VP_ERR_IO" in gate.update(headers, record)[0]
    record.listing.write_text(abi_listing.render(abi_listing.read(headers)))
    assert "VP_ERR_IO" in gate.check_headers(headers, record)[0]


def test_a_release_needs_a_baseline(record, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("project(vp VERSION 1.0.0)")
    assert gate.unfrozen_release(record, tmp_path) == []
    shutil.rmtree(record.folder / "baseline")
    assert "gate.py freeze" in gate.unfrozen_release(record, tmp_path)[0]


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
