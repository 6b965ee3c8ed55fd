"""Cross-sections of a lumen's surface, thousands at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from frame import Surface, jit
from frame.geometry import area, capped

RAYS = 32
ANGLES = 2 * np.pi * np.arange(RAYS) / RAYS
COMPASS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
_CROSSINGS_KEPT = 6
_MOST_CELLS_ACROSS = 160


@dataclass(frozen=True, eq=False)
class Sections:
    """`rays` is how far the wall lies from each centre at each of `ANGLES` in its frame, or NaN if out of reach."""

    centres: np.ndarray
    frames: np.ndarray
    rays: np.ndarray

    @cached_property
    def closed(self) -> np.ndarray:
        return np.isfinite(self.rays).all(axis=1)

    @cached_property
    def radii(self) -> np.ndarray:
        """Of the circles with the same areas."""
        return np.sqrt((self.rays**2).mean(axis=1))

    @cached_property
    def outlines(self) -> np.ndarray:
        return self.rays[..., None] * COMPASS

    @cached_property
    def hits(self) -> np.ndarray:
        """The outlines in space."""
        return self.centres[:, None] + self.outlines @ self.frames[..., :2].transpose(0, 2, 1)

    @cached_property
    def centroids(self) -> np.ndarray:
        in_plane = 2 / 3 * (self.rays**3 @ COMPASS) / (self.rays**2).sum(axis=1, keepdims=True)
        return self.centres + np.einsum("nij,nj->ni", self.frames[..., :2], in_plane)

    @cached_property
    def circularity(self) -> np.ndarray:
        """4 pi area / perimeter squared: 1 for a circle, and 0 for a section that is open."""
        perimeter = np.linalg.norm(self.outlines - np.roll(self.outlines, 1, axis=1), axis=-1).sum(axis=1)
        return np.nan_to_num((2 * RAYS * np.sin(np.pi / RAYS) * self.radii / perimeter) ** 2)


class Wall:
    """A surface with its open ends closed, cut into small triangles that are sorted into cubic cells."""

    def __init__(self, surface: Surface) -> None:
        self.vertices, self.faces = capped(np.asarray(surface.vertices, float), surface.faces)
        self.volume = volume_of_closed(self.vertices, self.faces)
        self.mean_radius = 2 * self.volume / area(self.vertices, self.faces)
        self.origin = self.vertices.min(axis=0)
        self.extent = np.ptp(self.vertices, axis=0)

    def small_triangles(self, longest: float) -> tuple[np.ndarray, np.ndarray]:
        """The surface with no edge longer than `longest`. Where triangles were cut, they need not share corners."""
        vertices, waiting, done = self.vertices, self.faces, []
        while len(waiting):
            corners = vertices[waiting]
            edges = corners - np.roll(corners, -1, axis=1)
            squared = np.einsum("nkd,nkd->nk", edges, edges)
            long = (squared > longest**2).any(axis=1)
            done.append(waiting[~long])
            turned = (squared[long].argmax(axis=1)[:, None] + np.arange(3)) % 3
            first, second, third = np.take_along_axis(waiting[long], turned, axis=1).T
            middle = len(vertices) + np.arange(len(first))
            vertices = np.vstack([vertices, (vertices[first] + vertices[second]) / 2])
            waiting = np.vstack([np.column_stack([first, middle, third]), np.column_stack([middle, second, third])])
        return vertices, np.vstack(done)

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        size = max(0.8 * self.mean_radius, self.extent.max() / _MOST_CELLS_ACROSS)
        vertices, faces = self.small_triangles(size)
        shape = (self.extent / size).astype(np.int64) + 2
        corners = vertices[faces] - self.origin
        cell = np.ravel_multi_index(((corners[:, 0] + corners[:, 1] + corners[:, 2]) / (3 * size)).astype(int).T, shape)
        starts = np.append(0, np.cumsum(np.bincount(cell, minlength=shape.prod())))
        return corners[np.argsort(cell, kind="stable")], starts, shape, float(size)

    def sections(self, centres: np.ndarray, frames: np.ndarray, reach: np.ndarray, snap: float = 0.0) -> Sections:
        """In the xy planes of `frames`. A centre that lies outside moves in, if the wall is within `snap`."""
        centres, frames = np.array(centres, float), np.ascontiguousarray(frames, float)
        reach = np.array(reach, float)
        rays, way_in = _cast(*self._cells, centres - self.origin, frames, reach, COMPASS)
        outside = (np.isnan(rays).mean(axis=1) > 0.5) & (np.linalg.norm(way_in, axis=1) < snap)
        if outside.any():
            centres[outside] += np.einsum("nij,nj->ni", frames[outside, :, :2], way_in[outside])
            again = centres[outside] - self.origin, frames[outside], reach[outside]
            rays[outside] = _cast(*self._cells, *again, COMPASS)[0]
        return Sections(centres, frames, rays)


def warm_up_kernels() -> None:
    """Start numba and load the sections' kernel, which takes as long as measuring a tree."""
    corner = Surface(np.vstack([np.zeros(3), np.eye(3)]), np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]))
    Wall(corner).sections(np.zeros((1, 3)), np.eye(3)[None], np.ones(1))


