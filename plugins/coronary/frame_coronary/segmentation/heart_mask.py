"""The region between the lungs, slice by slice (Wang 2011, section 3.2.1)."""

import numpy as np
from scipy import ndimage

_LUNG_HU = -450
_RAYS = 72
_LONGEST_MM, _ARC_MARGIN_MM = 110.0, 12.0


def heart_mask(values: np.ndarray, voxel_mm: float, centre: np.ndarray) -> np.ndarray:
    """For axial [z, y, x] `values` with the heart about the (x, y) index `centre`.

    Seen from the middle of a slice, the lungs bound the heart on both sides. Each gap between them is closed by an
    arc through its two critical points, the last ones of each lung, since a straight line would cut the arteries.
    """
    lungs = ndimage.binary_closing(np.pad(values < _LUNG_HU, ((0, 0), (3, 3), (3, 3)), "edge"), np.ones((1, 3, 3)), 2)
    y, x = np.indices(values.shape[1:])
    angles, steps = np.arange(_RAYS) * 2 * np.pi / _RAYS, np.arange(1, _LONGEST_MM / voxel_mm)
    spokes = np.array([np.sin(angles), np.cos(angles)])[..., None] * steps
    mask = np.zeros(values.shape, bool)
    for plane, lung in zip(mask, lungs[:, 3:-3, 3:-3], strict=True):
        depth = np.minimum(ndimage.distance_transform_edt(~lung), 40 / voxel_mm)
        middle = np.unravel_index((depth - 0.6 * np.hypot(x - centre[0], y - centre[1])).argmax(), lung.shape)
        hits = ndimage.map_coordinates(lung, spokes + np.reshape(middle, (2, 1, 1)), order=0)
        bounded, reach = hits.any(axis=1), np.full(_RAYS, steps[-1])
        if bounded.mean() > 0.25:
            found = steps[hits.argmax(axis=1)]
            arc = np.interp(angles, angles[bounded], found[bounded], period=2 * np.pi)
            reach = np.where(bounded, found, np.maximum(arc, np.median(found[bounded])) + _ARC_MARGIN_MM / voxel_mm)
        reach = ndimage.maximum_filter1d(reach, 3, mode="wrap")
        down, across = y - middle[0], x - middle[1]
        plane[:] = np.hypot(down, across) <= np.interp(np.arctan2(down, across), angles, reach, period=2 * np.pi)
        plane &= ~lung
    return ndimage.maximum_filter1d(mask, 2 * int(6 / voxel_mm) + 1, axis=0) & ~lungs[:, 3:-3, 3:-3]
