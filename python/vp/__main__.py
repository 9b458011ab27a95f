"""Runs the `vp` program that came with the package, with the plugins of this environment."""

import os
import signal
import sys

from vp import _installed, _library


def main() -> None:
    program = os.path.join(os.path.dirname(_library.folder()), "bin", "vp")
    path = [os.environ.get("VP_PLUGIN_PATH", ""), *_installed.folders()]
    os.environ["VP_PLUGIN_PATH"] = ":".join(filter(None, path))
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
