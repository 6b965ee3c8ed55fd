"""Wang's deformable tube through a bifurcation (Wang 2011, chapter 4), with the parameters of his table 4.2.

A tube runs from the parent's end section to each daughter's. Its sections are fitted to the wall on the side away
from the other daughter, and its nodes move by a greedy search followed by dynamic programming.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from frame.geometry import arc_length, nearest_on, resampled, rotation_minimising_frames
from frame_coronary.quantification.branches import Branch, smoothed
from frame_coronary.quantification.ellipses import Ellipses, directional_weights
from frame_coronary.quantification.limbs import Limb
from frame_coronary.quantification.wall import Sections, Wall

_ITERATIONS, _CANDIDATES = 20, 10
_ELASTICITY, _STIFFNESS, _EVENNESS = 0.2, 0.2, 0.15
# In voxels: the nodes' spacing, and the search grid's width and step.
_SPACING, _SEARCH, _SEARCH_STEP = 0.5, 4.0, 0.2
_SIDE = np.linspace(-_SEARCH / 2, _SEARCH / 2, round(_SEARCH / _SEARCH_STEP) + 1)
_GRID = np.stack(np.meshgrid(_SIDE, _SIDE), axis=-1).reshape(-1, 2)
# Two tubes have parted where their axes are this many radii apart.
_PARTED = 0.2


@dataclass(frozen=True, eq=False)
class Tube:
    """From the `parent`'s end section to a `daughter`'s. `away` points from the other daughters to this one."""

    parent: Limb
    daughter: Limb
    away: np.ndarray

    @classmethod
    def all_of(cls, limbs: Sequence[Limb]) -> list["Tube"]:
        ends = np.array([limb.outward.points[limb.end] for limb in limbs[1:]])
        return [cls(limbs[0], limb, end - ends.mean(axis=0)) for limb, end in zip(limbs[1:], ends, strict=True)]

    @property
    def end_radii(self) -> tuple[float, float]:
        return self.parent.outward.radii[self.parent.end], self.daughter.outward.radii[self.daughter.end]

    def first_axis(self, step: float) -> np.ndarray:
        before, after = (limb.outward.points[: limb.end + 1] for limb in (self.parent, self.daughter))
        return self.splined(np.vstack([before[::-1], after[1:]]), step)

    def splined(self, axis: np.ndarray, step: float) -> np.ndarray:
        """Evenly spaced, and smooth enough that neighbouring sections do not cross."""
        axis = resampled(axis, min(step, arc_length(axis)[-1] / 4))
        weights = np.ones(len(axis))
        weights[[0, -1]] = 1e8
        return smoothed(axis, weights, 0.5 * np.mean(self.end_radii) / step)

    def sections(self, wall: Wall, axis: np.ndarray) -> Sections:
        towards = self.away + 1e-6 * np.array([1, 2, 3])
        frames = rotation_minimising_frames(axis, towards)
        return wall.sections(axis, frames, np.full(len(axis), 2.2 * max(self.end_radii)))

    def ellipses(self, sections: Sections, circular: bool) -> Ellipses:
        first = Ellipses.between_ends(sections, self.end_radii, circular)
        return first if circular else first.fitted(sections.outlines, directional_weights())


def fit_tubes(
    wall: Wall, voxel: float, circular: bool, limbs: Sequence[Limb], others: Sequence[Branch]
) -> list[tuple[Branch, float]]:
    """For each limb its new head, and how much of the old it replaces. The junction is where the tubes part."""
    tubes = Tube.all_of(limbs)
    fitted = [fit_tube(wall, tube, voxel, circular) for tube in tubes]
    main = max(fitted, key=lambda own: own.radii[-1])
    partings = []
    for own in fitted:
        distance, along = nearest_on(main.points, own.points)
        at = int(np.clip(np.append(distance < _PARTED * own.radii, False).argmin(), 1, len(distance) - 2))
        partings.append((at, along[at]))
    split = int(np.clip(np.searchsorted(main.along, min(along for _, along in partings)), 1, len(main.points) - 2))
    heads = [Branch(main.points[split::-1], main.radii[split::-1])]
    for own in fitted:
        at = min(int(np.linalg.norm(own.points - main.points[split], axis=1).argmin()), len(own.points) - 2)
        heads.append(Branch(own.points[at:], own.radii[at:]).started_at(main.points[split]))
    return [(head, float(limb.outward.along[limb.end])) for head, limb in zip(heads, limbs, strict=True)]


def fit_tube(wall: Wall, tube: Tube, voxel: float, circular: bool) -> Branch:
    """Sections and nodes are updated in turn, until the energy stops falling."""
    # A wide vessel needs no finer search than a narrow one, for its size.
    voxel = max(voxel, max(tube.end_radii) / 6)
    axis, least = tube.first_axis(_SPACING * voxel), np.inf
    for _ in range(_ITERATIONS):
        sections = tube.sections(wall, axis)
        ellipses = tube.ellipses(sections, circular)
        moved, energy = best_path(*_candidates(sections, ellipses, voxel))
        if energy > 0.99 * least:
            break
        least, axis = energy, tube.splined(moved * voxel, _SPACING * voxel)
    radii = np.exp(ellipses.shapes[:, 0])
    return Branch(axis, np.interp(np.linspace(0, 1, len(axis)), np.linspace(0, 1, len(radii)), radii))


def _candidates(sections: Sections, ellipses: Ellipses, voxel: float) -> tuple[np.ndarray, np.ndarray]:
    """The greedy step: each node's best few places on the grid, in voxels, and their external energies."""
    known = np.isfinite(sections.rays)
    outlines = (np.nan_to_num(sections.outlines) / voxel).astype(np.float32)
    # In these coordinates each ellipse is a circle of the same area.
    tilt, radius = ellipses.tilt, np.exp(ellipses.shapes[:, 0])
    turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]]).transpose(2, 0, 1)
    rounded = (turn * (radius[:, None] / ellipses.axes)[:, None]).astype(np.float32)
    wall, grid = outlines @ rounded, _GRID.astype(np.float32) @ rounded
    misfit = (grid**2).sum(axis=-1)[..., None] + (wall**2).sum(axis=-1)[:, None] - 2 * grid @ wall.swapaxes(1, 2)
    misfit = (np.sqrt(np.abs(misfit)) - (radius / voxel).astype(np.float32)[:, None, None]) ** 2
    # A ray that ran into the other branch counts no more than one that is a voxel off.
    external = (np.minimum(misfit, 1) @ (known * directional_weights()).astype(np.float32)[..., None])[..., 0]
    axis = sections.centres / voxel
    middle = np.zeros_like(axis)
    middle[1:-1] = (axis[2:] + axis[:-2]) / 2 - axis[1:-1]
    bent = _GRID - np.einsum("nd,ndk->nk", middle, sections.frames[..., :2])[:, None]
    internal = (2 * _ELASTICITY + 4 * _STIFFNESS) * _SPACING**4 * (bent**2).sum(axis=-1)
    best = np.argpartition(external + internal, _CANDIDATES, axis=1)[:, :_CANDIDATES]
    best[[0, -1]] = len(_GRID) // 2
    places = axis[:, None] + _GRID[best] @ sections.frames[..., :2].swapaxes(1, 2)
    return places, np.take_along_axis(external, best, axis=1)


def best_path(places: np.ndarray, external: np.ndarray) -> tuple[np.ndarray, float]:
    """One of each node's (nodes, candidates, 3) `places` for the least energy of all, and that energy a node."""
    steps = places[1:, None] - places[:-1, :, None]
    squared = (steps**2).sum(axis=-1)
    pairs = _ELASTICITY * squared + _EVENNESS * (squared - squared.mean()) ** 2 + external[1:, None]
    bends = _STIFFNESS * ((steps[1:, None] - steps[:-1, :, :, None]) ** 2).sum(axis=-1)
    total, choices = pairs[0] + external[0][:, None], []
    for bend, pair in zip(bends, pairs[1:], strict=True):
        through = total[..., None] + bend
        choices.append(through.argmin(axis=0))
        total = through.min(axis=0) + pair
    chosen = list(np.unravel_index(total.argmin(), total.shape))[::-1]
    for choice in reversed(choices):
        chosen.append(choice[chosen[-1], chosen[-2]])
    return places[np.arange(len(places)), chosen[::-1]], float(total.min()) / len(places)
