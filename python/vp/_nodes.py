"""Nodes: descriptions of streams of items. They hold no resources, so they can be pickled, used in
several pipelines, and used after a fork."""

from __future__ import annotations

from vp import _native
from vp._errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, NoReturn


class Step:
    """One use of an operator. Subclasses say what it is to the runtime."""

    label: str
    inputs: tuple[Node, ...] = ()
    outputs = 1

    def add_to(self, builder: Builder, links: tuple[int, ...]) -> int:
        """Adds the step to a graph, and gives the link of its first output."""
        raise NotImplementedError

    def shown_attrs(self) -> dict[str, Any]:
        return {}

    def nodes(self) -> Node | tuple[Node, ...]:
        if self.outputs > 1:
            return tuple(Node(self, port) for port in range(self.outputs))
        return Node(self, 0)


class Node:
    """A stream of items in a graph. Operators make nodes, and a Pipeline runs them."""

    __slots__ = ("_port", "_step")
    __module__ = "vp"

    def __init__(self, step: Step, port: int) -> None:
        self._step = step
        self._port = port

    def __iter__(self) -> NoReturn:
        raise UsageError("a node only describes work; iterate over vp.Pipeline(node)")

    def __repr__(self) -> str:
        import reprlib

        step = self._step
        inputs = [node._step.label for node in step.inputs]
        attrs = [f"{name}={reprlib.repr(value)}" for name, value in step.shown_attrs().items()]
        port = f"[{self._port}]" if step.outputs > 1 else ""
        return f"<vp.Node {step.label}({', '.join(inputs + attrs)}){port}>"


class _Input(Step):
    label = "input"

    def __init__(self, name: str) -> None:
        self.name = name

    def add_to(self, builder: Builder, links: tuple[int, ...]) -> int:
        if self.name not in builder.inputs:
            builder.inputs[self.name] = _native.graph_input(builder.graph, self.name)
        return builder.inputs[self.name]

    def shown_attrs(self) -> dict[str, Any]:
        return {"name": self.name}


class _Call(Step):
    def __init__(
        self, operator: _native.Operator, inputs: tuple[Node, ...], attrs: dict[str, Any]
    ) -> None:
        self.operator = operator
        self.label = operator.name
        self.inputs = inputs
        self.attrs = _native.plain_attrs(attrs)
        self.outputs = len(operator._schema["outputs"])
        # A trial in a graph of its own reports a wrong attribute at the line that has it.
        trial = Builder()
        self.add_to(trial, (_Input("x").add_to(trial, ()),) * len(inputs))

    def add_to(self, builder: Builder, links: tuple[int, ...]) -> int:
        return _native.graph_add(builder.graph, self.label, self.attrs, links)

    def shown_attrs(self) -> dict[str, Any]:
        secrets = {attr["name"] for attr in self.operator._schema["attrs"] if attr["secret"]}
        return {name: "***" if name in secrets else value for name, value in self.attrs.items()}


class Builder:
    """Turns nodes into a graph of the runtime's."""

    def __init__(self, saved: bytes | None = None) -> None:
        self.graph = _native.graph_new(saved)
        self.inputs: dict[str, int] = {}
        self.functions: list[Any] = []  # Python functions that the graph calls
        self._links: dict[Step, int] = {}

    def link(self, node: Node) -> int:
        for step in self._missing_steps(node._step):
            links = tuple(self._links[each._step] + each._port for each in step.inputs)
            self._links[step] = step.add_to(self, links)
        return self._links[node._step] + node._port

    def _missing_steps(self, last: Step) -> Iterator[Step]:
        """Each after its inputs. It does not recurse, as a chain may be thousands long."""
        stack = [last]
        while stack:
            waits_for = [node._step for node in stack[-1].inputs if node._step not in self._links]
            if waits_for:
                stack.append(waits_for[0])
            elif (step := stack.pop()) not in self._links:
                yield step


def input(name: str) -> Node:
    """A node for the items that the host gives to `Pipeline.feed` under this name."""
    if not isinstance(name, str):
        raise UsageError(f"an input's name must be a str, not {type(name).__name__}")
    return Node(_Input(name), 0)


def as_nodes(label: str, inputs: tuple[Any, ...]) -> tuple[Node, ...]:
    for given in inputs:
        if not isinstance(given, Node):
            raise UsageError(
                f"{label} expects nodes for all of its inputs or for none, not a node and a "
                f"{type(given).__name__}; vp.source(items) makes a node of data"
            )
    return inputs


def is_rows(value: object) -> bool:
    """Whether it stands for several items."""
    return isinstance(value, list | tuple | _native.Batch)


def _rows(value: Any) -> Any:
    return value if is_rows(value) else [value]


def _holds_video_bytes(paths: Any) -> bool:
    return any(isinstance(path, bytes | bytearray | memoryview) for path in _rows(paths))


def make_node(
    operator: _native.Operator, inputs: tuple[Any, ...], attrs: dict[str, Any]
) -> Node | tuple[Node, ...]:
    """What a call gives if it has nodes for inputs, or if its operator needs a pipeline."""
    if operator.name == "video.read" and _holds_video_bytes(attrs.get("path")):
        operator, inputs = _native.find_operator("video.decode"), (attrs.pop("path"),)
    if inputs and not any(isinstance(given, Node) for given in inputs):
        from vp._function import source

        inputs = tuple(source(list(_rows(given))) for given in inputs)
    return _Call(operator, as_nodes(operator.name, inputs), attrs).nodes()
