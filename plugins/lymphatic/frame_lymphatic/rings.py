"""A vessel as rings around an axis. Every wall in this plugin is a (rows, ANGLES, 3) grid of points."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from frame import Image, InputError, Model, Surface
from frame.geometry import arc_length, rotation_minimising_frames, tube_faces, unit

ANGLES = 96
THETA = 2 * np.pi * np.arange(ANGLES) / ANGLES
LABELS = {"inner": 1, "outer": 2}
UM = 1e-3
"""A micron, in the millimetres that Frame works in."""


@dataclass(frozen=True, eq=False)
class Axis:
    """Each of `frames` is a rotation whose third column runs along the axis."""

    centres: np.ndarray
    frames: np.ndarray

    @classmethod
    def through(cls, centres: np.ndarray, towards: np.ndarray | None = None) -> Self:
        """With frames that do not twist. The first one's angle zero leans `towards` a direction."""
        return cls(centres, rotation_minimising_frames(centres, towards))

    @property
    def distances(self) -> np.ndarray:
        return arc_length(self.centres)

    def spokes(self, theta: np.ndarray = THETA) -> np.ndarray:
        return (self.frames[:, :, :2] @ [np.cos(theta), np.sin(theta)]).swapaxes(1, 2)

    def rings(self, radii: np.ndarray) -> np.ndarray:
        return self.centres[:, None] + radii[..., None] * self.spokes()

    def radii(self, rings: np.ndarray) -> np.ndarray:
        """Where each of this axis's spokes meets a wall whose own rings may lie in other planes."""
        columns, radii = np.arange(ANGLES), []
        middles = rings.mean(axis=1)
        reach = int(1.5 * mean_radius(rings) / arc_length(middles)[-1] * len(rings)) + 2
        for centre, frame in zip(self.centres, self.frames, strict=True):
            nearest = int(np.linalg.norm(middles - centre, axis=1).argmin())
            near = (rings[max(nearest - reach, 0) : nearest + reach + 1] - centre) @ frame
            row = np.clip((near[..., 2] < 0).sum(axis=0) - 1, 0, len(near) - 2)
            before, after = near[row, columns], near[row + 1, columns]
            share = np.clip(-before[:, 2] / np.maximum(after[:, 2] - before[:, 2], 1e-12), 0, 1)
            x, y, _ = (before + share[:, None] * (after - before)).T
            radii.append(np.interp(THETA, np.arctan2(y, x), np.hypot(x, y), period=2 * np.pi))
        return np.array(radii)

    def rows(self, chosen: slice | np.ndarray) -> Self:
        return replace(self, centres=self.centres[chosen], frames=self.frames[chosen])


def interpolated(at: np.ndarray, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Rows of `values`, linear between the `known` positions and beyond them."""
    row = np.clip(np.searchsorted(known, at) - 1, 0, len(known) - 2)
    share = ((at - known[row]) / (known[row + 1] - known[row])).reshape(-1, *[1] * (values.ndim - 1))
    return values[row] + share * (values[row + 1] - values[row])


def smoothed(values: np.ndarray, rows: float, weights: np.ndarray | None = None) -> np.ndarray:
    """A weighted smoothing spline down the first axis, about `rows` wide. Straight lines stay as they are."""
    from scipy.linalg import solveh_banded

    weights = np.ones(len(values)) if weights is None else weights + 1e-6
    if len(values) < 3:
        return values
    band = rows**4 * difference_band(len(values), 2)
    band[0] += weights
    return solveh_banded(band, weights[:, None] * values.reshape(len(values), -1), lower=True).reshape(values.shape)


def difference_band(count: int, order: int) -> np.ndarray:
    """The three lower diagonals of D'D, where D takes differences of this order."""
    stencil, band = np.diff(np.eye(order + 1), order, axis=0)[0], np.zeros((3, count))
    for first in range(order + 1):
        for second in range(first, order + 1):
            band[second - first, first : count - order + first] += stencil[first] * stencil[second]
    return band


def centroids(rings: np.ndarray) -> np.ndarray:
    """Of the area that each ring encloses."""
    middle = rings.mean(axis=-2, keepdims=True)
    spokes, following = rings - middle, np.roll(rings, -1, axis=-2) - middle
    areas = np.linalg.norm(np.cross(spokes, following), axis=-1, keepdims=True)
    return middle[..., 0, :] + (areas * (spokes + following)).sum(axis=-2) / (3 * areas.sum(axis=-2) + 1e-300)


def mean_radius(rings: np.ndarray) -> float:
    return float(np.linalg.norm(rings - rings.mean(axis=1, keepdims=True), axis=2).mean())


def steps(rings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The step from one point to the next, around the vessel and along it."""
    return (np.roll(rings, -1, axis=1) - np.roll(rings, 1, axis=1)) / 2, np.gradient(rings, axis=0)


def normals_of(rings: np.ndarray) -> np.ndarray:
    return unit(np.cross(*steps(rings)))


def row_spacing(radius: float, voxel: float) -> float:
    """About square cells, but no finer than the image can fill."""
    return max(2 * np.pi * radius / ANGLES, 1.5 * voxel)


def vessel_model(walls: dict[str, np.ndarray]) -> Model:
    surfaces = {name: Surface(rings.reshape(-1, 3), tube_faces(len(rings), ANGLES)) for name, rings in walls.items()}
    return Model(surfaces, labels={name: LABELS[name] for name in walls}, nested=True)


def as_rings(points: np.ndarray) -> np.ndarray:
    if len(points) % ANGLES or len(points) < 3 * ANGLES:
        raise InputError(
            "The lymphatic components work on a vessel's rings. Start the pipeline with `vessel_tracker` or "
            "`polar_haar`, and put `stack_edges` last."
        )
    return points.reshape(-1, ANGLES, *points.shape[1:])


def walls_of(model: Model) -> dict[str, np.ndarray]:
    """The whole rings of `inner` and, if the model has it, `outer`."""
    if "inner" not in model.structures:
        raise InputError("The lymphatic components need the structure `inner`, as `vessel_tracker` makes it.")
    names = [name for name in LABELS if name in model.structures]
    return {name: as_rings((model.uncut.get(name) or model.surface(name)).vertices) for name in names}


def depth_in(image: Image, points: np.ndarray) -> np.ndarray:
    """How far inside the stack's nearest face each point lies; negative outside."""
    index = image.index(points.reshape(-1, 3)).reshape(points.shape)
    return (np.minimum(index + 0.5, image.shape - 0.5 - index) * image.spacing).min(axis=-1)
