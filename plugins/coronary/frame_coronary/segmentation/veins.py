"""Where a traced artery has become another vessel. Left in, the place would be measured as a stenosis."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from frame import Image
from frame.geometry import unit
from frame_coronary.segmentation.skeleton import widest_allowed
from frame_coronary.segmentation.tubes import Tube

_SOFT_TISSUE_HU, _FAT_BELOW_HU, _DIMMEST = 40.0, 70.0, 0.62
# In sections: the stretch over which an artery must taper, that on each side of a throat, and a throat's own half.
_TAPER, _FLANK, _THROAT = 90, 38, 5
# A throat is this share of both flanks, or less. Past a stenosis, the lumen is no darker or wider than these shares.
_NARROW, _DARKER, _WIDER = 0.72, 0.83, 1.15
# Bends at a throat: one that is no turn, the sharpest in a stenosis, and the same where a branch leaves.
_STRAIGHT_DEGREES, _BEND_DEGREES, _ORIGIN_DEGREES = 38, 60, 95
_UNSEEN_MM = 0.15
_AROUND, _RING_MM, _LUNG_HU = np.arange(12) * np.pi / 6, 2.2, -400
# In a coarser scan, blur joins vessels to chambers and makes throats where there are none.
SHARP_MM = 0.8
# A path does not stray from an artery of this radius, so a throat in one is never doubted.
_SURE_MM = 1.15


def arterial_length(tube: Tube, upstream: Tube | None, image: Image, blood_hu: float, widest: float) -> int:
    """How many sections, from the start, are an artery. `upstream` is its parent as far as the branching.

    A vein is darker than blur can make an artery of its size, or is wider than all that feeds it.
    """
    parts = [upstream, tube] if upstream else [tube]
    points, radii = np.vstack([one.points for one in parts]), np.concatenate([one.radii for one in parts])
    blur, first = 0.25 + 0.55 * image.coarsest_mm, len(radii) - len(tube.radii)
    surroundings = np.exp(-0.5 * (radii.clip(0.05) / blur) ** 2)
    expected = (blood_hu - _SOFT_TISSUE_HU) * (1 - surroundings)
    enhancement = image.sample(points, blood_hu) - _SOFT_TISSUE_HU
    bright = (enhancement > _DIMMEST * expected - 10 - _FAT_BELOW_HU * surroundings)[first:]
    tapering = tube.radii < widest_allowed(tube.radii, _TAPER).clip(max=widest)
    arterial = bright & tapering
    if image.coarsest_mm > SHARP_MM:
        arterial &= _on_the_heart(tube, image, blood_hu)
        crossing = int(np.append(tube.radii[2 * _THROAT :] < 2 * _UNSEEN_MM, True).argmax()) + 2 * _THROAT
    else:
        crossing = _first_crossing(points, radii, enhancement / expected, first) - first
    votes = np.where(arterial, 1.0, -1.5) * np.clip(tube.radii / 0.7 - 0.5, 0.02, 1)
    return int(np.r_[0, np.cumsum(votes[:crossing])].argmax())


def _on_the_heart(tube: Tube, image: Image, blood_hu: float) -> np.ndarray:
    """Whether under half of a ring around each section is lung, and under half is a pool of blood."""
    spokes = tube.frames[..., :2] @ np.array([np.cos(_AROUND), np.sin(_AROUND)])
    ring = image.sample(tube.points[:, None] + (tube.radii[:, None, None] + _RING_MM) * spokes.transpose(0, 2, 1), 0)
    return ((ring < _LUNG_HU).mean(axis=1) < 0.5) & ((ring > 0.7 * blood_hu).mean(axis=1) < 0.5)


def _first_crossing(points: np.ndarray, radii: np.ndarray, filling: np.ndarray, first: int) -> int:
    """Beyond a stenosis an artery goes on as it came. Beyond the contact of two vessels it does not."""
    for at in np.flatnonzero(radii == minimum_filter1d(radii, 2 * _THROAT + 1)):
        if at < max(first, 2 * _THROAT if first else _FLANK) or at > len(radii) - _THROAT - 2:
            continue
        before, after = slice(max(at - _FLANK, 0), at - _THROAT), slice(at + _THROAT, at + _FLANK)
        coming, going = np.quantile(radii[before], 0.75), np.quantile(radii[after], 0.75)
        if radii[at] > _NARROW * min(coming, going) or (coming > _SURE_MM and not (first and at < first + 3 * _THROAT)):
            continue
        headings = unit(np.diff(points[at - 2 * _THROAT : at + 2 * _THROAT + 1 : 2], axis=0))
        bend = np.degrees(np.arccos((headings @ headings.T).min().clip(-1, 1)))
        changed = np.median(filling[after]) < _DARKER * np.median(filling[before]) or going > _WIDER * coming
        if (changed or radii[at] < _UNSEEN_MM) and bend > _STRAIGHT_DEGREES:
            return int(at)
        if radii[at] < 3 * _UNSEEN_MM and bend > (_ORIGIN_DEGREES if at < first + 2 * _THROAT else _BEND_DEGREES):
            return int(at)
    return len(radii)
