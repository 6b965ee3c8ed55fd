"""Which format a path holds."""

from pathlib import Path

from frame.errors import InputError
from frame.files.dicom.exports import is_export
from frame.files.microscopy import MICROSCOPY_SUFFIXES, is_microscopy
from frame.registry import registry

NIFTI_SUFFIXES = (".nii", ".nii.gz")
ITK_READERS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}
_BUILT_IN = {
    **dict.fromkeys(NIFTI_SUFFIXES, "nifti"),
    **dict.fromkeys(ITK_READERS, "itk"),
    **dict.fromkeys(MICROSCOPY_SUFFIXES, "microscopy"),
}


def image_suffixes() -> tuple[str, ...]:
    """Of the files that hold one image, the plugins' among them; longest first."""
    return tuple(sorted({*_BUILT_IN, *registry().entries("reader")}, key=lambda suffix: (-len(suffix), suffix)))


def suffix_of(path: Path) -> str | None:
    return next((suffix for suffix in image_suffixes() if path.name.lower().endswith(suffix)), None)


def format_of(path: Path) -> str:
    """One of dicom, nifti, itk and microscopy, or the suffix that names a plugin's reader."""
    if not path.exists():
        raise InputError("The input does not exist. Check its path.")
    if not path.is_dir() and not path.is_file():
        raise InputError("The input is neither a file nor a folder.")
    if path.is_file() and not path.stat().st_size:
        raise InputError("The input file is empty. Copy or export it again.")
    if path.is_file() and (suffix := suffix_of(path)):
        # A plugin's reader is there because the user installed it, so it goes first.
        return suffix if suffix in registry().entries("reader") else _BUILT_IN[suffix]
    if is_microscopy(path):
        return "microscopy"
    if is_export(path):
        return "dicom"
    known = (
        f"The input must be a DICOM folder, zip or multi-frame file, or end in {', '.join(sorted(image_suffixes()))}."
    )
    raise InputError(" ".join([known, *registry().problems]))
