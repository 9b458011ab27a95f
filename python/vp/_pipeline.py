"""Runs a graph of nodes on worker threads."""

from __future__ import annotations

import sys
import time

from vp import _native
from vp._errors import Error, StalledError, TimedOutError, UsageError
from vp._graph import Builder, Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any, Self

FOREVER = -1
# While only another Python thread can end a wait: how often to look whether one is left, and when
# to say what is being waited for.
LOOK_EVERY_MS = 100
WARN_AFTER_S = 10.0


def _milliseconds(timeout: float | None) -> int:
    if timeout is None or timeout > 1e9:
        return FOREVER
    if not timeout >= 0:
        raise UsageError(f"a timeout is None or a number of seconds from 0 up, not {timeout}")
    return -int(-timeout * 1000 // 1)


def _count(name: str, value: int | None) -> int:
    """None is the runtime's default, which it knows as 0."""
    if value is None:
        return 0
    if not hasattr(value, "__index__") or not 1 <= value < 2**31:
        raise UsageError(f"{name} must be a whole number from 1 up, not {value!r}")
    return value


def _outlast_stall(attempt: Callable[[int], Any], stall: StalledError) -> Any:
    """Goes on with a call that only the host can end, while another Python thread might do so."""
    warn_at = time.monotonic() + WARN_AFTER_S
    while len(sys._current_frames()) > 1:
        try:
            return attempt(LOOK_EVERY_MS)
        except TimedOutError:
            pass
        if time.monotonic() > warn_at:
            import warnings

            warnings.warn(f"still waiting for another thread: {stall}", RuntimeWarning, 3)
            warn_at = float("inf")
    return attempt(FOREVER)


class Pipeline:
    """Runs nodes on worker threads, and gives their items in order, a batch at a time.

    One node gives a Batch; several, or a list, give a tuple; and a dict of nodes gives a dict.
    Iterating ends with the epoch. Use it in a `with` block, or close it.

    batch_size: the most rows in a batch.
    device: "auto", "cpu", "cuda" or "cuda:N".
    threads: by default one for each core that the process may use.
    prefetch: how many batches are made ahead.
    skip_failed: drop a row that an operator rejects, and list it in `failures()`.
    """

    __module__ = "vp"

    def __init__(
        self,
        *outputs: Node | Sequence[Node] | Mapping[str, Node],
        batch_size: int = 32,
        device: str = "auto",
        threads: int | None = None,
        prefetch: int = 2,
        skip_failed: bool = False,
    ) -> None:
        given: Any = outputs[0] if len(outputs) == 1 else outputs
        self._names = list(given) if isinstance(given, dict) else None
        self._single = not isinstance(given, dict | list | tuple)
        nodes = [given] if self._single else list(given.values() if self._names else given)
        builder = _build(nodes, self._names)
        self._inputs = list(builder.inputs)
        self._functions = builder.functions
        for function in self._functions:
            function.raised = None if skip_failed else {}
        self._run = _native.Run(
            builder.graph,
            str(device),
            _count("threads", threads),
            _count("batch_size", batch_size),
            _count("prefetch", prefetch),
            skip_failed,
        )
        self._labels = [node.step.label for node in nodes]
        self._failures: list[dict[str, Any]] = []
        self._last_stats: dict[str, Any] = self._run.stats() or {}

    def feed(
        self,
        name: str,
        items: Any,
        *,
        props: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        borrow: bool = False,
        timeout: float | None = None,
    ) -> None:
        """Adds one item, or those of a list or a Batch, to an input, once there is room.

        The data is copied, so it may be overwritten afterwards; with `borrow` it is read in place
        and must be left alone. `props` is one dict for all the items, or a list with one for each.
        """
        many = isinstance(items, list | tuple | _native.Batch)
        if many and not items:
            return
        rows: Any = props
        if props is not None:
            count = len(items) if many else 1
            rows = list(props) if isinstance(props, list | tuple) else [props] * count

        def attempt(timeout_ms: int) -> None:
            self._run.feed(name, items, rows, borrow, timeout_ms)

        try:
            return attempt(_milliseconds(timeout))
        except Error as error:
            failure = error
        self._recover(attempt, failure)

    def end(self, name: str | None = None) -> None:
        """Ends the epoch of an input, or of all. What is fed later starts another epoch."""
        self._run.end(name)

    def pull(self, timeout: float | None = None) -> Any:
        """The next batch, or None when the epoch is over."""
        try:
            batches = self._run.pull(FOREVER if timeout is None else _milliseconds(timeout))
        except Error as error:
            failure = error
        else:
            return self._arrange(batches)
        return self._arrange(self._recover(self._run.pull, failure))

    def _arrange(self, batches: tuple[_native.Batch, ...] | None) -> Any:
        if batches is None:
            return None
        if self._names:
            return dict(zip(self._names, batches, strict=True))
        return batches[0] if self._single else batches

    def _recover(self, attempt: Callable[[int], Any], error: Error) -> Any:
        try:
            if isinstance(error, StalledError):
                return _outlast_stall(attempt, error)
            raise error
        except Error as final:
            for function in self._functions:
                for message, cause in list((function.raised or {}).items()):
                    if message in str(final):
                        raise final from cause
            raise

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        batch = self.pull()
        if batch is None:
            raise StopIteration
        return batch

    def failures(self) -> list[dict[str, Any]]:
        """The rows and files dropped so far: each one's properties, `operator` and `error`."""
        self._failures.extend(iter(self._run.next_failure, None))
        return list(self._failures)

    def stats(self) -> dict[str, Any]:
        """`device`; `reason`, if "auto" chose the CPU; `rows`; `failures`; `progress`, 0 to 1."""
        self._last_stats = self._run.stats() or self._last_stats
        progress = self._last_stats["progress"]
        return {**self._last_stats, "progress": progress if progress >= 0 else None}

    @property
    def device(self) -> str:
        """The device that the pipeline runs on: 'cpu' or 'cuda:N'."""
        return str(self._last_stats["device"])

    def cancel(self) -> None:
        """Stops the work soon. Feeds and pulls, waiting or later, raise CancelledError."""
        self._run.cancel()

    def close(self) -> None:
        """Stops the work and waits for it. Batches stay valid; an unfinished epoch is not kept."""
        self.failures()
        self.stats()
        self._run.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        fed = f" fed by {', '.join(self._inputs)}" if self._inputs else ""
        state = f"{self.stats()['rows']} rows pulled" if self._run.stats() else "closed"
        return f"<vp.Pipeline of {', '.join(self._labels)}{fed} on {self.device}; {state}>"


def _build(nodes: list[Any], names: list[str] | None) -> Builder:
    if not nodes:
        raise UsageError("a pipeline needs at least one node")
    builder = Builder()
    for index, node in enumerate(nodes):
        if not isinstance(node, Node):
            raise UsageError(
                f"a pipeline expects nodes, not {type(node).__name__}; begin with a source, "
                "vp.input(name) or vp.source(items)"
            )
        link = builder.link(node)
        if node.step.outputs:
            _native.graph_output(builder.graph, f"output_{index}", link)
        elif names:
            raise UsageError(f"{node.step.label} has no output to be named '{names[index]}'")
    return builder
