"""A PyTorch IterableDataset of video frames, whose DataLoader workers share the files.

    python video_dataset.py clips/*.mp4

vp has threads of its own, so workers pay only when Python does much for each frame.
"""

import argparse
import os
from collections import Counter
from collections.abc import Iterator

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import vp


class VideoFrames(IterableDataset):  # type: ignore[misc]
    """Gives (pixels, path, time) for `fps` frames of each second of each video."""

    def __init__(self, paths: list[str], fps: float) -> None:
        self.paths = paths
        self.fps = fps

    def __iter__(self) -> Iterator[tuple[torch.Tensor, str, float]]:
        # The pipeline is made here, so that each worker has its own. A forked one has no GPU.
        worker = get_worker_info()
        shard, shards = (worker.id, worker.num_workers) if worker else (0, 1)
        frames = vp.ops.video.read(self.paths, fps=self.fps, shard=shard, shards=shards)
        pixels = vp.ops.image.preprocess(frames, preset="imagenet")
        threads = max(len(os.sched_getaffinity(0)) // shards, 1)
        with vp.Pipeline(pixels, device="cpu", threads=threads) as pipe:
            for batch in pipe:
                props = batch.props
                yield from zip(torch.from_dlpack(batch), props["path"], props["time"], strict=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Loads video frames through a DataLoader.")
    parser.add_argument("videos", nargs="+", help="files or folders")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()

    dataset = VideoFrames(options.videos, fps=2)
    counts: Counter[str] = Counter()
    for pixels, paths, _times in DataLoader(dataset, batch_size=16, num_workers=options.workers):
        assert pixels.shape[1:] == (3, 224, 224)  # a training step would go here
        counts.update(paths)
    for path, count in sorted(counts.items()):
        print(f"{path}: {count} frames")


if __name__ == "__main__":
    main()
