"""Images from files, SimpleITK objects and arrays, all turned into LPS millimetres."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from frame.errors import InputError
from frame.files import itk
from frame.files.limits import check_size
from frame.geometry import affine
from frame.image import Image

if TYPE_CHECKING:
    import SimpleITK

IMAGE_SUFFIXES = (".nii", ".nii.gz", *itk.FORMATS)


def read_image(
    source: "str | Path | np.ndarray | SimpleITK.Image | Image",
    spacing: ArrayLike | None = None,
    series: int | None = None,
    phase: float | None = None,
    channel: int | None = None,
) -> Image:
    """An image from a DICOM folder, a NIfTI, NRRD or MHA file, a SimpleITK image or an array.

    An array is indexed [z, y, x] along S, P and L, as SimpleITK gives it, and needs its `spacing` as
    (x, y, z) in mm. With a file, `spacing` replaces the file's own. `series` picks one DICOM series by number,
    `phase` a cardiac phase by its percentage of the cycle, and `channel` a microscope's channel.
    """
    voxel = None if spacing is None else voxel_size(spacing)
    if isinstance(source, np.ndarray):
        if voxel is None:
            raise InputError("An array has no voxel size. Give spacing=(x, y, z) in mm.")
        image = Image(source, np.eye(4))
    elif isinstance(source, str | Path):
        image = _read_path(Path(source), series, needs_spacing=voxel is None)
    elif isinstance(source, Image):
        image = source
    elif hasattr(source, "GetDirection"):
        image = itk.from_itk(source)
    else:
        raise InputError(f"An image is a path, a SimpleITK image or an array, not a {type(source).__name__}.")
    if voxel is not None:
        image = replace(image, affine=image.affine @ affine(voxel / image.spacing))
    return _checked(image)


def voxel_size(spacing: Any) -> np.ndarray:
    try:
        voxel = np.array(spacing, float).reshape(3)
        if np.isfinite(voxel).all() and (voxel > 0).all():
            return voxel
    except (TypeError, ValueError):
        pass
    raise InputError("The spacing must be three positive numbers, such as 0.7,0.7,1.25.")


def _read_path(path: Path, series: int | None, needs_spacing: bool) -> Image:
    if not path.exists():
        raise InputError("The input does not exist. Check its path.")
    if path.is_dir():
        from frame.files.dicom import read_series

        return read_series(path, series, needs_spacing)
    name = path.name.lower()
    if name.endswith((".nii", ".nii.gz")):
        from frame.files.nifti import read_nifti

        return read_nifti(path, needs_spacing)
    if name.endswith(tuple(itk.FORMATS)):
        return itk.read_itk(path, needs_spacing)
    raise InputError("The input must be a DICOM folder (not one of its files) or a .nii, .nii.gz, .nrrd or .mha file.")


def _checked(image: Image) -> Image:
    array = image.array
    check_size(array.shape[::-1])
    if array.dtype.kind not in "biuf":
        raise InputError(f"The voxels must be real numbers, not {array.dtype}.")
    if not np.isfinite(image.affine).all() or abs(np.linalg.det(image.affine)) <= 0.1 * image.spacing.prod():
        raise InputError("The image's voxel size or orientation is not valid.")
    if array.dtype.kind == "f" and not (np.isfinite(array.min()) and np.isfinite(array.max())):
        # Such voxels are padding, so they get the lowest value that there is.
        finite = np.isfinite(array)
        if not finite.any():
            raise InputError("The image holds no finite value.")
        array = np.where(finite, array, array.min(where=finite, initial=np.inf))
        return replace(image, array=array)
    return image
