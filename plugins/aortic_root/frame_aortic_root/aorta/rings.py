"""Finding the lumen's outline in cross-sections of the aorta."""

from dataclasses import dataclass

import numpy as np

from frame import Image
from frame.geometry import peak_positions

AROUND = 32
ANGLES = np.linspace(0, 2 * np.pi, AROUND, endpoint=False)
SPOKES = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
# A radius function's waves: its mean, a shift, an oval, and a rounded triangle.
WAVES = np.column_stack([np.ones(AROUND), *(wave(k * ANGLES) for k in (1, 2, 3) for wave in (np.cos, np.sin))])

_STEP_MM = 0.5
_OFFSETS = np.arange(-9, 9.1, _STEP_MM)
_SOFT_TISSUE_HU, _PADDING_HU = 20.0, -1100.0


def _slope_filter(sigma_mm: float) -> np.ndarray:
    gaps = _OFFSETS[:, None] - _OFFSETS
    kernel = np.exp(-(gaps**2) / (2 * sigma_mm**2))
    return np.gradient(kernel / kernel.sum(axis=0), _STEP_MM, axis=1)


_SLOPE = _slope_filter(0.7)


@dataclass(frozen=True)
class Outlines:
    """For each section: the amounts of `WAVES`, the shares of its rays that agree and are in view, and its blood."""

    waves: np.ndarray
    support: np.ndarray
    in_view: np.ndarray
    blood: np.ndarray


def outlines(image: Image, centres: np.ndarray, axes: np.ndarray, expected: np.ndarray, leeway_mm: float) -> Outlines:
    """In the xy plane of each of `axes`, near the `expected` waves.

    Each ray's edge is its first steep fall from the blood's own value. What is brighter than blood, such as
    calcium or a vein full of contrast, counts as outside. A robust fit bridges the rays that find no edge.
    """
    radii = expected @ WAVES.T
    rays = np.einsum("ak,ndk->nad", SPOKES, axes[..., :2])
    reach = np.maximum(radii[..., None] + _OFFSETS, 0)
    values = image.sample(centres[:, None, None] + reach[..., None] * rays[:, :, None])
    values[values < _PADDING_HU] = np.nan
    in_view = np.isfinite(values[..., _OFFSETS <= 1.5]).all(axis=-1)
    values = np.nan_to_num(values)
    blood = np.median(values[..., _OFFSETS <= -4].reshape(len(values), -1), axis=1)[:, None, None]
    excess = (values - blood) / np.maximum(blood - _SOFT_TISSUE_HU, 50)
    likeness = np.clip(1 + np.minimum(excess, 0.1) - np.maximum(excess - 0.4, 0), -0.15, None)
    fall = np.maximum(-(likeness @ _SLOPE), 0)
    strayed = np.cumsum(np.clip(0.6 - likeness, 0, None), axis=-1) * _STEP_MM
    score = fall * np.exp(-strayed / 0.8 - _OFFSETS**2 / (2 * leeway_mm**2))
    edges = radii + _OFFSETS[0] + _STEP_MM * peak_positions(score.reshape(-1, len(_OFFSETS))).reshape(radii.shape)
    strength = np.clip(score.max(axis=-1) / 0.12, 0, 1) ** 2 * in_view
    stiffness = np.diag([3.0, 0.3, 0.3, 4, 4, 12, 12])
    weights, waves = strength, expected
    for tolerance in (2.5, 1.5, 1.0, 1.0):
        weighted = WAVES.T * weights[:, None]
        waves = np.linalg.solve(
            weighted @ WAVES + stiffness, weighted @ edges[..., None] + (expected @ stiffness)[..., None]
        )[..., 0]
        weights = strength / (1 + ((edges - waves @ WAVES.T) / tolerance) ** 4)
    return Outlines(waves, weights.mean(axis=1), in_view.mean(axis=1), blood[:, 0, 0])


def smoothed(values: np.ndarray, sigma: float) -> np.ndarray:
    """Each row from a parabola through its neighbours within about `sigma` rows, which keeps bends and ends."""
    gaps = np.arange(len(values)) - np.arange(len(values))[:, None]
    powers = gaps[..., None] ** np.arange(3.0)
    weighted = powers.transpose(0, 2, 1) * np.exp(-(gaps**2) / (2 * sigma**2))[:, None]
    return np.linalg.solve(weighted @ powers, weighted)[:, 0] @ values
