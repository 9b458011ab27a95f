"""A whole graph: its outputs, its saved form and its plan."""

from __future__ import annotations

import os

from vp import _installed, _native
from vp._errors import Error, FileError, UsageError
from vp._nodes import Builder, Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    Outputs = Node | Sequence[Node] | dict[str, Node]
    StrPath = str | os.PathLike[str]

MAX_SAVED_BYTES = 256 << 20


def _count(name: str, value: int | None) -> int:
    """None is the runtime's default, which it knows as 0."""
    if value is None:
        return 0
    if not hasattr(value, "__index__") or not 1 <= value < 2**31:
        raise UsageError(f"{name} must be a whole number from 1 up, not {value!r}")
    return value


def settings(
    device: str = "auto",
    threads: int | None = None,
    batch_size: int | None = None,
    prefetch: int | None = None,
    skip_failed: bool = False,
    stats: bool = False,
    resume: StrPath | None = None,
) -> tuple[object, ...]:
    """A pipeline's settings, as the extension takes them."""
    counts = (
        _count("threads", threads),
        _count("batch_size", batch_size),
        _count("prefetch", prefetch),
    )
    if resume is not None and not isinstance(resume, str | os.PathLike):
        raise UsageError(f"resume must be the path of a progress file, not {resume!r}")
    progress_file = None if resume is None else os.fsencode(resume)
    return str(device), *counts, skip_failed, stats, progress_file


def unnamed(index: int) -> str:
    """The name of an output that was given by position."""
    return f"output_{index}"


def _texts_in(saved: bytes) -> Iterator[str]:
    """Every text in the attributes of a saved graph."""
    import json

    for node in json.loads(saved)["nodes"]:
        for value in node.get("attributes", {}).values():
            members = value if isinstance(value, list) else [value]
            yield from (each for each in members if isinstance(each, str))


def _is_same_file(path: StrPath, text: str) -> bool:
    return os.path.isfile(text) and os.path.samefile(path, text)


class Graph:
    """The nodes of a pipeline, given as a Pipeline takes them, before anything runs."""

    __module__ = "vp"

    def __init__(self, *outputs: Outputs) -> None:
        given: Any = outputs[0] if len(outputs) == 1 else outputs
        self._saved: bytes | None = None
        # What a pull gives: a Batch, a tuple or a dict.
        self._form: type | None = dict
        if not isinstance(given, dict):
            self._form = tuple if isinstance(given, list | tuple) else _native.Batch
            nodes = given if self._form is tuple else [given]
            given = {unnamed(index): node for index, node in enumerate(nodes)}
        if not given:
            raise UsageError("a pipeline needs at least one node")
        for name, node in given.items():
            if not isinstance(node, Node):
                raise UsageError(
                    f"a pipeline expects nodes, not {type(node).__name__}; begin with a source, "
                    "vp.input(name) or vp.source(items)"
                )
            if not isinstance(name, str):
                raise UsageError(f"an output's name must be a str, not {name!r}")
        self._outputs: dict[str, Node] = dict(given)
        self._label = ", ".join(node._step.label for node in given.values())

    @classmethod
    def load(cls, path: StrPath) -> Graph:
        """Reads a saved graph. Load its plugins first, unless they are installed."""
        graph = cls.__new__(cls)
        graph._outputs, graph._form, graph._label = {}, None, os.fspath(path)
        try:
            with open(path, "rb") as file:
                graph._saved = file.read(MAX_SAVED_BYTES + 1)  # the runtime refuses that many
            try:
                graph._build()
            except UsageError:  # perhaps for an operator that came in a wheel
                _installed.discover()
                graph._build()
        except Error as error:
            raise type(error)(f"{path}: {error}") from None
        except OSError as error:
            raise FileError(f"cannot read {path}: {error.strerror}") from None
        return graph

    def save(self, path: StrPath) -> None:
        """Writes the graph as JSON, for `Graph.load` and `vp run`."""
        builder = self._build()
        if builder.functions:
            raise UsageError("a graph with a Python function or source cannot be saved; pickle it")
        text = _native.graph_save(builder.graph)
        if os.path.isfile(path) and any(_is_same_file(path, each) for each in _texts_in(text)):
            raise UsageError(f"the graph uses '{path}' itself; save it under another name")
        _native.write_file(os.fsencode(path), text)

    def plan(self, *, graphviz: bool = False, **options: Any) -> str:
        """What a Pipeline with these options would run, with its devices and transfers."""
        return _native.graph_plan(self._build().graph, settings(**options), graphviz)

    def _build(self) -> Builder:
        builder = Builder(self._saved)
        for name, node in self._outputs.items():
            link = builder.link(node)
            if node._step.outputs:
                _native.graph_output(builder.graph, name, link)
        return builder

    def __repr__(self) -> str:
        return f"<vp.Graph of {self._label}>"
