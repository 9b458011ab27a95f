"""What vp check reads and writes: fixtures, an earlier release's schemas, and its reports."""

import json
import os
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

DEFAULT = '.default_value = "1"'
INPUT = '.help = "Any shape.", .dtype = VP_F32'
OUTPUT = '.help = "x * factor.", .dtype = VP_F32'
ANY_DTYPE = (", .dtype = VP_F32", "")
OUTPUT_CALL = "VP_TRY(vp->output(call, 0, row, in, &out));"
PASS_ON = (
    ANY_DTYPE,
    ANY_DTYPE,
    (OUTPUT_CALL, "VP_TRY(vp->emit(call, 0, row, in->item, 0)); continue;"),
)
FAIL = "    const float factor"


def attr(fields):
    return DEFAULT + ")", f"{DEFAULT}), VP_ATTR({fields})"


def mode(choices):
    return attr(f'.name = "mode", .type = VP_STRING, .choices = "{choices}"')


def source(flag):
    return ".run = scale", f".run = scale, .inputs = NULL, .flags = VP_OP_EMITS_ANY | {flag}"


def within(low, high):
    return DEFAULT, f"{DEFAULT}, .min = {low}, .max = {high}"


def test_inspect_json_gives_the_schemas_and_the_oldest_runtime(cli, scale_plugin):
    needs = ('.version = "0.1.0"', ".needs = (const char *const[]){VP_EXT_CUDA, NULL}")
    secret = attr(
        '.name = "key", .type = VP_STRING, .default_value = "hush", .flags = VP_ATTR_SECRET'
    )
    text = cli("inspect", "--json", scale_plugin(needs, secret, within(0, "1e999"))).stdout
    plugin = json.loads(text)
    assert plugin["oldest_runtime"] == {"abi_major": 1, "abi_minor": 0, "extensions": ["vp.cuda/1"]}
    (scale,) = plugin["operators"]
    assert (scale["name"], scale["devices"], scale["flags"]) == ("scale", ["cpu"], ["concurrent"])
    assert (scale["inputs"][0]["dtype"], scale["inputs"][0]["access"]) == ("float32", ["read"])
    factor = scale["attrs"][0]
    assert [factor[key] for key in ("type", "default", "min", "max")] == ["float", "1", 0, None]
    assert "hush" not in text


