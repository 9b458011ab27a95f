"""Runs a graph of nodes on worker threads."""

from __future__ import annotations

import sys
import time
import weakref
from _thread import get_ident

from vp import _function, _native
from vp._errors import Error, StalledError, TimedOutError, UsageError
from vp._graph import Graph, settings, unnamed
from vp._nodes import is_rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any, Self

    from vp._graph import Outputs, StrPath

FOREVER = -1
# While only another Python thread can end a wait: how often to look whether one is left, and when
# to say what is being waited for.
LOOK_EVERY_MS = 100
WARN_AFTER_S = 10.0


def _milliseconds(timeout: float | None) -> int:
    if timeout is None:
        return FOREVER
    if not hasattr(timeout, "__float__") or not timeout >= 0:
        raise UsageError(f"a timeout is None or a number of seconds from 0 up, not {timeout!r}")
    return -int(-min(timeout, 1e9) * 1000 // 1)  # rounded up


def _listed(member: Callable[[int], Any]) -> list[Any]:
    """Its results for 0, 1, 2... up to the first None."""
    members: list[Any] = []
    while (found := member(len(members))) is not None:
        members.append(found)
    return members


def _form_of_saved(names: list[str]) -> type:
    """What a pull gives for a saved graph: one output as it is, several as they were given."""
    if len(names) == 1:
        return _native.Batch
    return tuple if names == [unnamed(index) for index in range(len(names))] else dict


def _props_of_rows(props: Any, count: int) -> list[Any]:
    """A dict for each row, from a list of them or from one dict, whose lists are columns."""
    if not isinstance(props, dict):
        return list(props) if isinstance(props, list | tuple) else [props] * count
    rows: list[dict[str, Any]] = [{} for _ in range(count)]
    for name, value in props.items():
        plain = value.tolist() if hasattr(value, "tolist") else value
        column = plain if isinstance(plain, list | tuple | range) else [plain] * count
        if len(column) != count:
            raise UsageError(
                f"props['{name}'] has {len(column)} values for {count} items; give one for each, "
                "or a single value for all"
            )
        for row, each in zip(rows, column, strict=True):
            row[name] = each
    return rows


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
    Iterating ends with the epoch. Use it in a `with` block, or close it: that completes the files
    of its writers, unless an exception ends the block.

    batch_size: the most rows in a batch.
    device: "auto", "cpu", "cuda" or "cuda:N".
    threads: by default one for each core that the process may use.
    prefetch: how many batches are made ahead.
    skip_failed: drop a row that an operator rejects, and list it in `failures()`.
    stats: time each operator, for `stats()`.
    resume: a file that records the inputs that are finished, so that a later run leaves them out.
    """

    __module__ = "vp"

    def __init__(
        self,
        *outputs: Outputs | Graph,
        batch_size: int = 32,
        device: str = "auto",
        threads: int | None = None,
        prefetch: int = 2,
        skip_failed: bool = False,
        stats: bool = False,
        resume: StrPath | None = None,
    ) -> None:
        given: Any = outputs
        graph = given[0] if len(given) == 1 and isinstance(given[0], Graph) else Graph(*given)
        builder = graph._build()
        self._functions = builder.functions
        for function in self._functions:
            function.pipeline = weakref.ref(self)
            function.raised = None if skip_failed else {}
        self._run = _native.Run(
            builder.graph,
            settings(device, threads, batch_size, prefetch, skip_failed, stats, resume),
        )
        self._names = _listed(self._run.output_name)
        self._form = graph._form or _form_of_saved(self._names)
        self._label = graph._label
        self._is_fed = False
        self._ended_for: int | None = None  # the latest thread to have pulled an epoch's end
        self._failures: list[dict[str, Any]] = []
        self._last_stats: dict[str, Any] = self._run.stats() or {}

    def feed(
        self,
        name: str,
        items: Any,
        *,
        props: dict[str, Any] | Sequence[dict[str, Any]] | None = None,
        borrow: bool = False,
        timeout: float | None = None,
    ) -> None:
        """Adds one item, or those of a list or a Batch, to an input, once there is room.

        The data is copied, so it may be overwritten afterwards; with `borrow` it is read in place
        and must be left alone. For several items, `props` is a list of dicts, or a dict like
        `Batch.props`: a list in it has a value for each item, and any other value is for all.
        """
        many = is_rows(items)
        self._is_fed = True
        if many and not items:
            return
        rows = None
        if props is not None:
            is_one = not many and isinstance(props, dict)
            rows = [props] if is_one else _props_of_rows(props, len(items) if many else 1)

        def attempt(timeout_ms: int) -> None:
            self._run.feed(name, items, rows, borrow, timeout_ms)

        try:
            attempt(_milliseconds(timeout))
            return
        except Error as error:
            failure = error
        self._recover(attempt, failure)

    def end(self, name: str | None = None) -> None:
        """Ends the epoch of an input, or of all. What is fed later starts another epoch."""
        self._is_fed = True
        self._run.end(name)

    def finish(self, timeout: float | None = None) -> None:
        """Ends the inputs and runs to the end, which completes the files of the writers.

        Batches that have not been pulled are dropped.
        """
        try:
            self._run.finish(_milliseconds(timeout))
            return
        except Error as error:
            failure = error
        self._recover(self._run.finish, failure)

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
            self._ended_for = get_ident()
            return None
        if self._form is dict:
            return dict(zip(self._names, batches, strict=True))
        return batches if self._form is tuple else batches[0]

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

    def __iter__(self) -> Iterator[Any]:
        # Or the second epoch of a training loop would be empty, and nothing would say so.
        if self._ended_for == get_ident() and not self._is_fed:
            raise UsageError("this pipeline has run to its end; make a new one for each epoch")
        return iter(self.pull, None)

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
        """`device`; `reason`, if "auto" chose the CPU; `rows`; `failures`; `progress`, 0 to 1 or
        None; and `operators`, a dict of figures for each if the pipeline was made with `stats`."""
        operators = _listed(self._run.operator)
        if stats := self._run.stats():
            progress = stats["progress"] if stats["progress"] >= 0 else None
            self._last_stats = {**stats, "progress": progress, "operators": operators}
        return dict(self._last_stats)

    @property
    def device(self) -> str:
        """The device that the pipeline runs on: 'cpu' or 'cuda:N'."""
        return str(self._last_stats["device"])

    def cancel(self) -> None:
        """Stops the work soon, and discards unfinished files.

        Feeds and pulls, waiting or later, raise CancelledError.
        """
        self._run.cancel()

    def close(self) -> None:
        """Completes the files of the writers, and then stops the work. Batches stay valid."""
        try:
            # One of its own functions would wait for itself.
            if self._run.is_uncommitted() and not _function.is_inside(self._functions):
                self._keep_files()
        finally:
            self._stop()

    def _keep_files(self) -> None:
        stats = self._run.stats() or {}
        if self._is_fed or not stats.get("rows"):
            self.finish()
        elif self.pull() is not None:
            # The rest may be endless, and the writers are some way past the last batch pulled.
            raise UsageError(
                "the pipeline was left before its sources ended, so its unfinished files are "
                "discarded; first call finish() to write the rest, or cancel() to do without them"
            )

    def _stop(self) -> None:
        if self._run.stats():  # not once closed, or in a forked child
            self.cancel()
            _function.wait_for(self._functions)
            self.failures()
            self.stats()
        self._run.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *details: object) -> None:
        if error is None:
            self.close()
        else:
            self._stop()

    def __repr__(self) -> str:
        stats = self._run.stats()
        state = f"{stats['rows']} rows pulled" if stats else "closed"
        return f"<vp.Pipeline of {self._label} on {self.device}; {state}>"
