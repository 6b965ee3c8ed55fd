"""Whether a folder is one scan or holds many."""

import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from frame.batches.jobs import STATE
from frame.files.dicom.exports import File, files_of, is_dicom_file
from frame.files.formats import suffix_of
from frame.files.microscopy import is_microscopy

if TYPE_CHECKING:
    from frame.files.dicom.slices import Contents

# A folder with more DICOM files than this is taken for a scan without a look at each.
_FEW_FILES = 12
_RESULT_INDEXES = ("result.json", "truth.json")


@dataclass(frozen=True)
class _Found:
    """`study` and `series` are the UIDs of one of its files. `minor` is for scouts and reports, which are no scan."""

    path: Path
    study: str | None = None
    series: str | None = None
    minor: bool = False


def scans_in(folder: Path, output: Path, choosing: bool) -> list[Path]:
    """Each image file and zip below `folder`, and each folder of DICOM files.

    A folder with a DICOMDIR or of TIFF slices is one scan. So is a folder whose one scan lies deeper down, beside
    scouts and reports or split over several folders. If the user is `choosing` a series or phase, so is a folder with
    the series of one study.
    """
    found = _search(folder, {output.resolve()}, choosing)
    studies = {one.study for one in found if not one.minor}
    paths = [one.path for one in found if not one.minor or (one.path != folder and one.study not in studies)]
    if paths == [folder] or not any(path.is_dir() for path in paths):
        return paths
    # Among patients' folders, one without a scan is a failed export, and must not go unnoticed.
    used = {(folder / one.path.relative_to(folder).parts[0]) for one in found if one.path != folder}
    rest = [path for path in _entries(folder) if path.is_dir() and path not in used]
    return paths + [path for path in rest if not _is_results(path) and not output.is_relative_to(path)]


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _is_results(folder: Path) -> bool:
    return (folder / STATE).is_dir() or (folder / "result.json").is_file()


def _search(folder: Path, seen: set[Path], choosing: bool) -> list[_Found]:
    if folder.resolve() in seen:
        return []
    seen.add(folder.resolve())
    try:
        entries = _entries(folder)
        files = [path for path in entries if path.is_file()]
        if (folder / STATE).is_dir():
            return []
        if any(path.name.upper() == "DICOMDIR" for path in files) or is_microscopy(folder):
            return [_Found(folder)]
        images = [path for path in files if suffix_of(path) or path.suffix.lower() == ".zip"]
        own = _own_dicom(folder, sorted(set(files) - set(images)), choosing)
    except OSError:
        return [_Found(folder)]  # so that it fails as a case, and is not lost in silence
    if any(path.name in _RESULT_INDEXES for path in files):
        images = [path for path in images if not path.name.startswith("labels.")]
        own = [found for found in own if not found.minor]
    below = [found for path in entries if path.is_dir() for found in _search(path, seen, choosing)]
    if own and own[0].path == folder and not own[0].minor:
        # Reading a folder takes in what lies below it.
        return [*own, *map(_Found, images), *(found for found in below if found.study != own[0].study)]
    dicom = own + below
    scans = [found for found in dicom if not found.minor]
    one_study = len({found.study for found in dicom if found.study != ""}) == 1 and all(one.study for one in scans)
    distinct = len({found.series for found in scans}) == len(scans)
    if scans and one_study and not images and (len(scans) == 1 or (choosing if distinct else _is_split(scans))):
        return [_Found(folder, scans[0].study, scans[0].series)]
    return [*dicom, *map(_Found, images)]


def _is_split(scans: list[_Found]) -> bool:
    """Whether two folders of one series hold parts of it, rather than copies or phases."""
    series = Counter(found.series for found in scans).most_common(1)[0][0]
    one, other = (_read(files_of(found.path)).slices for found in [f for f in scans if f.series == series][:2])
    marks = [
        {mark for own in part for mark in (tuple(own.position), own.number("InstanceNumber"))} for part in (one, other)
    ]
    return not (marks[0] & marks[1]) - {None}


def _read(files: list[File]) -> "Contents":
    from frame.files.dicom.slices import read_slices

    with warnings.catch_warnings(action="ignore"):
        return read_slices(files)


def _own_dicom(folder: Path, files: list[Path], choosing: bool) -> list[_Found]:
    """The folder as a scan; or each file, if they are whole volumes or a few damaged ones; or nothing."""
    dicom = (path for path in files if path.suffix.lower() == ".dcm" or is_dicom_file(path))
    if not (sample := list(islice(dicom, _FEW_FILES + 1))):
        return []
    from frame.files.dicom.slices import DAMAGED, NOT_DICOM

    contents = {path: _read([File(path, path.stat().st_size)]) for path in sample}
    identities = [identity for one in contents.values() for identity in one.identities]
    damaged = [path for path, one in contents.items() if one.passed_over.keys() & {DAMAGED, NOT_DICOM}]
    counts = [len(one.slices) for one in contents.values() if one.slices]
    # Several multi-frame files are one scan only if they are of one series, or of one study to choose from.
    if counts and min(counts) > 1 and len({identity[: 1 if choosing else 2] for identity in identities}) > 1:
        return [*(_Found(path) for path in sample if contents[path].slices or path in damaged), *map(_Found, dicom)]
    study, series = identities[0] if identities else ("", "")
    if len(sample) > _FEW_FILES or sum(counts) > 1:
        return [_Found(folder, study, series)]
    return [*map(_Found, damaged)] or [_Found(folder, study, series, minor=True)]
