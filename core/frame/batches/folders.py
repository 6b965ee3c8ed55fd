"""Whether a folder is one scan or holds many."""

import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from frame.batches.jobs import STATE
from frame.files.dicom.exports import File, is_dicom_file
from frame.files.formats import suffix_of
from frame.files.microscopy import is_microscopy

# A folder with more DICOM files than this is taken for a scan without a look at each.
_FEW_FILES = 12
_RESULT_INDEXES = ("result.json", "truth.json")


@dataclass(frozen=True)
class _Found:
    """`study` and `series` are the UIDs of one of its files. `minor` is for folders of scouts and reports alone."""

    path: Path
    study: str | None = None
    series: str | None = None
    minor: bool = False


def scans_in(folder: Path, output: Path, choosing: bool) -> list[Path]:
    """Each image file and zip below `folder`, and each folder of DICOM files.

    A folder with a DICOMDIR or of TIFF slices is one scan. So is a folder whose one scan lies deeper down, beside
    scouts and reports; and, if the user is `choosing` a series or phase, a folder with the series of one study.
    """
    return [found.path for found in _search(folder, {output.resolve()}, choosing)]


def _search(folder: Path, seen: set[Path], choosing: bool) -> list[_Found]:
    if folder.resolve() in seen or (folder / STATE).is_dir():
        return []
    seen.add(folder.resolve())
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
        files = [path for path in entries if path.is_file()]
        if any(path.name.upper() == "DICOMDIR" for path in files) or is_microscopy(folder):
            return [_Found(folder)]
        images = [path for path in files if suffix_of(path) or path.suffix.lower() == ".zip"]
        own = _own_dicom(folder, sorted(set(files) - set(images)))
    except OSError:
        return [_Found(folder)]  # so that it fails as a case, and is not lost in silence
    if any(path.name in _RESULT_INDEXES for path in files):
        images, own = [path for path in images if not path.name.startswith("labels.")], []
    below = [found for path in entries if path.is_dir() for found in _search(path, seen, choosing)]
    studies = {found.study for found in own + below if not found.minor}
    below = [found for found in below if not (found.minor and found.study in studies)]
    if own and not own[0].minor and own[0].path == folder:
        # Reading a folder takes in what lies below it.
        others = [found for found in below if found.study != own[0].study]
        return [*own, *map(_Found, images), *others]
    dicom = below + [found for found in own if not (found.minor and found.study in studies)]
    one_study = len({found.study for found in dicom}) == 1 and dicom[0].study is not None
    distinct = len({found.series for found in dicom}) == len(dicom)
    if one_study and not images and (len(dicom) == 1 or (choosing and distinct)):
        return [_Found(folder, dicom[0].study, dicom[0].series, all(found.minor for found in dicom))]
    return [*dicom, *map(_Found, images)]


def _own_dicom(folder: Path, files: list[Path]) -> list[_Found]:
    """The folder as a scan, or each of its files if they are whole volumes, or nothing if none is DICOM."""
    dicom = (path for path in files if is_dicom_file(path))
    sample = [path for _, path in zip(range(_FEW_FILES + 1), dicom, strict=False)]
    if not sample:
        return []
    from frame.files.dicom.slices import DAMAGED, read_slices

    with warnings.catch_warnings(action="ignore"):
        contents = read_slices([File(path, path.stat().st_size) for path in sample])
    frames = Counter(one.header for one in contents.slices)
    studies = {header.first("StudyInstanceUID") for header in frames}
    if len(frames) == len(sample) and min(frames.values()) > 1 and len(studies) > 1:
        return [_Found(path) for path in (*sample, *dicom)]
    study, series = contents.identities[0] if contents.identities else ("", "")
    minor = len(sample) <= _FEW_FILES and len(contents.slices) < 2 and not contents.passed_over[DAMAGED]
    return [_Found(folder, study, series, minor)]
