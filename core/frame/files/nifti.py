"""NIfTI files, whose coordinates are RAS."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip, isal_zlib
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from frame.errors import InputError
from frame.files.limits import NO_VOXEL_SIZE, check_size
from frame.geometry import RAS_LPS, affine
from frame.image import Image

_MM_IN_UNIT_CODE = {1: 1000.0, 3: 1e-3}
_NIFTI2_HEADER_BYTES = 540
_DAMAGE: tuple[Any, ...] = (OSError, EOFError, KeyError, ValueError, isal_zlib.error, HeaderDataError, WrapStructError)


def read_nifti(path: Path, needs_spacing: bool) -> Image:
    opener: Any = igzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            header = _header(file.read(_NIFTI2_HEADER_BYTES))
            shape = header.get_data_shape()
            check_size(shape[:3] if set(shape[3:]) == {1} else shape)
            matrix = _placement(header, needs_spacing)
            file.seek(max(header.get_data_offset(), header.single_vox_offset))
            array = np.empty(shape[2::-1], header.get_data_dtype())
            if file.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
                raise EOFError
            file.read(1)  # reaching the end is what makes gzip verify its checksum
        slope, intercept = header.get_slope_inter()
    except _DAMAGE as error:
        raise InputError("The file cannot be read as NIfTI: it is damaged, cut short or another format.") from error
    if (slope, intercept) not in ((None, None), (1, 0)):
        array = array.astype(np.float32, copy=False)
        array *= slope
        array += intercept
    return Image(array.astype(array.dtype.newbyteorder("="), copy=False), matrix)


def _header(block: bytes) -> Any:
    """Unchecked, because nibabel's checks would silently turn a voxel size of 0 into 1."""
    for kind in (nibabel.Nifti1Header, nibabel.Nifti2Header):
        if kind.may_contain_header(block):
            return kind(block[: kind.sizeof_hdr], check=False)
    raise HeaderDataError("no NIfTI header")


def _placement(header: Any, needs_spacing: bool) -> np.ndarray:
    """The sform if there is one, else the qform. Where the two disagree, neither can be trusted."""
    stated = bool((header["pixdim"][1:4] != 0).all())
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    header["pixdim"][1:4] = np.abs(header["pixdim"][1:4]) if stated else 1
    sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
    if sform is None and not stated and needs_spacing:
        raise InputError(NO_VOXEL_SIZE)
    if sform is None and qform is None:
        raise InputError("The NIfTI file has neither a qform nor an sform, so left and right are unknown.")
    if sform is not None and qform is not None and stated and _disagree(sform, qform):
        raise InputError(
            "The NIfTI file's qform and sform give different voxel sizes or are mirror images. "
            "Keep the right one and set the other's code to 0."
        )
    to_mm = affine(_MM_IN_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0))
    return RAS_LPS @ to_mm @ (qform if sform is None else sform)


def _disagree(sform: np.ndarray, qform: np.ndarray) -> bool:
    """A shift or turn between them changes no measurement; another size or handedness does."""
    sizes = [np.linalg.norm(form[:3, :3], axis=0) for form in (sform, qform)]
    return not np.allclose(sizes[0], sizes[1], rtol=0.01) or np.linalg.det(sform) * np.linalg.det(qform) < 0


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
