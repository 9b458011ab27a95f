"""Reprs, and an operator's signature and docstring, which come from its schema."""

from __future__ import annotations

import inspect
import keyword
import textwrap
from typing import Any

from vp import _namespace
from vp._items import Picture
from vp._native import Batch, Operator, Tensor

Parameter = inspect.Parameter


class _Verbatim(str):
    """An annotation that prints without quotes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def _parse(text: str, kind: str) -> object:
    if kind == "bool":
        return text.lower() in ("1", "true", "yes", "on")
    try:
        return {"int": int, "float": float, "str": str}[kind](text)
    except ValueError:  # a form that only the runtime reads, such as 30000/1001
        return text


def _default(attr: dict[str, Any]) -> object:
    if attr["required"]:
        return Parameter.empty
    if attr["default"] is None:
        return None
    if attr["list"]:
        return tuple(_parse(part, attr["type"]) for part in attr["default"].split(",") if part)
    return _parse(attr["default"], attr["type"])


def _type_name(attr: dict[str, Any]) -> str:
    kind: str = attr["type"]
    return f"{kind} | list[{kind}]" if attr["list"] else kind


def signature(operator: Operator) -> inspect.Signature:
    schema = operator._schema
    taken = {attr["name"] for attr in schema["attrs"]}
    parameters = []
    for port in schema["inputs"]:
        name = port["name"]
        name += "_" if keyword.iskeyword(name) or name in taken else ""
        parameters.append(Parameter(name, Parameter.POSITIONAL_ONLY))
    attrs = [attr for attr in schema["attrs"] if not keyword.iskeyword(attr["name"])]
    for attr in attrs:
        first = attr is schema["attrs"][0]
        kind = Parameter.POSITIONAL_OR_KEYWORD if first else Parameter.KEYWORD_ONLY
        default = _default(attr)
        annotation = _Verbatim(_type_name(attr) + (" | None" if default is None else ""))
        parameters.append(Parameter(attr["name"], kind, default=default, annotation=annotation))
    if schema["outputs"] and not schema["emits_any"] and "out" not in taken:
        parameters.append(Parameter("out", Parameter.KEYWORD_ONLY, default=None))
    if len(attrs) < len(schema["attrs"]):
        parameters.append(Parameter("attrs_", Parameter.VAR_KEYWORD))
    return inspect.Signature(parameters)


def _port_entry(port: dict[str, Any]) -> tuple[str, str]:
    notes = [" or ".join(port["kinds"]), port["dtype"], port["in_place"] and "changed in place"]
    return f"{port['name']} ({', '.join(filter(None, notes))})", port["help"] or ""


def _attr_entry(attr: dict[str, Any]) -> tuple[str, str]:
    notes = [_type_name(attr), attr["required"] and "required", attr["secret"] and "secret"]
    if attr["choices"]:
        notes.append("one of " + attr["choices"].replace(",", ", "))
    if attr["range"]:
        notes.append("{:.10g} to {:.10g}".format(*attr["range"]))
    return f"{attr['name']} ({'; '.join(filter(None, notes))})", attr["help"] or ""


def doc(operator: Operator) -> str:
    schema = operator._schema
    parts = [f"{operator.name}{signature(operator)}", schema["help"]]
    sections = {
        "Inputs": map(_port_entry, schema["inputs"]),
        "Attributes": map(_attr_entry, schema["attrs"]),
        "Outputs": map(_port_entry, schema["outputs"]),
    }
    for title, entries in sections.items():
        lines = [
            textwrap.fill(
                ": ".join(filter(None, entry)), 96, initial_indent="    ", subsequent_indent=" " * 8
            )
            for entry in entries
        ]
        parts.append("\n".join([f"{title}:", *lines]) if lines else "")
    parts.append(f"Runs on: {', '.join(schema['devices'])}.")
    return "\n\n".join(filter(None, parts))


def _layout(item: Tensor | Batch) -> str:
    if isinstance(item, Picture):
        return f"{item.format} {item.width}x{item.height}"
    return "mixed shapes" if item.shape is None else f"{item.dtype}{list(item.shape)}"


def _repr(thing: Operator | Tensor | Batch) -> str:
    if isinstance(thing, Operator):
        return f"<vp.Operator {thing.name}{signature(thing)}>"
    text = f"vp.{type(thing).__name__} {_layout(thing)} on {thing.device}"
    if isinstance(thing, Batch):
        props = ", ".join(thing.props)
    else:
        props = ", ".join(f"{name}={value!r:.60}" for name, value in thing.props.items())
    return f"<{text}; {props}>" if props else f"<{text}>"


def _reduce(operator: Operator) -> object:
    plugin = _namespace.find_plugin(operator.name.partition(".")[0])
    return _namespace.find_operator, (operator.name, plugin["file"])


ASPECTS: dict[str, Any] = {"repr": _repr, "doc": doc, "signature": signature, "reduce": _reduce}
