"""A scene of smooth shapes, painted coat over coat, under one gentle warp."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter, map_coordinates

from frame.geometry import face_normals, transform, unit
from frame_aortic_root.phantom import kernel

Primitive = tuple[int, np.ndarray]
Clips = Sequence[tuple[int, float]]


def ellipsoid(centre: ArrayLike, radii: ArrayLike, axes: np.ndarray | None = None) -> list[Primitive]:
    """`axes` holds the direction of each radius as a column."""
    directions = np.eye(3) if axes is None else axes.T
    return [(kernel.ELLIPSOID, np.r_[centre, directions.ravel(), 1 / np.broadcast_to(np.asarray(radii), 3)])]


def tube(path: ArrayLike, radii: ArrayLike, pieces: int = 3) -> list[Primitive]:
    """A smooth tube through the points of `path`, with `pieces` straight pieces between two of them."""
    knots = np.asarray(path, float)
    knots = np.column_stack([knots, np.broadcast_to(np.asarray(radii), len(knots))])
    if pieces > 1:
        along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(knots[:, :3], axis=0), axis=1) + 1e-3)]
        steps = np.interp(np.arange((len(knots) - 1) * pieces + 1) / pieces, np.arange(len(knots)), along)
        knots = CubicSpline(along, knots, bc_type="natural")(steps)
    return [
        (kernel.CONE, np.r_[start[:3], step[:3], start[3], step[3]])
        for start, step in zip(knots, np.diff(knots, axis=0), strict=False)
    ]


def triangles(vertices: np.ndarray, faces: np.ndarray) -> list[Primitive]:
    """A sheet, whose distance has no sign: paint it with a `shell`."""
    rows = np.column_stack([vertices[faces].reshape(-1, 9), unit(face_normals(vertices, faces))])
    return [(kernel.TRIANGLE, row) for row in rows]


def random_field(rng: np.random.Generator, sigma: float) -> np.ndarray:
    """Three smooth periodic channels of unit variance."""
    white = rng.standard_normal((*[kernel.FIELD_SIZE] * 3, 3), dtype=np.float32)
    smooth = gaussian_filter(white, (sigma, sigma, sigma, 0), mode="wrap", truncate=3)
    return smooth / smooth.std()


def warp_lattice() -> np.ndarray:
    """The position in mm of each entry of a scene's warp."""
    steps = np.fft.fftfreq(kernel.FIELD_SIZE) * kernel.FIELD_SIZE * kernel.WARP_STEP_MM
    return np.stack(np.meshgrid(steps, steps, steps, indexing="ij"), axis=-1)


