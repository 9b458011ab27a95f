"""Finds the frame most like a picture, by the embeddings of DINOv2.

    python find_frame.py query.jpg clips/*.mp4

Needs torch, transformers and pillow. The model is downloaded on first use.
"""

import argparse
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import AutoModel

import vp

MODEL = "facebook/dinov2-small"


def embed(model: Any, pixels: vp.Batch) -> torch.Tensor:
    """A unit vector for each picture of a batch."""
    with torch.no_grad():
        features = model(pixel_values=torch.from_dlpack(pixels).to(model.device)).pooler_output
    return torch.nn.functional.normalize(features, dim=1)


def best_frame(model: Any, query: str, videos: list[str], fps: float) -> tuple[float, str, float]:
    """The highest cosine with the query, and that frame's file and time."""
    picture = np.asarray(ImageOps.exif_transpose(Image.open(query)).convert("RGB"))
    wanted = embed(model, vp.ops.image.preprocess([picture], preset="dinov2"))[0]

    best = (-1.0, "", 0.0)
    frames = vp.ops.video.read(videos, fps=fps)
    with vp.Pipeline(vp.ops.image.preprocess(frames, preset="dinov2"), batch_size=64) as pipe:
        for batch in pipe:
            cosines = (embed(model, batch) @ wanted).tolist()
            best = max(best, *zip(cosines, batch.props["path"], batch.props["time"], strict=True))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description="Finds the frame most like a picture.")
    parser.add_argument("query", help="a picture")
    parser.add_argument("videos", nargs="+", help="files or folders to search")
    parser.add_argument("--fps", type=float, default=1, help="frames to look at in each second")
    options = parser.parse_args()

    model = AutoModel.from_pretrained(MODEL).to("cuda" if torch.cuda.is_available() else "cpu")
    try:
        cosine, path, time = best_frame(model, options.query, options.videos, options.fps)
    except (vp.Error, OSError) as error:
        parser.exit(1, f"{error}\n")
    print(f"{path} at {time:.2f} s (cosine {cosine:.3f})")


if __name__ == "__main__":
    main()
