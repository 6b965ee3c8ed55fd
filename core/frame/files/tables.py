"""Reading and writing tables as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from frame.errors import InputError

MAX_TABLE_BYTES = 16 << 20


def write_table(path: Path, rows: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> None:
    path.write_bytes(table_bytes(rows, columns))


def table_bytes(rows: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> bytes:
    columns = list(dict.fromkeys([*columns, *(column for row in rows for column in row)]))
    lines: list[Sequence[object]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    text = io.StringIO(newline="")
    csv.writer(text).writerows([_inert(cell) for cell in line] for line in lines)
    return text.getvalue().encode(errors="replace")


def read_tables(path: Path, what: str) -> list[list[list[str]]]:
    """A user's CSV as rows of trimmed cells, once for each delimiter; the caller knows it by its header."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"The {what} is over 16 MiB.")
        text = path.read_text("utf-8-sig")
        if "\0" in text:
            raise csv.Error("not text")
        readers = (csv.reader(io.StringIO(text), delimiter=one, skipinitialspace=True) for one in ",;\t|")
        return [[[cell.strip() for cell in row] for row in reader] for reader in readers]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"The {what} is not a CSV in UTF-8. Save it as CSV UTF-8.") from error
    except OSError as error:
        raise InputError(f"The {what} cannot be read: {error.strerror}.") from error


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    """With aligned columns, so that it reads well in a terminal too."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
