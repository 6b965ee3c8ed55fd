"""The reference of every installed component, from its parameter model."""

from inspect import getdoc
from typing import Any, Literal, get_args, get_origin

from frame.registry import registry

_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def entry_reference(kind: str, name: str) -> str:
    """As Markdown, which reads well in a terminal too."""
    from frame.files.tables import markdown_table

    target, plugin = registry().load(kind, name)
    rows = [
        {
            "Parameter": f"`{parameter}`",
            "Default": _default(field),
            "Range": _range(field),
            "Meaning": field.description or "",
        }
        for parameter, field in getattr(target, "model_fields", {}).items()
    ]
    parts = [f"### `{name}`: {kind} of the plugin {plugin.name}", getdoc(target), rows and markdown_table(rows)]
    return "\n\n".join(part for part in parts if isinstance(part, str))


def whole_reference() -> str:
    from frame.stages import STAGES

    parts = ["# Components", "`frame list --reference` writes this page. `frame show NAME` prints one entry."]
    for kind in STAGES:
        parts += [
            f"## {kind.capitalize()}s",
            *(entry_reference(kind, name) for name in sorted(registry().entries(kind))),
        ]
    return "\n\n".join(parts)


def _default(field: Any) -> str:
    return "required" if field.is_required() else f"`{field.get_default(call_default_factory=True)!r}`"


def _range(field: Any) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(field.annotation))
    return ", ".join(
        f"{sign} {getattr(limit, bound):g}"
        for limit in field.metadata
        for bound, sign in _BOUNDS.items()
        if hasattr(limit, bound)
    )
