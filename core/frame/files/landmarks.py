"""The landmarks that a user gives: 3D Slicer markups, a CSV, or a mapping."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from frame.errors import InputError, unknown
from frame.files.markups import TO_LPS, landmark_name, read_markups
from frame.files.tables import read_tables
from frame.units import MM_IN, LengthUnit

Landmarks = str | Path | Mapping[str, ArrayLike]

_NAME_COLUMNS = ("label", "name", "landmark")
_AXIS_COLUMNS = {"lps": "LPS", "ras": "RAS", "xyz": None}
_STATED_SYSTEM = re.compile(r"^\W*coordinate ?system\W+(LPS|RAS|0|1)\b", re.I | re.M)
_AS_TYPED = str.maketrans(",\N{MINUS SIGN}\N{EN DASH}", ".--")
_COLUMN_UNIT = re.compile(r"[\s_]*[(\[]?(mm|cm|um)[)\]]?$")


def given_landmarks(source: Landmarks | None, names: Sequence[str] | None, unit: LengthUnit) -> dict[str, np.ndarray]:
    """In LPS millimetres. `names` are those that the pipeline knows; `unit` is that of points that state none."""
    if source is None:
        return {}
    if isinstance(source, Mapping):
        found = {landmark_name(name): MM_IN[unit] * _point(name, point) for name, point in source.items()}
    elif not Path(source).is_file():
        raise InputError("The landmarks file does not exist. Check its path.")
    elif Path(source).suffix.lower() == ".json":
        found = read_markups(Path(source))
    else:
        found = _read_table(Path(source), unit)
    if not found:
        raise InputError("No landmark was given: the list is empty, or none of its points has been placed.")
    for name in found:
        if names is not None and name not in names:
            raise unknown("landmark", name, names)
    return found


def _point(name: str, coordinates: ArrayLike) -> np.ndarray:
    try:
        point = np.array(coordinates, float).reshape(3)
        if np.isfinite(point).all():
            return point
    except (TypeError, ValueError):
        pass
    raise InputError(f"The landmark '{name}' needs three finite numbers, not {str(coordinates)[:80]}.")


def _read_table(path: Path, unit: LengthUnit) -> dict[str, np.ndarray]:
    """A name and x, y, z (LPS), or l, p, s, or r, a, s, as Slicer's .csv and .fcsv have them."""
    tables = read_tables(path, "landmarks file")
    text = "\n".join(",".join(row) for row in tables[0])
    stated = match[1].upper() if (match := _STATED_SYSTEM.search(text)) else "LPS"
    for rows in tables:
        for number, row in enumerate(rows):
            titles = [cell.lower().removeprefix("# columns = ") for cell in row]
            header = [_COLUMN_UNIT.sub("", title) for title in titles]
            label = next((header.index(title) for title in _NAME_COLUMNS if title in header), None)
            axes = [axes for axes in _AXIS_COLUMNS if set(axes) <= set(header)]
            if label is not None and axes:
                if len(axes) > 1 or any(header.count(axis) > 1 for axis in axes[0]):
                    raise InputError("The landmarks file has two sets of coordinate columns. Keep one.")
                columns = [header.index(axis) for axis in axes[0]]
                to_mm = [MM_IN[m[1] if (m := _COLUMN_UNIT.search(titles[c])) else unit] for c in columns]
                system = _AXIS_COLUMNS[axes[0]] or {"0": "RAS", "1": "LPS"}.get(stated, stated)
                return _points(rows[number + 1 :], len(header), label, columns, TO_LPS[system] * to_mm)
    raise InputError("The landmarks file needs a header with the columns name, x, y, z (in LPS), or label, r, a, s.")


def _points(
    rows: list[list[str]], width: int, label: int, columns: list[int], factors: np.ndarray
) -> dict[str, np.ndarray]:
    found = {}
    for row in rows:
        cells = row + [""] * (width - len(row))
        if not any(cells) or cells[0].startswith("#"):
            continue
        if not (name := landmark_name(cells[label])):
            raise InputError(f"A row of the landmarks file has no name: {','.join(row)[:80]}")
        # Slicer's own rows run on past their header, but they start with a node's name, not with a landmark's.
        if name in found or (any(cells[width:]) and label < columns[0]):
            raise InputError(f"The landmark '{name}' is there twice, or its row has more cells than the header.")
        found[name] = factors * _point(name, [cells[column].translate(_AS_TYPED) for column in columns])
    return found
