"""Where a stack of slices lies, from their positions alone: slice numbers, thickness and tilt are not trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from frame.errors import InputError
from frame.files.dicom.slices import Slice
from frame.files.limits import check_size
from frame.geometry import affine

# A gap this many times its neighbours has room for another slice.
_WIDE = 1.5


@dataclass(frozen=True)
class Stack:
    """The even grid for a volume's slices. `places` is each slice's index on it, which is whole if they are `even`."""

    affine: np.ndarray
    places: np.ndarray
    even: bool
    gaps_mm: np.ndarray
    has_pixel_size: bool

    @property
    def depth(self) -> int:
        return int(self.places[-1] + 1e-3) + 1


def stack(slices: Sequence[Slice]) -> Stack:
    """`slices` are in order along their normal. A tilted gantry gets its true, sheared geometry."""
    rows, columns = slices[0].shape
    check_size((columns, rows, len(slices)))
    pixel = _pixel_size(slices)
    offsets = np.array([one.position for one in slices]) - slices[0].position
    direction = offsets[-1] / np.linalg.norm(offsets[-1])
    along = offsets @ direction
    gaps = np.diff(along)
    if np.linalg.norm(offsets - along[:, None] * direction, axis=1).max() > 0.5 * min(pixel or (1,)):
        raise InputError("The slices are shifted against each other, so they are not one stack. Export one range only.")
    _refuse_holes(slices, gaps)
    step, places = gaps.mean(), np.arange(len(slices), dtype=float)
    # Positions are often rounded, at worst to a tenth of a millimetre.
    even = bool(np.abs(along - places * step).max() <= np.clip(0.1, 0.1 * step, 0.25 * step))
    if not even:
        step, anchor = _finest_run(gaps)
        places = (along - along[anchor]) / step
        places -= np.ceil(places[0] - 1e-3)
    between_rows, between_columns = pixel or (1, 1)
    axes = np.column_stack([*(slices[0].directions * [[between_columns], [between_rows]]), step * direction])
    found = Stack(affine(axes, slices[0].position - places[0] * axes[:, 2]), places, even, gaps, pixel is not None)
    check_size((columns, rows, found.depth))
    return found


def resampled(voxels: np.ndarray, places: np.ndarray, depth: int) -> np.ndarray:
    """Linear between the two nearest slices."""
    volume = np.empty((depth, *voxels.shape[1:]), voxels.dtype)
    for index, source in enumerate(np.interp(np.arange(depth), places, np.arange(len(places)))):
        below = min(int(source), len(places) - 2)
        share = np.float32(source - below)
        plane = (1 - share) * voxels[below] + share * voxels[below + 1]
        volume[index] = plane if voxels.dtype.kind == "f" else np.rint(plane)
    return volume


def skips_numbers(slices: Sequence[Slice]) -> np.ndarray:
    """For each gap, whether the files' own count shows that no slice lay in it (0), skips (1) or is silent (nan)."""
    numbers = [one.number("InstanceNumber") if len(one.header.frames) == 1 else None for one in slices]
    steps = np.abs(np.diff(np.array(numbers, float)))
    return np.where(steps >= 1, steps > 1, np.nan)


def _pixel_size(slices: Sequence[Slice]) -> tuple[float, float] | None:
    sizes = {one.attributes.get("PixelSpacing", ()) for one in slices}
    stated = [size for size in sizes if len(size) == 2 and all(isinstance(mm, float) and mm > 0 for mm in size)]
    if stated and not np.allclose(stated, stated[0], rtol=2e-4, atol=0):
        raise InputError("The slices of the series differ in their pixel size. Export one reconstruction only.")
    return min(stated, default=None)


def _refuse_holes(slices: Sequence[Slice], gaps: np.ndarray) -> None:
    """Three or more wide gaps in a row are a change of spacing. Fewer are missing slices."""
    if len(gaps) < 2:
        return
    padded = np.pad(gaps, 2, mode="reflect")
    usual = sliding_window_view(sliding_window_view(padded, 3).min(axis=1), 3).max(axis=1)
    # Where two ranges meet, one gap may be narrow; that makes no hole of the gaps beside it.
    holes = (gaps > _WIDE * usual) & (gaps > 1.2 * np.sort(gaps)[min(2, len(gaps) // 2 - 1)])
    holes &= np.sum(np.abs(sliding_window_view(padded, 5) / gaps[:, None] - 1) < 0.1, axis=1) < 4
    # At either end, a new spacing may have had no room to show itself. There, the slices' numbers decide.
    holes[[0, -1]] &= skips_numbers(slices)[[0, -1]] != 0
    if holes.any():
        at = int(holes.argmax())
        raise InputError(
            f"Slices are missing: after slice {at + 1} of {len(slices)} comes a gap of {gaps[at]:.2f} mm, where "
            f"{usual[at]:.2f} mm is usual. Export or copy the whole series again."
        )


def _finest_run(gaps: np.ndarray) -> tuple[float, int]:
    """The smallest spacing that holds for three gaps in a row, and a slice there, so that those are kept exactly."""
    if len(gaps) >= 3:
        runs = sliding_window_view(gaps, 3)
        steady = np.flatnonzero(np.ptp(runs, axis=1) < 0.02 * runs.min(axis=1))
        if len(steady):
            first = int(steady[runs[steady].mean(axis=1).round(2).argmin()])
            return max(float(gaps[np.abs(gaps / gaps[first] - 1) < 0.02].mean()), float(gaps.mean()) / 10), first
    return max(float(np.median(gaps)), float(gaps.mean()) / 10), 0
