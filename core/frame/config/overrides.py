"""Changing a pipeline's settings by dotted keys, as `--set` does."""

import tomllib
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from frame.errors import InputError
from frame.registry import registry

MAX_KEY_PARTS = 8


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """KEY=VALUE texts. A value is read as TOML, and where it is not TOML as plain text."""
    settings = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, such as phases.0.iterations=2, but got '{assignment}'.")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            settings[key] = text
    return settings


def apply(config: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A changed copy. Lists count from 0, and the index past a list's end adds to it."""
    changed = deepcopy(dict(config))
    # Components are swapped first, so that parameters given for the new one stay whatever the order.
    for key, value in sorted(settings.items(), key=lambda item: (item[0].count("."), not item[0].endswith(".use"))):
        *path, last = key.split(".")
        if len(path) >= MAX_KEY_PARTS:
            raise InputError(f"The key '{key[:80]}' has more than {MAX_KEY_PARTS} parts.")
        table: Any = changed
        for part in path:
            slot = _slot(table, part, key)
            if not isinstance(table[slot], dict | list):
                table[slot] = {}
            table = table[slot]
        if last == "use" and path and isinstance(table, dict) and table.get("use") != value:
            _drop_foreign_parameters(table, "quantifier" if path[0] == "quantifiers" else path[-1], value)
        table[_slot(table, last, key)] = deepcopy(value)
    return changed


def _slot(container: dict[str, Any] | list[Any], part: str, key: str) -> Any:
    if isinstance(container, dict):
        container.setdefault(part, {})
        return part
    if not (part.isdecimal() and len(part) < 6 and int(part) <= len(container)):
        raise InputError(f"In '{key}', '{part}' must be a number from 0 to {len(container)}.")
    if int(part) == len(container):
        container.append({})
    return int(part)


def _drop_foreign_parameters(table: dict[str, Any], stage: str, name: object) -> None:
    """A swapped-in component keeps those parameters of the old one that it has too."""
    if isinstance(name, str) and name in registry().entries(stage):
        for key in set(table) - set(registry().load(stage, name)[0].model_fields):
            del table[key]
