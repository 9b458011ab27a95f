"""Video and tensor operators on the CPU and on CUDA, with all the ordering done for you.

y = vp.ops.image.resize(x, size=224)       # any DLPack tensor: runs now

frames = vp.ops.video.read(paths, fps=1)   # a source, or a call on a node, gives a node
with vp.Pipeline(vp.ops.image.preprocess(frames, preset="clip")) as pipe:
    for batch in pipe:
        model(torch.from_dlpack(batch))
"""

# Importing is kept quick: no module here imports `typing`, `inspect` or a framework up front.
from __future__ import annotations

import atexit

try:
    from vp import _native
except ImportError as error:
    if "libjansson" not in str(error):
        raise
    raise ImportError(
        "vp needs the system library jansson; on Debian or Ubuntu: apt-get install libjansson4"
    ) from None

from vp import _frameworks, _function, _nodes, ops
from vp._errors import (
    CancelledError,
    DeviceError,
    Error,
    ExchangeError,
    FileError,
    InputError,
    NotFoundError,
    OutOfMemoryError,
    PluginError,
    StalledError,
    TimedOutError,
    UsageError,
)
from vp._function import Function, operator, source
from vp._graph import Graph
from vp._items import Bytes, Picture, picture
from vp._library import collect, configure, device_info, hold_fences, load_plugin, memory, trace
from vp._native import Batch, Operator, Tensor, from_dlpack
from vp._nodes import Node, input
from vp._pipeline import Pipeline

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vp._score import LowScoreError as LowScoreError
    from vp._score import Scores as Scores
    from vp._score import score as score

__version__: str = _native.version
__all__ = [
    "Batch",
    "Bytes",
    "CancelledError",
    "DeviceError",
    "Error",
    "ExchangeError",
    "FileError",
    "Function",
    "Graph",
    "InputError",
    "Node",
    "NotFoundError",
    "Operator",
    "OutOfMemoryError",
    "Picture",
    "Pipeline",
    "PluginError",
    "StalledError",
    "Tensor",
    "TimedOutError",
    "UsageError",
    "collect",
    "configure",
    "device_info",
    "from_dlpack",
    "hold_fences",
    "input",
    "load_plugin",
    "memory",
    "operator",
    "ops",
    "picture",
    "source",
    "trace",
]

# What is imported when it is first used, and the module that has it.
_LAZY = {"score": "vp._score", "Scores": "vp._score", "LowScoreError": "vp._score", "ray": "vp.ray"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'vp' has no attribute '{name}'")
    import importlib

    module = importlib.import_module(_LAZY[name])
    return module if module.__name__ == f"vp.{name}" else getattr(module, name)


def __dir__() -> list[str]:
    return [*__all__, *_LAZY]


def _describe_lazily(thing: object, aspect: str) -> object:
    from vp._describe import ASPECTS

    return ASPECTS[aspect](thing)


_native.connect(
    Picture,
    Bytes,
    Node,
    _nodes.make_node,
    _describe_lazily,
    _function.run,
    _frameworks.current_stream,
    _frameworks.guard_captures,
)
atexit.register(_native.at_exit)
