"""Finding the triangles of a mesh that pass through each other."""

import numpy as np


def intersecting_faces(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The (n, 2) pairs of triangles of which one's edge pierces the other, away from shared corners."""
    from scipy.spatial import cKDTree

    corners = vertices[faces]
    low, high = corners.min(axis=1), corners.max(axis=1)
    centres, sizes = (low + high) / 2, (high - low).max(axis=1)
    # Searching at the usual size, then around the few large triangles, keeps the candidates few.
    usual = np.quantile(sizes, 0.9)
    tree = cKDTree(centres)
    candidates = [tree.query_pairs(usual, p=np.inf, output_type="ndarray")]
    large = np.flatnonzero(sizes > usual)
    if len(large):
        near = tree.query_ball_point(centres[large], sizes[large], p=np.inf)
        candidates.append(np.column_stack([np.repeat(large, [len(n) for n in near]), np.concatenate(near)]))
    pairs = np.concatenate(candidates)
    for axis in range(3):
        first, second = pairs.T
        pairs = pairs[(low[first, axis] <= high[second, axis]) & (low[second, axis] <= high[first, axis])]
    first, second = pairs.T
    crossing = _pierces(vertices, faces[first], faces[second]) | _pierces(vertices, faces[second], faces[first])
    return np.unique(np.sort(pairs[crossing], axis=1), axis=0)


def _pierces(vertices: np.ndarray, needles: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Whether an edge of each of the triangles `needles` passes through its triangle in `targets`."""
    a, b, c = vertices[targets.T]
    height = np.einsum("nkd,nd->nk", vertices[needles] - a[:, None], np.cross(b - a, c - a))
    for corner in targets.T:
        height[needles == corner[:, None]] = 0
    pair, edge = np.nonzero(height * np.roll(height, -1, axis=1) < -1e-20)
    start = vertices[needles[pair, edge]]
    along = vertices[needles[pair, (edge + 1) % 3]] - start
    a, b, c = a[pair] - start, b[pair] - start, c[pair] - start
    sides = np.array([np.einsum("nd,nd->n", np.cross(p, q), along) for p, q in ((a, b), (b, c), (c, a))])
    result = np.zeros(len(needles), bool)
    result[pair[(sides > 0).all(axis=0) | (sides < 0).all(axis=0)]] = True
    return result
