#!/usr/bin/env python3
"""The ABI gate. `check` rejects a break, `update` lists what was added, and `freeze` records a
release. See docs/abi.md."""

import argparse
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import abi_dump
import abi_listing
import abi_rules
from abi_listing import Entry, HeaderError, Headers

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
DUMP = "libvp.dump"


@dataclass(frozen=True)
class Record:
    """What is committed: the listing, and a baseline of each released ABI, such as baseline/1.0."""

    folder: Path

    @property
    def listing(self) -> Path:
        return self.folder / "listing.inc"

    def baselines(self) -> list[Path]:
        return sorted(self.folder.glob("baseline/*.*"))

    def entries(self) -> list[Entry]:
        return abi_listing.parse(self.listing.read_text())


def headers_of(build: Path) -> Headers:
    cache = (build / "CMakeCache.txt").read_text()
    dlpack = re.findall(r"^VP_DLPACK_INCLUDE:\w+=(.*)$", cache, re.MULTILINE)[0]
    return Headers(ROOT / "include", Path(dlpack))


def header_problems(headers: Headers, current: list[Entry]) -> list[str]:
    return (
        abi_rules.conditionals(headers)
        + abi_rules.fragile_structs(current)
        + abi_rules.fragile_types(current)
        + abi_rules.other_layouts(headers, current)
    )


def baseline_problems(headers: Headers, current: list[Entry], record: Record) -> list[str]:
    """The releases' own headers are asked too, so that editing the listing cannot hide a break."""
    problems = []
    for baseline in record.baselines():
        old = Headers(baseline, headers.dlpack)
        released = abi_listing.read(old)
        problems += abi_rules.breaks(released, current) or abi_rules.additions(
            old.minor(), released, headers, current
        )
    return problems


def check_headers(headers: Headers, record: Record) -> list[str]:
    current, listed = abi_listing.read(headers), record.entries()
    return (
        abi_rules.breaks(listed, current)
        or header_problems(headers, current)
        or abi_rules.changed_bodies(listed, current)
        or baseline_problems(headers, current, record)
        or abi_rules.unlisted(listed, current)
    )


def check_library(headers: Headers, library: Path, record: Record) -> list[str]:
    earlier = [abi_listing.read(replace(headers, target=n)) for n in range(headers.minor())]
    if problems := abi_rules.exports(library, [*earlier, record.entries()]):
        return problems
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder, DUMP)
        abi_dump.write(library, headers, dump)
        return [line for old in record.baselines() for line in abi_dump.compare(old / DUMP, dump)]


def check(headers: Headers, library: Path, record: Record) -> list[str]:
    return check_headers(headers, record) or check_library(headers, library, record)


def update(headers: Headers, record: Record, same_behaviour: Collection[str] = ()) -> list[str]:
    """Rewrites the listing. Once there is a baseline, it only grows."""
    current = abi_listing.read(headers)
    problems = header_problems(headers, current)
    if record.baselines():
        listed = [entry for entry in record.entries() if entry.name not in same_behaviour]
        problems += abi_rules.breaks(record.entries(), current)
        problems += abi_rules.changed_bodies(listed, current)
        problems = problems or baseline_problems(headers, current, record)
    if not problems:
        record.listing.write_text(abi_listing.render(current))
    return problems


def freeze(headers: Headers, library: Path, record: Record) -> list[str]:
    """Records the baseline of the headers' version, which nothing changes afterwards."""
    baseline = record.folder / "baseline" / f"{abi_rules.MAJOR}.{headers.minor()}"
    if baseline.exists():
        return [f"ABI {baseline.name} is frozen already; an addition raises VP_ABI_MINOR"]
    if problems := check(headers, library, record):
        return problems
    (baseline / "vp_abi").mkdir(parents=True)
    for path in headers.files():
        shutil.copy(path, baseline / "vp_abi")
    abi_dump.write(library, headers, baseline / DUMP)
    return []


def unfrozen_release(record: Record, root: Path = ROOT) -> list[str]:
    """Without a baseline the gate would let `update` record any break."""
    if record.baselines() or "project(vp VERSION 0." in (root / "CMakeLists.txt").read_text():
        return []
    return ["the ABI of a release has no baseline: run abi-tests/gate/gate.py freeze"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "update", "freeze"])
    parser.add_argument("--build", type=Path, default=os.environ.get("VP_BUILD", ROOT / "build"))
    parser.add_argument(
        "--same-behaviour",
        nargs="+",
        default=[],
        metavar="NAME",
        help="with update: inline functions and macros whose new bodies do what the old ones did",
    )
    options = parser.parse_args()
    library = options.build.resolve() / "lib" / f"libvp.so.{abi_rules.MAJOR}"
    if not library.exists():
        parser.error(f"{library} does not exist: run ./dev build first")

    headers, record = headers_of(options.build), Record(HERE)
    try:
        if options.action == "update":
            problems = update(headers, record, options.same_behaviour)
        elif options.action == "freeze":
            problems = freeze(headers, library, record)
        else:
            problems = unfrozen_release(record) or check(headers, library, record)
    except HeaderError as error:
        problems = [str(error)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