@dataclass
class Scene:
    """A point x in LPS shows the scene at p + warp(p), where `pose` takes p to x."""

    pose: np.ndarray
    warp: np.ndarray
    noise: np.ndarray
    _table: np.ndarray = field(default_factory=lambda: np.zeros((2, 2, 2), np.float32))
    _primitives: list[tuple[int, int, np.ndarray]] = field(default_factory=list)
    _blends: list[float] = field(default_factory=list)
    _reaches: list[float] = field(default_factory=list)
    _coats: list[tuple[int, list[float], list[tuple[int, float, float]]]] = field(default_factory=list)

    def shape(self, *parts: list[Primitive], blend: float = 0.0) -> int:
        """The union of `parts`, with seams filled over `blend` mm. Returns its number."""
        number = len(self._blends)
        self._primitives += [(kind, number, row) for part in parts for kind, row in part]
        self._blends.append(blend)
        self._reaches.append(0.0)
        return number

    def radial(self, radius: Callable[[np.ndarray, np.ndarray], np.ndarray], top: float) -> list[Primitive]:
        """The scene's one solid given by radius(angle, z) about the z axis."""
        angle = np.linspace(0, 2 * np.pi, 360, endpoint=False)
        z = np.arange(kernel.RADIAL_BOTTOM_MM, top, kernel.RADIAL_STEP_MM)
        radii = radius(*np.meshgrid(angle, z, indexing="ij"))
        around, along = np.gradient(radii, angle[1], kernel.RADIAL_STEP_MM)
        cosine = gaussian_filter(1 / np.sqrt(1 + (around / radii) ** 2 + along**2), 4, mode=("wrap", "nearest"))
        self._table = np.stack([radii, cosine], axis=-1).astype(np.float32)
        return [(kernel.RADIAL, np.zeros(1))]

    def coat(
        self,
        shape: int,
        hu: float,
        *,
        grow: float = 0.0,
        shell: float = 0.0,
        lumpy: float = 0.0,
        ragged: float = 0.0,
        shading: float = 0.0,
        mottle: float = 0.0,
        outside: Clips = (),
        inside: Clips = (),
        rounding: float = 4.0,
    ) -> None:
        """Paint a shape grown by `grow` mm, or only a `shell` that thick along its surface.

        `lumpy` and `ragged` (mm) roughen the surface, and `shading` and `mottle` (HU) the value, at a
        broad and a fine scale. The coat keeps a gap in mm `outside` or `inside` each of other shapes,
        with the corners so made rounded over `rounding` mm.
        """
        clips = [(other, -1.0, gap) for other, gap in outside] + [(other, 1.0, gap) for other, gap in inside]
        if len(clips) > kernel.MAX_CLIPS:
            raise ValueError(f"A coat takes at most {kernel.MAX_CLIPS} clips")
        self._coats.append((shape, [hu, grow, shell, lumpy, ragged, shading, mottle, rounding], clips))
        own_reach = abs(grow) + shell + 3 * (lumpy + ragged) + (rounding if clips else 0)
        for number, reach in [
            (shape, own_reach),
            *[(other, 2 * abs(gap) + rounding) for other, _, gap in clips],
        ]:
            self._reaches[number] = max(self._reaches[number], reach + self._blends[number])

    def to_world(self, points: ArrayLike) -> np.ndarray:
        """Where points of the scene appear, by fixed-point inversion of the warp."""
        target = position = np.asarray(points, float).reshape(-1, 3)
        for _ in range(40):
            at = position.T / kernel.WARP_STEP_MM
            shift = [map_coordinates(self.warp[..., axis], at, order=1, mode="grid-wrap") for axis in range(3)]
            position = target - np.column_stack(shift)
        return transform(self.pose, position).reshape(np.shape(points))

    def distances(self, shape: int, index_to_world: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
        """Millimetres to a shape, negative inside, on a grid of [z, y, x] `size`."""
        own = [primitive for primitive in self._primitives if primitive[1] == shape]
        found, kinds = np.empty(size, np.float32), np.array([kind for kind, _, _ in own])
        to_scene = np.linalg.inv(self.pose) @ index_to_world
        kernel.probe(found, to_scene, self.warp, self._table, kinds, _parameters(own), float(self._blends[shape]))
        return found

    def paint(self, canvas: np.ndarray, index_to_world: np.ndarray) -> None:
        """Paint over a float32 [z, y, x] array."""
        clips = np.full((len(self._coats), kernel.MAX_CLIPS, 3), -1.0)
        for index, (_, _, own) in enumerate(self._coats):
            clips[index, : len(own)] = np.reshape(own, (-1, 3))
        kernel.paint(
            canvas,
            np.linalg.inv(self.pose) @ index_to_world,
            float(np.linalg.norm(index_to_world[:3, :3], axis=0).max()),
            self.warp,
            self.noise,
            self._table,
            np.array([kind for kind, _, _ in self._primitives]),
            np.array([owner for _, owner, _ in self._primitives]),
            _parameters(self._primitives),
            np.array(self._blends, float),
            np.array(self._reaches, float),
            np.array([shape for shape, _, _ in self._coats]),
            np.array([values for _, values, _ in self._coats], float),
            clips[..., 0].astype(np.int64),
            np.ascontiguousarray(clips[..., 1:]),
        )


def _parameters(primitives: list[tuple[int, int, np.ndarray]]) -> np.ndarray:
    parameters = np.zeros((len(primitives), 15))
    for index, (_, _, row) in enumerate(primitives):
        parameters[index, : len(row)] = row
    return parameters
