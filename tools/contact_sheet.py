"""Draws the tensors of `image.preprocess preset=clip` as one picture, captioned from their table.

Usage: contact_sheet.py FRAMES.npy FRAMES.csv SHEET.png
"""

import csv
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

MEAN = np.array([0.48145466, 0.4578275, 0.40821073])
STD = np.array([0.26862954, 0.26130258, 0.27577711])
COLUMNS = 6
MOST_TILES = 48
GAP = 8
CAPTION = 20


def caption(row: dict[str, str]) -> str:
    name = Path(row["path"]).name
    name = name if len(name) <= 22 else f"{name[:19]}..."
    return f"{name}  {float(row['time']):.2f} s"


def main(tensors_path: str, table_path: str, sheet_path: str) -> None:
    tensors = np.load(tensors_path, mmap_mode="r")
    with open(table_path, newline="", encoding="utf-8", errors="replace") as table:
        rows = list(csv.DictReader(table))
    if not rows:
        sys.exit(f"{table_path} has no frames to draw")

    count = min(len(rows), MOST_TILES)
    columns = min(count, COLUMNS)
    height, width = tensors.shape[2:]
    step_x, step_y = width + GAP, height + CAPTION + GAP
    size = (GAP + columns * step_x, GAP + -(-count // columns) * step_y)
    sheet = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(13)
    for tile, index in enumerate(np.linspace(0, len(rows) - 1, count).round().astype(int)):
        rgb = (tensors[index].transpose(1, 2, 0) * STD + MEAN) * 255
        x, y = GAP + tile % columns * step_x, GAP + tile // columns * step_y
        sheet.paste(Image.fromarray(rgb.round().clip(0, 255).astype(np.uint8)), (x, y))
        draw.text((x, y + height + 3), caption(rows[index]), fill="black", font=font)
    sheet.save(sheet_path)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