SAME = (DEFAULT, DEFAULT)
# name: (edit for the old release, edit for the new one, what is said; None if it is permitted)
CHANGES = {
    "nothing": (SAME, SAME, None),
    "help reworded": (SAME, ("Any shape.", "Whatever."), None),
    "optional attribute added": (SAME, mode("a,b"), None),
    "choice added": (mode("a,b"), mode("a,b,c"), None),
    "range widened": (within(0, 2), within(-1, 3), None),
    "input widened": (SAME, ANY_DTYPE, None),
    "operator renamed": (SAME, ('"scale"', '"times"'), "operator scale is gone"),
    "attribute removed": (mode("a"), SAME, "attribute mode is gone"),
    "default changed": (SAME, (DEFAULT, '.default_value = "2"'), "factor changed its default"),
    "type changed": (SAME, ("VP_FLOAT", "VP_INT"), "factor changed its type"),
    "made required": (SAME, (DEFAULT, ".flags = VP_ATTR_REQUIRED"), "factor is now required"),
    "required added": (
        SAME,
        attr('.name = "n", .type = VP_INT, .flags = VP_ATTR_REQUIRED'),
        "n is new and required",
    ),
    "first attribute moved": (
        SAME,
        ("VP_ATTRS(", 'VP_ATTRS(VP_ATTR(.name = "n", .type = VP_INT), '),
        "factor is no longer first",
    ),
    "range narrowed": (within(0, 9), within(0, 2), "narrower range"),
    "range added": (SAME, within(0, 2), "narrower range"),
    "choice removed": (mode("a,b"), mode("a"), "lost a choice"),
    "input narrowed": (ANY_DTYPE, SAME, "input x changed its dtype"),
    "input written": (SAME, (INPUT, INPUT + ", .access = VP_READ_WRITE"), "x is now written to"),
    "output loosened": (SAME, (OUTPUT, ".kinds = 0"), "output y may be of more kinds"),
    "output added": (SAME, (OUTPUT, OUTPUT + '), VP_PORT(.name = "z"'), "number of outputs"),
    "device dropped": (
        (".run", ".devices = VP_ON_CPU | VP_ON_CUDA, .run"),
        SAME,
        "no longer runs on a device",
    ),
    "emits any": (SAME, ("VP_OP_CONCURRENT", "VP_OP_EMITS_ANY"), "one item for each row"),
    "resuming dropped": (source("VP_OP_RESUMES"), source("0"), "can no longer resume"),
    "extension needed": (
        SAME,
        ('.version = "0.1.0"', ".needs = (const char *const[]){VP_EXT_CUDA, NULL}"),
        "needs another extension",
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_against(change, cli, scale_plugin, tmp_path):
    old, new, reason = CHANGES[change]
    (tmp_path / "old.json").write_text(cli("inspect", "--json", scale_plugin(old)).stdout)
    options = ("--against", tmp_path / "old.json", "--only", "compatible")
    said = cli("check", scale_plugin(new), *options, status=1 if reason else 0).stdout
    assert (reason or "passed   compatible") in said


def test_the_files_of_release_1_0_still_serve(cli, scale_plugin):
    kept = Path(__file__).parent / "1.0"
    options = ("--against", kept / "released.json", "--fixtures", kept / "fixtures.json")
    said = cli("check", scale_plugin(*PASS_ON), *options).stdout
    assert "passed   compatible" in said
    assert "passed   expected" in said


def test_against_refuses_other_json(cli, scale_plugin, tmp_path):
    (tmp_path / "old.json").write_text("{}")
    said = cli("check", scale_plugin(), "--against", tmp_path / "old.json", status=2).stderr
    assert "not what vp inspect --json prints" in said


PICTURE = {"format": "nv12", "width": 4, "height": 2}


def tensor(*values, dtype="float32", **more):
    return {"dtype": dtype, "shape": [len(values)], "values": values, **more}


@pytest.fixture
def check_case(cli, scale_plugin, tmp_path):
    def run(case, *edits, status, before=""):
        text = json.dumps({"mine.scale": [case]}, indent=1).replace("\n", "\r\n")
        (tmp_path / "cases.json").write_text(before + text)
        options = ("--fixtures", tmp_path / "cases.json", "--only", "expected")
        done = cli("check", scale_plugin(*edits), *options, status=status)
        return done.stdout + done.stderr

    return run


def test_fixtures_may_have_a_byte_order_mark_rows_and_properties(check_case):
    case = {
        "attrs": {"factor": 2},
        "inputs": [[tensor(1, props={"id": [4, 5]}), tensor(2, 3)]],
        "expect": [[{"props": {"id": [4, 5]}}, tensor(4, 6)]],
    }
    assert "passed   expected" in check_case(case, before="\ufeff", status=0)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "int8", "uint16", "int64"])
def test_values_of_each_type_are_written_and_read(dtype, check_case):
    value = {"f": -0.375, "b": -0.375, "i": -3, "u": 40000}[dtype[0]]
    case = {"inputs": [tensor(0, value, dtype=dtype)], "expect": [tensor(0, 7, dtype=dtype)]}
    assert f"element 1 is 7 against {value};" in check_case(case, *PASS_ON, status=1).replace(
        "\n", ";"
    )


@pytest.mark.parametrize(
    ("expect", "reason"),
    [
        (tensor(1, 1), "float32 [2] against float32 [1]"),
        ({"props": {"id": 3}}, "the property id is 3 against none"),
        ([tensor(1)] * 9, "in row 7 of output 0, an item against none"),
    ],
)
def test_an_unmet_expectation_fails(expect, reason, check_case):
    assert reason in check_case({"inputs": [tensor(1)], "expect": [expect]}, status=1)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ({"input": []}, "input"),
        ({"inputs": []}, "must have 1 inputs"),
        ({"inputs": [[]]}, "from 1 to 64 rows"),
        ({"inputs": [7]}, "Expected object"),
        ({"inputs": [tensor(1, dtype="float")]}, "dtype is unknown"),
        ({"inputs": [tensor("1")]}, "a number for each element"),
        ({"inputs": [{"dtype": "uint8", "shape": [2**40, 2**40]}]}, "64 MiB"),
        ({"inputs": [{"format": "nv12", "width": 4}]}, "a width and a height"),
        ({"inputs": [tensor(300, dtype="uint8")]}, "that its type can hold"),
        ({"inputs": [tensor(1.5, dtype="int32")]}, "that its type can hold"),
        ({"inputs": [tensor(1, width=3)]}, "only a picture"),
        ({"inputs": [{"text": "ab", "values": [1, 2]}]}, 'has no "values"'),
        ({"inputs": [{**PICTURE, "matrix": "709"}]}, "bt601, bt709 or bt2020"),
        ({"inputs": [{"props": {"id": 1}}]}, 'more than "props"'),
        ({"inputs": [{"file": "absent.bin"}]}, "cannot open 'absent.bin'"),
        ({"inputs": [tensor(1)], "attrs": {"factor": None}}, "'factor' must be"),
        ({"inputs": [tensor(1)], "attrs": {"factor": [1, "2"]}}, "all numbers or all strings"),
    ],
)
def test_a_malformed_fixture_is_a_wrong_call(case, reason, check_case):
    said = check_case(case, status=2)
    assert reason in said
    assert said.count("\n") == 1


