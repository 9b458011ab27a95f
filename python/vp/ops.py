"""Every operator, as vp.ops.PLUGIN.NAME. A plugin is loaded when it is first named."""

from vp import _namespace


def __getattr__(name: str) -> object:
    plugin = globals()[name] = _namespace.plugin_module(name)
    return plugin


def __dir__() -> list[str]:
    return _namespace.plugin_names()
