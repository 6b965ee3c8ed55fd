"""Affine transforms as 4 x 4 matrices, and the small vector algebra around them."""

import numpy as np
from numpy.typing import ArrayLike

RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""From RAS to LPS, and back."""


def unit(vectors: ArrayLike) -> np.ndarray:
    """Vectors scaled to length one along the last axis; a zero vector stays zero."""
    vectors = np.asarray(vectors, float)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def affine(linear: ArrayLike = 1.0, shift: ArrayLike = 0.0) -> np.ndarray:
    """The transform x -> linear x + shift; `linear` is a matrix, a scale or one scale an axis."""
    linear = np.asarray(linear, float)
    matrix = np.eye(4)
    matrix[:3, :3] = linear if linear.ndim == 2 else np.eye(3) * linear
    matrix[:3, 3] = shift
    return matrix


def transform(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    return np.asarray(points, float) @ matrix[:3, :3].T + matrix[:3, 3]


def scale_of(matrix: np.ndarray) -> float:
    return float(np.cbrt(abs(np.linalg.det(matrix[:3, :3]))))


def rotation(vector: ArrayLike) -> np.ndarray:
    """The 3 x 3 rotation about `vector` by its length in radians (Rodrigues' formula)."""
    angle = np.linalg.norm(np.asarray(vector, float))
    cross = np.cross(np.eye(3), unit(vector))
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def random_rotation(rng: np.random.Generator, max_degrees: float) -> np.ndarray:
    return rotation(unit(rng.normal(size=3)) * np.radians(max_degrees) * rng.random() ** 0.5)


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    """The 3 x 3 rotation nearest to `matrix`; of a sum of rotations, their mean."""
    left, _, right = np.linalg.svd(matrix)
    return (left * [1, 1, np.sign(np.linalg.det(left @ right))]) @ right


def angle_between(first: ArrayLike, second: ArrayLike) -> float:
    """In degrees."""
    return float(np.degrees(np.arccos(np.clip(unit(first) @ unit(second), -1, 1))))


def basis(normal: ArrayLike, towards: ArrayLike | None = None) -> np.ndarray:
    """A rotation whose third column is `normal` and whose first leans as far as it can to `towards`."""
    normal = unit(normal)
    hint = np.eye(3)[np.argmin(np.abs(normal))] if towards is None else np.asarray(towards, float)
    first = unit(hint - normal * (hint @ normal))
    return np.column_stack([first, np.cross(normal, first), normal])


def fit_similarity(source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The rotation, scale and shift that carry `source` nearest to `target` (Umeyama 1991)."""
    weights = np.ones(len(source)) if weights is None else weights
    weights = weights / weights.sum()
    source_centre, target_centre = weights @ source, weights @ target
    source, target = source - source_centre, target - target_centre
    covariance = (target * weights[:, None]).T @ source
    turn = nearest_rotation(covariance)
    linear = turn * (turn * covariance).sum() / (weights @ (source**2).sum(axis=1))
    return affine(linear, target_centre - linear @ source_centre)


def centred_grid(voxel: ArrayLike, shape: ArrayLike) -> np.ndarray:
    """Index to position, for a grid of (x, y, z) `shape` whose middle is the origin."""
    return affine(voxel, -np.asarray(voxel) * (np.asarray(shape) - 1) / 2)


def grid_corners(shape: ArrayLike) -> np.ndarray:
    """The indices of the eight corner voxels."""
    return np.indices((2, 2, 2)).reshape(3, -1).T * (np.asarray(shape) - 1.0)
