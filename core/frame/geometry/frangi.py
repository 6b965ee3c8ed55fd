"""Frangi's vesselness (Frangi et al. 1998), in one compiled pass for each scale."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike


def vesselness(
    voxels: np.ndarray,
    spacing: ArrayLike,
    scales: Sequence[float],
    contrast: float,
    alpha: float = 0.5,
    beta: float = 0.5,
) -> np.ndarray:
    """From 0 to 1, how much each of the [z, y, x] `voxels` looks like a bright tube, at the best of the `scales`.

    `spacing` (x, y, z) and the Gaussians' `scales` are lengths. Each Hessian is multiplied by its scale squared,
    and `contrast` is Frangi's c, the norm at which it counts as structure.
    """
    from numba import config

    from frame.geometry.frangi_kernel import SLAB, one_slab

    steps = np.broadcast_to(np.asarray(spacing, float), 3)[::-1]
    voxels = np.ascontiguousarray(voxels, np.float32)
    best = np.zeros(voxels.shape, np.float32)

    def filter_slab(first: int) -> None:
        for scale in scales:
            taps = [np.exp(-0.5 * (np.arange(int(3.5 * sigma + 0.5) + 1) / sigma) ** 2) for sigma in scale / steps]
            along_z, along_y, along_x = ((own / (2 * own.sum() - 1)).astype(np.float32) for own in taps)
            factors = np.r_[scale / steps / np.sqrt(contrast), 0.5 / alpha**2, 0.5 / beta**2].astype(np.float32)
            one_slab(voxels, first, along_z, along_y, along_x, factors, best)

    # Plain threads, since numba's parallel loops take several times as long to compile.
    with ThreadPoolExecutor(config.NUMBA_NUM_THREADS) as pool:
        list(pool.map(filter_slab, range(0, len(voxels), SLAB)))
    return best
