"""The global transform between two models, from their landmarks or from their shapes alone."""

import numpy as np
from scipy.spatial import cKDTree

from frame.geometry import affine, fit_similarity, rotation, sample_surface, transform
from frame.model import Model

_SAMPLES, _ITERATIONS, _PLANE_STEPS = 600, 20, 3
# Keeps a tube from sliding along itself.
_DAMPING = 0.02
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
    (moving, _), (fixed, normals) = (
        np.swapaxes([sample_surface(s.vertices, s.faces, _SAMPLES, rng) for s in map(model.surface, names)], 0, 1)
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
    if other_cost < _CLEARLY_BETTER * cost:
        matrix = closest_points(turn, _ITERATIONS)[1]
    for _ in range(_PLANE_STEPS):
        placed = transform(matrix, moving)
        nearest = np.array([tree.query(own)[1] for own, (_, tree) in zip(placed, trees, strict=True)])[..., None]
        goals, facing = (np.take_along_axis(rows, nearest, axis=1).reshape(-1, 3) for rows in (fixed, normals))
        matrix = _towards_planes(placed.reshape(-1, 3), goals, facing) @ matrix
    return matrix


def _towards_planes(points: np.ndarray, goals: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """A small rigid step towards the goals' tangent planes, which the gaps between samples do not hold back."""
    centre = points.mean(axis=0)
    size = np.linalg.norm(points - centre, axis=1).mean()
    design = np.column_stack([np.cross(points - centre, normals) / size, normals])
    damped = design.T @ design + _DAMPING * len(points) * np.eye(6)
    step = np.linalg.solve(damped, design.T @ ((goals - points) * normals).sum(axis=1))
    return affine(rotation(step[:3] / size), centre + step[3:]) @ affine(shift=-centre)
