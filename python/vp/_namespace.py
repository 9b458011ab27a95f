"""Presents a plugin as a module of operators."""

from __future__ import annotations

from types import ModuleType

from vp import _installed, _native
from vp._errors import NotFoundError, UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_operators: dict[str, _native.Operator] = {}


def clear_caches() -> None:
    for operator in list(_operators.values()):
        operator._clear_cache()


def plugin_names() -> list[str]:
    _installed.discover()
    # Those without a file stand for Python functions.
    return sorted(plugin["name"] for plugin in _native.plugins(None) if plugin["file"])


def find_plugin(name: str) -> dict[str, Any]:
    if name.startswith("_"):  # what tools probe a module for
        raise NotFoundError(f"there is no plugin '{name}'")
    _installed.discover(name)
    try:
        return next(plugin for plugin in _native.plugins(name) if plugin["name"] == name)
    except UsageError as error:
        raise NotFoundError(str(error)) from None


def find_operator(name: str, file: str | None = None) -> _native.Operator:
    """Finds PLUGIN.NAME, first loading `file` if the plugin is not otherwise known."""
    if name in _operators:
        return _operators[name]
    _installed.discover(name.partition(".")[0])
    if file and name.partition(".")[0] not in plugin_names():
        from vp._library import load_plugin

        load_plugin(file)
    try:
        return _operators.setdefault(name, _native.find_operator(name))
    except UsageError as error:
        raise NotFoundError(str(error)) from None


def plugin_module(name: str) -> ModuleType:
    plugin = find_plugin(name)
    module = ModuleType(f"vp.ops.{name}", plugin["help"])
    vars(module).update({each: find_operator(f"{name}.{each}") for each in plugin["operators"]})
    vars(module).update(
        __all__=plugin["operators"],
        __file__=plugin["file"],
        __version__=plugin["version"],
        # Reached only for a name that is missing, and so raises, with the nearest one.
        __getattr__=lambda missing: find_operator(f"{name}.{missing}"),
    )
    return module
