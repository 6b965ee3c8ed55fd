"""The ascending aorta as a stack of circles (Wang 2011, section 3.2.3)."""

import numpy as np
from scipy import ndimage

from frame import AnatomyError, Image

_RADII_MM = np.arange(9.0, 27.0, 1.5)
_CANDIDATES = 4
_LEAST_ROUNDNESS, _LEAST_SLICES = 0.5, 3
_AROUND = np.exp(2j * np.pi * np.arange(36) / 36)


def ascending_aorta(coarse: Image, heart: np.ndarray) -> np.ndarray:
    """Rows of (x, y, z, radius) from the bottom up, for an image with cubic voxels along L, P and S."""
    voxel = coarse.spacing[0]
    chains: list[list[np.ndarray]] = []
    open_chains: list[list[np.ndarray]] = []
    for z in range(len(heart) - 1, -1, -1):
        circles, going_on = _circles(coarse.array[z], heart[z], _RADII_MM / voxel, z), []
        for chain in sorted(open_chains, key=len, reverse=True):
            last = chain[-1]
            # Two circles overlap by about 85 % if their rims are nowhere over a quarter of a radius apart.
            apart = [np.hypot(*(one[:2] - last[:2])) + abs(one[3] - last[3]) for one in circles]
            if apart and min(apart) < 0.25 * last[3] * (last[2] - z) ** 0.5:
                chain.append(circles.pop(int(np.argmin(apart))))
            if chain[-1][2] - z < 3:
                going_on.append(chain)
        fresh = [[circle] for circle in circles]
        open_chains, chains = going_on + fresh, chains + fresh
    stacks = [np.array(chain[::-1]) for chain in chains if len(chain) >= _LEAST_SLICES]
    if not stacks:
        raise AnatomyError("No ascending aorta was found: it is not in view, or the scan has no contrast.")
    blood = heart & (coarse.array > 100)
    middle = np.argwhere(blood if blood.any() else heart)[:, ::-1].mean(axis=0)

    def merit(stack: np.ndarray) -> float:
        """The descending aorta lies far back, the vena cava is narrow, and the pulmonary trunk ends low on the left."""
        left, back, _ = (stack[:, :3].mean(axis=0) - middle) * voxel
        length, radius = min(len(stack) * voxel, 24), np.median(stack[:, 3]) * voxel
        place = -max(back, 0) / 15 - max(left, -15) / 20 + min((stack[-1, 2] - middle[2]) * voxel, 70) / 25
        return float(length * stack[:, 4].mean() ** 2 * min(radius, 15) ** 2 * np.exp(place))

    best = max(stacks, key=merit)
    # Below the junction, smaller circles fit single sinuses.
    best = best[np.argmax(best[:, 3] >= 0.88 * np.median(best[:, 3])) :]
    return np.column_stack([coarse.position(best[:, :3]), best[:, 3] * voxel])


def _circles(plane: np.ndarray, heart: np.ndarray, radii: np.ndarray, z: int) -> list[np.ndarray]:
    """The best bright discs as (x, y, z, radius, roundness). Each edge votes for centres up its gradient."""
    smooth = ndimage.gaussian_filter(plane.clip(-50, 600), 0.6)
    down, across = np.gradient(smooth)
    slope = across + 1j * down
    y, x = np.nonzero((np.abs(slope) > 12) & heart)
    if not len(x):
        return []
    centres = (x + 1j * y) + radii[:, None] * (slope / np.maximum(np.abs(slope), 1e-6))[y, x]
    rows, columns = np.rint(centres.imag).astype(int), np.rint(centres.real).astype(int)
    shape = (len(radii), *plane.shape)
    cells = np.ravel_multi_index((np.arange(len(radii))[:, None], rows, columns), shape, mode="clip")
    weights = np.broadcast_to(np.minimum(np.abs(slope[y, x]), 60), cells.shape)
    votes = np.bincount(cells.ravel(), weights.ravel(), np.prod(shape)).reshape(shape).astype(np.float32)
    votes = ndimage.uniform_filter(votes, (2, 3, 3)) / radii[:, None, None]
    best, circles = votes.max(axis=0) * (smooth > 90) * heart, []
    grid = np.arange(plane.shape[1]) + 1j * np.arange(plane.shape[0])[:, None]
    for _ in range(_CANDIDATES):
        row, column = np.unravel_index(best.argmax(), best.shape)
        if best[row, column] <= 0:
            break
        centre, radius = grid[row, column], radii[votes[:, row, column].argmax()]
        best[np.abs(grid - centre) < 0.9 * radius] = 0
        rings = centre + np.outer([0.4 * radius, radius - 2, radius - 1, radius, radius + 1, radius + 2], _AROUND)
        values = ndimage.map_coordinates(smooth, [rings.imag, rings.real], order=1, mode="nearest")
        blood = np.median(values[0])
        even = np.abs(values[:2] - blood).max(axis=0) < 0.35 * blood
        roundness = (even & (values[2:].min(axis=0) < 0.75 * blood)).mean()
        if roundness >= _LEAST_ROUNDNESS:
            circles.append(np.array([centre.real, centre.imag, z, radius, roundness]))
    return circles
