"""The gate's rules. Each function returns what it found wrong, a line each."""

import re
from dataclasses import replace
from pathlib import Path

import abi_dump
import abi_listing
from abi_listing import Entry, HeaderError, Headers

MAJOR = 1
NEVER_GROWS = {"vp_error", "vp_value", "vp_view"}

# The only names that a header's conditionals may ask about, besides its include guard.
CONDITIONS = {"__cplusplus", "__GNUC__", "__CUDACC__", "VP_ABI_TARGET", "VP_ABI_MINOR", "defined"}

# Under each of these, every struct must be laid out as the listing says.
OTHER_BUILDS = (
    ("--target=x86_64-linux-gnu",),
    ("--target=aarch64-linux-gnu",),
    ("-fshort-enums", "-funsigned-char", "-DNDEBUG"),
)


def _still_holds(old: Entry, new: Entry) -> bool:
    if old.kind == "STRUCT" and old.name not in NEVER_GROWS:
        return int(new.facts) >= int(old.facts)
    return new == old


def breaks(old: list[Entry], new: list[Entry]) -> list[str]:
    """What `new` takes away from `old` or changes in it. A reserved field is free to be used."""
    now = {(entry.kind, entry.name): entry for entry in new}
    found = []
    for entry in old:
        if entry.kind in ("RESERVED", "BODY"):
            continue
        current = now.get((entry.kind, entry.name))
        if current is None:
            found.append(f"{entry} is gone")
        elif not _still_holds(entry, current):
            found.append(f"{entry} became {current}")
    return found


def changed_bodies(old: list[Entry], new: list[Entry]) -> list[str]:
    digests = {entry.name: entry.facts for entry in old if entry.kind == "BODY"}
    return [
        f"the body of {entry.name} changed, but binaries keep the old one; if the two do the same "
        f"for every released value, run abi-tests/gate/gate.py update --same-behaviour {entry.name}"
        for entry in new
        if entry.kind == "BODY" and digests.get(entry.name, entry.facts) != entry.facts
    ]


def _added(old: list[Entry], new: list[Entry]) -> list[Entry]:
    known = {(entry.kind, entry.name) for entry in old}
    return [entry for entry in new if (entry.kind, entry.name) not in known]


def unlisted(listed: list[Entry], current: list[Entry]) -> list[str]:
    return [
        f"{entry} is not in the listing: run abi-tests/gate/gate.py update"
        for entry in _added(listed, current)
    ]


def _needs_the_runtime(entry: Entry, released: list[Entry]) -> bool:
    """A type, a helper or an extension that is asked for by name does no harm on an old one."""
    if entry.kind == "FIELD":
        return bool(_fields(released, entry.name.partition(",")[0]))
    if entry.kind in ("CONSTANT", "STRING"):
        return not entry.name.startswith("VP_EXT_")
    return entry.kind in ("FUNCTION", "VARIABLE")


def additions(
    minor: int, released: list[Entry], headers: Headers, current: list[Entry]
) -> list[str]:
    """Whoever targets the release `minor` must see its names, and none that it cannot serve."""
    if headers.minor() <= minor:
        return [
            f"{entry} is not in ABI {MAJOR}.{minor}: raise VP_ABI_MINOR"
            for entry in _added(released, current)
        ]
    seen = abi_listing.read(replace(headers, target=minor))
    layouts = [entry for entry in seen if entry.kind in ("STRUCT", "FIELD")]
    return (
        [f"with VP_ABI_TARGET {minor}, {line}" for line in breaks(released, seen)]
        + [
            f"{entry} is not in ABI {MAJOR}.{minor}: hide it under #if VP_ABI_TARGET >= {minor + 1}"
            for entry in _added(released, seen)
            if _needs_the_runtime(entry, released)
        ]
        + [
            f"{entry} depends on VP_ABI_TARGET: put a reserved field in place of a hidden one"
            for entry in layouts
            if entry not in current
        ]
    )


