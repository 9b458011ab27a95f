"""Plugins that came as wheels. Each has an entry point that names the package it lies in."""

from __future__ import annotations

import os

from vp import _native

GROUP = "vp.plugins"
BUILT_IN = ("image", "io", "quality", "video")

_is_discovered = False


def folders() -> list[str]:
    """The folders of those packages, which are not imported."""
    import importlib.metadata
    import importlib.util
    import warnings

    found: list[str] = []
    for entry in importlib.metadata.entry_points(group=GROUP):
        top, *inner = entry.value.split(".")
        spec = importlib.util.find_spec(top)
        places = (spec and spec.submodule_search_locations) or []
        candidates = [os.path.join(place, *inner) for place in places]
        holders = [path for path in candidates if os.path.isfile(f"{path}/lib{entry.name}.so")]
        if not holders:
            warnings.warn(
                f"the entry point '{entry.name}' of {GROUP} names '{entry.value}', which is no "
                f"package that holds lib{entry.name}.so; reinstall or remove it",
                stacklevel=1,
            )
        found += holders[:1]
    return list(dict.fromkeys(found))


def discover(plugin: str | None = None) -> None:
    """Puts them on the search path, before `plugin` or all plugins are looked for.

    Reading the metadata takes longer than importing vp, so vp's own plugins do without it.
    """
    global _is_discovered
    if _is_discovered or plugin in BUILT_IN:
        return
    for folder in folders():
        _native.add_plugin_path(os.fsencode(folder))
    _is_discovered = True
