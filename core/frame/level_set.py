"""The narrow-band level set, the second kind of structure. It may split, merge and vanish."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from frame.geometry import affine, lattice, scale_of, transform, unit
from frame.image import Image
from frame.surface import Surface

if TYPE_CHECKING:
    from scipy.spatial import cKDTree

# In voxels: the longest move that keeps the boundary within the band, and how near it may pass to a voxel's centre.
_STEP, _NEAREST = 0.55, 1e-3


@dataclass(frozen=True, eq=False)
class LevelSet:
    """A signed distance, negative inside, kept only at the voxels beside the boundary and at their neighbours.

    So time and memory follow the boundary's area (Whitaker 1998). `grid` takes the index of its cubic voxels to
    millimetres, and has no bounds. `keys` are the band's voxels, and `values` their distances in voxels.
    """

    kind: ClassVar[str] = "level_set"

    grid: np.ndarray
    keys: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, field: Image) -> Self:
        """Where an image of cubic voxels is negative. Beyond the image it is not."""
        if not np.allclose(field.spacing, field.spacing[0], rtol=1e-3) or np.linalg.det(field.affine) < 0:
            raise ValueError("A level set needs cubic voxels with right-handed axes")
        inside = np.column_stack(np.unravel_index(np.flatnonzero(field.array < 0), field.array.shape)[::-1])
        keys = lattice.distinct(lattice.keys_of(inside) + np.r_[0, lattice.STEPS][:, None])
        index = lattice.index_of(keys)
        within = index.clip(0, field.shape - 1)
        values = field.array[tuple(within.T[::-1])] / field.spacing[0]
        return cls(field.affine, keys, np.where((within == index).all(axis=1), values, np.abs(values)))._rebuilt()

    @classmethod
    def from_function(cls, distance: Callable[[np.ndarray], np.ndarray], around: np.ndarray, voxel_mm: float) -> Self:
        """From a signed `distance` to a boundary that lies within the box of the points `around`."""
        grid = affine(voxel_mm, voxel_mm * (np.floor(around.min(axis=0) / voxel_mm) - 2))
        side = 2 ** int(np.ceil(np.log2(np.ptp(around, axis=0).max() / voxel_mm + 6)))
        cells, values = np.zeros((1, 3), int), np.zeros(1)
        while side > 1:
            # Only a cell that the boundary may pass near is split. The factor allows for rough distances.
            near, side = np.abs(values) < 1.05 * side + 0.6, side // 2
            cells = (cells[near, None] + side * lattice.CORNERS).reshape(-1, 3)
            values = distance(transform(grid, cells + (side - 1) / 2)) / voxel_mm
        keys = lattice.keys_of(cells)
        order = keys.argsort()
        return cls(grid, keys[order], values[order])._rebuilt()

    @property
    def voxel_mm(self) -> float:
        return scale_of(self.grid)

    def boundary(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._points, self._normals, np.zeros(len(self._points), int)

    def surface(self) -> Surface:
        """Its vertices are the boundary's points."""
        return self._surface

    def signed_distance(self, points: np.ndarray) -> np.ndarray:
        flat = np.asarray(points, float).reshape(-1, 3)
        if not len(self.keys):
            return np.full(np.shape(points)[:-1], np.inf)
        index = transform(np.linalg.inv(self.grid), flat)
        low = np.floor(index)
        keys = lattice.keys_of(low)
        order = keys.argsort()
        at, there = lattice.find(self.keys, keys[order] + (lattice.CORNERS @ lattice.STRIDES)[:, None])
        # A voxel off the band is on the same side as the last one before it.
        values = np.where(there, self.values[at], 2 * np.sign(self.values[at]))
        for share in (index - low)[order].T:
            values = values[::2] + share * (values[1::2] - values[::2])
        distances, off = values[0] * self.voxel_mm, ~there.all(axis=0) & (np.abs(values[0]) > 1)
        distances[off] = np.copysign(self._tree.query(flat[order[off]], eps=0.05)[0], distances[off])
        unsorted = np.empty(len(flat))
        unsorted[order] = distances
        return unsorted.reshape(np.shape(points)[:-1])

    def moved(self, offsets: np.ndarray) -> Self:
        """In steps of about half a voxel, through which each point's offset travels with it."""
        current, left = self, np.asarray(offsets, float) / self.voxel_mm
        for steps in range(int(np.ceil(np.abs(left).max(initial=0) / _STEP - 1e-9)), 0, -1):
            spread = current._extended(left)
            step = np.clip(spread, -_STEP, _STEP)
            stepped = replace(current, values=current.values - step)
            vars(stepped)["_neighbours"] = current._neighbours
            before, current = current, stepped._rebuilt()
            if steps == 1 or not len(current.keys):
                break
            ends = lattice.find(before.keys, current.keys[np.stack(current._crossings[:2])])[0]
            left = (spread - step)[ends].mean(axis=0)
        return current

    def curvature(self) -> np.ndarray:
        """The sum of the principal curvatures at each boundary point, per mm, positive where it is convex."""
        near = self._neighbours
        laplacian = (self.values[near].sum(axis=0) - 6 * self.values) / self.voxel_mm
        return self._at_boundary(laplacian)

    def blended(self, other: Self, weight: float) -> Self:
        return other if weight == 1 else self.moved(weight * self.offsets_to(other))

    def offsets_to(self, other: Self) -> np.ndarray:
        # With nothing to reach, any move that is long enough to make it vanish will do.
        return -np.minimum(other.signed_distance(self._points), np.ptp(self._points) if len(self._points) else 0)

    def interior(self) -> np.ndarray:
        """The (n, 3) indices of all voxels inside, sorted by z, y and x."""
        first = np.flatnonzero(self.values < 0)
        counts = self.keys[first + 1] - self.keys[first]
        starts = np.repeat(self.keys[first] - np.cumsum(counts) + counts, counts)
        return lattice.index_of(starts + np.arange(counts.sum()))

    def restricted(self, index: np.ndarray) -> Self:
        """With only these rows of its `interior`."""
        kept = lattice.keys_of(index)
        keys = lattice.distinct(kept + np.r_[0, lattice.STEPS][:, None])
        if not len(keys):
            return type(self)(self.grid, keys, np.zeros(0))
        at, there = lattice.find(self.keys, keys)
        values, stays = np.where(there, self.values[at], -2.0), lattice.find(kept, keys)[1]
        return type(self)(self.grid, keys, np.where(stays | (values > 0), values, 0.5))._rebuilt()

    @cached_property
    def _neighbours(self) -> np.ndarray:
        return lattice.neighbours(self.keys)

    @cached_property
    def _crossings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each edge that the boundary crosses: its two voxels, its axis, and how far along it is crossed."""
        inside = self.values < 0
        lower, axis = np.nonzero((inside[self._neighbours[:3]] != inside).T)
        upper = self._neighbours[axis, lower]
        share = self.values[lower] / (self.values[lower] - self.values[upper])
        return lower, upper, axis, share.clip(_NEAREST, 1 - _NEAREST)

    @cached_property
    def _points(self) -> np.ndarray:
        lower, _, axis, share = self._crossings
        index = lattice.index_of(self.keys[lower]).astype(float)
        index[np.arange(len(axis)), axis] += share
        return transform(self.grid, index)

    @cached_property
    def _normals(self) -> np.ndarray:
        around = self.values[self._neighbours]
        slope = np.column_stack([self._at_boundary(along) for along in around[:3] - around[3:]])
        # Across a part that is one voxel thick, central differences cancel.
        lower, upper, axis, _ = self._crossings
        slope[np.arange(len(axis)), axis] = 2 * (self.values[upper] - self.values[lower])
        return unit(slope @ self.grid[:3, :3].T)

    @cached_property
    def _surface(self) -> Surface:
        lower, _, axis, _ = self._crossings
        return Surface(self._points, lattice.marching_cubes(self.keys, self.values < 0, 4 * self.keys[lower] + axis))

    @cached_property
    def _tree(self) -> "cKDTree":
        from scipy.spatial import cKDTree

        return cKDTree(self._points, balanced_tree=False, compact_nodes=False)

    def _at_boundary(self, field: np.ndarray) -> np.ndarray:
        lower, upper, _, share = self._crossings
        return field[lower] + share * (field[upper] - field[lower])

    def _extended(self, at_boundary: np.ndarray) -> np.ndarray:
        """Values at the boundary's points, carried out over the band."""
        lower, upper, _, share = self._crossings
        ends, weights = np.r_[lower, upper], np.r_[1 - share, share]
        total = np.bincount(ends, weights * np.tile(at_boundary, 2), len(self.keys))
        count = np.bincount(ends, weights, len(self.keys))
        outer = np.flatnonzero(count == 0)
        near = self._neighbours[:, outer]
        total[outer], count[outer] = total[near].sum(axis=0), count[near].sum(axis=0)
        return total / np.maximum(count, 1e-12)

    def _rebuilt(self) -> Self:
        """Reinitialised: the voxels beside the boundary keep it where it is, and their neighbours are worked out."""
        inside = self.values < 0
        front = np.flatnonzero((inside[self._neighbours] != inside).any(axis=0))
        own = self.values[front].astype(float)
        rises = np.abs(self.values[self._neighbours[:, front]] - own)
        slope = np.sqrt((np.maximum(rises[:3], rises[3:]) ** 2).sum(axis=0))
        own *= np.clip(slope, 0.8, 1.4) / slope
        keys = lattice.distinct(self.keys[front] + np.r_[0, lattice.STEPS][:, None])
        near, values = lattice.neighbours(keys), np.full(len(keys), np.inf)
        values[np.searchsorted(keys, self.keys[front])] = np.copysign(np.maximum(np.abs(own), 1e-6), own + 0.0)

        outer = np.flatnonzero(np.isinf(values))
        around = values[near[:, outer]]
        sides = np.where((around < 0).any(axis=0), -1, 1)
        at, there = lattice.find(self.keys, keys[outer])
        least = _eikonal(np.abs(around))
        # The first-order update overestimates where few neighbours are known, so an earlier value may stand.
        earlier = np.where(there, np.abs(self.values[at]), least)
        values[outer] = sides * np.clip(
            earlier, np.maximum(least - 0.42, _STEP + 0.01), np.maximum(least, _STEP + 0.01)
        )
        rebuilt = type(self)(self.grid, keys, values)
        vars(rebuilt)["_neighbours"] = near
        return rebuilt


def _eikonal(around: np.ndarray) -> np.ndarray:
    """The upwind solution of |gradient| = 1 from the (6, n) distances of neighbours, infinite where unknown."""
    x, y, z = np.minimum(around[:3], around[3:]).clip(max=9)
    low, high = np.minimum(np.minimum(x, y), z), np.maximum(np.maximum(x, y), z)
    middle = x + y + z - low - high
    two = (low + middle + np.sqrt(np.maximum(2 - (low - middle) ** 2, 0))) / 2
    total = x + y + z
    three = (total + np.sqrt(np.maximum(total**2 - 3 * (x * x + y * y + z * z - 1), 0))) / 3
    return np.where(low + 1 <= middle, low + 1, np.where(two <= high, two, three))
