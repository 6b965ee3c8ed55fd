"""Multi-level cubic B-spline free-form deformation, fitted by weighted least squares.

Palmer 2016, section 4.4.2. His objective is linear in the control points, so it is solved directly.
"""

import numpy as np

from frame.errors import InputError

MAX_SYSTEM_BYTES = 1 << 30
_CUBIC = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


def bspline_displacement(
    points: np.ndarray,
    shifts: np.ndarray,
    weights: np.ndarray,
    spacing: float,
    levels: int = 1,
    smoothness: float = 0.01,
) -> np.ndarray:
    """The smooth displacement at `points` that best matches `shifts`.

    A point of weight zero is only carried along. Each level halves the control `spacing` and
    fits what the levels before it left over.
    """
    total = np.zeros_like(points)
    if weights.any():
        for level in range(levels):
            total += _fit_level(points, shifts - total, weights, spacing / 2**level, smoothness)
    return total


def _fit_level(
    points: np.ndarray, shifts: np.ndarray, weights: np.ndarray, spacing: float, smoothness: float
) -> np.ndarray:
    from scipy.linalg import solveh_banded
    from scipy.sparse import csr_array

    # With the longest axis slowest, the normal equations have the narrowest band.
    lattice = ((points - points.min(axis=0)) / spacing)[:, np.argsort(-np.ptp(points, axis=0))]
    cells = lattice.astype(np.int64)
    shape = [int(size) + 4 for size in cells.max(axis=0)]
    strides = np.array([shape[1] * shape[2], shape[2], 1])
    x, y, z = np.moveaxis((lattice - cells)[..., None] ** np.arange(4) @ _CUBIC, 1, 0)
    values = (x[:, :, None, None] * y[:, None, :, None] * z[:, None, None, :]).ravel()

    # Only control points that some point depends on are unknowns.
    used_cells, cell_of_point = np.unique(cells @ strides, return_inverse=True)
    support = used_cells[:, None] + strides @ np.indices((4, 4, 4)).reshape(3, -1)
    active, columns = np.unique(support, return_inverse=True)
    columns = columns.reshape(support.shape)
    count, band = len(active), int((columns[:, -1] - columns[:, 0]).max())
    if 8 * count * band > MAX_SYSTEM_BYTES:
        raise InputError(f"A B-spline spacing of {spacing:.3g} mm is too fine for a model of this size.")
    design = csr_array(
        (values, columns[cell_of_point].ravel(), np.arange(0, values.size + 1, 64)),
        shape=(len(points), count),
    )
    weighted = csr_array(design.T * weights)
    normal = (weighted @ design).tocoo()
    lower = normal.row >= normal.col
    banded = np.zeros((band + 1, count), order="F")
    banded[normal.row[lower] - normal.col[lower], normal.col[lower]] = normal.data[lower]

    # The membrane penalty grows with the data in a cell, so `smoothness` means the same for any mesh.
    penalty = smoothness * weights.sum() / len(used_cells)
    cube = columns.reshape(-1, 4, 4, 4)
    for axis in (1, 2, 3):
        before, after = np.delete(cube, -1, axis).ravel(), np.delete(cube, 0, axis).ravel()
        before, first = np.unique(before, return_index=True)
        after = after[first]
        banded[0, before] += penalty
        banded[0, after] += penalty
        banded[after - before, before] -= penalty
    banded[0] += 1e-6 * penalty
    return design @ solveh_banded(banded, weighted @ shifts, lower=True, overwrite_ab=True, check_finite=False)
