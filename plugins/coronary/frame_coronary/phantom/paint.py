"""Drawing synthetic branches on a grid, to a fraction of a voxel."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from frame import Image, jit
from frame.geometry import affine
from frame_coronary.phantom.tree import Branch


def grid_around(branches: Sequence[Branch], voxel_mm: ArrayLike, margin_mm: float = 2.0) -> Image:
    """An empty image that holds the branches."""
    points = np.vstack([branch.points for branch in branches])
    reach = max(branch.radii.max() * np.sqrt(branch.aspect) for branch in branches) + margin_mm
    voxel = np.broadcast_to(np.asarray(voxel_mm, float), 3)
    shape = np.ceil((np.ptp(points, axis=0) + 2 * reach) / voxel).astype(int) + 1
    return Image(np.zeros(shape[::-1], np.uint8), affine(voxel, points.min(axis=0) - reach))


def signed_distance(branches: Sequence[Branch], like: Image, band_mm: float = 1.0, fillet_mm: float = 0.0) -> Image:
    """Millimetres from the wall along a section's radius, negative inside, and at most `band_mm`.

    The grid is that of `like`, whose values are not read. Ends are round. `fillet_mm` rounds the seams of branches.
    """
    distance = np.full(like.array.shape, band_mm, np.float32)
    inverse = np.linalg.inv(like.affine)
    voxels_per_mm = np.linalg.norm(inverse[:3, :3], axis=1)
    for branch in branches:
        across, _, forward = np.ascontiguousarray(branch.frames.transpose(2, 0, 1))
        reach = np.outer(branch.radii * np.sqrt(branch.aspect) + band_mm, voxels_per_mm)
        index = like.index(branch.points)
        low, high = index - reach, index + reach
        low = np.clip(np.ceil(np.minimum(low[:-1], low[1:])), 0, like.shape).astype(np.int64)
        high = np.clip(np.floor(np.maximum(high[:-1], high[1:])) + 1, 0, like.shape).astype(np.int64)
        points, radii = (np.ascontiguousarray(values, float) for values in (branch.points, branch.radii))
        matrix, sizes = np.ascontiguousarray(like.affine, float), map(float, (branch.aspect, band_mm, fillet_mm))
        _draw(distance, matrix, points, forward, across, radii, low, high, *sizes)
    return Image(distance, like.affine)


def partial_volume(branches: Sequence[Branch], like: Image) -> Image:
    """About the share of each voxel that lies inside. For a lumen under a voxel wide, draw on a finer grid."""
    width = float(np.cbrt(like.spacing.prod()))
    return Image(np.clip(0.5 - signed_distance(branches, like, width).array / width, 0, 1), like.affine)


def mask(branches: Sequence[Branch], like: Image, fillet_mm: float = 0.0) -> Image:
    """1 where a voxel's centre lies inside."""
    return Image((signed_distance(branches, like, 0.1 + fillet_mm, fillet_mm).array < 0).view(np.uint8), like.affine)


@jit()
def _draw(
    distance: np.ndarray,
    matrix: np.ndarray,
    points: np.ndarray,
    forward: np.ndarray,
    across: np.ndarray,
    radii: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    aspect: float,
    band: float,
    fillet: float,
) -> None:
    """Each step draws the slab between its two ends' sections, so a narrowing has exactly its stated radius."""
    last = len(points) - 2
    for n in range(last + 1):
        for k in range(low[n, 2], high[n, 2]):
            for j in range(low[n, 1], high[n, 1]):
                for i in range(low[n, 0], high[n, 0]):
                    past, before = 0.0, 0.0
                    for d in range(3):
                        at = matrix[d, 0] * i + matrix[d, 1] * j + matrix[d, 2] * k + matrix[d, 3]
                        past += (at - points[n, d]) * forward[n, d]
                        before += (points[n + 1, d] - at) * forward[n + 1, d]
                    if (past < 0 and n > 0) or (before <= 0 and n < last):
                        continue
                    share = min(max(past / max(past + before, 1e-9), 0.0), 1.0)
                    squared, long = 0.0, 0.0
                    for d in range(3):
                        at = matrix[d, 0] * i + matrix[d, 1] * j + matrix[d, 2] * k + matrix[d, 3]
                        spoke = at - points[n, d] - share * (points[n + 1, d] - points[n, d])
                        squared += spoke * spoke
                        long += spoke * across[n, d]
                    stretched = long * long / aspect + max(squared - long * long, 0.0) * aspect
                    own = np.sqrt(stretched) - radii[n] - share * (radii[n + 1] - radii[n])
                    other = distance[k, j, i]
                    if own < band:
                        overlap = max(fillet - abs(own - other), 0.0) if other < 0.999 * band else 0.0
                        distance[k, j, i] = min(own, other) - overlap * overlap / (4 * fillet + 1e-12)
