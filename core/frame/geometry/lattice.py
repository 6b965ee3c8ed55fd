"""Sparse sets of voxels. A voxel is one integer, and sorting those orders voxels by z, then y, then x."""

from functools import cache

import numpy as np

_BITS = 20
_MIDDLE = 1 << (_BITS - 1)
STRIDES = 1 << (_BITS * np.arange(3))
STEPS = np.concatenate([STRIDES, -STRIDES])
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T[:, ::-1]
"""Of a cube, numbered so that bit k is the step along axis k."""


def keys_of(index: np.ndarray) -> np.ndarray:
    index = index.astype(np.int64) + _MIDDLE
    return index[..., 0] | index[..., 1] << _BITS | index[..., 2] << 2 * _BITS


def index_of(keys: np.ndarray) -> np.ndarray:
    return (keys[..., None] >> _BITS * np.arange(3) & (1 << _BITS) - 1) - _MIDDLE


def distinct(keys: np.ndarray) -> np.ndarray:
    """Sorted, and several times faster than `numpy.unique`."""
    keys = np.sort(keys, axis=None)
    return keys[np.diff(keys, prepend=-1) > 0]


def find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place of each wanted voxel among the sorted `keys`, or of the last before it, and whether it is there."""
    at = np.searchsorted(keys, wanted, side="right") - 1
    return at, keys[at] == wanted


def neighbours(keys: np.ndarray) -> np.ndarray:
    """(6, n) places of the voxels one of `STEPS` away. A voxel stands in for a neighbour that it lacks."""
    own = np.arange(len(keys))
    table = np.tile(own, (6, 1))
    for axis, stride in enumerate(STRIDES):
        at, there = find(keys, keys + stride)
        lower, upper = own[there], at[there]
        table[axis, lower], table[axis + 3, upper] = upper, lower
    return table


def touching_voxels(index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that share a face, an edge or a corner, as two arrays of places among the (n, 3) sorted `index`."""
    keys, pairs = keys_of(index), []
    for step in (np.indices((3, 3, 3)).reshape(3, -1).T[14:, ::-1] - 1) @ STRIDES:
        at, there = find(keys, keys + step)
        pairs.append(np.stack([np.flatnonzero(there), at[there]]))
    first, second = np.hstack(pairs)
    return first, second


def marching_cubes(keys: np.ndarray, inside: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Closed, outward triangles between `edges`, the sorted 4 x key + axis of each edge that the surface crosses.

    A voxel that is not among `keys` lies on the same side as the last one before it.
    """
    lower, axis = edges >> 2, edges & 3
    first, second = STRIDES[(axis + 1) % 3], STRIDES[(axis + 2) % 3]
    cubes = distinct(np.stack([lower, lower - first, lower - second, lower - first - second]))
    offsets = CORNERS @ STRIDES
    cases = sum(inside[find(keys, cubes + offset)[0]].astype(int) << bit for bit, offset in enumerate(offsets))
    table = _triangles()
    cube, slot = np.nonzero(table[cases, :, 0] >= 0)
    own = table[np.asarray(cases)[cube], slot]
    return np.searchsorted(edges, 4 * (cubes[cube, None] + offsets[own >> 2]) + (own & 3))


@cache
def _triangles() -> np.ndarray:
    """For each of the 256 cases, triangles of 4 x corner + axis. Inside corners that face each other are joined."""
    rings = []
    for axis in range(3):
        first, second = 1 << (axis + 1) % 3, 1 << (axis + 2) % 3
        rings += [[0, second, first + second, first], [(1 << axis) + at for at in (0, first, first + second, second)]]
    sides = [
        [(a, b, 4 * min(a, b) + (a ^ b).bit_length() - 1) for a, b in zip(ring, ring[1:] + ring[:1], strict=True)]
        for ring in rings
    ]
    faces = [{edge for _, _, edge in ring} for ring in sides]
    table = np.full((256, 10, 3), -1)
    for case in range(256):
        following: dict[int, int] = {}
        for ring in sides:
            cuts = [(edge, case >> b & 1) for a, b, edge in ring if (case >> a ^ case >> b) & 1]
            following |= {edge: cuts[at - 1][0] for at, (edge, enters) in enumerate(cuts) if enters}
        triangles = []
        while following:
            loop = [next(iter(following))]
            while (edge := following.pop(loop[-1])) != loop[0]:
                loop.append(edge)
            # A diagonal that lay in a face of the cube could also be drawn by the cube next to it.
            fans = [loop[at:] + loop[:at] for at in range(len(loop))]
            fan = min(fans, key=lambda fan: sum({fan[0], far} <= face for far in fan[2:-1] for face in faces))
            triangles += [(fan[0], fan[at], fan[at + 1]) for at in range(1, len(fan) - 1)]
        table[case, : len(triangles)] = np.reshape(triangles, (-1, 3))
    return table
