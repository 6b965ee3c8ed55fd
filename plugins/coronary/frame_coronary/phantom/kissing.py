"""An artery with a branch that runs upwards, and a vein that comes to lie against it."""

import numpy as np
from scipy.ndimage import gaussian_filter

from frame import Image
from frame.geometry import basis
from frame_coronary.phantom.paint import grid_around, partial_volume
from frame_coronary.phantom.tree import Branch


def kissing_vessels(seed: int, filling: float) -> tuple[Image, list[Branch], Branch]:
    """The scan, the arteries from their ostium, and the vein, whose enhancement is `filling` times theirs."""
    rng = np.random.default_rng(seed)
    axes = basis(rng.normal([0, 0, 1], 0.15), rng.normal(size=3))
    radius, width, contact = rng.uniform(1.4, 1.9), rng.uniform(1.4, 2.1), rng.uniform(2, 7)
    trunk = Branch.through(np.array([[0, 0, 30], [0, 0, 0], [0, 0, -30]]) @ axes.T, radius * np.array([1.1, 1, 0.8]))
    upwards = np.array([[0, 0, 18], [-5, 1, 16], [-11, 2, 19], [-14, 2, 28], [-15, 2, 36]]) @ axes.T
    near, passing = radius + width - 0.4, rng.uniform(0, 14)
    course = [
        [16, -passing, 26],
        [near + 4, -passing / 3, 6 + contact],
        [near, 0, contact - 5],
        [near, 0, -5 - contact],
    ]
    course += [[near + 4, passing / 3, -15 - contact], [16, passing, -36]]
    arteries = [trunk, Branch.through(upwards, 0.7 * radius, 0)]
    vein = Branch.through(np.array(course) @ axes.T, width)
    grid = grid_around([*arteries, vein], 0.4, 4)
    blood = np.maximum(partial_volume(arteries, grid).array * 400, partial_volume([vein], grid).array * 400 * filling)
    present = np.minimum(blood / (400 * filling), 1)
    values = gaussian_filter(blood - 60 + 100 * present, 0.9) + rng.normal(0, 20, blood.shape)
    return Image(values.astype(np.float32), grid.affine, "CT"), arteries, vein
