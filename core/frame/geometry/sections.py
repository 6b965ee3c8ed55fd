"""Plane sections of meshes, and the sizes of closed contours."""

from dataclasses import dataclass

import numpy as np

from frame.geometry.transforms import transform

_DIRECTIONS = np.column_stack([wave(np.radians(np.arange(0, 180, 0.5))) for wave in (np.cos, np.sin)])


def section_segments(vertices: np.ndarray, faces: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """Where a mesh crosses the xy plane of the rigid transform `plane`: (n, 2 ends, 2) coordinates."""
    return _crossings(transform(np.linalg.inv(plane), vertices), faces)[0]


def _crossings(local: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's two ends, and a number for the mesh edge that each end lies on."""
    above = local[:, 2] > 0
    cut = faces[above[faces].sum(axis=1) % 3 != 0].astype(np.int64)
    following = np.roll(cut, -1, axis=1)
    down, up = above[cut] & ~above[following], ~above[cut] & above[following]
    high = np.column_stack([cut[down], following[up]])
    low = np.column_stack([following[down], cut[up]])
    fraction = local[high, 2] / (local[high, 2] - local[low, 2])
    ends = local[high, :2] + fraction[..., None] * (local[low, :2] - local[high, :2])
    return ends, high * len(local) + low


@dataclass(frozen=True)
class Contour:
    """A closed polygon, as (n, 2) `points` in the xy plane of the rigid transform `plane`."""

    points: np.ndarray
    plane: np.ndarray

    @property
    def _edge_areas(self) -> np.ndarray:
        following = np.roll(self.points, -1, axis=0)
        return (self.points[:, 0] * following[:, 1] - self.points[:, 1] * following[:, 0]) / 2

    @property
    def area(self) -> float:
        return float(abs(self._edge_areas.sum()))

    @property
    def perimeter(self) -> float:
        return float(np.linalg.norm(self.points - np.roll(self.points, 1, axis=0), axis=1).sum())

    @property
    def centroid(self) -> np.ndarray:
        return self._edge_areas @ (self.points + np.roll(self.points, -1, axis=0)) / (3 * self._edge_areas.sum())

    @property
    def centre(self) -> np.ndarray:
        """The centroid in space."""
        return self.in_space(self.centroid)

    def in_space(self, points: np.ndarray) -> np.ndarray:
        """Where (..., 2) points of the contour's plane lie."""
        return points @ self.plane[:3, :2].T + self.plane[:3, 3]

    def diameters(self) -> tuple[float, float]:
        """The least and the greatest width between parallel tangents."""
        widths = np.ptp(self.points @ _DIRECTIONS.T, axis=0)
        return float(widths.min()), float(widths.max())

    def diameter_ends(self) -> np.ndarray:
        """Those two widths as (2, 2 ends, 3) lines in space, through the centroid."""
        reach = (self.points - self.centroid) @ _DIRECTIONS.T
        widths = np.ptp(reach, axis=0)
        ends = [np.outer([reach[:, k].min(), reach[:, k].max()], _DIRECTIONS[k]) for k in np.argsort(widths)[[0, -1]]]
        return self.in_space(self.centroid + np.array(ends))

    def angle_of(self, point: np.ndarray) -> float:
        """The direction from the centroid to the projection of a point in space, in radians."""
        x, y = transform(np.linalg.inv(self.plane), point)[:2] - self.centroid
        return float(np.arctan2(y, x))

    def point_at(self, angle: float) -> np.ndarray:
        """Where a ray from the centroid meets the contour, which must be star-shaped."""
        spokes = self.points - self.centroid
        angles = np.arctan2(spokes[:, 1], spokes[:, 0])
        radius = np.interp(angle, angles, np.linalg.norm(spokes, axis=1), period=2 * np.pi)
        return self.centroid + radius * np.array([np.cos(angle), np.sin(angle)])


def section(vertices: np.ndarray, faces: np.ndarray, plane: np.ndarray) -> Contour | None:
    """The largest closed contour in which `plane` cuts the mesh, if there is one."""
    ends, edges = _crossings(transform(np.linalg.inv(plane), vertices), faces)
    starting_at = {int(edge): index for index, edge in enumerate(edges[:, 0])}
    contours = []
    while starting_at:
        start, index = starting_at.popitem()
        loop = [index]
        while (edge := int(edges[loop[-1], 1])) in starting_at:
            loop.append(starting_at.pop(edge))
        if edge == start and len(loop) > 2:
            contours.append(Contour(ends[loop, 0], plane))
    return max(contours, key=lambda contour: contour.area, default=None)
