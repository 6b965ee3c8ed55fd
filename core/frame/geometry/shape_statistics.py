"""How good a shape model is: compactness, generalisation and specificity (Davies 2002)."""

import numpy as np

_RANDOM_SHAPES = 100
_MOST_FOLDS = 12


def principal_modes(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of aligned (shapes, vertices, 3): unit modes as rows, and the standard deviation along each."""
    _, singular, modes = np.linalg.svd((shapes - shapes.mean(axis=0)).reshape(len(shapes), -1), full_matrices=False)
    count = max(len(shapes) - 1, 1)
    return modes[:count], singular[:count] / np.sqrt(count)


def compactness(shapes: np.ndarray) -> np.ndarray:
    """The share of the variance that the first 1, 2, ... modes hold."""
    variances = principal_modes(shapes)[1] ** 2
    return np.cumsum(variances) / max(variances.sum(), 1e-300)


def generalisation(shapes: np.ndarray, modes: int) -> np.ndarray:
    """The mean vertex error when 1, 2, ... modes rebuild shapes that were left out of the model."""
    errors = np.zeros(modes)
    for left_out in np.array_split(np.arange(len(shapes)), min(len(shapes), _MOST_FOLDS)):
        others = np.delete(shapes, left_out, axis=0)
        axes, rest = principal_modes(others)[0], (shapes[left_out] - others.mean(axis=0)).reshape(len(left_out), -1)
        for count in range(modes):
            rest = rest - rest @ axes[count : count + 1].T @ axes[count : count + 1]
            errors[count] += np.linalg.norm(rest.reshape(len(rest), -1, 3), axis=2).mean(axis=1).sum()
    return errors / len(shapes)


def specificity(shapes: np.ndarray, modes: int) -> np.ndarray:
    """The mean vertex distance from random shapes of 1, 2, ... modes to the training shape nearest each."""
    axes, deviations = principal_modes(shapes)
    offsets = (shapes - shapes.mean(axis=0)).reshape(len(shapes), -1)
    amounts = np.random.default_rng(0).normal(size=(_RANDOM_SHAPES, modes)) * deviations[:modes]
    distances = []
    for count in range(1, modes + 1):
        made = amounts[:, :count] @ axes[:count]
        nearest = ((offsets**2).sum(axis=1) - 2 * made @ offsets.T).argmin(axis=1)
        distances.append(np.linalg.norm((made - offsets[nearest]).reshape(len(made), -1, 3), axis=2).mean())
    return np.array(distances)
