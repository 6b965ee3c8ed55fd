"""A lumen as a sparse set of voxels, so that cost follows the vessels and not the box around them."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from frame import jit

# In ascending order of key, with the voxel itself left out.
STEPS = np.array([step[::-1] for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])
_BITS = 20


def keys_of(index: np.ndarray) -> np.ndarray:
    """One number for each (x, y, z) index, which sorts as the voxels of an image do."""
    return index.astype(np.int64) @ (1 << (_BITS * np.arange(3)))


def index_of(keys: np.ndarray) -> np.ndarray:
    return (keys[:, None] >> (_BITS * np.arange(3))) & ((1 << _BITS) - 1)


def find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each of `wanted` is among the sorted `keys`, or -1."""
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, at, -1)


def neighbours(keys: np.ndarray) -> np.ndarray:
    """(n, 26) numbers of the voxels at each of `STEPS`, or -1."""
    table = np.full((len(STEPS), len(keys)), -1, np.int32)
    for number, step in enumerate(keys_of(STEPS[:13])):
        table[number] = find(keys, keys + step)
        present = np.flatnonzero(table[number] >= 0)
        table[-1 - number, table[number, present]] = present
    return np.ascontiguousarray(table.T)


@dataclass(frozen=True, eq=False)
class Voxels:
    """Cubes of side `size`, with `centres` in millimetres."""

    keys: np.ndarray
    origin: np.ndarray
    size: float

    @classmethod
    def inside(cls, vertices: np.ndarray, faces: np.ndarray, size: float) -> "Voxels":
        """Those inside a closed surface of small triangles, and those that stand for its parts thinner than one."""
        origin, local, row, layers = _layers(vertices, faces, size)
        counts = np.diff(row) * (layers > 0)
        keys = np.repeat(row[:-1] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        touched = np.unique(keys_of(np.rint(local)))
        for step in keys_of(STEPS[np.abs(STEPS).sum(axis=1) == 1]) if len(keys) else ():
            touched = touched[find(keys, touched + step) < 0]
        # What touches a face of the inside is left out, so the strays need their neighbours back to reach it.
        stray = np.intersect1d(touched[:, None] + np.append(keys_of(STEPS), 0), keys_of(np.rint(local)))
        return cls(np.union1d(keys, stray), origin, size)

    @cached_property
    def centres(self) -> np.ndarray:
        return self.origin + self.size * index_of(self.keys)

    @cached_property
    def table(self) -> np.ndarray:
        return neighbours(self.keys)

    @cached_property
    def graph(self) -> csr_array:
        """The distance between each pair of neighbours."""
        present = self.table >= 0
        lengths = np.broadcast_to(self.size * np.linalg.norm(STEPS, axis=1), present.shape)[present]
        starts = np.append(0, np.cumsum(present.sum(axis=1))).astype(np.int32)
        return csr_array((lengths, self.table[present], starts), shape=(len(self.keys),) * 2)

    @cached_property
    def depth(self) -> np.ndarray:
        """About how far each lies from the wall."""
        outermost = np.flatnonzero((self.table[:, np.abs(STEPS).sum(axis=1) == 1] < 0).any(axis=1))
        return dijkstra(self.graph, indices=outermost, min_only=True) + self.size / 2


def overlaps_itself(vertices: np.ndarray, faces: np.ndarray, size: float) -> bool:
    """Whether parts of a closed surface lie inside each other, as when tubes were put together but not merged."""
    _, _, row, layers = _layers(vertices, faces, size)
    return bool(np.diff(row)[layers > 1].sum() > 3)


def _layers(vertices: np.ndarray, faces: np.ndarray, size: float) -> tuple[np.ndarray, ...]:
    """The grid's origin, the vertices on it, the key at each crossing, and how many times enclosed from there on."""
    # The odd offset keeps rays off the edges of meshes that were made on a grid.
    origin = vertices.min(axis=0) - size * np.array([2.3171, 2.4213, 2.2837])
    local = (vertices - origin) / size
    x, y, z, entering = _crossings(local, np.ascontiguousarray(faces, np.int64)).T
    row = keys_of(np.column_stack([np.ceil(x), y, z]))
    order = np.lexsort((x, row))
    row, total = row[order], np.cumsum(entering[order])
    # Each ray starts outside, whatever a flaw in the mesh left of the last.
    starts = np.diff(row >> _BITS, prepend=-1) != 0
    total -= (total - entering[order])[starts][np.cumsum(starts) - 1]
    return origin, local, row, total[:-1] * ~starts[1:]


@jit()
def _crossings(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Where rays along x, at whole y and z, meet the triangles: x, y, z, and 1 on the way in or -1 on the way out."""
    found = np.empty((0, 4))
    for _ in range(2):
        count = 0
        for a, b, c in faces:
            ay, by, cy = vertices[a, 1], vertices[b, 1], vertices[c, 1]
            az, bz, cz = vertices[a, 2], vertices[b, 2], vertices[c, 2]
            for z in range(int(min(az, bz, cz)) + 1, int(max(az, bz, cz)) + 1):
                for y in range(int(min(ay, by, cy)) + 1, int(max(ay, by, cy)) + 1):
                    u = (by - y) * (cz - z) - (bz - z) * (cy - y)
                    v = (cy - y) * (az - z) - (cz - z) * (ay - y)
                    w = (ay - y) * (bz - z) - (az - z) * (by - y)
                    if (u > 0 and v > 0 and w > 0) or (u < 0 and v < 0 and w < 0):
                        if len(found):
                            x = (u * vertices[a, 0] + v * vertices[b, 0] + w * vertices[c, 0]) / (u + v + w)
                            found[count, 0], found[count, 1], found[count, 2] = x, y, z
                            found[count, 3] = 1 if u < 0 else -1
                        count += 1
        if not len(found):
            found = np.empty((count, 4))
    return found
