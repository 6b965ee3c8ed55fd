"""The centreline tree of a lumen, from its surface alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from frame.geometry import rotation_minimising_frames
from frame_coronary.quantification.branches import Branch, children_of, smoothed
from frame_coronary.quantification.centring import centred, relaxed, with_ends
from frame_coronary.quantification.limbs import Limb, limbs_of
from frame_coronary.quantification.skeleton import Skeleton, trace_skeleton
from frame_coronary.quantification.topology import Topology, rooted_trees
from frame_coronary.quantification.voxels import Voxels
from frame_coronary.quantification.wall import Wall

JunctionFit = Callable[[Sequence[Limb], Sequence[Branch]], list[tuple[Branch, float]]]

_MOST_VOXELS = 250_000
# Two junctions that are closer than this many radii are one.
_ONE_JUNCTION = 0.7


def first_centrelines(
    wall: Wall, ostia: Mapping[str, np.ndarray], resolution: float, shortest_mm: float, gap_mm: float
) -> Topology:
    """Centred along the branches, and still rough in the junctions."""
    size = max(min(wall.mean_radius / 2.2, max(0.5, wall.mean_radius / 6)), np.cbrt(wall.volume / _MOST_VOXELS))
    voxels = Voxels.inside(*wall.small_triangles(1.5 * size), size)
    skeleton = trace_skeleton(voxels, shortest_mm)
    _measure_ends(wall, skeleton)
    trees = rooted_trees(skeleton, voxels, ostia, gap_mm)
    if not trees.branches:
        return trees
    trees = _merged(trees, 0.3)
    branches = relaxed(trees.branches, size)
    for _ in range(2):
        branches = centred(wall, branches, resolution, settled=False)
    return replace(trees, branches=with_ends(wall, branches, trees.contacts))


def _measure_ends(wall: Wall, skeleton: Skeleton) -> None:
    """Voxels tell a radius only roughly, and the root is chosen by the radii near the ends."""
    for chain in (skeleton.chain(leaf)[:80] for leaf in skeleton.leaves()):
        points, rough = smoothed(skeleton.points[chain], np.ones(len(chain)), 3.0), skeleton.radii[chain]
        radii = wall.sections(points, rotation_minimising_frames(points), 2.5 * rough).radii
        skeleton.radii[chain] = np.where(radii < 1.5 * rough, radii, rough)


def fitted_centrelines(
    wall: Wall, trees: Topology, resolution: float, fit: JunctionFit, circularity: float
) -> Topology:
    """With tubes fitted through every junction. One that moved far is fitted again from there."""
    if not trees.branches:
        return trees
    settled: list[np.ndarray] = []
    for _ in range(3):
        branches = list(trees.branches)
        for parent, children in enumerate(children_of(branches)):
            before = branches[parent].points[-1]
            if not children or any(np.array_equal(before, point) for point in settled):
                continue
            limbs = limbs_of(wall, branches, parent, circularity)
            others = [branch for number, branch in enumerate(branches) if number not in (parent, *children)]
            heads = fit(limbs, others)
            free = [branches[parent].parent is None, *(not children_of(branches)[child] for child in children)]
            if all(_is_sound(wall, limb, *head, ends) for limb, head, ends in zip(limbs, heads, free, strict=True)):
                for limb, head in zip(limbs, heads, strict=True):
                    branches[limb.number] = limb.replaced(branches, *head)
            if np.linalg.norm(branches[parent].points[-1] - before) < 0.4 * branches[parent].radii[-1]:
                settled.append(branches[parent].points[-1])
        trees = _merged(replace(trees, branches=branches), _ONE_JUNCTION)
    return replace(trees, branches=centred(wall, trees.branches, resolution, settled=True))


def _is_sound(wall: Wall, limb: Limb, head: Branch, up_to_mm: float, ends_free: bool) -> bool:
    """A confluence that is no union of tubes can lead a fit through its wall, or turn a limb round."""
    old, new = limb.outward.at(up_to_mm) - limb.outward.points[0], head.points[-1] - head.points[0]
    if old @ new < 0.1 * old @ old and (ends_free or up_to_mm > 2 * limb.outward.radii[0]):
        return False
    before = limb.sections.rays[limb.outward.along[: len(limb.sections.rays)] <= up_to_mm]
    # A limb with a gap is excused.
    if np.isnan(before).all(axis=1).any():
        return True
    points = head.evened().points
    reach = np.full(len(points), 3 * limb.outward.radii.max() + wall.mean_radius)
    return not np.isnan(wall.sections(points, rotation_minimising_frames(points), reach, 0.2).rays).all(axis=1).any()


def _merged(trees: Topology, radii_apart: float) -> Topology:
    """With junctions that nearly coincide made one, as in a trifurcation."""
    branches, children = list(trees.branches), children_of(trees.branches)
    for number, link in enumerate(branches):
        if link.parent is None or not children[number]:
            continue
        if np.linalg.norm(link.points[-1] - link.points[0]) > radii_apart * branches[link.parent].radii[-1]:
            continue
        middle = link.at(link.length / 2)
        branches[link.parent] = branches[link.parent].reversed().started_at(middle).reversed().evened()
        for other in {*children[link.parent], *children[number]} - {number}:
            branches[other] = replace(branches[other].started_at(middle).evened(), parent=link.parent)
        del branches[number]
        branches = [replace(one, parent=one.parent and one.parent - (one.parent > number)) for one in branches]
        roots = {name: first - (first > number) for name, first in trees.roots.items()}
        return _merged(replace(trees, branches=branches, roots=roots), radii_apart)
    return trees
