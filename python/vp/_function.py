"""Python functions as operators, and Python iterables as sources."""

from __future__ import annotations

import itertools
import os
import sys
import time
import weakref
from _thread import get_ident

from vp import _native, _nodes
from vp._errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Results = tuple[_native.Tensor, ...]

MAX_PORTS = 16

# The runtime knows a function by its number here. The pipeline that calls it keeps it alive.
_running: weakref.WeakValueDictionary[int, Running] = weakref.WeakValueDictionary()
_numbers = itertools.count()

# The runtime's operator for each name and set of ports.
_operators: dict[tuple[str, int, int, bool, bool], str] = {}
_names: dict[str, object] = {}
os.register_at_fork(after_in_child=_operators.clear)
os.register_at_fork(after_in_child=_names.clear)
os.register_at_fork(
    before=_native.before_fork,
    after_in_parent=_native.after_fork,
    after_in_child=_native.after_fork,
)


class Running:
    """A function in one pipeline."""

    def __init__(self, call: Callable[..., Results | None]) -> None:
        self.call = call
        self.pipeline: Callable[[], object] = object  # a weak reference, once there is one
        self.callers: set[int] = set()  # the threads that are in it
        # What it has raised, by message, unless the pipeline skips failures.
        self.raised: dict[str, BaseException] | None = None


def run(number: int, items: Results) -> Results | bytes | None:
    """Called on a worker. Gives the results, None when a source ends, or an error's message."""
    running = _running[number]
    # Holding the pipeline means that whoever drops it never has to wait for the function.
    pipeline = running.pipeline()
    if pipeline is None:
        return b"the pipeline is gone"
    running.callers.add(get_ident())
    try:
        return running.call(*items)
    except BaseException as error:  # SystemExit too: a worker has no caller to end
        first_line = str(error).partition("\n")[0][:400]
        message = f"{type(error).__name__}: {first_line}".removesuffix(": ")
        if running.raised is not None:
            running.raised.setdefault(message, error)
        return message.encode(errors="backslashreplace")
    finally:
        running.callers.discard(get_ident())


def is_inside(functions: list[Running]) -> bool:
    """Whether this thread is in one of them."""
    return any(get_ident() in each.callers for each in functions)


def wait_for(functions: list[Running]) -> None:
    """Waits until no other thread is in one of them. Unlike the runtime, it heeds Ctrl-C."""
    while any(each.callers - {get_ident()} for each in functions) and not sys.is_finalizing():
        time.sleep(0.001)


def _new_name(label: str) -> str:
    """The label, with a number if a function with other ports has it already."""
    claim = object()
    names = itertools.chain([label], (f"{label}_{number}" for number in itertools.count(2)))
    return next(name for name in names if _names.setdefault(name, claim) is claim)


class _PythonStep(_nodes.Step):
    on_cuda = False
    concurrent = False

    def start(self) -> Callable[..., Results | None]:
        """Gives what one pipeline calls for each row."""
        raise NotImplementedError

    def add_to(self, builder: _nodes.Builder, links: tuple[int, ...]) -> int:
        key = (self.label, len(links), self.outputs, self.on_cuda, self.concurrent)
        if key not in _operators:
            name = _new_name(self.label)
            _native.add_function(name, *key[1:])
            _operators[key] = f"python.{name}"
        number = next(_numbers)
        _running[number] = running = Running(self.start())
        builder.functions.append(running)
        return _native.graph_add(builder.graph, _operators[key], {"function": number}, links)


class _Source(_PythonStep):
    label = "source"
    on_cuda = True  # so that tensors on a GPU do not go by way of the host

    def __init__(self, items: Iterable[Any]) -> None:
        self.items = items

    def start(self) -> Callable[[], Results | None]:
        results = ((_native.from_dlpack(item),) for item in self.items)
        return lambda: next(results, None)


def source(items: Iterable[Any]) -> _nodes.Node:
    """A node for the tensors, bytes or paths of an iterable, which a worker reads as it needs them.

    Each pipeline iterates over `items` once.
    """
    if isinstance(items, str | bytes) or not hasattr(items, "__iter__"):
        raise UsageError(f"vp.source expects an iterable of items, not {type(items).__name__}")
    return _nodes.Node(_Source(items), 0)


class _FunctionCall(_PythonStep):
    def __init__(self, function: Function, inputs: tuple[Any, ...], attrs: dict[str, Any]) -> None:
        self.function = function
        self.label = function._label
        self.inputs = _nodes.as_nodes(self.label, inputs)
        self.outputs, self.on_cuda, self.concurrent = function._options
        self.attrs = attrs

    def start(self) -> Callable[..., Results]:
        return lambda *items: self.function._apply(items, self.attrs)

    def shown_attrs(self) -> dict[str, Any]:
        return self.attrs


class Function:
    """A Python function that is used as an operator is: on nodes, or on data."""

    __module__ = "vp"

    def __init__(
        self, function: Callable[..., Any], outputs: int, cuda: bool, concurrent: bool
    ) -> None:
        import functools
        import re

        if not callable(function):
            raise UsageError(f"vp.operator expects a function, not {type(function).__name__}")
        if not 1 <= outputs <= MAX_PORTS:
            raise UsageError(f"an operator has 1 to {MAX_PORTS} outputs, not {outputs}")
        functools.update_wrapper(self, function, updated=())
        words = re.findall("[a-z0-9]+", getattr(function, "__name__", "").lower())
        self._label = "_".join(words).lstrip("0123456789_")[:48] or "function"
        self._function = function
        self._options = (outputs, bool(cuda), bool(concurrent))

    def __call__(self, *inputs: Any, **attrs: Any) -> Any:
        if not 1 <= len(inputs) <= MAX_PORTS:
            raise UsageError(f"{self._label} takes 1 to {MAX_PORTS} inputs, not {len(inputs)}")
        if any(isinstance(given, _nodes.Node) for given in inputs):
            return _FunctionCall(self, inputs, attrs).nodes()
        if any(map(_nodes.is_rows, inputs)):
            raise UsageError(f"{self._label} takes one item for each input; call it for each row")
        results = self._apply(tuple(map(_native.from_dlpack, inputs)), attrs)
        return results if len(results) > 1 else results[0]

    def _apply(self, items: Results, attrs: dict[str, Any]) -> Results:
        results = self._function(*items, **attrs)
        outputs = self._options[0]
        if outputs == 1:
            results = (results,)
        elif not isinstance(results, tuple) or len(results) != outputs:
            raise UsageError(f"expected a tuple of {outputs} results, not {results!r:.60}")
        return tuple(map(_native.from_dlpack, results))

    def __repr__(self) -> str:
        return f"<vp.Function {self._label}>"

    def __reduce__(self) -> Any:
        # As a decorator's result it has taken the function's place, and is pickled by that name.
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return Function, (self._function, *self._options)


def operator(
    function: Callable[..., Any] | None = None,
    /,
    *,
    outputs: int = 1,
    cuda: bool = False,
    concurrent: bool = False,
) -> Any:
    """Makes an operator of a function. Use it as `@vp.operator` or `@vp.operator(outputs=2)`.

    The function gets a Tensor for each input and the call's keywords, and returns anything that
    `vp.from_dlpack` takes, or a tuple of `outputs` such things. It runs on a worker, one row at a
    time and in order unless `concurrent`. Its inputs are on the host unless `cuda`.
    """
    if function is None:
        return lambda function: Function(function, outputs, cuda, concurrent)
    return Function(function, outputs, cuda, concurrent)
