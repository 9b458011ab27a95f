"""Every operator through C, the command and Python, as whole processes: start-up included."""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from _common import BUILD, DATA, VP, machine, missing, table, time_command, write_y4m

Node = dict[str, Any]
PYTHON_HOST = "import sys, vp\nfor _ in vp.Pipeline(vp.Graph.load(sys.argv[1]), device='cpu'): pass"
MODEL = DATA / "quality/vmaf_v0.6.1.json"


def cases(videos: Path, out: Path) -> dict[str, list[Node]]:
    """The nodes that exercise each operator. The last is called `last`."""

    def node(operator: str, *inputs: str, id: str = "last", **attributes: object) -> Node:
        return {"id": id, "operator": operator, "inputs": inputs, "attributes": attributes}

    def after_read(operator: str, inputs: int = 1, **attributes: Any) -> list[Node]:
        read = node("video.read", id="read", path=str(videos))
        return [read, node(operator, *["read"] * inputs, **attributes)]

    found = [
        [node("video.probe", path=str(videos))],
        [node("video.read", path=str(videos))],
        [node("video.probe", id="paths", path=str(videos)), node("video.decode", "paths")],
        after_read("image.convert", format="rgb24"),
        after_read("image.resize", size=300),
        after_read("image.crop", size=48),
        after_read("image.preprocess", preset="siglip"),
        after_read("quality.psnr", 2),
        after_read("quality.ssim", 2),
        *([after_read("quality.vmaf", 2, model=str(MODEL))] if MODEL.exists() else []),
        *(after_read(f"io.write_{kind}", path=str(out)) for kind in ("npy", "raw", "table")),
    ]
    return {nodes[-1]["operator"]: nodes for nodes in found}


def time_hosts(nodes: list[Node], file: Path) -> str:
    outputs = [{"name": "out", "link": "last"}]
    text = json.dumps({"vp_pipeline": 1, "nodes": nodes, "outputs": outputs})
    file.write_text(text)
    hosts: list[list[object]] = [
        [BUILD / "bin/bench_operators", "cpu", text],
        [VP, "run", "--device", "cpu", file],
        [sys.executable, "-c", PYTHON_HOST, file],
    ]
    return " / ".join(f"{time_command(*host, repeats=2).wall * 1000:.0f}" for host in hosts)


def main() -> None:
    os.environ["PYTHONPATH"] = str(BUILD / "python")
    if not MODEL.exists():
        missing("quality.vmaf", f"there is no {MODEL}")
    # Files, frames in each, width and height.
    inputs = {
        "2 frames, 98x66": (1, 2, 98, 66),
        "6 frames, 7000x3000": (1, 6, 7000, 3000),
        "3,000 files of 2 frames, 98x66": (3000, 2, 98, 66),
    }
    rows: dict[str, list[str]] = {}
    for files, frames, width, height in inputs.values():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "in").mkdir()
            for number in range(files):
                write_y4m(folder / f"in/{number}.y4m", frames, width, height)
            for operator, nodes in cases(folder / "in", folder / "out").items():
                rows.setdefault(operator, []).append(time_hosts(nodes, folder / "graph.json"))
    title = f"Milliseconds through C / the command / Python, from Y4M files, on {machine()}"
    table(title, ["operator", *inputs], [[name, *times] for name, times in rows.items()])


if __name__ == "__main__":
    main()
