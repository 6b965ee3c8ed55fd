"""The cases of a batch, from files, folders, globs and lists; each gets a name of its own."""

import glob
import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from frame.batches.folders import scans_in
from frame.batches.lists import Scan, read_list
from frame.errors import InputError
from frame.files.formats import suffix_of

_LIST_SUFFIXES = (".csv", ".tsv", ".txt")
_RESERVED = re.compile(r"cohort\.csv|index\.html|con|prn|aux|nul|com\d|lpt\d")
_LONGEST_NAME = 60


def find_scans(inputs: Iterable[str | Path], output: Path, defaults: Scan) -> list[Scan]:
    """In the order of their names. An input that is given twice is one case."""
    scans = list(dict.fromkeys(scan for given in inputs for scan in _expanded(given, output, defaults)))
    if not scans:
        raise InputError("No scan was given.")
    return sorted(_named(scans), key=lambda scan: scan.name)


def _expanded(given: str | Path, output: Path, defaults: Scan) -> Iterator[Scan]:
    path = Path(given).expanduser()
    if os.path.lexists(path):
        paths = [path]
    elif not (paths := [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]):  # noqa: PTH207
        raise InputError(f"There is no file or folder {given}.")
    for one in (Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100
        if one.suffix.lower() in _LIST_SUFFIXES and one.is_file():
            yield from read_list(one, defaults)
        elif one.is_dir():
            choosing = defaults.series is not None or defaults.phase is not None
            if one != output:
                yield from (replace(defaults, path=found) for found in scans_in(one, output, choosing) or [one])
        elif output not in one.parents:
            yield replace(defaults, path=one.parent if one.name.upper() == "DICOMDIR" else one)


def _named(scans: list[Scan]) -> list[Scan]:
    """After the file; where that is not enough, with the options that differ, then its folders, then a hash."""
    given = Counter(_safe(scan.name).casefold() for scan in scans if scan.name)
    if twice := [name for name, count in given.items() if count > 1]:
        raise InputError(f"The list names two cases '{twice[0]}'. Give each its own name.")
    uses = Counter(scan.path for scan in scans)
    choices = [[_safe(scan.name)] if scan.name else _names(scan, uses[scan.path] > 1) for scan in scans]
    while True:
        counts = Counter(names[0].casefold() for names in choices)
        clashing = [names for names in choices if counts[names[0].casefold()] > 1 and len(names) > 1]
        if not clashing:
            break
        for names in clashing:
            del names[0]
    root = Path(os.path.commonpath([scan.path.parent for scan in scans]))
    return [
        replace(scan, name=names[0], shown="" if scan.name else scan.path.relative_to(root).as_posix())
        for scan, names in zip(scans, choices, strict=True)
    ]


def _names(scan: Scan, with_options: bool) -> list[str]:
    suffix = "" if scan.path.is_dir() else suffix_of(scan.path) or (".zip" * (scan.path.suffix.lower() == ".zip"))
    stem = scan.path.name[: len(scan.path.name) - len(suffix)]
    for option in ("series", "phase", "channel") if with_options else ():
        stem += "" if (value := getattr(scan, option)) is None else f"_{option}{value:g}"
    folders = scan.path.parent.parts[1:]
    longer = [_safe("_".join([*folders[-depth:], stem])) for depth in range(1, min(len(folders), 3) + 1)]
    digest = hashlib.sha256(repr(scan).encode()).hexdigest()[:10]
    return [_safe(stem), *longer, f"{_safe(stem)}_{digest}"]


def _safe(text: str) -> str:
    """As a folder's name on any system, in a link and in a spreadsheet."""
    name = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", text))[-_LONGEST_NAME:].strip("._-") or "case"
    return f"{name}_" if _RESERVED.fullmatch(name.lower()) else name
