"""Writes docs/operators.md from the schemas of the plugins that ship with vp.

Usage: operators.py [BUILD], after a build with nvcc, without which no operator lists CUDA.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/operators.md"
GUIDES = {
    "video": "video.md",
    "image": "image.md",
    "quality": "quality.md",
    "io": "cli.md#writing-files",
}
INTRODUCTION = """\
# Operators

<!-- tools/operators.py writes this page from the plugins' schemas: change those. -->

`vp inspect OP` and Python's `help(vp.ops.PLUGIN.NAME)` show the same. The name of an operator's
first attribute may be left out. A list is comma-separated on the command line, and a single value
serves as a list of one."""


def table(heading: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(heading), "|" + "---|" * len(heading), *map(line, rows)])


def prose(text: str | None) -> str:
    return " ".join((text or "").split()).replace("<", r"\<")


def summary_and_rest(operator: Schema) -> tuple[str, str]:
    first, _, rest = (operator["help"] or "").partition("\n")
    return prose(first).rstrip("."), prose(rest)


def values(attr: Schema) -> str:
    text = ", ".join(f"`{choice}`" for choice in attr["choices"] or []) or attr["type"]
    for word, limit in (("from", attr["min"]), ("to", attr["max"])):
        if limit is not None:
            text += f" {word} {limit:.16g}"
    if not attr["list"]:
        return text
    return f"list of up to {attr['max_count']}: {text}" if attr["max_count"] else f"list: {text}"


def default(attr: Schema) -> str:
    if attr["required"]:
        return "required"
    return f"`{attr['default']}`" if attr["default"] else ""


def port_row(side: str, port: Schema) -> list[str]:
    holds = ", ".join(port["kinds"]) + (f" of {port['dtype']}" if port["dtype"] else "")
    return [side, f"`{port['name']}`", holds, prose(port["help"])]


def section(name: str, operator: Schema) -> list[str]:
    summary, rest = summary_and_rest(operator)
    about = f"{summary}. {rest}".strip()
    if any(operator["window"]):
        before, after = operator["window"]
        about += f" With each item it sees the {before} before and the {after} after."
    ports = [port_row("input", port) for port in operator["inputs"]]
    ports += [port_row("output", port) for port in operator["outputs"]]
    parts = [f"### {name}", about, table(["", "name", "holds", "meaning"], ports)]
    attrs = [[f"`{a['name']}`", values(a), default(a), prose(a["help"])] for a in operator["attrs"]]
    if attrs:
        parts.append(table(["attribute", "values", "default", "meaning"], attrs))
    return parts


def page(build: Path) -> str:
    index: list[list[str]] = []
    body: list[str] = []
    for plugin_name, guide in GUIDES.items():
        command = [f"{build}/bin/vp", "inspect", "--json", f"{build}/lib/vp/lib{plugin_name}.so"]
        plugin = json.loads(subprocess.check_output(command))
        about = prose(plugin["help"]).rstrip(".")
        body += [f"## {plugin_name}", f"{about}. See [{guide.partition('#')[0]}]({guide})."]
        for operator in plugin["operators"]:
            name = f"{plugin_name}.{operator['name']}"
            link = f"[{name}](#{name.replace('.', '')})"
            index.append([link, ", ".join(operator["devices"]), summary_and_rest(operator)[0]])
            body += section(name, operator)
    return "\n\n".join([INTRODUCTION, table(["operator", "devices", "does"], index), *body]) + "\n"


if __name__ == "__main__":
    text = page(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build")
    if "cpu, cuda" not in text:
        sys.exit("this build has no CUDA operators, so the page would be wrong; install nvcc")
    PAGE.write_text(text, encoding="utf-8")
