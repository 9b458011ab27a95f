"""The kinds of item besides plain tensors: pictures and bytes."""

from __future__ import annotations

from vp import _native
from vp._errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The names of the colour tags' code points. 0 is untagged.
_TAGS: dict[str, dict[int, str]] = {
    "matrix": {
        1: "bt709", 4: "fcc", 5: "bt470bg", 6: "bt601", 7: "smpte240m", 8: "ycgco", 9: "bt2020",
        10: "bt2020c",
    },
    "range": {1: "limited", 2: "full"},
    "transfer": {
        1: "bt709", 4: "gamma22", 5: "gamma28", 6: "smpte170m", 7: "smpte240m", 8: "linear",
        13: "srgb", 14: "bt2020-10", 15: "bt2020-12", 16: "pq", 18: "hlg",
    },
    "primaries": {
        1: "bt709", 4: "bt470m", 5: "bt470bg", 6: "smpte170m", 7: "smpte240m", 9: "bt2020",
        11: "smpte431", 12: "smpte432",
    },
    "siting": {1: "left", 2: "center", 3: "topleft", 4: "top", 5: "bottomleft", 6: "bottom",
               7: "right", 8: "topright", 9: "bottomright"},
}  # fmt: skip

# FFmpeg's spellings, where they differ from those that vp's operators take.
_ALIASES: dict[str, dict[object, int]] = {
    "matrix": {"smpte170m": 6, "bt2020nc": 9},
    "range": {"tv": 1, "pc": 2},
    "transfer": {"iec61966-2-1": 13, "smpte2084": 16, "arib-std-b67": 18},
}


class Bytes(_native.Tensor):
    """Bytes, such as a file's, or text, such as a path. `bytes()` and `str()` read it."""

    __slots__ = ()
    __module__ = "vp"

    def __bytes__(self) -> bytes:
        return memoryview(self.to("cpu")).tobytes()

    def __str__(self) -> str:
        return bytes(self).decode(errors="surrogateescape") if self._is_text else repr(self)


class _Tag:
    """A colour tag: its name, its code point if it has no name, or None if untagged."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, picture: Picture | None, owner: type) -> Any:
        if picture is None:
            return self
        code = picture._picture[3][list(_TAGS).index(self.name)]
        return _TAGS[self.name].get(code, code or None)


class Picture(_native.Tensor):
    """A picture of one or more planes, with its format and colour tags.

    As a tensor it is (H, W) if grey, (H, W, C) if packed, (3, H, W) if its planes are of one size,
    and otherwise its planes back to back.
    """

    __slots__ = ()
    __module__ = "vp"

    matrix = _Tag()
    range = _Tag()
    transfer = _Tag()
    primaries = _Tag()
    siting = _Tag()

    @property
    def format(self) -> str:
        """FFmpeg's name for the layout, such as 'yuv420p'."""
        return self._picture[0]

    @property
    def width(self) -> int:
        return self._picture[1]

    @property
    def height(self) -> int:
        return self._picture[2]

    @property
    def aspect(self) -> tuple[int, int]:
        """A pixel's width and height."""
        aspect = self._picture[4]
        return aspect if all(aspect) else (1, 1)

    @property
    def planes(self) -> tuple[_native.Tensor, ...]:
        """Each plane as a tensor of (rows, columns), or of (rows, columns, channels)."""
        return self._planes


def _tag_code(tag: str, value: str | int | None) -> int:
    if value is None or (isinstance(value, int) and 0 <= value < 256):
        return value or 0
    codes = {name: code for code, name in _TAGS[tag].items()}
    if value in codes:
        return codes[value]
    if value in _ALIASES.get(tag, ()):
        return _ALIASES[tag][value]
    raise UsageError(f"{tag} must be one of {', '.join(codes)}; not {value!r}")


def _possible_sizes(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """The heights and widths of the pictures that a tensor of this shape can stand for."""
    if len(shape) == 3:
        return [(shape[0], shape[1]), (shape[1], shape[2])]
    if len(shape) == 2:
        return [(shape[0] * 2 // halves, shape[1]) for halves in (2, 3, 4, 6)]
    return []


def _layouts(tensors: Any) -> str:
    return ", ".join(f"{tensor.dtype}{list(tensor.shape)}" for tensor in tensors)


def picture(
    data: Any,
    format: str,
    *,
    matrix: str | int | None = None,
    range: str | int | None = None,
    transfer: str | int | None = None,
    primaries: str | int | None = None,
    siting: str | int | None = None,
    aspect: tuple[int, int] = (0, 0),
) -> Picture:
    """Copies a list of planes, or one tensor laid out as a Picture exports, into a new picture."""
    values = (matrix, range, transfer, primaries, siting)
    tags = tuple(_tag_code(tag, value) for tag, value in zip(_TAGS, values, strict=True))
    by_planes = isinstance(data, list | tuple)
    sources = [_native.from_dlpack(part) for part in (data if by_planes else [data])]
    expected = ""
    for height, width in _possible_sizes(sources[0].shape if sources else ()):
        made = _native.new_picture(
            format, max(width, 1), max(height, 1), tags, aspect, sources[0].device
        )
        targets = made.planes if by_planes else (made,)
        if _layouts(targets) == _layouts(sources):
            for target, source in zip(targets, sources, strict=True):
                _native.copy_into(target, source)
            return made
        expected = expected or _layouts(targets)
    expected = expected or "two or three axes"
    raise UsageError(f"a {format} picture expects {expected}, not {_layouts(sources) or 'nothing'}")
