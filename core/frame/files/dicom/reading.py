"""One image from a DICOM export."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from frame.errors import InputError
from frame.files.dicom.exports import files_of
from frame.files.dicom.pixels import read_voxels
from frame.files.dicom.slices import DAMAGED, UNPLACED, Contents, Slice, read_slices
from frame.files.dicom.stacking import Stack, resampled, skips_numbers, stack
from frame.files.dicom.volumes import Volume, find_volumes
from frame.files.limits import NO_VOXEL_SIZE, check_size
from frame.image import Image

# The maps of spectral CT that are not Hounsfield units.
_OTHER_UNITS = ("MGML", "Z_EFF", "ED", "EDW", "PCT", "HU_MOD", "OD")


@dataclass(frozen=True)
class Source:
    """The slices that an image was made of, and the index of each along its z axis."""

    slices: list[Slice]
    places: np.ndarray


def survey(export: Path) -> tuple[list[Volume], Contents]:
    # pydicom's warnings quote the values of attributes.
    with warnings.catch_warnings(action="ignore"):
        contents = read_slices(files_of(export))
        return find_volumes(contents), contents


def read_series(export: Path, series: int | None, phase: float | None, needs_spacing: bool) -> Image:
    volumes, contents = survey(export)
    if not volumes:
        raise InputError(why_no_volume(export, contents))
    volume = _choose(volumes, series, phase)
    grid = placed(volume)
    if needs_spacing and not grid.has_pixel_size:
        raise InputError(NO_VOXEL_SIZE)
    with warnings.catch_warnings(action="ignore"):
        voxels = read_voxels(volume.slices)
    notes, flags = remarks(volume, grid)
    if damaged := contents.passed_over[DAMAGED]:
        notes += (f"{damaged} damaged or empty file(s) in the export were passed over.",)
    thickness = max(one.number("SliceThickness") or 0 for one in volume.slices)
    return Image(
        voxels if grid.even else resampled(voxels, grid.places, grid.depth),
        grid.affine,
        modality(volume),
        float(thickness if grid.even else max(thickness, grid.gaps_mm.max())) or None,
        volume.gated,
        volume.phase,
        source=Source(volume.slices, grid.places),
        notes=notes,
        flags=flags,
    )


def placed(volume: Volume) -> Stack:
    if len(volume.slices) < 2 or volume.problem:
        check_size((*volume.slices[0].shape[::-1], len(volume.slices)))
        raise InputError(str(volume.problem))
    if len({"RescaleIntercept" in one.attributes for one in volume.slices}) > 1 and modality(volume) == "CT":
        raise InputError("Some slices lack the rescale intercept that the others have. Export the series again.")
    return stack(volume.slices)


def modality(volume: Volume) -> str | None:
    stated, unit = (volume.slices[0].attributes.get(name, (None,))[0] for name in ("Modality", "RescaleType"))
    return f"CT in {unit}, not Hounsfield units" if stated == "CT" and unit in _OTHER_UNITS else stated or None


def remarks(volume: Volume, grid: Stack) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Notes, and reasons for review."""
    notes, flags, gaps = [], [], grid.gaps_mm
    if not grid.even:
        notes.append(
            f"The slices lie {gaps.min():.2f} to {gaps.max():.2f} mm apart, and were resampled at their true "
            f"positions to {np.linalg.norm(grid.affine[:3, 2]):.2f} mm."
        )
    thickness = np.array([one.number("SliceThickness") or np.inf for one in volume.slices])
    unseen = (gaps > 1.5 * np.maximum(thickness[1:], thickness[:-1])) & (skips_numbers(volume.slices) == 1)
    if unseen.any():
        flags.append(f"Slices seem to be missing: their numbers skip, and gaps reach {gaps[unseen].max():.2f} mm.")
    phases = [one.phase for one in volume.slices if one.phase is not None]
    if volume.phase is None and len(set(phases)) > 1:
        flags.append(f"The slices come from different cardiac phases, {min(phases):g} to {max(phases):g} %.")
    return tuple(notes), tuple(flags)


def why_no_volume(export: Path, contents: Contents) -> str:
    kinds = +contents.passed_over
    if export.is_file() and export.suffix.lower() != ".zip" and set(kinds) == {"single images"}:
        return "The file is a single DICOM slice. Give the folder of its series."
    listing = ", ".join(f"{kind}: {count}" for kind, count in kinds.items()) or "none"
    hint = (
        "Images need a position and an orientation; export the original series, not a secondary capture."
        if UNPLACED in kinds
        else "Give a folder or zip with a whole series, or name a NIfTI, NRRD, MHA or zip file itself."
    )
    return f"The input holds no DICOM volume. Its files: {listing}. {hint}"


def _choose(volumes: list[Volume], series: int | None, phase: float | None) -> Volume:
    chosen = [volume for volume in volumes if series in (None, volume.number)]
    if not chosen:
        raise InputError(f"There is no series {series}. Choose one with --series: {_listing(volumes)}.")
    if phase is not None:
        distances = [np.inf if volume.phase is None else abs(volume.phase - phase) for volume in chosen]
        # 0.4 is a fraction that was meant as 40 %, and must not pass for the phase at 0 %.
        if not min(distances) <= (0 if phase < 1 else 0.5):
            raise InputError(f"There is no phase at {phase:g} % for --phase. The input holds: {_listing(chosen)}.")
        chosen = [volume for volume, distance in zip(chosen, distances, strict=True) if distance == min(distances)]
    if len({volume.number for volume in chosen}) > 1:
        raise InputError(
            f"The input holds several series. Choose one with --series: {_listing(chosen)}. `frame inspect` shows more."
        )
    if len(chosen) > 1:
        raise InputError(f"The series holds several cardiac phases. Choose one with --phase: {_phases(chosen)}.")
    return chosen[0]


def _listing(volumes: list[Volume]) -> str:
    """Without descriptions, which are free text and may name the patient."""
    entries = []
    for number in dict.fromkeys(volume.number for volume in volumes):
        own = [volume for volume in volumes if volume.number == number]
        phases = "" if own[0].phase is None else f" at {_phases(own)}"
        entries.append(f"number {number}, {len(own[0].slices)} slices{phases}")
    return "; ".join(entries)


def _phases(volumes: Iterable[Volume]) -> str:
    return ", ".join(f"{volume.phase:g}" for volume in volumes) + " %"
