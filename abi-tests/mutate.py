#!/usr/bin/env python3
"""Removes each wait, fence and context bind from the runtime in turn, and expects a test to fail.

It works on a copy in build-mutants/, and prints a Markdown table. With VP_REQUIRE_GPU=1 the tests
run on a real GPU, which notices only the coarser removals: name those, such as cu.StreamWaitEvent.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "build-mutants" / "source"
BUILD = ROOT / "build-mutants" / "build"
# Programs and their filters, the quickest first.
TESTS = [
    ("ordering_test", "-FiveFailures.*:Random*:Cap.*"),
    ("ordering_test", "Random*"),
    ("ordering_test", "FiveFailures.*:Cap.*"),
    ("fault_test", "*"),
]
# These files serve VP_DEBUG, figures and traces. No result depends on their waits.
ONLY_OBSERVE = ("alone", "guard", "timing")

# What a call of each function becomes.
SUCCEEDS = "(...) VP_OK"
REMOVALS = {
    # Waits, on a stream or on the host.
    "cu.StreamWaitEvent": SUCCEEDS,
    "cu.EventSynchronize": SUCCEEDS,
    "cu.StreamSynchronize": SUCCEEDS,
    "stream_wait": SUCCEEDS,
    "stream_sync": SUCCEEDS,
    "event_sync": SUCCEEDS,
    "lane_wait": SUCCEEDS,
    "point_sync": SUCCEEDS,
    "order_begin": SUCCEEDS,
    "order_sync": SUCCEEDS,
    "item_begin": SUCCEEDS,
    # Launches that a chain has held back, which must be issued first.
    "call_catch_up": SUCCEEDS,
    "recording_issue": SUCCEEDS,
    # Questions that stand in for a wait.
    "cu.EventQuery": SUCCEEDS,
    "observe": SUCCEEDS,
    "point_has_passed": "(...) true",
    # What later waits depend on.
    "cu.EventRecord": SUCCEEDS,
    "order_end": SUCCEEDS,
    # Fences.
    "cu.CtxRecordEvent": SUCCEEDS,
    "fence": SUCCEEDS,
    "heap_fence": SUCCEEDS,
    "heap_fence_now": SUCCEEDS,
    # Context binds, and what keeps them off a host's capture.
    "cu.CtxPushCurrent": SUCCEEDS,
    "cu.CtxPopCurrent": SUCCEEDS,
    "device_bind": "(dev, ...) device_bind(NULL, __VA_ARGS__)",
    "stream_is_capturing": "(...) false",
}


@dataclass(frozen=True)
class Mutant:
    file: Path
    line: int
    function: str
    call: str
    text: str

    def __str__(self) -> str:
        return f"{self.file.relative_to(SOURCE)}:{self.line} | {self.function} | {self.call}"


def find_mutants(file: Path) -> Iterator[Mutant]:
    text = file.read_text()
    names = "|".join(map(re.escape, REMOVALS))
    for call in re.finditer(rf"(?<![\w.])({names})\(", text):
        before = text[: call.start()]
        line = before[before.rfind("\n") + 1 :]
        if not line.startswith(" ") or "//" in line:
            continue  # a definition, a declaration or a comment
        function = re.findall(r"^\w[^\n(]*?(\w+)\(", before, re.MULTILINE)[-1]
        mutated = f"#define REMOVED{REMOVALS[call[1]]}\n{before}REMOVED{text[call.end(1) :]}"
        yield Mutant(file, before.count("\n") + 1, function, call[1], mutated)


def prepare() -> None:
    for folder in ("abi-tests", "cmake", "include", "runtime"):
        shutil.rmtree(SOURCE / folder, ignore_errors=True)
        shutil.copytree(ROOT / folder, SOURCE / folder, copy_function=shutil.copy)
    shutil.copy(ROOT / "CMakeLists.txt", SOURCE)
    options = [
        "-DVP_PARTS=abi-tests",
        "-DCMAKE_C_FLAGS_RELEASE=-O0 -w",
        f"-DCMAKE_INCLUDE_PATH={ROOT / '.deps' / 'include'}",
        *os.environ.get("VP_CMAKE_ARGS", "").split(),
    ]
    command = ["cmake", "-S", str(SOURCE), "-B", str(BUILD), "-G", "Ninja", *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def first_failing_test() -> str | None:
    for program, names in TESTS:
        build = ["cmake", "--build", str(BUILD), "--target", program]
        subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
        result = subprocess.run(
            ["timeout", "200", BUILD / "tests" / program, "--gtest_fail_fast"],
            env={**os.environ, "VP_SCHEDULES": "1000", "GTEST_FILTER": names},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode != 0:
            started = re.findall(r"\[ RUN +\] (\S+)", result.stdout.split("[  FAILED  ]")[0])
            return str(started[-1]) if started else program
    return None


def try_mutant(mutant: Mutant) -> str | None:
    original = mutant.file.read_text()
    mutant.file.write_text(mutant.text)
    try:
        return first_failing_test()
    finally:
        mutant.file.write_text(original)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="removed calls or enclosing functions to try")
    only = set(parser.parse_args().only)

    prepare()
    if failing := first_failing_test():
        sys.exit(f"{failing} fails with nothing removed")
    mutants = [
        mutant
        for file in sorted((SOURCE / "runtime").rglob("*.[ch]"))
        if not file.name.startswith(ONLY_OBSERVE)
        for mutant in find_mutants(file)
        if not only or only & {mutant.call, mutant.function}
    ]
    if not mutants:
        sys.exit("nothing matches")

    print("| place | function | removed | noticed by |\n|---|---|---|---|")
    noticed = 0
    for mutant in mutants:
        test = try_mutant(mutant)
        noticed += test is not None
        print(f"| {mutant} | {test or '**NOTHING**'} |", flush=True)
    print(f"\n{noticed} of {len(mutants)} removals were noticed.")
    return int(noticed < len(mutants))


if __name__ == "__main__":
    sys.exit(main())
