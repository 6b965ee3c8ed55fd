"""Where the coronary arteries start: the aortic root's wall, and the blood in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import cKDTree

from frame import AnatomyError, Image
from frame_coronary.root import Root

LEAST_BLOOD_HU = 110.0


def require_contrast(blood_hu: float) -> None:
    if blood_hu < LEAST_BLOOD_HU:
        raise AnatomyError(
            f"The scan has no arterial contrast: blood in the aorta measures {blood_hu:.0f} HU, "
            f"and at least {LEAST_BLOOD_HU:g} HU is needed."
        )


@dataclass(frozen=True, eq=False)
class Origin:
    root: Root
    blood_hu: float

    @classmethod
    def of(cls, root: Root, image: Image) -> Self:
        """Raises `AnatomyError` without contrast."""
        junction = np.mean([at for name, at in root.model.landmarks.items() if name.startswith("commissure_")], axis=0)
        values = image.sample(junction + 3 * root.axis + np.mgrid[-5:6, -5:6, -5:6].reshape(3, -1).T)
        if np.isnan(values).mean() > 0.5:
            raise AnatomyError("The aortic root is not wholly in view, so the coronary ostia cannot be found.")
        require_contrast(blood := float(np.nanmedian(values)))
        return cls(root, blood)

    @cached_property
    def _wall(self) -> tuple[cKDTree, np.ndarray]:
        points, normals, _ = self.root.model.structures["root"].boundary()
        return cKDTree(points), normals

    def on_wall(self, point: np.ndarray) -> np.ndarray:
        wall, normals = self._wall
        return point - self.height(point) * normals[wall.query(point)[1]]

    def height(self, points: np.ndarray) -> np.ndarray:
        """Millimetres outside the root's wall, which is taken to run on a little beyond its rims."""
        wall, normals = self._wall
        distance, nearest = wall.query(points, distance_upper_bound=22)
        nearest = np.minimum(nearest, wall.n - 1)
        height = np.einsum("...d,...d", points - wall.data[nearest], normals[nearest])
        aside = np.sqrt(np.maximum(np.minimum(distance, 99) ** 2 - height**2, 0))
        return np.where(aside < 10, height, np.minimum(distance, 22))
