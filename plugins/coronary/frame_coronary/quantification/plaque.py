"""The plaque around a lesion, from the scan."""

from dataclasses import dataclass

import numpy as np

from frame import Image
from frame.geometry import arc_length, rotation_minimising_frames
from frame_coronary.quantification.branches import STEP_MM, smoothed
from frame_coronary.quantification.lesions import Disease, Lesion
from frame_coronary.quantification.wall import COMPASS, Wall

LEAST_CONTRAST_HU = 110.0
# Calcium is brighter than this, and than the lumen by a margin or by so many times its noise.
_CALCIUM_HU, _OVER_LUMEN_HU, _NOISES = 350.0, 100.0, 3.0
# How far outside the reference lumen calcium is looked for.
_WALL_MM = 1.2
_RING_MM = 0.1
_AROUND_MM = 15.0


@dataclass(frozen=True)
class Plaque:
    """Volumes in cubic millimetres, and the HU above which a voxel counted as calcium."""

    calcified: float
    non_calcified: float
    threshold: float


def plaque_of(lesion: Lesion, disease: Disease, wall: Wall, scan: Image) -> Plaque | None:
    """None if the lumen beside the lesion shows no contrast, or the scan does not reach it.

    Soft plaque cannot be told from blurred lumen by its value, so it is what fills the reference lumen and is
    neither blood nor calcium.
    """
    tree = disease.tree
    route = tree.through(tree.branch_of[lesion.throat])
    inside = np.isin(route, lesion.extent)
    reached = tree.from_root[route]
    route = route[(reached > reached[inside][0] - _AROUND_MM) & (reached < reached[inside][-1] + _AROUND_MM)]
    inside = np.isin(route, lesion.extent)
    lumen = scan.sample(tree.points[route if inside.all() else route[~inside]])
    if np.isnan(lumen).mean() > 0.5 or np.nanmedian(lumen) < LEAST_CONTRAST_HU:
        return None
    level, spread = np.nanpercentile(lumen, 70), np.nanmedian(np.abs(lumen - np.nanmedian(lumen)))
    threshold = float(max(_CALCIUM_HU, level + max(_OVER_LUMEN_HU, min(_NOISES * 1.48 * spread, 2 * _OVER_LUMEN_HU))))

    points, reference = tree.points[route], disease.reference[route]
    frames = rotation_minimising_frames(points)[inside]
    # The healthy vessel's axis runs on where an eccentric plaque pushes the lumen aside.
    axis = smoothed(points, np.where(inside, 0.0 if (~inside).sum() > 8 else 1.0, 1.0), 1 / STEP_MM, order=3)[inside]
    lengths = np.gradient(arc_length(points))[inside]
    points, reference, radii = points[inside], reference[inside], disease.radii[route][inside]
    aside = np.einsum("nd,ndk->nk", axis - points, frames[..., :2])
    aside *= np.clip((reference - radii) / np.maximum(np.linalg.norm(aside, axis=1), 1e-9), 0, 1)[:, None]

    rings = np.arange(_RING_MM / 2, 2 * reference.max() + _WALL_MM, _RING_MM)
    plane = rings[:, None, None] * COMPASS
    values = scan.sample(points[:, None, None] + np.einsum("rak,ndk->nrad", plane, frames[..., :2]))
    volumes = lengths[:, None, None] * (rings * _RING_MM * 2 * np.pi / len(COMPASS))[:, None]
    depth = reference[:, None, None] - np.linalg.norm(plane - aside[:, None, None], axis=-1)
    calcium = (values > threshold) & (depth > -_WALL_MM)
    blood = rings[:, None] < np.nan_to_num(wall.sections(points, frames, 3 * reference).rays)[:, None]
    lost = float(lengths @ (np.pi * np.maximum(reference**2 - radii**2, 0)))
    soft = lost - float((volumes * (calcium & (depth > 0) & ~blood)).sum())
    return Plaque(float((volumes * calcium).sum()), max(soft, 0.0), threshold)
