"""Reads every public name out of the headers, with its offset, size, type or value."""

import hashlib
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PREAMBLE = """\
// Every public name of the ABI. Written by `gate.py update`; layout_test.cc asserts each line.
// clang-format off
"""

# Macros that compute a value are pinned by an example.
EXAMPLES = {
    "VP_CUDA": "VP_CUDA(3)",
    "VP_DTYPE": "VP_DTYPE(5, 128)",
    "VP_FORMAT": "VP_FORMAT(3, 12, 2, 1)",
}

# Macros without a lasting value: they depend on the compiler, the release or the plugin.
VERSIONS = {"VP_ABI_MINOR", "VP_ABI_TARGET"}
VALUELESS = {"VP_EXTERN_C", "VP_EXPORT", "VP_HIDDEN", *VERSIONS}

# A string, a comment, a word, or any other character but a space or a line's continuation.
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|//.*|/\*[\s\S]*?\*/|\w+|[^\s\\]')


class HeaderError(Exception):
    """The headers do not compile."""


@dataclass(frozen=True)
class Entry:
    """One line of the listing, such as FIELD(vp_view, kind, 4, 4, uint32_t)."""

    kind: str
    name: str  # for a field: "vp_view, kind"
    facts: str = ""

    def __str__(self) -> str:
        return f"{self.kind}({self.name}{', ' if self.facts else ''}{self.facts})"


@dataclass(frozen=True)
class Headers:
    """A folder that holds vp_abi/, and one that holds dlpack/."""

    include: Path
    dlpack: Path
    target: int | None = None  # VP_ABI_TARGET; by default the latest

    def files(self) -> list[Path]:
        return sorted((self.include / "vp_abi").glob("*.h"))

    def text(self) -> str:
        return "".join(path.read_text() for path in self.files())

    def minor(self) -> int:
        return int(re.findall(r"^#define VP_ABI_MINOR (\d+)", self.text(), re.MULTILINE)[0])

    def source(self) -> str:
        lines = [f"#define VP_ABI_TARGET {self.minor() if self.target is None else self.target}"]
        lines += [f"#include <vp_abi/{path.name}>" for path in self.files()]
        return "\n".join(lines) + "\n"

    def clang(self, *flags: str, code: str = "") -> str:
        """Compiles all the headers followed by `code`, and returns what clang prints."""
        command = ["clang", f"-I{self.include}", "-isystem", str(self.dlpack), *flags, "-xc", "-"]
        done = subprocess.run(
            command, input=self.source() + code, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise HeaderError(done.stderr)
        return done.stdout


def parse(text: str) -> list[Entry]:
    entries = []
    for kind, inside in re.findall(r"^([A-Z_]+)\((.*)\)$", text, re.MULTILINE):
        words = inside.split(", ")
        named = 2 if kind in ("FIELD", "RESERVED") else 1
        if kind == "CONSTANT":  # an example's name has commas in it
            named = len(words) - 1
        entries.append(Entry(kind, ", ".join(words[:named]), ", ".join(words[named:])))
    return entries


def render(entries: list[Entry]) -> str:
    return PREAMBLE + "".join(f"{entry}\n" for entry in entries)


def _print(line: str, *values: str) -> str:
    """A C statement that prints `line` with each %lld filled in."""
    casts = "".join(f", (long long)({value})" for value in values)
    return f"printf({json.dumps(line + chr(10))}{casts});"


def _struct_probes(node: dict[str, Any]) -> list[str]:
    name = node["name"]
    probes = [_print(f"STRUCT({name}, %lld)", f"sizeof(struct {name})")]
    for field in node["inner"]:
        if field["kind"] != "FieldDecl":
            continue
        member = field.get("name", "")
        if field.get("isBitfield") or not member:
            raise HeaderError(f"{name} has a bit-field or an unnamed member")
        kind = "RESERVED" if member.startswith("reserved") else "FIELD"
        probes.append(
            _print(
                f"{kind}({name}, {member}, %lld, %lld, {field['type']['qualType']})",
                f"offsetof(struct {name}, {member})",
                f"sizeof(((struct {name} *)0)->{member})",
            )
        )
    return probes


def _declaration_probes(node: dict[str, Any]) -> list[str]:
    if node["kind"] == "EnumDecl":
        if any(item.get("name", "").startswith("VP_") for item in node.get("inner", [])):
            raise HeaderError("an enum's size depends on build flags: use #define")
        return []
    name = node.get("name", "")
    if name != "vp" and not name.startswith("vp_"):
        return []
    if node["kind"] == "RecordDecl":
        return _struct_probes(node) if node.get("completeDefinition") else []
    kind = {"TypedefDecl": "TYPEDEF", "VarDecl": "VARIABLE", "FunctionDecl": "FUNCTION"}
    label = "INLINE" if node.get("inline") else kind[node["kind"]]
    return [_print(f"{label}({name}, {node['type']['qualType']})")]


def _macro_probes(name: str, takes_arguments: bool, body: str) -> list[str]:
    if name in EXAMPLES:
        return [
            _print(f"MACRO({name})"),
            _print(f"CONSTANT({EXAMPLES[name]}, %lld)", EXAMPLES[name]),
        ]
    if takes_arguments or name in VALUELESS:
        return [_print(f"MACRO({name})")]
    if body.startswith('"'):
        return [_print(f"STRING({name}, {body})")]
    return [_print(f"CONSTANT({name}, %lld)", name)] if body else []


def _definitions(entry: Entry, text: str) -> list[str]:
    """The source of an inline function or a macro; several if conditionals choose among them."""
    if entry.kind == "MACRO":
        pattern = rf"^#define {entry.name}\b(?:.*\\\n)*.*"
    else:  # as clang-format lays it out: on one line, or up to a brace in the first column
        pattern = rf"^static inline [^;{{(]*\b{entry.name}\([^;{{]*\{{(?:.*\}}$|[\s\S]*?^\}})"
    found = re.findall(pattern, text, re.MULTILINE)
    if not found:
        raise HeaderError(f"cannot find the body of {entry.name}: run clang-format")
    return found


def _bodies(entries: list[Entry], text: str) -> list[Entry]:
    """A digest of the code that users compile into their binaries, less comments and layout."""
    bodies = []
    for entry in entries:
        if entry.kind in ("INLINE", "MACRO") and entry.name not in VERSIONS:
            tokens = TOKEN.findall("\n".join(_definitions(entry, text)))
            code = " ".join(token for token in tokens if not token.startswith(("//", "/*")))
            bodies.append(Entry("BODY", entry.name, hashlib.sha256(code.encode()).hexdigest()[:12]))
    return bodies


def read(headers: Headers) -> list[Entry]:
    """Clang's syntax tree gives the names and types; a small program prints the numbers."""
    tree = json.loads(headers.clang("-fsyntax-only", "-Xclang", "-ast-dump=json"))
    declarations = sorted(tree["inner"], key=lambda node: node.get("name", ""))
    probes = [probe for node in declarations for probe in _declaration_probes(node)]

    macros = re.findall(r"^#define (VP_\w+)(\(\S*\))? ?(.*)$", headers.clang("-E", "-dM"), re.M)
    for name, arguments, body in sorted(macros):
        probes += _macro_probes(name, bool(arguments), body)

    code = "int printf(const char *, ...);\nint main(void) {\n" + "\n".join(probes) + "\n}\n"
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/probe"
        headers.clang("-w", "-o", program, code=code)
        entries = parse(subprocess.check_output([program], text=True))
    return entries + _bodies(entries, headers.text())
