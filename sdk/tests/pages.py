"""Follows a page of the manual as a reader would."""

import re
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"


def blocks(text):
    """Each code block's file name, which comes right before it if it has one, language and code."""
    return re.findall(r"(?:`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", text, re.M | re.S)


def follow(page, shell, folder):
    """Writes its files, applies its diffs, runs its commands. A `text` block is the last output."""
    said = ""
    for name, language, code in blocks((DOCS / page).read_text()):
        if language == "sh":
            said = shell(code, folder)
        elif language == "python" and not name:
            said = shell(f"python -c {shlex.quote(code)}", folder)
        elif language == "text":
            assert said.endswith(code)
        elif language == "diff":
            subprocess.run(["patch", "-p0", "-F0"], input=code, text=True, cwd=folder, check=True)
        elif language != "console":
            assert name, f"a block of {language} in {page} has no file name"
            (folder / name).write_text(code)
    return said
