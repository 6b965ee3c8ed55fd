"""Boundary detection from local and global intensity statistics (Wang 2011, sections 3.3.1 to 3.3.3)."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import Field

from frame.geometry import Mixture, lattice
from frame.image import Image
from frame.model import Boundary
from frame.stages import BoundaryDetector, Context, Offsets

_TILE, _DIFFUSIONS = 10, 3
# Labels that differ by more than this lie across an edge, which diffusion keeps.
_EDGE = 0.5
_DEPTHS = np.array([-0.6, -0.35, -0.15, 0.15, 0.45, 0.8])
_PROFILES_A_CELL = 2
_MIXING = 0.25


class RegionStatistics(BoundaryDetector):
    """Moves a point outwards while its value is likelier inside than outside, by Bayes' rule.

    The local term compares Gaussians fitted to both sides of the boundary near the point. The global term is a
    fuzzy label from a mixture model of the whole image's histogram.
    """

    terms: Literal["both", "local", "global"] = Field("both", description="`local` and `global` are Wang's baselines.")
    step_mm: float = Field(0.25, gt=0, le=50, description="The most that a point moves: speed times time step.")
    radius_mm: float = Field(2.5, gt=0, le=100, description="Of the neighbourhood; about the widest vessel's radius.")
    global_weight: float = Field(0.4, ge=0, le=100, description="Of the label against the local log-likelihood.")
    classes: int = Field(3, ge=2, le=6, description="In the mixture. Of three or more, the lowest is air.")
    inside: Literal["bright", "dark"] = Field("bright", description="How the structure differs from what is around it.")

    def detect(self, boundary: Boundary, context: Context) -> Offsets:
        image, points = context.image, boundary.points
        if not len(points):
            return Offsets(np.zeros(0), np.zeros(0))
        local = None if self.terms == "global" else _local_gaussians(boundary, image, self.radius_mm)
        labels = context.cached(("labels", self.terms, self.classes, self.inside), lambda: self._labels(image))

        def speed(at: np.ndarray) -> np.ndarray:
            index = image.index(at)
            total = np.zeros(len(at)) if self.terms == "local" else self.global_weight * labels.at(index)
            if local is not None:
                means, variances = local
                # Far beyond either mean, the wider Gaussian would win whichever side it is on.
                values = _sample(image.array, index).clip(means.min(axis=0), means.max(axis=0))
                within, without = -((values - means) ** 2) / variances / 2 - np.log(variances) / 2
                total += within - without
            return total

        here = speed(points)
        ahead = speed(points + self.step_mm * np.sign(here)[:, None] * boundary.normals)
        # Stopping where the speed changes sign keeps the boundary from swinging about that place.
        share = np.divide(here, here - ahead, out=np.ones(len(here)), where=here * ahead < 0)
        return Offsets(self.step_mm * np.sign(here) * share, image.contains(points).astype(float))

    def _labels(self, image: Image) -> "_Labels":
        sign = 1 if self.inside == "bright" else -1
        # Padding outside a CT's field of view would take a class of its own.
        values = image.thumbnail.clip(min=-1024) if self.classes > 2 else image.thumbnail
        mixture = Mixture.fit(sign * values, self.classes)
        levels = np.linspace((sign * values).min(), (sign * values).max(), 1024)
        if self.terms == "global":
            table = 2 * mixture.posteriors(levels)[-1] - 1
        else:
            table = mixture.labelling(levels, first=int(self.classes > 2))
        return _Labels(image.array, (sign * levels)[::sign], table[::sign])


@dataclass
class _Labels:
    """Each voxel's label from -1 to 1 after anisotropic diffusion, worked out in tiles where the boundary comes."""

    voxels: np.ndarray
    levels: np.ndarray
    table: np.ndarray
    slots: np.ndarray = field(init=False)
    tiles: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.slots = np.full(np.array(self.voxels.shape) // _TILE + 1, -1)
        self.tiles = np.zeros((0, *[_TILE + 1] * 3), np.float32)

    def at(self, index: np.ndarray) -> np.ndarray:
        index = index[:, ::-1].clip(0, np.array(self.voxels.shape) - 1)
        tile = index.astype(int) // _TILE
        fresh = lattice.index_of(lattice.distinct(lattice.keys_of(tile[self.slots[tuple(tile.T)] < 0])))
        if len(fresh):
            self.slots[tuple(fresh.T)] = len(self.tiles) + np.arange(len(fresh))
            self.tiles = np.concatenate([self.tiles, self._diffused(fresh)])
        index -= _TILE * tile
        index[:, 0] += (_TILE + 1) * self.slots[tuple(tile.T)]
        return _sample(self.tiles.reshape(-1, _TILE + 1, _TILE + 1), index[:, ::-1])

    def _diffused(self, tiles: np.ndarray) -> np.ndarray:
        """By Perona and Malik's equation. Each pass spoils one more voxel of the margin."""
        span = _TILE * tiles.T[..., None] + np.arange(-_DIFFUSIONS, _TILE + 1 + _DIFFUSIONS)
        z, y, x = (own.clip(0, size - 1).T for own, size in zip(span, self.voxels.shape, strict=True))
        values = self.voxels[z[:, None, None], y[:, None], x].astype(np.float32)
        values = (values - self.levels[0]) * ((len(self.levels) - 1) / max(np.ptp(self.levels), 1e-12))
        labels = self.table.astype(np.float32)[np.rint(values.clip(0, len(self.levels) - 1)).astype(np.int16)]
        for _ in range(_DIFFUSIONS):
            inner = labels[1:-1, 1:-1, 1:-1].copy()
            for axis in range(3):
                rise = np.diff(np.moveaxis(labels, axis, 0)[:, 1:-1, 1:-1], axis=0)
                np.moveaxis(inner, axis, 0)[:] += np.diff(rise / (7 + 7 / _EDGE**2 * rise * rise), axis=0)
            labels = inner
        return np.moveaxis(labels, -1, 0)


def _sample(array: np.ndarray, index: np.ndarray) -> np.ndarray:
    from scipy.ndimage import map_coordinates

    return map_coordinates(array, index.T[::-1], float, order=1, mode="nearest")


def _local_gaussians(boundary: Boundary, image: Image, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """The (2, n) means and variances inside and outside the boundary, within about `radius` of each point."""
    cells, cell = np.unique(lattice.keys_of(np.floor(boundary.points * 1.5 / radius)), return_inverse=True)
    chosen = np.random.default_rng(0).permutation(len(cell))[: _PROFILES_A_CELL * len(cells)]
    samples = (boundary.points[chosen, None] + radius * _DEPTHS[:, None] * boundary.normals[chosen, None]).reshape(
        -1, 3
    )
    values = _sample(image.array, image.index(samples))
    bins = np.repeat(cell[chosen], len(_DEPTHS)) + len(cells) * (boundary.signed_distance(samples) > 0)
    sums = np.array([np.bincount(bins, values**power, 2 * len(cells)) for power in range(3)]).reshape(3, 2, -1)
    # A trace of the whole boundary's statistics stands in where a side has no sample.
    pooled = 0.02 * (sums.sum(axis=2, keepdims=True) / np.maximum(sums[0].sum(axis=1, keepdims=True), 1))
    for step in (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ lattice.STRIDES:
        at, there = lattice.find(cells, cells + step)
        pooled = pooled + sums[..., at] * there
    means, squares = pooled[1:] / np.maximum(pooled[0], 1e-9)
    # Blur mixes the two sides. Without this allowance, the boundary would stop where the calmer side's plateau ends.
    variances = np.maximum(squares - means**2, 1e-9) + (_MIXING * (means[0] - means[1])) ** 2
    return means[:, cell], variances[:, cell]