@pytest.mark.parametrize(
    ("given", "expect", "reason"),
    [
        ({"a": [1, 2]}, {"a": [1, 3]}, "a[1] is 3 against 2"),
        ({"a": [1, 2]}, {"a": [1]}, "a[1] is none against 2"),
        ({"a": [1]}, {"a": 1}, "a is a list on one side only"),
        ({"a": ["x"]}, {"a": ["y"]}, 'a[0] is "y" against "x"'),
        ({"a": 1}, {"a": True}, "a is true against 1"),
        ({"a": 0.0}, {"a": "zero"}, 'a is "zero" against 0'),
        ({"a": 0.5}, {"a": 0.75}, "a is 0.75 against 0.5"),
    ],
)
def test_properties_are_compared(given, expect, reason, check_case):
    case = {"inputs": [tensor(1, props=given)], "expect": [{"props": expect}]}
    assert reason in check_case(case, status=1)


def test_a_stated_tag_is_expected(check_case):
    case = {"inputs": [{**PICTURE, "range": "limited"}], "expect": [{**PICTURE, "range": "full"}]}
    assert "the tag range is 2 against 1" in check_case(case, *PASS_ON, status=1)


def test_numbers_that_json_lacks_are_spelt_out(check_case):
    ratio = (OUTPUT_CALL, OUTPUT_CALL + 'vp_set_prop(call, out, vp_float("ratio", 1e999));')
    expect = tensor("-inf", "nan", props={"ratio": "inf"})
    case = {"attrs": {"factor": -1}, "inputs": [tensor("inf", "nan")], "expect": [expect]}
    assert "passed   expected" in check_case(case, ratio, status=0)
    assert "-inf against inf" in check_case({**case, "attrs": {}}, ratio, status=1)


def test_a_secret_is_not_printed(check_case):
    secret = attr('.name = "key", .type = VP_STRING, .flags = VP_ATTR_SECRET')
    failing = (FAIL, 'return vp->fail(call, VP_ERR_IO, "no");\n' + FAIL)
    said = check_case({"attrs": {"key": "hush"}, "inputs": [tensor(1)]}, secret, failing, status=1)
    assert "in the case" in said
    assert "hush" not in said


def test_an_operator_that_refuses_all_is_skipped_unless_required(cli, scale_plugin):
    plugin = scale_plugin((FAIL, 'return vp->fail(call, VP_ERR_INPUT, "not that");\n' + FAIL))
    assert "needs --fixtures" in cli("check", plugin).stdout
    assert "cpu is required" in cli("check", plugin, "--require", "cpu", status=1).stdout


def test_the_reports_and_folders_stay_clean(cli, scale_plugin, tmp_path):
    noise = 'puts("noise"); fclose(fopen("litter", "w"));'
    failing = r'return vp->fail(call, VP_ERR_PLUGIN, "<a href=\"&\">\033\377");'
    plugin = scale_plugin(
        ("#include", "#include <stdio.h>\n#include"), (FAIL, noise + failing + FAIL)
    )
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    said = cli("check", plugin, "--junit", "out.xml", cwd=tmp_path, env=env, status=1).stdout
    assert "noise" not in said
    assert sorted(path.name for path in tmp_path.iterdir()) == ["libmine.so", "out.xml"]
    suite = ET.parse(tmp_path / "out.xml").find("testsuite")
    assert '<a href="&">' in suite.find("*/failure").get("message")
    assert (suite.get("failures"), int(suite.get("tests"))) == ("1", len(suite))