def volume_of_closed(vertices: np.ndarray, faces: np.ndarray) -> float:
    first, second, third = (vertices - vertices[0])[faces.T]
    return float(np.einsum("nd,nd->", first, np.cross(second, third)) / 6)


@jit(error_model="numpy")
def _cast(
    corners: np.ndarray,
    starts: np.ndarray,
    shape: np.ndarray,
    size: float,
    centres: np.ndarray,
    frames: np.ndarray,
    reach: np.ndarray,
    compass: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The rays, and the way from each centre to just inside the nearest wall.

    A ray ends where it has left the lumen once more than it has entered, so tubes that overlap need not be merged.
    """
    count = len(compass)
    rays, way_in = np.empty((len(centres), count)), np.empty((len(centres), 2))
    crossings, local, ends = np.empty((count, _CROSSINGS_KEPT)), np.empty((3, 3)), np.empty((2, 2))
    for n in range(len(centres)):
        x, y, z = centres[n, 0], centres[n, 1], centres[n, 2]
        nx, ny, nz = frames[n, 0, 2], frames[n, 1, 2], frames[n, 2, 2]
        crossings.fill(np.inf)
        nearest, far, slab = np.inf, reach[n] + 0.7 * size, size * (0.67 + (abs(nx) + abs(ny) + abs(nz)) / 2)
        way_in[n, 0], way_in[n, 1] = np.inf, np.inf
        for i in range(max(int((x - far) / size), 0), min(int((x + far) / size) + 1, shape[0])):
            for j in range(max(int((y - far) / size), 0), min(int((y + far) / size) + 1, shape[1])):
                for k in range(max(int((z - far) / size), 0), min(int((z + far) / size) + 1, shape[2])):
                    if (
                        abs(((i + 0.5) * size - x) * nx + ((j + 0.5) * size - y) * ny + ((k + 0.5) * size - z) * nz)
                        > slab
                    ):
                        continue
                    cell = (i * shape[1] + j) * shape[2] + k
                    for t in range(starts[cell], starts[cell + 1]):
                        above = 0
                        for c in range(3):
                            local[c, 2] = (corners[t, c, 0] - x) * nx + (corners[t, c, 1] - y) * ny
                            local[c, 2] += (corners[t, c, 2] - z) * nz
                            above += local[c, 2] > 0
                        if above == 0 or above == 3:
                            continue
                        for c in range(3):
                            for d in range(2):
                                local[c, d] = (corners[t, c, 0] - x) * frames[n, 0, d]
                                local[c, d] += (corners[t, c, 1] - y) * frames[n, 1, d]
                                local[c, d] += (corners[t, c, 2] - z) * frames[n, 2, d]
                        for c in range(3):
                            e = (c + 1) % 3
                            if (local[c, 2] > 0) != (local[e, 2] > 0):
                                share, end = local[c, 2] / (local[c, 2] - local[e, 2]), int(local[e, 2] > 0)
                                for d in range(2):
                                    ends[end, d] = local[c, d] + share * (local[e, d] - local[c, d])
                        # The cut runs anticlockwise around the lumen.
                        ax, ay, bx, by = ends[0, 0], ends[0, 1], ends[1, 0], ends[1, 1]
                        turn, side = ax * by - ay * bx, np.sqrt((bx - ax) ** 2 + (by - ay) ** 2)
                        if side > 0.01 and ax * ax + ay * ay < nearest:
                            nearest = ax * ax + ay * ay
                            way_in[n, 0] = (ax + bx) / 2 - 0.04 * (by - ay) / side
                            way_in[n, 1] = (ay + by) / 2 + 0.04 * (bx - ax) / side
                        first = int(np.ceil(np.arctan2(ay, ax) / (2 * np.pi) * count + 1e-7)) + count
                        last = int(np.ceil(np.arctan2(by, bx) / (2 * np.pi) * count + 1e-7)) + count
                        if turn < 0:
                            first, last = last, first
                        for step in range((last - first) % count if abs(turn) > 1e-14 else 0):
                            ray = (first + step) % count
                            # Negative on the way in.
                            found = abs(turn) / (compass[ray, 0] * (by - ay) - compass[ray, 1] * (bx - ax))
                            for slot in range(_CROSSINGS_KEPT):
                                if abs(found) < abs(crossings[ray, slot]):
                                    found, crossings[ray, slot] = crossings[ray, slot], found
        for ray in range(count):
            rays[n, ray], within = np.nan, 1
            for slot in range(_CROSSINGS_KEPT):
                within += 1 if crossings[ray, slot] < 0 else -1
                if within == 0:
                    if crossings[ray, slot] < reach[n]:
                        rays[n, ray] = crossings[ray, slot]
                    break
    return rays, way_in
