"""The vessel's outer edge in one cross-section, by dynamic programming in polar coordinates."""

from dataclasses import dataclass

import numpy as np

from frame import jit
from frame.geometry import basis
from frame_lymphatic.rings import ANGLES, THETA
from frame_lymphatic.sampling import profiles
from frame_lymphatic.smoothing import waves
from frame_lymphatic.tracking.overview import Overview

# Radii are sampled as multiples of the expected outline's.
_STEP = 0.03
_LOGS = _STEP * np.arange(-36, 31)
_EXPECTED = 36
_TAPS = np.array([[-0.12, -0.375], [-0.04, 0.125], [0.04, -0.125], [0.12, 0.375]])
_CIRCLE = np.column_stack([np.cos(THETA), np.sin(THETA)])
_WAVES, _ORDERS = waves(6)


@dataclass(frozen=True, eq=False)
class Outline:
    """`contrast` is how much brighter the wall is than both its sides at each angle, and NaN beyond the stack."""

    centre: np.ndarray
    frame: np.ndarray
    radii: np.ndarray
    contrast: np.ndarray

    @classmethod
    def circle(cls, centre: np.ndarray, direction: np.ndarray, radius: float) -> "Outline":
        return cls(centre, basis(direction), np.full(ANGLES, radius), np.zeros(ANGLES))

    @property
    def radius(self) -> float:
        return float(self.radii.mean())

    @property
    def spokes(self) -> np.ndarray:
        return _CIRCLE @ self.frame[:, :2].T

    @property
    def points(self) -> np.ndarray:
        return self.centre + self.radii[:, None] * self.spokes

    @property
    def seen(self) -> float:
        return float(np.isfinite(self.contrast).mean())

    @property
    def strength(self) -> float:
        """The contrast of the fainter part of the wall, so that a bright arc is no ring."""
        seen = np.sort(self.contrast[np.isfinite(self.contrast)])
        return float(seen[: 2 * len(seen) // 3].mean()) if len(seen) > 5 else 0.0

    def fitted(self, overview: Overview, leeway: float) -> "Outline":
        """The outline near this one. A change of `leeway` in a radius's logarithm costs as much as a gap."""
        from scipy.ndimage import gaussian_filter, maximum_filter1d

        spread, depths = _TAPS[:, :1] * self.radius * self.frame[:, 2], np.exp(_LOGS + _STEP * _TAPS[:, 1:])
        values = profiles(overview.image_for(self.radius), self.centre, self.points - self.centre, depths, spread)
        inside = ~np.isnan(values)
        blur, mode = (1.3, 0.9), ("wrap", "nearest")
        share = gaussian_filter(inside.astype(np.float32), blur, mode=mode)
        values = gaussian_filter(np.where(inside, values, 0), blur, mode=mode) / np.maximum(share, 1e-6)
        polar = np.where(inside, overview.squeeze(values), -0.5)

        # An edge with more wall beyond it is a leaflet's.
        beyond = maximum_filter1d(polar, 13, origin=-6, mode="nearest")
        beyond = np.maximum(beyond, 0.7 * np.maximum.accumulate(polar[:, ::-1], axis=1)[:, ::-1])
        edges = np.zeros_like(polar)
        edges[:, 2:-2] = (polar[:, :-4] - beyond[:, 4:]).clip(0) * inside[:, 4:]
        edges = np.sqrt(edges / max(np.quantile(edges.max(axis=1), 0.7), 0.05)).clip(max=1.3)
        path = _best_ring((edges - (_LOGS / leeway) ** 2).astype(np.float64), 0.03)

        weights = edges[np.arange(ANGLES), path] ** 2
        stiffness = np.diag((0.5 + 0.02 * _ORDERS**4.0) * min(0.4 / leeway, 1) ** 2)
        logs = _WAVES @ np.linalg.solve(_WAVES.T * weights @ _WAVES + stiffness, _WAVES.T @ (weights * _LOGS[path]))
        place = np.clip(np.rint(logs / _STEP).astype(int) + _EXPECTED, 16, len(_LOGS) - 9)[:, None]
        wall = np.take_along_axis(polar, place - np.arange(7), axis=1).max(axis=1)
        outside = np.take_along_axis(polar, place + np.arange(4, 9), axis=1).mean(axis=1)
        core = polar[:, :18][inside[:, :18]]
        lumen = np.quantile(core, 0.35) if len(core) > 20 else -0.5
        seen = np.take_along_axis(inside, place, axis=1)[:, 0]
        return self._centred(self.radii * np.exp(logs), np.where(seen, wall - np.maximum(outside, lumen), np.nan))

    def _centred(self, radii: np.ndarray, contrast: np.ndarray) -> "Outline":
        shift = 2 / 3 * radii**3 @ _CIRCLE / (radii**2).sum()
        x, y = (radii[:, None] * _CIRCLE - shift).T
        radii = np.interp(THETA, np.arctan2(y, x), np.hypot(x, y), period=2 * np.pi)
        # What a section does not show drifts towards an ellipse.
        squares = np.fft.rfft(radii**-2.0)
        squares[3:] *= 0.85
        radii = np.fft.irfft(squares).clip(radii.max() ** -2) ** -0.5
        return Outline(self.centre + self.frame[:, :2] @ shift, self.frame, radii, contrast)


@jit(nogil=True)
def _best_ring(gains: np.ndarray, stiffness: float) -> np.ndarray:
    """One column for each row, with the highest sum. The path runs twice around, and its middle lap closes."""
    count, width = gains.shape
    totals, came = np.zeros((2 * count + 1, width)), np.zeros((2 * count + 1, width), np.int64)
    for step in range(1, 2 * count + 1):
        for here in range(width):
            best = -1e30
            for before in range(max(here - 3, 0), min(here + 4, width)):
                total = totals[step - 1, before] - stiffness * (here - before) ** 2
                if total > best:
                    best, came[step, here] = total, before
            totals[step, here] = best + gains[step % count, here]
    path, here = np.zeros(count, np.int64), 0
    for column in range(width):
        if totals[-1, column] > totals[-1, here]:
            here = column
    for step in range(2 * count, count // 2, -1):
        path[step % count] = here
        here = came[step, here]
    return path
