"""Video for Ray Data. It needs the extra `vp-runtime[ray]`."""

import json
import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import vp

try:
    import ray
except ImportError as error:
    raise ImportError("vp.ray needs Ray: pip install 'vp-runtime[ray]'") from error

StrPath = str | os.PathLike[str]


def _to_rgb(frames: vp.Node) -> Any:
    return vp.ops.image.convert(frames, format="rgb24")


def _split(paths: list[str], files_per_task: int) -> Iterator[dict[str, Any]]:
    """The attributes of video.read for each task. It is left to choose a folder's videos itself."""
    files = []
    for path in paths:
        if os.path.isdir(path):
            count = sum(len(names) for _, _, names in os.walk(path))
            shards = max(math.ceil(count / files_per_task), 1)
            yield from ({"path": [path], "shard": i, "shards": shards} for i in range(shards))
        else:
            files.append(path)
    for start in range(0, len(files), files_per_task):
        yield {"path": files[start : start + files_per_task]}


def _columns(batches: vp.Batch | dict[str, vp.Batch]) -> dict[str, Any]:
    named = batches if isinstance(batches, dict) else {"data": batches}
    columns: dict[str, Any] = {}
    for batch in named.values():
        columns |= batch.props
    for name, batch in named.items():
        columns[name] = batch.numpy() if batch.shape else [item.numpy() for item in batch]
    return columns


def read_videos(
    paths: StrPath | Iterable[StrPath],
    transform: Callable[[vp.Node], Any] = _to_rgb,
    *,
    plugins: Iterable[StrPath] = (),
    device: str = "auto",
    files_per_task: int = 8,
    cpus_per_task: int = 1,
    batch_size: int = 32,
    **attrs: Any,
) -> Any:
    """A Ray dataset with a row for each frame: `data`, and properties such as `path` and `time`.

    paths: files or folders, which every worker must see at the same place.
    transform: from the node of frames to a node, or to a dict of nodes that names the columns.
    plugins: libraries that each worker loads first.
    device: "cpu", "cuda", or "auto", which gives each task a GPU if the cluster has any.
    attrs: for video.read, such as `fps` and `on_error`.
    """
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    files = [os.path.abspath(path) for path in paths]
    libraries = [os.path.abspath(path) for path in plugins]
    if not files or min(files_per_task, cpus_per_task) < 1:
        raise vp.UsageError("read_videos needs a path, and at least one file and CPU for each task")
    if device not in ("auto", "cpu", "cuda"):
        raise vp.UsageError(f"Ray chooses the GPU, so device is auto, cpu or cuda; not {device!r}")
    if attrs.keys() & {"path", "list", "shard", "shards"}:
        raise vp.UsageError("read_videos shares out the files itself; give it only `paths`")
    vp.ops.video.read(files[0], **attrs)  # reports a wrong attribute here, not from every worker

    def read(tasks: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for library in libraries:
            vp.load_plugin(library)
        for task in tasks["item"]:
            nodes = transform(vp.ops.video.read(**json.loads(task), **attrs))
            options: dict[str, Any] = {"batch_size": batch_size, "threads": cpus_per_task}
            with vp.Pipeline(nodes, device=device, **options) as pipe:
                yield from map(_columns, pipe)
            for failure in pipe.failures():
                logging.getLogger(__name__).warning("skipped: %s", failure["error"])

    tasks = [json.dumps(task) for task in _split(files, files_per_task)]
    dataset = ray.data.from_items(tasks, override_num_blocks=len(tasks))
    if device == "auto" and not ray.cluster_resources().get("GPU"):
        device = "cpu"
    return dataset.map_batches(
        read, batch_size=1, num_cpus=cpus_per_task, num_gpus=int(device != "cpu")
    )
