"""Elliptical sections of a tube, fitted to one side of a confluence (Wang 2011, sections 4.4.1 and 4.4.2)."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from frame_coronary.quantification.wall import ANGLES, COMPASS, Sections

_SIGMA = np.radians(60)
# Each axis lies within this share of the one in the section before.
AXIS_CHANGE = 0.2
_STEPS = 3
# Half an outline does not fix an ellipse, so the shape leans this much on its first guess.
_LEANING = 0.05
_OUTLIER = 0.15


@dataclass(frozen=True, eq=False)
class Ellipses:
    """One for each section, in its frame. Each row of `shapes` is the logarithm of a symmetric matrix.

    That is log sqrt(ab), and log sqrt(a/b) times the cosine and the sine of twice the tilt. Unlike axes and a
    tilt, these can be interpolated, and stay defined for a circle.
    """

    centres: np.ndarray
    shapes: np.ndarray

    @classmethod
    def between_ends(cls, sections: Sections, radii: tuple[float, float], circular: bool) -> Self:
        """Interpolated from the first section to the last. `radii` stand in for ends that are open."""
        ends = np.zeros((2, 3))
        ends[:, 0] = np.log(radii)
        for own, at in zip(ends, (0, -1), strict=True):
            if sections.circularity[at] > 0.8:
                own[0] = np.log(sections.radii[at])
                own[1:] = 0 if circular else 2 * np.log(sections.rays[at]) @ _harmonics(COMPASS) / len(COMPASS)
        shapes = np.linspace(ends[0], ends[1], len(sections.rays))
        return cls(np.zeros((len(shapes), 2)), shapes)

    @classmethod
    def of_axes(cls, centres: np.ndarray, axes: np.ndarray, tilt: np.ndarray) -> Self:
        long, short = np.log(axes).T
        oval = (long - short) / 2
        return cls(centres, np.column_stack([(long + short) / 2, oval * np.cos(2 * tilt), oval * np.sin(2 * tilt)]))

    @property
    def axes(self) -> np.ndarray:
        """The half-lengths a and b."""
        return np.exp(self.shapes[:, :1] + np.outer(np.hypot(*self.shapes[:, 1:].T), [1, -1]))

    @property
    def tilt(self) -> np.ndarray:
        return np.arctan2(self.shapes[:, 2], self.shapes[:, 1]) / 2

    def outlines(self) -> np.ndarray:
        """About the centres, at each of `ANGLES`."""
        return self.radii_towards(np.broadcast_to(COMPASS, (len(self.shapes), *COMPASS.shape)))[..., None] * COMPASS

    def radii_towards(self, directions: np.ndarray) -> np.ndarray:
        """For (sections, m, 2) unit vectors."""
        (long, short), tilt = self.axes.T[..., None], self.tilt[:, None]
        along = directions[..., 0] * np.cos(tilt) + directions[..., 1] * np.sin(tilt)
        return 1 / np.sqrt(along**2 / long**2 + (1 - along**2) / short**2)

    def fitted(self, outlines: np.ndarray, weights: np.ndarray) -> Self:
        """By Gauss-Newton steps from these, each followed by the limits on the axes. The two ends stay."""
        known = np.isfinite(outlines[..., 0])
        outlines, ellipses = np.where(known[..., None], outlines, COMPASS), self
        for _ in range(_STEPS):
            spokes = outlines - ellipses.centres[:, None]
            distance = np.maximum(np.linalg.norm(spokes, axis=-1), 1e-9)
            directions = spokes / distance[..., None]
            radius, size = ellipses.radii_towards(directions), np.exp(self.shapes[:, :1])
            misfit = distance - radius
            trust = known * weights / (1 + (misfit / (_OUTLIER * size)) ** 2) ** 2
            slopes = np.dstack([directions, radius, radius[..., None] * _harmonics(directions)])
            leaning = _LEANING * np.hstack([np.full((len(size), 2), 0.1), np.tile(size**2, 3)])
            weighted = (slopes * trust[..., None]).swapaxes(1, 2)
            strayed = np.hstack([ellipses.centres - self.centres, ellipses.shapes - self.shapes])
            normal = weighted @ slopes + leaning[..., None] * np.eye(5)
            change = np.linalg.solve(normal, weighted @ misfit[..., None] - (leaning * strayed)[..., None])[..., 0]
            change[[0, -1]] = 0
            ellipses = type(self)(ellipses.centres + change[:, :2], ellipses.shapes + change[:, 2:]).constrained()
        return ellipses

    def constrained(self) -> Self:
        axes = self.axes
        # Each section also keeps near enough to the last one that the limit can hold all the way there.
        left = np.minimum(np.arange(len(axes))[::-1], 50)[:, None]
        rows = np.clip(axes, axes[-1] / (1 + AXIS_CHANGE) ** left, axes[-1] / (1 - AXIS_CHANGE) ** left).tolist()
        for before, own in pairwise(rows):
            for axis in range(2):
                own[axis] = min(max(own[axis], (1 - AXIS_CHANGE) * before[axis]), (1 + AXIS_CHANGE) * before[axis])
        return self.of_axes(self.centres, np.array(rows), self.tilt)


def directional_weights() -> np.ndarray:
    """For each ray, summing to one: a Gaussian of its angle from x, which points away from the other branch."""
    weights = np.exp(-(np.minimum(ANGLES, 2 * np.pi - ANGLES) ** 2) / (2 * _SIGMA**2))
    return weights / weights.sum()


def _harmonics(directions: np.ndarray) -> np.ndarray:
    x, y = np.moveaxis(directions, -1, 0)
    return np.stack([x * x - y * y, 2 * x * y], axis=-1)
