"""Polylines in space: their lengths, tangents and frames."""

import numpy as np

from frame.geometry.transforms import basis, unit


def arc_length(points: np.ndarray) -> np.ndarray:
    """How far along the line each point lies."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


def interpolate(at: np.ndarray | float, along: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`numpy.interp` for values with any number of columns."""
    if values.ndim == 1:
        return np.asarray(np.interp(at, along, values))
    return np.stack([np.interp(at, along, column) for column in values.T], axis=-1)


def even_steps(length: float, step: float) -> np.ndarray:
    """From 0 to `length`, in equal steps of at most `step`."""
    return np.linspace(0, length, max(int(np.ceil(length / step)), 1) + 1)


def resampled(points: np.ndarray, step: float) -> np.ndarray:
    along = arc_length(points)
    return interpolate(even_steps(along[-1], step), along, points)


def tangents(points: np.ndarray) -> np.ndarray:
    return unit(np.gradient(points, axis=0))


def rotation_minimising_frames(points: np.ndarray, towards: np.ndarray | None = None) -> np.ndarray:
    """(n, 3, 3) rotations whose third column is the tangent, and which never twist about it.

    The first frame's x leans `towards`. Each frame is the last, turned the shortest way to the new tangent.
    """
    forward = tangents(points)
    x, y, z = basis(forward[0], towards)[:, 0].tolist()
    across = [(x, y, z)]
    for (a, b, c), (d, e, f) in zip(forward[:-1].tolist(), forward[1:].tolist(), strict=True):
        share = (x * d + y * e + z * f) / max(1 + a * d + b * e + c * f, 1e-9)
        x, y, z = x - share * (a + d), y - share * (b + e), z - share * (c + f)
        across.append((x, y, z))
    first = unit(across)
    return np.stack([first, np.cross(forward, first), forward], axis=-1)


def nearest_on(line: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `points`, its distance to the polyline and how far along the line the nearest place lies."""
    from scipy.spatial import KDTree

    vertex = KDTree(line).query(points)[1]
    first = np.clip(np.stack([vertex - 1, vertex]), 0, len(line) - 2)
    edge = line[first + 1] - line[first]
    squared = np.maximum((edge**2).sum(axis=-1), 1e-18)
    share = np.clip(((points - line[first]) * edge).sum(axis=-1) / squared, 0, 1)
    distance = np.linalg.norm(points - line[first] - share[..., None] * edge, axis=-1)
    best = distance.argmin(axis=0), np.arange(len(points))
    return distance[best], (arc_length(line)[first] + share * np.sqrt(squared))[best]
