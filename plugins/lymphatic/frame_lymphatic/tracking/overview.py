"""A small copy of the stack, and the places in it that look like a lumen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from frame import Image
from frame.geometry import affine

_MOST_VOXELS = 1_500_000
_SEEDS_A_SCALE = 6


@dataclass(frozen=True)
class Seed:
    centre: np.ndarray
    direction: np.ndarray
    radius: float


@dataclass(frozen=True, eq=False)
class Overview:
    """`floor` is the background's value, and `knee` the brightness above it from which `squeeze` compresses."""

    whole: Image
    coarse: Image
    floor: float
    knee: float

    @classmethod
    def of(cls, image: Image) -> Self:
        side = max(float(np.cbrt(image.spacing.prod() * image.array.size / _MOST_VOXELS)), image.spacing.min())
        coarse = binned(image, side)
        some = coarse.array.ravel()[::7]
        # Stitching and rotation pad a stack with a value below its background.
        above = some[some > some.min()]
        floor, top = np.quantile(above if len(above) > 0.5 * len(some) else some, [0.2, 0.998])
        differences = [np.median(np.abs(np.diff(coarse.array, axis=axis).ravel()[::11])) for axis in range(3)]
        span = float(coarse.array.max() - floor)
        return cls(
            image, coarse, float(floor), float(max(2 * max(differences), 0.08 * (top - floor), 1e-3 * span, 1e-30))
        )

    def squeeze(self, values: np.ndarray) -> np.ndarray:
        """So that a faded wall counts nearly as much as a bright one, and debris little more."""
        return np.arcsinh((values - np.float32(self.floor)) / np.float32(self.knee)).clip(-0.5, 3.5)

    def image_for(self, radius: float) -> Image:
        return self.coarse if radius > 9 * self.coarse.spacing.min() else self.whole

    def seeds(self) -> list[Seed]:
        """At each scale, the darkest troughs that are long one way and walled in the two others."""
        from scipy.ndimage import gaussian_filter

        level, blurred = Image(self.squeeze(self.coarse.array), self.coarse.affine), 0.0
        scale, seeds = 1.6 * float(level.spacing.min()), []
        while scale < 0.3 * np.sort(level.shape * level.spacing)[1]:
            widths = np.sqrt(scale**2 - blurred**2) / level.spacing[::-1]
            level = Image(gaussian_filter(level.array, widths, mode="nearest", truncate=3), level.affine)
            stride = np.clip((scale / 1.15 / level.spacing).astype(int), 1, np.maximum(level.shape // 6, 1))
            thinned = level.array[:: stride[2], :: stride[1], :: stride[0]]
            level, blurred = Image(np.ascontiguousarray(thinned), level.affine @ affine(stride)), scale
            seeds += _troughs(level, scale)
            scale *= 1.4
        return seeds


def binned(image: Image, side: float) -> Image:
    """Means of blocks of whole voxels, about `side` long."""
    factors = np.clip(np.rint(side / image.spacing).astype(int), 1, np.maximum(image.shape // 4, 1))
    (fx, fy, fz), (nx, ny, nz) = factors, image.shape // factors
    means = np.empty((nz, ny, nx), np.float32)
    for z in range(nz):
        plane = image.array[z * fz : (z + 1) * fz, : ny * fy, : nx * fx].sum(axis=0, dtype=np.float32)
        lines = plane.reshape(ny, fy, -1).sum(axis=1)
        means[z] = sum(lines[:, first::fx] for first in range(fx)) / factors.prod()
    return Image(means, image.affine @ affine(factors, (factors - 1) / 2))


def _troughs(level: Image, scale: float) -> list[Seed]:
    padded = np.pad(level.array, 1, mode="edge")
    shifts, sides = np.eye(3, dtype=int), level.spacing[::-1]

    def moved(by: np.ndarray) -> np.ndarray:
        return padded[tuple(slice(1 + step, size + 1 + step) for step, size in zip(by, level.array.shape, strict=True))]

    bends = [(moved(s) + moved(-s) - 2 * level.array) / np.float32(h**2) for s, h in zip(shifts, sides, strict=True)]
    # A trough bends upwards along two axes; beside a wall, nearly all the bending is along one.
    promise = (sum(bends) - np.maximum.reduce(bends)).ravel()
    chosen = np.argpartition(promise, -min(4000, promise.size))[-4000:]
    at = np.unravel_index(chosen, level.array.shape)
    hessians = np.empty((len(chosen), 3, 3))
    for i, j in ((0, 1), (1, 2), (2, 0)):
        hessians[:, 2 - i, 2 - i] = bends[i][at]
        plus, minus = shifts[i] + shifts[j], shifts[i] - shifts[j]
        mixed = (moved(plus)[at] + moved(-plus)[at] - moved(minus)[at] - moved(-minus)[at]) / (4 * sides[i] * sides[j])
        hessians[:, 2 - i, 2 - j] = hessians[:, 2 - j, 2 - i] = mixed
    values, vectors = np.linalg.eigh(hessians)
    scores = values[:, 1] - 0.7 * np.abs(values[:, 0])
    points, seeds = level.position(np.column_stack(at[::-1])), []
    for _ in range(_SEEDS_A_SCALE):
        if scores[best := scores.argmax()] <= 0:
            break
        direction = (level.affine[:3, :3] / level.spacing) @ vectors[best, :, 0]
        seeds.append(Seed(points[best], direction, 2.2 * scale))
        scores[np.linalg.norm(points - points[best], axis=1) < 2.5 * scale] = 0
    return seeds
