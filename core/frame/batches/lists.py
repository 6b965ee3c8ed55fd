"""A batch's list of scans: a CSV with a header, or one path a line."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from frame.errors import InputError
from frame.files.tables import read_tables

# In order of preference, should a list have several.
_TITLES = {
    "path": ("input", "path", "filepath", "imagepath", "inputpath", "file", "filename", "folder", "image", "scan"),
    "name": ("case", "caseid", "casename"),
    "series": ("series", "seriesnumber"),
    "phase": ("phase", "phasepercent"),
    "channel": ("channel",),
    "spacing": ("spacing",),
    "landmarks": ("landmarks",),
}


@dataclass(frozen=True)
class Scan:
    """One case: its input, and the options of `frame run` that go with it. `shown` is its path for cohort.csv."""

    path: Path = Path()
    series: int | None = None
    phase: float | None = None
    channel: int | None = None
    spacing: tuple[float, ...] | None = None
    landmarks: Path | None = None
    name: str = ""
    shown: str = ""


def read_list(path: Path, defaults: Scan) -> list[Scan]:
    """Each row is one case. Its cells go before the `defaults`, and its paths start at the list's own folder."""
    tables = read_tables(path, "list of scans")
    found = [(len(own), rows, at, own) for rows in tables for at, row in enumerate(rows) if (own := _columns(row))]
    if found:
        _, rows, at, columns = max(found, key=lambda one: (one[0], -one[2], len(one[1][one[2]])))
        body = [(number, row) for number, row in enumerate(rows, start=1) if number > at + 1 and row != rows[at]]
        width = len(rows[at])
    else:
        body, columns, width = list(enumerate(tables[2], start=1)), {"path": 0}, 1
    scans = []
    for number, row in body:
        if any(row) and (any(row[1:]) or not row[0].startswith("#")):
            if any(row[width:]):
                raise InputError(f"Line {number} of the list has more cells than its header. Put quotes around a path.")
            cells = {option: row[column] for option, column in columns.items() if column < len(row) and row[column]}
            scans.append(_scan(cells, path.parent, defaults, number))
    if not any(scan.path.exists() for scan in scans):
        raise InputError(
            "The list names no scan that exists. It needs a column `input`, or one path a line, with paths that are "
            "absolute or start at the list's folder."
        )
    return scans


def _columns(row: list[str]) -> dict[str, int]:
    """Empty unless the row is a header."""
    titles = [re.sub(r"[^a-z]", "", cell.lower()) if not re.search(r"[\d/\\.]", cell) else "" for cell in row]
    columns = {}
    for option, known in _TITLES.items():
        if title := next((title for title in known if title in titles), None):
            if titles.count(title) > 1:
                raise InputError(f"The list has two columns called '{title}'. Keep one.")
            columns[option] = titles.index(title)
    return columns if "path" in columns else {}


def _scan(cells: dict[str, str], folder: Path, defaults: Scan, line: int) -> Scan:
    if "path" not in cells:
        raise InputError(f"Line {line} of the list has no input. Fill it in, or remove the line.")
    values: dict[str, Any] = {}
    for option, cell in cells.items():
        try:
            if option in ("path", "landmarks"):
                values[option] = _located(cell, folder)
            elif option == "name":
                values[option] = cell
            elif cell.upper() not in ("NA", "N/A", "NAN", "NONE", "NULL", "-"):
                values[option] = _numbers(option, cell)
        except ValueError as error:
            raise InputError(
                f"Line {line} of the list: '{cell}' is no {option}. Write it as for --{option}."
            ) from error
    return replace(defaults, **values)


def _numbers(option: str, cell: str) -> int | float | tuple[float, ...]:
    if option == "spacing":
        x, y, z = map(float, re.split(r"\s*[,x\s]\s*", cell))
        return x, y, z
    value = float(cell.rstrip("% ").replace(",", "."))
    if option != "phase" and (not value.is_integer() or re.search(r"[.,]\d{3}$", cell)):
        raise ValueError
    return value if option == "phase" else int(value)


def _located(cell: str, folder: Path) -> Path:
    """A list that was written on Windows has backslashes. One made by `ls` starts at the working folder."""
    spellings = [Path(os.path.expanduser(text)) for text in (cell, cell.replace("\\", "/"))]  # noqa: PTH111
    places = [Path(os.path.abspath(start / one)) for start in (folder, Path.cwd()) for one in spellings]  # noqa: PTH100
    return next((place for place in places if os.path.lexists(place)), places[0])
