"""Wide tubes of blood that run on from known arteries. The finder doubts one that is unlike those it has seen."""

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from frame import Image
from frame.geometry import touching_voxels
from frame_coronary.segmentation.origin import Origin

_SOFT_TISSUE_HU = 40.0
# Shares of the aorta's enhancement. Veins are darker, and calcium is brighter.
_LEAST, _MOST = 0.62, 1.3
# No artery fills a cube of this side, so what does is a chamber or a great vessel.
_POOL_MM = 6.0
_HEAT, _RIDGE_STEPS = 0.55, 3


def wide_tubes(values: Image, known: np.ndarray, origin: Origin) -> tuple[np.ndarray, np.ndarray]:
    """The [z, y, x] indices of the voxels that are joined to the points `known`, and a heat that peaks on the axis."""
    smooth = ndimage.uniform_filter(values.array, 3)
    least, most = _SOFT_TISSUE_HU + np.array([_LEAST, _MOST], np.float32) * (origin.blood_hu - _SOFT_TISSUE_HU)
    blood = smooth > least
    side = round(_POOL_MM / values.spacing[0] / 2) | 1
    pools = ndimage.maximum_filter(ndimage.minimum_filter(blood[::2, ::2, ::2], side), side + 2)
    pools = pools.repeat(2, 0).repeat(2, 1).repeat(2, 2)[tuple(map(slice, blood.shape))]
    pieces = ndimage.label(blood & ~pools & (smooth < most))[0]
    seeds = np.rint(values.index(known[origin.height(known) > 3])).clip(0, values.shape - 1).astype(int)
    joined = np.zeros(pieces.max() + 1, bool)
    joined[pieces[tuple(seeds.T[::-1])]], joined[0] = True, False
    index = np.argwhere(joined[pieces])
    around = (index[:, None] + np.vstack([np.eye(3), -np.eye(3)]).astype(int)).reshape(-1, 3)
    around = around.clip(0, np.array(blood.shape) - 1)
    depth = cKDTree(around[~blood[tuple(around.T)]]).query(index, distance_upper_bound=9)[0].clip(max=9)
    deepest, (first, second) = depth.copy(), touching_voxels(index[:, ::-1])
    for _ in range(_RIDGE_STEPS):
        np.maximum.at(deepest, np.r_[first, second], deepest[np.r_[second, first]])
    tubular = (deepest > 1.4) & (deepest * values.spacing[0] < 0.6 * _POOL_MM)
    return index, _HEAT * (depth / deepest) ** 3 * tubular
