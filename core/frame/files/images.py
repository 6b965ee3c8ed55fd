"""Images from files, SimpleITK objects and arrays, all turned into LPS millimetres."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from frame.errors import FrameError, InputError
from frame.files import itk
from frame.files.formats import ITK_READERS, NIFTI_SUFFIXES, format_of
from frame.files.limits import check_size
from frame.files.microscopy import MICROSCOPY_SUFFIXES, read_microscopy
from frame.geometry import affine
from frame.image import Image
from frame.registry import registry

if TYPE_CHECKING:
    import SimpleITK

IMAGE_SUFFIXES = (*NIFTI_SUFFIXES, *ITK_READERS, *MICROSCOPY_SUFFIXES)
_CHOICES = {"dicom": ("series", "phase"), "microscopy": ("series", "channel")}


def read_image(
    source: "str | Path | np.ndarray | SimpleITK.Image | Image",
    spacing: ArrayLike | None = None,
    series: int | None = None,
    phase: float | None = None,
    channel: int | None = None,
) -> Image:
    """An image from a DICOM folder or zip, a NIfTI, NRRD, MHA or microscope's file, a SimpleITK image or an array.

    An array is indexed [z, y, x] along S, P and L, as SimpleITK gives it, and needs its `spacing` as
    (x, y, z) in mm. With a file, `spacing` replaces the file's own. `series` picks one of several images by the
    number that `inspect` gives it, `phase` a cardiac phase by its percentage of the cycle, and `channel` a
    microscope's channel.
    """
    voxel = None if spacing is None else voxel_size(spacing)
    with readable():
        kind = format_of(Path(source)) if isinstance(source, str | Path) else "memory"
        for option, value in {"series": series, "phase": phase, "channel": channel}.items():
            if value is not None and option not in _CHOICES.get(kind, ()):
                raise InputError(f"This kind of input has no {option} to choose. Leave out --{option}.")
        if isinstance(source, str | Path):
            image = _read_path(Path(source), kind, voxel is None, series, phase, channel)
        else:
            image = _from_memory(source, needs_spacing=voxel is None)
        if voxel is not None and not np.allclose(voxel, image.spacing, rtol=1e-6, atol=0):
            # On another grid, it no longer lies on its source files.
            image = _placed(replace(image, source=None), image.affine @ affine(voxel / image.spacing))
        return _checked(image)


@contextmanager
def readable() -> Iterator[None]:
    """The failures that any reader can meet, in the user's terms and without the path, which may name a patient."""
    try:
        yield
    except MemoryError as error:
        raise InputError("The image does not fit in this machine's memory. Crop it, or use another.") from error
    except OSError as error:
        raise InputError(f"The input cannot be read: {error.strerror or type(error).__name__}.") from error


def voxel_size(spacing: Any) -> np.ndarray:
    try:
        voxel = np.array(spacing, float).reshape(3)
        if np.isfinite(voxel).all() and (voxel > 0).all():
            return voxel
    except (TypeError, ValueError):
        pass
    raise InputError("The spacing must be three positive numbers, such as 0.7,0.7,1.25.")


def _placed(image: Image, matrix: np.ndarray) -> Image:
    """A file's frames are read only when they are asked for, and stay so."""
    frames: Any = image.frames
    moved = frames.with_affine(matrix) if hasattr(frames, "with_affine") else [_placed(one, matrix) for one in frames]
    return replace(image, affine=matrix, frames=moved)


def _from_memory(source: Any, needs_spacing: bool) -> Image:
    if isinstance(source, np.ndarray):
        if needs_spacing:
            raise InputError("An array has no voxel size. Give spacing=(x, y, z) in mm.")
        return Image(source, np.eye(4))
    if isinstance(source, Image):
        return source
    if hasattr(source, "GetDirection"):
        return itk.from_itk(source)
    raise InputError(f"An image is a path, a SimpleITK image or an array, not a {type(source).__name__}.")


def _read_path(
    path: Path, kind: str, needs_spacing: bool, series: int | None, phase: float | None, channel: int | None
) -> Image:
    if kind == "dicom":
        from frame.files.dicom.reading import read_series

        return read_series(path, series, phase, needs_spacing)
    if kind == "nifti":
        from frame.files.nifti import read_nifti

        return read_nifti(path, needs_spacing)
    if kind == "microscopy":
        return read_microscopy(path, channel=channel, series=series, needs_spacing=needs_spacing)
    return itk.read_itk(path, needs_spacing) if kind == "itk" else _read_by_plugin(path, kind)


def _read_by_plugin(path: Path, suffix: str) -> Image:
    read, plugin = registry().load("reader", suffix)
    try:
        image = read(path)
    except (FrameError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"The plugin '{plugin.name}' cannot read the file: {type(error).__name__}: {error}") from error
    if not isinstance(image, Image):
        raise InputError(f"The {suffix} reader of the plugin '{plugin.name}' did not return a frame.Image.")
    return image


def _checked(image: Image) -> Image:
    array = image.array
    check_size(array.shape[::-1])
    if array.dtype.kind not in "biuf":
        raise InputError(f"The voxels must be real numbers, not {array.dtype}.")
    if not np.isfinite(image.affine).all() or abs(np.linalg.det(image.affine)) <= 0.1 * image.spacing.prod():
        raise InputError("The image's voxel size or orientation is not valid.")
    if array.dtype.kind == "f" and not (np.isfinite(array.min()) and np.isfinite(array.max())):
        return _made_finite(image)
    return image


def _made_finite(image: Image) -> Image:
    """A stray voxel that is not finite takes the mean of its neighbours. A region of them is padding, and so low."""
    finite = np.isfinite(image.array)
    if not finite.any():
        raise InputError("The image holds no finite value.")
    array = np.where(finite, image.array, image.array.min(where=finite, initial=np.inf))
    steps = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    for z in np.flatnonzero(~finite.all(axis=(1, 2))):
        # Only a voxel beside a finite one in its slice can have three finite neighbours.
        near = np.pad(finite[z], 1)
        y, x = np.nonzero(~finite[z] & (near[:-2, 1:-1] | near[2:, 1:-1] | near[1:-1, :-2] | near[1:-1, 2:]))
        index = np.clip(np.column_stack([np.full_like(y, z), y, x]) + steps[:, None], 0, np.array(array.shape) - 1)
        around = tuple(np.moveaxis(index, -1, 0))
        stray = (counts := finite[around].sum(axis=0)) >= 3
        array[z, y[stray], x[stray]] = (array[around] * finite[around]).sum(axis=0, dtype=float)[stray] / counts[stray]
    note = f"{finite.size - np.count_nonzero(finite):,} voxels were not finite, and were filled in."
    return replace(image, array=array, notes=(*image.notes, note))
