"""The jobs that the image benchmark times, and how it times and reports them."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from _common import table

Work = Callable[[], object]

SIZES = {"360p": (360, 640), "720p": (720, 1280), "1080p": (1080, 1920), "4K": (2160, 3840)}


@dataclass(frozen=True)
class Case:
    """Preprocessing to `side` pixels square; or else a resize or conversion of the whole frame."""

    source: str
    format: str
    side: int = 0
    to_source: str = ""
    to_format: str = ""

    def __str__(self) -> str:
        return f"{self.source} {self.format} to {self.side or self.to_source or self.to_format}"

    @property
    def size(self) -> tuple[int, int]:
        return SIZES[self.source]

    @property
    def to_size(self) -> tuple[int, int]:
        return (self.side, self.side) if self.side else SIZES[self.to_source or self.source]

    @property
    def columns(self) -> slice:
        """Those that a peer is given, so that it too reads only the crop."""
        height, width = self.size
        return slice((width - height) // 2, (width + height) // 2) if self.side else slice(0, width)

    @property
    def is_rgb(self) -> bool:
        return self.format == "rgb24"

    @property
    def is_deep(self) -> bool:
        return "10" in self.format

    @property
    def shape(self) -> tuple[int, ...]:
        height, width = self.size
        return (height, width, 3) if self.is_rgb else (height * 3 // 2, width)

    def with_vp(self, frames: Any) -> Work:
        import vp

        image = vp.ops.image
        tensor = vp.from_dlpack(frames)
        tags = {"matrix": "bt709", "range": "limited"}
        if self.side:
            return lambda: image.preprocess(
                tensor, preset="clip", size=self.side, format=self.format, **tags
            )
        if self.to_source:
            return lambda: image.resize(tensor, size=self.to_size, format=self.format)
        return lambda: image.convert(
            tensor, format=self.to_format, input_format=self.format, **tags
        )


def matrix(yuv: str, deep_yuv: str) -> Iterator[Case]:
    for name in (yuv, deep_yuv, "rgb24"):
        for source in SIZES:
            for side in (224, 384, 640):
                yield Case(source, name, side)
    for name in (yuv, deep_yuv, "rgb24"):
        yield Case("720p", name, to_source="1080p")
    for source in SIZES:
        yield Case(source, yuv, to_format="rgb24")
    yield Case("1080p", deep_yuv, to_format="rgb24")
    yield Case("1080p", "rgb24", to_format=yuv)


def microseconds(work: Work, frames: int, clock: Callable[[], float] = time.thread_time) -> float:
    """The least time a frame, of at least three runs; by default, this thread's CPU time."""
    work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.02:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times) * 1e6 / frames


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def print_matrix(
    title: str, cases: Iterator[Case], measure: Callable[[Case, int], Mapping[str, float]]
) -> None:
    """`measure` gives the time of "vp" and of each peer, for a case and a batch size."""

    def row(case: Case) -> list[str]:
        cells = [str(case)]
        for batch in (1, 64):
            times = dict(measure(case, batch))
            ours = times.pop("vp")
            best = min(times, key=times.__getitem__, default=None)
            peer = (
                [f"{figure(times[best])} {best}", f"{times[best] / ours:.1f}x"]
                if best
                else ["", ""]
            )
            cells += [figure(ours), *peer]
        return cells

    header = ["job", "vp, 1 frame", "best peer", "gain", "vp, batch", "best peer", "gain"]
    table(title, header, map(row, cases))
