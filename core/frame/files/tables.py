"""Writing tables as CSV."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path


def write_table(path: Path, rows: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> None:
    columns = list(dict.fromkeys([*columns, *(column for row in rows for column in row)]))
    with path.open("w", newline="", encoding="utf-8") as file:
        lines: list[Sequence[object]] = [columns, *([row.get(column) for column in columns] for row in rows)]
        csv.writer(file).writerows([_inert(cell) for cell in line] for line in lines)


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    """With aligned columns, so that it reads well in a terminal too."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
