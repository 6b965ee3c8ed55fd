"""Normals, edges, borders and pieces of triangle meshes."""

from typing import TYPE_CHECKING

import numpy as np

from frame.geometry.transforms import unit

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each as long as twice its triangle's area."""
    first, second, third = vertices[faces.T]
    return np.cross(second - first, third - first)


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    normals = np.repeat(face_normals(vertices, faces), 3, axis=0)
    return unit(np.column_stack([np.bincount(faces.ravel(), axis, len(vertices)) for axis in normals.T]))


def directed_edges(faces: np.ndarray) -> np.ndarray:
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def border_edges(faces: np.ndarray) -> np.ndarray:
    """The edges that belong to one triangle only, directed as that triangle runs."""
    edges = directed_edges(faces).astype(np.int64)
    keys = edges.min(axis=1) * (edges.max() + 1) + edges.max(axis=1)
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return edges[first[counts == 1]]


def adjacency(edges: np.ndarray, count: int) -> "csr_array":
    """A symmetric matrix with a one for each pair of neighbours."""
    from scipy.sparse import csr_array

    both = np.concatenate([edges, edges[:, ::-1]])
    matrix = csr_array((np.ones(len(both)), (both[:, 0], both[:, 1])), shape=(count, count))
    matrix.data[:] = 1
    return matrix


def pieces(edges: np.ndarray, count: int) -> np.ndarray:
    """For each vertex its connected piece, numbered in the order of the pieces' first vertices."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(adjacency(edges, count), directed=False)[1]


def capped(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mesh with each open end closed by a fan around the end's centre."""
    edges = border_edges(faces)
    if not len(edges):
        return vertices, faces
    _, end = np.unique(pieces(edges, len(vertices))[edges[:, 0]], return_inverse=True)
    centres = [vertices[edges[end == index, 0]].mean(axis=0) for index in range(end.max() + 1)]
    fans = np.column_stack([edges[:, 1], edges[:, 0], len(vertices) + end])
    return np.vstack([vertices, centres]), np.vstack([faces, fans])


def sample_surface(
    vertices: np.ndarray, faces: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points spread evenly by area, and the unit normal at each."""
    normals = face_normals(vertices, faces)
    areas = np.linalg.norm(normals, axis=1)
    chosen = rng.choice(len(faces), count, p=areas / areas.sum())
    weights = rng.dirichlet(np.ones(3), count)
    return np.einsum("nk,nkd->nd", weights, vertices[faces[chosen]]), unit(normals[chosen])


def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """The indices of `count` well-spread points, each as far as can be from those before it."""
    distance = np.linalg.norm(points - points.mean(axis=0), axis=1)
    chosen: list[int] = []
    for _ in range(min(count, len(points))):
        chosen.append(int(distance.argmax()))
        to_new = np.linalg.norm(points - points[chosen[-1]], axis=1)
        distance = np.minimum(distance, to_new) if len(chosen) > 1 else to_new
    return np.array(chosen)


def taubin_smooth(
    vertices: np.ndarray, faces: np.ndarray, passes: int, fixed: np.ndarray, shrink: float = 0.5
) -> np.ndarray:
    """Low-pass smoothing without shrinkage (Taubin 1995); the `fixed` vertices stay."""
    neighbours = adjacency(directed_edges(faces), len(vertices))
    degree = np.maximum(neighbours.sum(axis=1), 1)[:, None]
    free = np.ones((len(vertices), 1))
    free[fixed] = 0
    pass_band = 0.1
    inflate = 1 / (pass_band - 1 / shrink)
    for step in [shrink, inflate] * passes:
        vertices = vertices + step * free * (neighbours @ vertices / degree - vertices)
    return vertices


def without_unused(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    used, renumbered = np.unique(faces, return_inverse=True)
    return vertices[used], renumbered.reshape(faces.shape)


def area(vertices: np.ndarray, faces: np.ndarray) -> float:
    return float(np.linalg.norm(face_normals(vertices, faces), axis=1).sum() / 2)


def volume(vertices: np.ndarray, faces: np.ndarray) -> float:
    """With any open ends closed; negative if the triangles run the wrong way round."""
    vertices, faces = capped(vertices - vertices.mean(axis=0), faces)
    return float((vertices[faces[:, 0]] * face_normals(vertices, faces)).sum() / 6)


def tube_faces(rings: int, around: int) -> np.ndarray:
    """The triangles of an open tube of (rings, around) vertices, each ring anticlockwise seen from the next."""
    here = np.arange((rings - 1) * around).reshape(-1, around)
    beside = np.roll(here, -1, axis=1)
    return np.stack([here, beside, beside + around, here, beside + around, here + around], axis=-1).reshape(-1, 3)
