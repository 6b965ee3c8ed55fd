"""A wall unrolled: at each point of its rings, the profile of the stack across it."""

from dataclasses import dataclass

import numpy as np

from frame import Image
from frame_lymphatic.rings import mean_radius, normals_of, steps
from frame_lymphatic.sampling import profiles

BINS = 56
FEATURES = BINS + BINS // 8 + 6
# Bins are one unit wide at the wall and widen away from it, so that one network sees thin and thick walls.
_GROWTH = 0.078
_UNITS_A_RADIUS, _FINEST_UNIT = 110, 0.65
# Where each tap lies in its cell: around, along and across. The first 2, 4 or 8 are each spread evenly.
_TAPS = np.array([[1, 1, 1], [5, 5, 5], [3, 7, 7], [7, 3, 3], [0, 4, 6], [4, 0, 2], [2, 2, 4], [6, 6, 0]]) / 8


@dataclass(frozen=True)
class Strips:
    """`features` are (rows, ANGLES, FEATURES), and `unit` is the millimetres in which the network counts."""

    features: np.ndarray
    normals: np.ndarray
    unit: float


def unit_for(radius: float, image: Image) -> float:
    return max(radius / _UNITS_A_RADIUS, _FINEST_UNIT * float(image.spacing.min()))


def unroll(image: Image, rings: np.ndarray, outer: bool, unit: float) -> Strips:
    """Nothing in the features depends on the stack's range of values, or on the order of its axes."""
    from scipy.ndimage import uniform_filter

    normals, (around, along) = normals_of(rings), steps(rings)
    radius = mean_radius(rings)
    cell = unit * np.linalg.norm(np.cross(around, along), axis=-1).mean() / image.spacing.prod()
    taps = _TAPS[: 2 if cell < 3 else 4 if cell < 30 else 8]
    taps = taps - taps.mean(axis=0)
    depths = unit * np.sinh(_GROWTH * (np.arange(BINS) - (BINS - 1) / 2 + taps[:, 2:])) / _GROWTH
    spread = taps[:, :1] * around[:, :, None] + taps[:, 1:2] * along[:, :, None]
    values = profiles(image, rings, normals, depths, spread)

    inside = ~np.isnan(values)
    some = values[::2, ::5][inside[::2, ::5]]
    floor, top = np.quantile(some, [0.15, 0.97]) if len(some) else (0, 1)
    values = np.where(inside, (values - np.float32(floor)) / np.float32(max(top - floor, 1e-30)), np.float32(0))
    middle = values[..., BINS // 8 : -BINS // 8]
    peaks = (middle[..., ::2] + middle[..., 1::2]).max(axis=-1).clip(0, 3) / 2
    brightness = uniform_filter(peaks, (3, 5), mode=("nearest", "wrap")) + np.float32(0.05)

    voxel = np.linalg.norm(normals @ image.affine[:3, :3], axis=-1)
    features = np.empty((*rings.shape[:2], FEATURES), np.float32)
    features[..., :BINS] = 2 * np.minimum(values / brightness[..., None], 4) - 0.5
    features[..., BINS:-6] = ~inside[..., 3::8]
    features[..., -6] = np.log(brightness) + 0.5
    features[..., -5] = np.log(voxel / unit) - 0.5
    features[..., -4] = np.log(image.spacing.min() / unit)
    features[..., -3] = np.log(radius / unit / 50)
    features[..., -2] = 1 if outer else -1
    features[..., -1] = ~inside[..., BINS // 2]
    return Strips(features, normals, unit)
