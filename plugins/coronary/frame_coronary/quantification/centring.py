"""Moving a centreline to the centroids of its cross-sections, and carrying it to the ends of the lumen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from frame.geometry import basis, rotation_minimising_frames, unit
from frame_coronary.quantification.branches import STEP_MM, Branch, children_of, smoothed, split
from frame_coronary.quantification.wall import Sections, Wall

_SNAP_MM = 0.6
_FIXED = 1e6
_STRIDES = 6


def cross_sections(wall: Wall, branches: Sequence[Branch]) -> Sections:
    """At all points of all branches."""
    frames = np.concatenate([rotation_minimising_frames(branch.points) for branch in branches])
    reach = np.concatenate([2.2 * branch.radii + 0.6 * wall.mean_radius + 0.3 for branch in branches])
    return wall.sections(np.vstack([branch.points for branch in branches]), frames, reach, _SNAP_MM)


def shared_sections(branches: Sequence[Branch]) -> np.ndarray:
    """Whether each point is so near another branch that their lumens may be one."""
    points, radii = np.vstack([one.points for one in branches]), np.concatenate([one.radii for one in branches])
    number = np.repeat(np.arange(len(branches)), [len(branch.points) for branch in branches])
    first, second = KDTree(points).query_pairs(2.1 * radii.max() + 0.3, output_type="ndarray").T
    apart = np.linalg.norm(points[first] - points[second], axis=1)
    close = (number[first] != number[second]) & (apart < 1.05 * (radii[first] + radii[second]) + 0.3)
    shared = np.zeros(len(points), bool)
    shared[first[close]] = shared[second[close]] = True
    return shared


def free_ends(branches: Sequence[Branch]) -> np.ndarray:
    """Whether each point is within a radius of a root or tip, where the end of the lumen cuts into sections."""
    near = []
    for branch, children in zip(branches, children_of(branches), strict=True):
        first, last = (min(1.1 * radius + 0.2, branch.length / 3) for radius in branch.radii[[0, -1]])
        at_root = (branch.along < first) & (branch.parent is None)
        near.append(at_root | ((branch.along > branch.length - last) & (not children)))
    return np.concatenate(near)


def relaxed(branches: Sequence[Branch], voxel: float) -> list[Branch]:
    """A voxel skeleton without its stairs."""
    evened = [branch.evened() for branch in branches]
    weights = [np.ones(len(branch.points)) for branch in evened]
    return _moved(evened, [branch.points for branch in evened], weights, 1.6 * voxel)


def centred(wall: Wall, branches: Sequence[Branch], resolution: float, *, settled: bool) -> list[Branch]:
    """Once `settled`, the ends and what lies in junctions are in place, and only the rest moves."""
    sections, shared = cross_sections(wall, branches), shared_sections(branches)
    ends = free_ends(branches) & settled
    trusted = sections.closed & ~shared & ~ends
    targets = np.where(trusted[:, None], sections.centroids, np.vstack([branch.points for branch in branches]))
    weights = np.select(
        [trusted, shared, ends], [np.nan_to_num(sections.circularity) ** 4, 100.0 if settled else 0.2, 0.1], 0.01
    )
    widened = []
    for branch, own, radii in zip(branches, split(trusted, branches), split(sections.radii, branches), strict=True):
        if own.any() and not settled:
            # In a junction the depth is the whole confluence's.
            held = np.interp(branch.along, branch.along[own], radii[own])
            branch = replace(branch, radii=np.where(own, held, np.minimum(held, 1.15 * branch.radii)))
        elif own.any():
            branch = replace(branch, radii=np.where(own, radii, branch.radii))
        widened.append(branch)
    return _moved(widened, split(targets, branches), split(weights, branches), 1.3 * resolution)


def _moved(
    branches: Sequence[Branch], targets: Sequence[np.ndarray], weights: Sequence[np.ndarray], least_mm: float
) -> list[Branch]:
    moved = []
    for branch, children, target, weight in zip(branches, children_of(branches), targets, weights, strict=True):
        joints = [end for end, joined in ((0, branch.parent is not None), (-1, bool(children))) if joined]
        weight, target = weight.copy(), target.copy()
        weight[joints], target[joints] = _FIXED, branch.points[joints]
        points = smoothed(target, weight, np.maximum(0.55 * branch.radii, least_mm) / STEP_MM)
        points[joints] = branch.points[joints]
        moved.append(replace(branch, points=points).evened())
    return moved


def with_ends(wall: Wall, branches: Sequence[Branch], contacts: Sequence[np.ndarray]) -> list[Branch]:
    """Each root and tip at the face of a flat end, or at the centre of a round one. Those at `contacts` stay."""

    def ended(branch: Branch) -> Branch:
        cut = any(np.linalg.norm(branch.points[-1] - at) < 3 * branch.radii[-1] + 2 for at in contacts)
        return branch if cut else _to_end(wall, branch, _STRIDES)

    rooted = [ended(branch.reversed()).reversed() if branch.parent is None else branch for branch in branches]
    return [branch if children else ended(branch) for branch, children in zip(rooted, children_of(rooted), strict=True)]


def _to_end(wall: Wall, branch: Branch, strides: int) -> Branch:
    radius = float(branch.radii[branch.along > branch.length - 2 * branch.radii[-1] - 1].max())
    back = min(radius, branch.length / 3)
    start = branch.at(branch.length - back)
    heading = unit(branch.at(branch.length - back / 2) - branch.at(branch.length - back - max(radius, 1.0)))
    if not heading.any():
        return branch
    ahead = np.linspace(0, 6 * radius + 1, 48)
    frames = np.broadcast_to(basis(heading), (len(ahead), 3, 3))
    sections = wall.sections(start + np.outer(ahead, heading), frames, np.full(len(ahead), 2 * radius + 0.5))
    count = int(np.append(sections.closed, False).argmin())
    if count < 2:
        return branch

    def carried(points: np.ndarray) -> Branch:
        kept, last = branch.along < branch.length - back, np.interp(branch.length - back, branch.along, branch.radii)
        radii = np.append(branch.radii[kept], np.full(len(points) + 1, last))
        return replace(branch, points=np.vstack([branch.points[kept], start, points]), radii=radii).evened()

    # While the lumen runs on at full width it may bend, so the line follows it a stride and looks again.
    stride = int(np.searchsorted(ahead, back + 0.7 * radius))
    beyond = int(np.searchsorted(ahead, back + 1.4 * radius))
    if strides and beyond < count and sections.radii[beyond] > 0.85 * sections.radii[0]:
        return _to_end(wall, carried(sections.centroids[[stride // 2, stride]]), strides - 1)

    # A round end holds as much as a flat one that is a third of its radius shorter.
    tip, areas = (count - 0.5) * ahead[1], sections.radii[:count] ** 2
    missing = np.maximum(1 - areas / areas[: max(count // 3, 1)].mean(), 0)[ahead[:count] > tip - 1.2 * radius]
    reach = tip - np.clip(3 * missing.sum() * ahead[1], ahead[1] / 2 + 0.02, radius)
    grazing = np.append(sections.rays[: count - 1].min(axis=1) < 0.25 * radius, True).argmax()
    return carried(start + max(min(reach, ahead[grazing]), 0.05) * heading[None])
