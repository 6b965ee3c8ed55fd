"""NIfTI files, whose coordinates are RAS."""

import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip, isal_zlib
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from frame.errors import InputError
from frame.files.limits import NO_VOXEL_SIZE, check_size, check_stored
from frame.geometry import RAS_LPS, affine
from frame.image import Image

_MM_IN_UNIT_CODE = {1: 1000.0, 3: 1e-3}
_NIFTI2_HEADER_BYTES = 540
_DAMAGE: tuple[Any, ...] = (
    OSError, EOFError, KeyError, ValueError, OverflowError, isal_zlib.error, HeaderDataError, WrapStructError,
)  # fmt: skip


def read_nifti(path: Path, needs_spacing: bool) -> Image:
    with path.open("rb") as file:
        # Browsers unpack a download and keep its name, and people rename files.
        opener: Any = igzip.open if file.read(2) == b"\x1f\x8b" else open
    try:
        with opener(path, "rb") as file:
            header = _header(file.read(_NIFTI2_HEADER_BYTES))
            shape = header.get_data_shape()
            check_size(shape[:3] if set(shape[3:]) == {1} else shape)
            check_stored(math.prod(shape) * header.get_data_dtype().itemsize, path, compressed=opener is not open)
            matrix, notes = _placement(header, needs_spacing)
            file.seek(max(header.get_data_offset(), header.single_vox_offset))
            array = np.empty(shape[2::-1], header.get_data_dtype())
            if file.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
                raise EOFError
            file.read(1)  # reaching the end is what makes gzip verify its checksum
        slope, intercept = header.get_slope_inter()
    except _DAMAGE as error:
        raise InputError("The file cannot be read as NIfTI: it is damaged, cut short or another format.") from error
    if (slope, intercept) not in ((None, None), (1, 0)) and array.dtype.kind in "iuf":
        array = array.astype(np.float32, copy=False)
        array *= slope
        array += intercept
    return Image(array.astype(array.dtype.newbyteorder("="), copy=False), matrix, notes=notes)


def _header(block: bytes) -> Any:
    """Unchecked, because nibabel's checks would silently turn a voxel size of 0 into 1."""
    for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header):
        if kind.may_contain_header(block):
            return kind(block[: kind.sizeof_hdr], check=False)
    raise HeaderDataError("no NIfTI header")


def _placement(header: Any, needs_spacing: bool) -> tuple[np.ndarray, tuple[str, ...]]:
    """The sform if there is one, else the qform; and notes."""
    stated = bool((header["pixdim"][1:4] != 0).all())
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    header["pixdim"][1:4] = np.abs(header["pixdim"][1:4]) if stated else 1
    sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
    if sform is None and not stated and needs_spacing:
        raise InputError(NO_VOXEL_SIZE)
    if sform is None and qform is None:
        raise InputError(
            "The NIfTI file has neither a qform nor an sform, so left and right are unknown. Convert it again from "
            "its DICOM series, or give the series itself."
        )
    notes = _compare_forms(header, sform, qform) if sform is not None and qform is not None and stated else ()
    to_mm = affine(_MM_IN_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0))
    return RAS_LPS @ to_mm @ (qform if sform is None else sform), notes


def _compare_forms(header: Any, sform: np.ndarray, qform: np.ndarray) -> tuple[str, ...]:
    """The two may name different spaces, a shift and a turn apart. Otherwise, neither can be trusted if they differ."""
    sizes = [np.linalg.norm(form[:3, :3], axis=0) for form in (sform, qform)]
    if not sizes[0].all():
        return ()
    axes = [form[:3, :3] / size for form, size in zip((sform, qform), sizes, strict=True)]
    # A qform cannot hold the shear of a tilted gantry, so it may be off by as much.
    shear = np.abs(axes[0].T @ axes[0] - np.eye(3)).max()
    moved = np.abs(axes[0] - axes[1]).max() > 0.01 + shear or np.abs(sform - qform)[:3, 3].max() > sizes[0].min() / 2
    if not np.allclose(sizes[0], sizes[1], rtol=0.01 + shear**2, atol=0) or np.linalg.det(axes[0] @ axes[1]) < 0:
        difference = "give different voxel sizes or are mirror images"
    elif moved and header["sform_code"] == header["qform_code"]:
        difference = "name the same space but place the image differently"
    else:
        return ("The file's qform and sform place it differently; the sform was used.",) if moved else ()
    raise InputError(
        f"The NIfTI file's qform and sform {difference}. Keep the right one and set the other's code to 0, "
        "for example with nibabel's image.set_qform(None) or image.set_sform(None)."
    )


def write_nifti(path: Path, image: Image) -> None:
    """Write a gzipped NIfTI-1 file."""
    header: Any = nibabel.Nifti1Header()
    header.set_data_shape(image.shape)
    header.set_data_dtype(image.array.dtype)
    header.set_xyzt_units("mm")
    header.set_sform(RAS_LPS @ image.affine, code="scanner")
    directions = image.affine[:3, :3] / image.spacing
    # A qform cannot hold the shear of a tilted gantry.
    square = np.allclose(directions.T @ directions, np.eye(3), atol=1e-4)
    header.set_qform(RAS_LPS @ image.affine, code="scanner" if square else "unknown")
    with path.open("wb") as raw, igzip.IGzipFile("", "wb", 1, raw, mtime=0) as file:
        header.write_to(file)
        for plane in image.array:
            file.write(plane.tobytes())
