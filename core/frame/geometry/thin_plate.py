"""Warps through pairs of points. The thin-plate spline (Bookstein 1989) has the kernel r, which bends least in 3D."""

import numpy as np


def thin_plate_warp(source: np.ndarray, target: np.ndarray, points: np.ndarray, stiffness: float = 1e-6) -> np.ndarray:
    """Move `points` by the smoothest warp that takes `source` to `target`.

    A `stiffness` above zero, a length, lets the warp miss noisy targets.
    """

    def design(at: np.ndarray) -> np.ndarray:
        squared = (at**2).sum(axis=1)[:, None] - 2 * at @ source.T + (source**2).sum(axis=1)
        return np.column_stack([-np.sqrt(np.maximum(squared, 0)), np.ones(len(at)), at])

    count, centre, shifts = len(source), source.mean(axis=0), target - source
    source = source - centre
    system = np.zeros((count + 4, count + 4))
    system[:count] = design(source)
    system[count:, :count] = system[:count, count:].T
    # The small term on the affine block keeps coplanar or too few points solvable.
    system[np.diag_indices(count + 4)] = np.r_[np.full(count, stiffness), np.full(4, -1e-9)]
    coefficients = np.linalg.solve(system, np.vstack([shifts, np.zeros((4, 3))]))
    return points + design(points - centre) @ coefficients


def local_warp(source: np.ndarray, target: np.ndarray, points: np.ndarray, reach: float) -> np.ndarray:
    """Move `points` by a warp that takes `source` to `target` and fades out over a few times `reach`."""

    def bumps(at: np.ndarray) -> np.ndarray:
        return np.exp(-((at[:, None] - source) ** 2).sum(axis=2) / (2 * reach**2))

    return points + bumps(points) @ np.linalg.lstsq(bumps(source), target - source)[0]
