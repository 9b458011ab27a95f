#!/usr/bin/env python3
"""The ABI gate. `check` rejects a break; `update` records what was added. See docs/abi.md."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import abi_listing
import abi_rules
from abi_listing import Entry, HeaderError, Headers

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


@dataclass(frozen=True)
class Record:
    """What is committed: the listing, and the baseline's headers and library dump."""

    folder: Path

    @property
    def listing(self) -> Path:
        return self.folder / "listing.inc"

    @property
    def baseline(self) -> Path:
        return self.folder / "baseline"

    @property
    def dump(self) -> Path:
        return self.baseline / "libvp.dump"

    def entries(self) -> list[Entry]:
        return abi_listing.parse(self.listing.read_text())


def headers_of(build: Path) -> Headers:
    cache = (build / "CMakeCache.txt").read_text()
    dlpack = re.findall(r"^VP_DLPACK_INCLUDE:\w+=(.*)$", cache, re.MULTILINE)[0]
    return Headers(ROOT / "include", Path(dlpack))


def dump_library(library: Path, headers: Headers, to: Path) -> None:
    """Writes abi-dumper's account of the library's public functions and types."""
    command = ["abi-dumper", str(library), "-o", str(to), "-lver", "1", "-sort", "-quiet"]
    command += ["-public-headers", str(headers.include / "vp_abi")]
    # Even when it succeeds, it complains of private types that it cannot follow.
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"abi-dumper failed on {library}: {done.stderr}")
    to.write_text(re.sub(r"^ +", "", to.read_text(), flags=re.MULTILINE))  # mostly indentation


def compare_library(library: Path, headers: Headers, record: Record) -> list[str]:
    """Asks abi-compliance-checker whether the library still serves the baseline's binaries."""
    with tempfile.TemporaryDirectory() as folder:
        dump, report = Path(folder, "new.dump"), Path(folder, "report.xml")
        dump_library(library, headers, dump)
        command = ["abi-compliance-checker", "-l", "vp", "-binary", "-xml"]
        command += ["-old", str(record.dump), "-new", str(dump), "-report-path", str(report)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            return []
        details = report.read_text() if report.exists() else done.stdout + done.stderr
        return [f"abi-compliance-checker rejects {library.name}:\n{details}"]


def header_problems(headers: Headers, current: list[Entry]) -> list[str]:
    return (
        abi_rules.conditionals(headers)
        + abi_rules.fragile_structs(current)
        + abi_rules.fragile_types(current)
        + abi_rules.other_layouts(headers, current)
    )


def check_headers(headers: Headers, record: Record) -> list[str]:
    try:
        current = abi_listing.read(headers)
    except HeaderError as error:
        return [str(error)]
    listed = record.entries()
    return (
        abi_rules.breaks(listed, current)
        or header_problems(headers, current)
        or abi_rules.unlisted(listed, current)
        # The baseline is asked too, so that editing the listing cannot hide a break.
        or abi_rules.breaks(abi_listing.read(Headers(record.baseline, headers.dlpack)), current)
    )


def check(headers: Headers, library: Path, record: Record) -> list[str]:
    """The quick rules come first; the slow tool runs once they pass."""
    return (
        check_headers(headers, record)
        or abi_rules.exports(library, record.entries())
        or compare_library(library, headers, record)
    )


def update(headers: Headers, library: Path, record: Record, released: bool) -> list[str]:
    """Rewrites the listing. Once 1.0 is released it only grows, and the baseline stays."""
    current = abi_listing.read(headers)
    problems = header_problems(headers, current)
    if released:
        problems += abi_rules.breaks(record.entries(), current)
    if problems:
        return problems
    record.listing.write_text(abi_listing.render(current))
    if not released:
        shutil.rmtree(record.baseline, ignore_errors=True)
        (record.baseline / "vp_abi").mkdir(parents=True)
        for path in headers.files():
            shutil.copy(path, record.baseline / "vp_abi")
        dump_library(library, headers, record.dump)
    return []


def is_released() -> bool:
    return "project(vp VERSION 0." not in (ROOT / "CMakeLists.txt").read_text()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "update"])
    parser.add_argument("--build", type=Path, default=os.environ.get("VP_BUILD", ROOT / "build"))
    options = parser.parse_args()
    library = options.build.resolve() / "lib" / "libvp.so.1"
    if not library.exists():
        parser.error(f"{library} does not exist: run ./dev build first")

    headers, record = headers_of(options.build), Record(HERE)
    if options.action == "update":
        problems = update(headers, library, record, is_released())
    else:
        problems = check(headers, library, record)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
