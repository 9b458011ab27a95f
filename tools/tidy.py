"""Runs clang-tidy on every source of the checkout that a build tree compiles.

Usage: tidy.py BUILD JOBS
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def check(build: Path, source: str) -> bool:
    command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", "-p", str(build), source]
    if not source.endswith(".c"):
        # On C++ tests the path analysis spends minutes inside GoogleTest's macros.
        command.append("--checks=-clang-analyzer-*,-bugprone-suspicious-include")
        # CMake leaves the flag out where it is the compiler's default.
        command.append("--extra-arg=-std=gnu++17")
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    build, jobs = Path(sys.argv[1]).resolve(), int(sys.argv[2])
    commands = json.loads((build / "compile_commands.json").read_text())
    sources = {entry["file"] for entry in commands}
    ours = sorted(
        source
        for source in sources
        if (source.endswith((".c", ".cc")) and not Path(source).resolve().is_relative_to(build))
        or Path(source).match("Unity/*")  # several of our sources, compiled as one
    )
    with ThreadPoolExecutor(jobs) as pool:
        passed = list(pool.map(lambda source: check(build, source), ours))
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
