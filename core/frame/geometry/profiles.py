"""Working on rows of values sampled along normals."""

import numpy as np


def peak_positions(profiles: np.ndarray) -> np.ndarray:
    """The index of each row's highest value, refined by a parabola unless it is at an end."""
    peak = profiles.argmax(axis=1)
    inner = np.clip(peak, 1, profiles.shape[1] - 2)
    before, at, after = (profiles[np.arange(len(profiles)), inner + side] for side in (-1, 0, 1))
    vertex = (before - after) / np.minimum(2 * (before - 2 * at + after), -1e-12)
    return np.where(peak == inner, inner + vertex, peak)
