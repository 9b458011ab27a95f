"""One frame a second of a 30 fps video through a library; prints wall-clock and CPU seconds.

Usage: _video_peers.py vp|torchcodec FILE THREADS | PyNvVideoCodec FILE | nvidia.dali FILE
"""

import importlib
import sys
from typing import Any

from _common import best_of

STEP = 30


def with_vp(module: Any, path: str, threads: str) -> None:
    clips = module.ops.image.preprocess(module.ops.video.read(path, fps=1), preset="clip")
    with module.Pipeline(clips, device="cpu", threads=int(threads)) as pipeline:
        for _ in pipeline:
            pass


def with_torchcodec(module: Any, path: str, threads: str) -> None:
    torch = importlib.import_module("torch")
    torch.set_num_threads(int(threads))
    decoder = module.decoders.VideoDecoder(path, num_ffmpeg_threads=int(threads))
    frames = decoder.get_frames_at(list(range(0, len(decoder), STEP))).data
    small = torch.nn.functional.interpolate(frames, (224, 398), mode="bicubic", antialias=True)
    small[..., 87:311].float().sub_(114.8).div_(68.5)


def with_pynvvideocodec(module: Any, path: str) -> None:
    """Decoding alone: it has no resize."""
    decoder = module.SimpleDecoder(path)
    wanted = list(range(0, len(decoder), STEP))
    for first in range(0, len(wanted), 32):
        decoder.get_batch_frames_by_index(wanted[first : first + 32])


def with_dali(module: Any, path: str) -> None:
    pipeline = module.Pipeline(batch_size=32, num_threads=4, device_id=0)
    with pipeline:
        frames = module.fn.readers.video_resize(
            device="gpu", filenames=[path], sequence_length=1, step=STEP, size=[224, 398], name="in"
        )
        pipeline.set_outputs(module.fn.crop_mirror_normalize(frames, crop=(224, 224)))
    pipeline.build()
    for _ in range(0, pipeline.epoch_size("in"), 32):
        pipeline.run()


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    jobs: dict[str, Any] = {
        "vp": with_vp,
        "torchcodec": with_torchcodec,
        "PyNvVideoCodec": with_pynvvideocodec,
        "nvidia.dali": with_dali,
    }
    library = importlib.import_module(name)
    # On the CPU the later runs count, in which every library has been loaded.
    repeats = 3 if name in ("vp", "torchcodec") else 1
    print(*best_of(lambda: jobs[name](library, *arguments), repeats))
