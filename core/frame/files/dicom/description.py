"""What `frame inspect` says of a DICOM export."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from frame.errors import InputError
from frame.files.dicom.reading import modality, placed, remarks, survey, why_no_volume
from frame.files.dicom.slices import Slice
from frame.files.dicom.volumes import Volume
from frame.geometry import unit

_IDENTIFIERS = ("PatientID", "OtherPatientIDs", "AccessionNumber", "StudyID", "InstitutionName", "PatientAddress")
_DATE_OR_ID = r"\d{5,}|\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}"


def describe_dicom(export: Path) -> dict[str, Any]:
    volumes, contents = survey(export)
    if not volumes:
        raise InputError(why_no_volume(export, contents))
    return {"format": "DICOM", "volumes": list(map(_described, volumes)), "passed_over": dict(+contents.passed_over)}


def _described(volume: Volume) -> dict[str, Any]:
    first = volume.slices[0]
    found: dict[str, Any] = {
        "series": volume.number,
        "phase": volume.phase,
        "modality": modality(volume),
        "size": [*first.shape[::-1], len(volume.slices)],
        "spacing": None,
        "thickness": first.number("SliceThickness"),
        "gated": volume.gated,
        "description": _description(first),
    }
    try:
        grid = placed(volume)
    except InputError as error:
        return found | {"problem": str(error)}
    notes = [remark for kind in remarks(volume, grid) for remark in kind]
    tilt = np.degrees(np.arccos(min(1, abs(unit(np.cross(*first.directions)) @ unit(grid.affine[:3, 2])))))
    if tilt > 0.1:
        notes.append(f"The gantry is tilted by {tilt:.1f}°.")
    if not grid.has_pixel_size:
        return found | {"notes": [*notes, "It states no pixel size, so it needs --spacing."]}
    return found | {"spacing": np.linalg.norm(grid.affine[:3, :3], axis=0).round(6).tolist(), "notes": notes}


def _description(one: Slice) -> str:
    """The series' description, less any word of the names and identifiers in its header, dates and long numbers."""
    with warnings.catch_warnings(action="ignore"), one.header.file.open() as stream:
        try:
            header = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
            names = [str(own.value) for own in header if own.VR == "PN" or own.keyword in _IDENTIFIERS]
            text = str(header.get("SeriesDescription") or "")
        except Exception:
            return ""
    words = sorted({word for name in names for word in re.findall(r"[^\W_]{2,}", name)}, key=len, reverse=True)
    # Short words are hidden only where they stand alone, or little would be left.
    patterns = [re.escape(word) if len(word) > 3 else rf"(?<![^\W_]){re.escape(word)}(?![^\W_])" for word in words]
    return "".join(filter(str.isprintable, re.sub("|".join([*patterns, _DATE_OR_ID]), "*", text, flags=re.I)))
