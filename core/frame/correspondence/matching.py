"""Finding, for points with normals, the place on a surface that is near and faces the same way."""

from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from frame.geometry import border_edges, sample_surface
from frame.surface import Surface

_SAMPLES = 12_000
_BORDER_STEPS = 12
# Opposite normals count as far as twice this share of the shape's size.
_FACING_SHARE = 0.06


class Matcher:
    """A surface as many evenly spread points, so that its own triangles' sizes do not matter."""

    def __init__(self, surface: Surface, size: float) -> None:
        self.surface, self.facing = surface, _FACING_SHARE * size
        self.points, self.normals = sample_surface(surface.vertices, surface.faces, _SAMPLES, np.random.default_rng(0))

    def oriented(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        return np.hstack([points, self.facing * normals])

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.oriented(self.points, self.normals), balanced_tree=False)

    @cached_property
    def _border(self) -> cKDTree | None:
        ends = self.surface.vertices[border_edges(self.surface.faces)]
        along = np.linspace(0, 1, _BORDER_STEPS, endpoint=False)[:, None, None]
        return cKDTree((ends[:, 0] + along * (ends[:, 1] - ends[:, 0])).reshape(-1, 3)) if len(ends) else None

    def match(self, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matching points, and the surface's normals there."""
        nearest = self._tree.query(self.oriented(points, normals), eps=0.3)[1]
        sample, normal = self.points[nearest], self.normals[nearest]
        # Sliding a little way in the tangent plane makes up for the gaps between samples.
        slide = points - sample - normal * ((points - sample) * normal).sum(axis=1, keepdims=True)
        length = np.linalg.norm(slide, axis=1, keepdims=True)
        return sample + slide * np.minimum(1, 0.3 * self.facing / np.maximum(length, 1e-12)), normal

    def match_border(self, points: np.ndarray) -> np.ndarray | None:
        return None if self._border is None else self._border.data[self._border.query(points)[1]]
