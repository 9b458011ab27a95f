"""Runs the `vp` program that came with the package."""

import os
import sys

from vp import _library


def main() -> None:
    program = os.path.join(os.path.dirname(_library.folder()), "bin", "vp")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
