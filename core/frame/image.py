"""A 3D image with its place in space."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from frame.geometry import affine, grid_corners, transform

_SLAB = 32


@dataclass(frozen=True, eq=False)
class Image:
    """Voxels indexed [z, y, x], and the matrix that takes an (x, y, z) index to LPS millimetres.

    Where the file says so, `gated` tells whether the scan followed the ECG, and `cardiac_phase` is its percentage
    of the cycle. A time series is its first volume, with all of them in `frames`, `frame_seconds` apart.
    `source` is what the reader keeps for an export that refers back to the files. `notes` and `flags` say
    what the reader had to do, and what it doubts.
    """

    array: np.ndarray
    affine: np.ndarray
    modality: str | None = None
    slice_thickness: float | None = None
    gated: bool | None = None
    cardiac_phase: float | None = None
    frames: Sequence["Image"] = ()
    frame_seconds: float | None = None
    notes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    source: object = field(default=None, repr=False)

    @property
    def shape(self) -> np.ndarray:
        """In (x, y, z) order, like the indices."""
        return np.array(self.array.shape[::-1])

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def coarsest_mm(self) -> float:
        """The longest side of a voxel, or the thickness of overlapping slices if that is more."""
        return max(float(self.spacing.max()), self.slice_thickness or 0.0)

    @property
    def corners(self) -> np.ndarray:
        return transform(self.affine, grid_corners(self.shape))

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the geometry and of the slabs' own SHA-256, which are worked out side by side."""
        header = f"{self.array.dtype}{self.array.shape}{(self.affine.round(4) + 0.0).tolist()}".encode()
        slabs = (self.array[first : first + _SLAB] for first in range(0, len(self.array), _SLAB))
        with ThreadPoolExecutor(4) as pool:
            parts = pool.map(lambda slab: hashlib.sha256(np.ascontiguousarray(slab).data).digest(), slabs)
            return hashlib.sha256(header + b"".join(parts)).hexdigest()

    @cached_property
    def thumbnail(self) -> np.ndarray:
        """Up to 64 voxels along each axis, for statistics that need no more."""
        upright = self.upright().array
        return upright[tuple(slice(None, None, -(-size // 64)) for size in upright.shape)].astype(np.float32)

    def index(self, points: ArrayLike) -> np.ndarray:
        return transform(np.linalg.inv(self.affine), points)

    def position(self, index: ArrayLike) -> np.ndarray:
        return transform(self.affine, index)

    def contains(self, points: ArrayLike) -> np.ndarray:
        return self._holds(self.index(points))

    def _holds(self, index: np.ndarray) -> np.ndarray:
        return ((index >= -0.5) & (index <= self.shape - 0.5)).all(axis=-1)

    def upright(self) -> "Image":
        """A view whose axes run as near to L, P and S as can be, so that storage order decides nothing."""
        leaning = np.abs(self.affine[:3, :3] / self.spacing)
        order = [0, 0, 0]
        for _ in range(3):
            world, stored = np.unravel_index(leaning.argmax(), (3, 3))
            order[world] = int(stored)
            leaning[world], leaning[:, stored] = -1, -1
        matrix = self.affine[:, [*order, 3]]
        array = self.array.T.transpose(order)
        signs = np.where(np.diag(matrix)[:3] < 0, -1, 1)
        flipped = affine(signs, (signs < 0) * (np.array(array.shape) - 1))
        return Image(np.flip(array, tuple(np.flatnonzero(signs < 0))).T, matrix @ flipped)

    def same_grid(self, other: "Image") -> bool:
        """Whether the voxels lie in the same places, in whatever order they are stored."""
        own, theirs = self.upright(), other.upright()
        near = np.allclose(own.corners, theirs.corners, rtol=0, atol=0.1 * own.spacing.min())
        return near and own.array.shape == theirs.array.shape

    def around(self, points: ArrayLike, margin: ArrayLike = 1) -> "Image":
        """A view of the box that holds `points` and `margin` more voxels; at least one voxel."""
        index = self.index(points).reshape(-1, 3)
        low = np.clip(np.floor(index.min(axis=0) - margin + 1e-6), 0, self.shape - 1).astype(int)
        high = np.clip(np.ceil(index.max(axis=0) + margin - 1e-6), low, self.shape - 1).astype(int) + 1
        box = self.array[low[2] : high[2], low[1] : high[1], low[0] : high[0]]
        return Image(box, self.affine @ affine(shift=low))

    def sample(self, points: ArrayLike, fill: float = np.nan) -> np.ndarray:
        """Trilinear values at (..., 3) `points`, and `fill` beyond the image."""
        from scipy.ndimage import map_coordinates

        index = self.index(points)
        voxels = self.array if self.array.dtype != np.float16 else self.array.astype(np.float32)
        values = map_coordinates(voxels, index.reshape(-1, 3).T[::-1], float, order=1, mode="nearest")
        return np.where(self._holds(index), values.reshape(index.shape[:-1]), fill)
