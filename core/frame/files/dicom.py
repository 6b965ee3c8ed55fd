"""A volume from a folder of single-slice DICOM files. No patient attribute is read."""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom.errors import InvalidDicomError

from frame.errors import InputError
from frame.files.limits import NO_VOXEL_SIZE, check_size
from frame.geometry import affine
from frame.image import Image

_TAGS = [
    "SeriesInstanceUID", "SeriesNumber", "SOPInstanceUID", "Modality", "ImageType", "ImagePositionPatient",
    "ImageOrientationPatient", "PixelSpacing", "SliceThickness", "Rows", "Columns", "NumberOfFrames",
    "RescaleSlope", "RescaleIntercept",
]  # fmt: skip
# How far a slice may lie from an even stack, as a share of the step: positions are often rounded.
_POSITION_TOLERANCE = 0.1
_FEWEST_SLICES = 4


@dataclass(frozen=True)
class _Slice:
    path: Path
    header: pydicom.Dataset
    position: np.ndarray
    orientation: np.ndarray


def read_series(folder: Path, number: int | None, needs_spacing: bool) -> Image:
    with warnings.catch_warnings():
        # pydicom's warnings quote the values of attributes.
        warnings.simplefilter("ignore")
        slices = _choose(_stacks(folder), number)
        first = slices[0].header
        check_size((first.Columns, first.Rows, len(slices)))
        normal = np.cross(*slices[0].orientation)
        slices.sort(key=lambda one: one.position @ normal)
        matrix = _placement(slices, needs_spacing)
        thickness = float(first.get("SliceThickness") or 0)
        return Image(_voxels(slices), matrix, first.get("Modality") or None, thickness or None)


def _stacks(folder: Path) -> list[list[_Slice]]:
    """The slices under `folder`, grouped by series, size and orientation."""
    stacks: dict[tuple[object, ...], dict[object, _Slice]] = defaultdict(dict)
    multiframe = False
    for path in sorted(folder.rglob("*")):
        if not path.is_file():
            continue
        try:
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=_TAGS)
            multiframe |= int(header.get("NumberOfFrames") or 1) > 1
            if int(header.get("NumberOfFrames") or 1) > 1 or "LOCALIZER" in (header.get("ImageType") or ()):
                continue
            position = np.array(header.ImagePositionPatient, float).reshape(3)
            orientation = np.array(header.ImageOrientationPatient, float).reshape(2, 3)
            key = (
                header.get("SeriesInstanceUID"),
                header.Rows,
                header.Columns,
                *orientation.round(2).ravel(),
            )
        except (InvalidDicomError, AttributeError):
            continue  # not DICOM, or no slice of a volume
        except Exception as error:
            raise InputError("A DICOM file in the folder is damaged or cannot be opened.") from error
        # A second copy of a file is the same slice.
        stacks[key][header.get("SOPInstanceUID"), *position] = _Slice(path, header, position, orientation)
    found = [list(stack.values()) for stack in stacks.values() if len(stack) >= _FEWEST_SLICES]
    if not found and multiframe:
        raise InputError("Multi-frame DICOM cannot be read. Convert it to NIfTI, for example with dcm2niix.")
    if not found:
        raise InputError(f"The folder holds no DICOM series of {_FEWEST_SLICES} or more slices.")
    return found


def _choose(stacks: list[list[_Slice]], number: int | None) -> list[_Slice]:
    chosen = [stack for stack in stacks if number is None or stack[0].header.get("SeriesNumber") == number]
    if len(chosen) == 1:
        return chosen[0]
    listing = "; ".join(f"number {stack[0].header.get('SeriesNumber')}, {len(stack)} slices" for stack in stacks)
    if number is not None and chosen:
        raise InputError(
            f"Several series have the number {number} ({listing}). Put the one you want in its own folder."
        )
    problem = "The folder holds several series" if number is None else f"There is no series {number}"
    raise InputError(f"{problem}. Choose one with --series: {listing}.")


def _placement(slices: list[_Slice], needs_spacing: bool) -> np.ndarray:
    """From the slices' positions, so that a tilted gantry gets its true, sheared geometry."""
    positions = np.array([one.position for one in slices])
    step = (positions[-1] - positions[0]) / (len(slices) - 1)
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if gaps.min() < 1e-3:
        raise InputError(
            "Several slices lie at one position, as in a series of several cardiac phases. "
            "Put the slices of one phase in their own folder."
        )
    astray = np.linalg.norm(positions - positions[0] - np.arange(len(slices))[:, None] * step, axis=1)
    if astray.max() > _POSITION_TOLERANCE * np.linalg.norm(step):
        raise InputError(
            f"The slices are unevenly spaced ({gaps.min():.2f} to {gaps.max():.2f} mm apart), so some may be "
            "missing. Export the whole series again, or resample it to even slices."
        )
    spacings = {tuple(np.array(one.header.get("PixelSpacing") or (), float).ravel().round(4)) for one in slices}
    if len(spacings) > 1:
        raise InputError("The slices of the series differ in their pixel size.")
    stated = np.size(slices[0].header.get("PixelSpacing") or ()) == 2
    if needs_spacing and not stated:
        raise InputError(NO_VOXEL_SIZE)
    between_rows, between_columns = np.array(slices[0].header.PixelSpacing if stated else (1, 1), float)
    along_row, along_column = slices[0].orientation
    return affine(np.column_stack([along_row * between_columns, along_column * between_rows, step]), positions[0])


def _voxels(slices: list[_Slice]) -> np.ndarray:
    """In the modality's units; as 16-bit integers for as long as they fit."""
    volume: np.ndarray = np.empty((len(slices), slices[0].header.Rows, slices[0].header.Columns), np.int16)
    for index, one in enumerate(slices):
        try:
            slope, intercept = (
                float(one.header.get("RescaleSlope") or 1),
                float(one.header.get("RescaleIntercept") or 0),
            )
            plane = _stored_values(one).reshape(volume.shape[1:]).astype(np.float32) * slope + intercept
        except Exception as error:
            raise InputError(f"Slice {index + 1} of the series is damaged, cut short or not greyscale.") from error
        if volume.dtype == np.int16 and (slope % 1 or intercept % 1 or max(-plane.min(), plane.max()) > 32767):
            volume = volume.astype(np.float32)
        volume[index] = plane
    return volume


def _stored_values(one: _Slice) -> np.ndarray:
    if pydicom.pixels.get_decoder(one.header.file_meta.TransferSyntaxUID).is_available:
        return pydicom.pixels.pixel_array(one.path)
    # SimpleITK has the codecs for which pydicom needs plugins. It applies the rescale itself.
    import SimpleITK

    values = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(str(one.path), imageIO="GDCMImageIO")).astype(float)
    return np.rint(
        (values - float(one.header.get("RescaleIntercept") or 0)) / float(one.header.get("RescaleSlope") or 1)
    )