def _fields(entries: list[Entry], struct: str) -> list[tuple[str, int, int, str]]:
    """The name, offset, size and type of each field."""
    fields = []
    for entry in entries:
        if entry.kind in ("FIELD", "RESERVED") and entry.name.startswith(struct + ","):
            offset, size, c_type = entry.facts.split(", ", 2)
            fields.append((entry.name.split(", ")[1], int(offset), int(size), c_type))
    return fields


def fragile_structs(entries: list[Entry]) -> list[str]:
    """Structs that could not grow safely: no leading size, or bytes that no field owns."""
    found = []
    for struct in (entry for entry in entries if entry.kind == "STRUCT"):
        fields = _fields(entries, struct.name)
        if struct.name != "vp_error" and fields[0] != ("size", 0, 4, "uint32_t"):
            found.append(f"{struct.name} does not start with uint32_t size")
        if sum(size for _, _, size, _ in fields) != int(struct.facts):
            found.append(f"{struct.name} has implicit padding: add a reserved field")
    return found


def fragile_types(entries: list[Entry]) -> list[str]:
    """Types whose width is not fixed, and structs that cross the boundary by value."""
    structs = "|".join(entry.name for entry in entries if entry.kind == "STRUCT")
    fragile = re.compile(rf"\b(int|long|short|unsigned|enum|size_t|_Bool)\b|\b({structs})\b(?! \*)")
    return [
        f"{entry} uses {match.group()}: use a fixed-width integer or a pointer"
        for entry in entries
        if entry.kind in ("FIELD", "FUNCTION") and (match := fragile.search(entry.facts))
    ]


def conditionals(headers: Headers) -> list[str]:
    """Conditionals by which a build flag could change a layout."""
    found = []
    for path in headers.files():
        in_struct = False
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if re.match(r"(typedef )?struct \w+ \{", line):
                in_struct = True
            elif line.startswith("}"):
                in_struct = False
            directive = re.match(r"\s*#\s*(?:if|ifdef|ifndef|elif|pragma)\b([^/]*)", line)
            if not directive:
                continue
            asked = set(re.findall(r"[A-Za-z_]\w*", directive.group(1)))
            # What these do to a layout is checked for each release.
            if re.fullmatch(r"#if VP_ABI_TARGET >= \d+", line):
                continue
            if in_struct or asked - CONDITIONS - {f"VP_ABI_{path.stem.upper()}_H"}:
                found.append(f"{path.name}:{number}: `{line.strip()}` could change a layout")
    return found


def other_layouts(headers: Headers, entries: list[Entry]) -> list[str]:
    """Layouts that differ on another processor or under other flags."""
    facts = []
    for struct in (entry for entry in entries if entry.kind == "STRUCT"):
        facts.append(f"sizeof({struct.name}) == {struct.facts}")
        for name, offset, _, _ in _fields(entries, struct.name):
            facts.append(f"offsetof({struct.name}, {name}) == {offset}")
    code = "".join(f'_Static_assert({fact}, "");\n' for fact in facts)
    found = []
    for flags in OTHER_BUILDS:
        try:
            # dlpack.h refuses -fshort-enums by design, and has no struct of ours.
            alone = ("-ffreestanding", "-nostdlibinc", "-DVP_ABI_DLPACK_H")
            headers.clang("-fsyntax-only", *alone, *flags, code=code)
        except HeaderError as error:
            found.append(f"with {' '.join(flags)}: {error}")
    return found


def exports(library: Path, entries_by_minor: list[list[Entry]]) -> list[str]:
    """The library must export just the listed functions, each in the version that brought it."""
    wanted: dict[str, str] = {}
    for minor, entries in enumerate(entries_by_minor):
        for entry in entries:
            if entry.kind == "FUNCTION" and entry.name != "vp_plugin_entry":
                wanted.setdefault(entry.name, f"VP_{MAJOR}.{minor}")

    exported = abi_dump.exported(library)
    found = [
        f"{library.name} exports {name}, which is not public" for name in exported.keys() - wanted
    ]
    for name, version in wanted.items():
        if name not in exported:
            found.append(f"{library.name} does not export {name}")
        elif exported[name] != version:
            found.append(f"{name} must have the symbol version {version}: see runtime/libvp.map")
    return found
