"""The global transform between two models, from their landmarks or from their shapes alone."""

import numpy as np
from scipy.spatial import cKDTree

from frame.geometry import affine, fit_similarity, sample_surface, transform
from frame.model import Model

_SAMPLES, _ITERATIONS = 600, 20
# Scans share the patient's axes, so another turn must fit this much better to be believed.
_CLEARLY_BETTER = 0.4


def principal_axes(points: np.ndarray) -> np.ndarray:
    """A rotation whose columns run from the longest extent to the shortest."""
    axes = np.linalg.eigh(np.cov(points.T))[1][:, ::-1]
    return axes * [1, 1, np.sign(np.linalg.det(axes))]


def align(source: Model, target: Model) -> np.ndarray:
    """A similarity transform of `source` onto `target`."""
    shared = [name for name in source.anchors if name in target.landmarks]
    if len(shared) >= 3:
        here, there = (np.array([model.landmarks[name] for name in shared]) for model in (source, target))
        spread = np.linalg.svd(here - here.mean(axis=0), compute_uv=False)
        if spread[1] > 0.1 * spread[0]:
            return fit_similarity(here, there)

    names, rng = [name for name in source.structures if name in target.structures], np.random.default_rng(0)
    moving, fixed = (
        np.array([sample_surface(s.vertices, s.faces, _SAMPLES, rng)[0] for s in map(model.surface, names)])
        for model in (source, target)
    )
    flat, goal = moving.reshape(-1, 3), fixed.reshape(-1, 3)
    scale = np.sqrt(goal.var(axis=0).sum() / flat.var(axis=0).sum())
    trees = [(cKDTree(own), cKDTree(other)) for own, other in zip(moving, fixed, strict=True)]

    def closest_points(turn: np.ndarray, iterations: int) -> tuple[float, np.ndarray]:
        """Matching both ways keeps the model from shrinking."""
        matrix = affine(scale * turn, goal.mean(axis=0) - scale * turn @ flat.mean(axis=0))
        for _ in range(iterations):
            here, there = [], []
            for own, other in trees:
                here += [own.data, own.data[own.query(transform(np.linalg.inv(matrix), other.data))[1]]]
                there += [other.data[other.query(transform(matrix, own.data))[1]], other.data]
            matrix = fit_similarity(np.vstack(here), np.vstack(there))
        return float(((transform(matrix, np.vstack(here)) - np.vstack(there)) ** 2).mean()), matrix

    cost, matrix = closest_points(np.eye(3), _ITERATIONS)
    flips = ([1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1])
    turns = [principal_axes(goal) * flip @ principal_axes(flat).T for flip in flips]
    other_cost, turn = min(((closest_points(turn, 2)[0], turn) for turn in turns), key=lambda tried: tried[0])
    return closest_points(turn, _ITERATIONS)[1] if other_cost < _CLEARLY_BETTER * cost else matrix
