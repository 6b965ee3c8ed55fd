"""From a skeleton to rooted trees: gaps are bridged, roots chosen, and loops cut where branches touch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from frame import AnatomyError
from frame.geometry import arc_length, unit
from frame_coronary.quantification.branches import Branch
from frame_coronary.quantification.gaps import bridge
from frame_coronary.quantification.loops import awkwardness, closures_of, opened
from frame_coronary.quantification.skeleton import NO_VESSEL, SPECK_MM, Skeleton
from frame_coronary.quantification.voxels import Voxels

_OSTIUM_REACH_MM = 12.0
_MOST_LOOPS = 12
# A V has arms under about 140 degrees apart, and one of them is this much wider than the widest end.
_BENT, _WIDER_THAN_ENDS = 0.35, 1.3
# An end's calibre is judged over this length, so that a lesion there does not hide it.
_END_MM = 30.0
# What turning back at a junction, or widening after it, counts against calibre in the choice of a root.
_AWKWARD = 0.07


@dataclass
class Topology:
    """`roots` gives the first branch of the tree at each ostium. `contacts` are where two branches touch."""

    branches: list[Branch] = field(default_factory=list)
    roots: dict[str, int] = field(default_factory=dict)
    contacts: list[np.ndarray] = field(default_factory=list)
    specks: int = 0


def rooted_trees(skeleton: Skeleton, voxels: Voxels, ostia: Mapping[str, np.ndarray], gap_mm: float) -> Topology:
    """A piece that is near none of the `ostia` starts at its widest end."""
    found = Topology()
    for crumb in [nodes for nodes in skeleton.pieces() if skeleton.span(nodes) < SPECK_MM / 2]:
        skeleton.remove(crumb)
    if not skeleton.links:
        return found
    named = _at_ostia(skeleton, ostia)
    closures = closures_of(skeleton, voxels, _MOST_LOOPS)
    if len(closures) > _MOST_LOOPS:
        raise AnatomyError(NO_VESSEL)
    blind = {node for pair in closures for node in pair}
    bridge(skeleton, set(named.values()), blind, gap_mm)
    pieces = sorted(skeleton.pieces(), key=lambda nodes: -float((skeleton.radii[nodes] ** 2).sum()))
    for number, nodes in enumerate(pieces):
        roots = [node for node in named.values() if node in nodes]
        if number and not roots and skeleton.span(nodes) < SPECK_MM:
            found.specks += 1
            continue
        start = roots[0] if roots else _widest_end(skeleton, nodes, blind)
        for first, second in closures:
            if first in nodes and {first, second} <= skeleton.links.keys():
                cycle = [*skeleton.path(first, second), first]
                skeleton.join(first, second)
                skeleton, contact = opened(skeleton, cycle, [start])
                found.contacts.append(skeleton.points[contact])
        for pair in combinations(roots, 2):
            if way := skeleton.path(*pair):
                skeleton, contact = opened(skeleton, way, list(pair))
                found.contacts.append(skeleton.points[contact])
        if not roots:
            whole = list(skeleton.reached_from(start))
            roots = [start if len(skeleton.links[start]) == 1 else _widest_end(skeleton, whole, blind)]
            roots = [_apex_or_end(skeleton, whole, roots[0])]
        for root in roots:
            first_number = len(found.branches)
            found.roots |= {name: first_number for name, node in named.items() if node == root}
            for chain, parent in skeleton.chains_from(_with_stem(skeleton, root)):
                own = None if parent is None else first_number + parent
                found.branches.append(Branch(skeleton.points[chain], skeleton.radii[chain], own))
    return found


def _at_ostia(skeleton: Skeleton, ostia: Mapping[str, np.ndarray]) -> dict[str, int]:
    """The end, or failing that the node, at each ostium. Where two want the same, the nearer has it."""
    nodes, leaves = np.array(list(skeleton.links)), np.array(skeleton.leaves())
    claims = []
    for name, point in ostia.items():
        to_node, to_leaf = (np.linalg.norm(skeleton.points[some] - point, axis=1) for some in (nodes, leaves))
        nearest = int(nodes[to_node.argmin()])
        if to_leaf.min() < to_node.min() + 3 * skeleton.radii[nearest] + 2:
            nearest = int(leaves[to_leaf.argmin()])
        if to_node.min() < _OSTIUM_REACH_MM + 2 * skeleton.radii[nearest]:
            claims.append((to_node.min(), name, nearest))
    return {name: node for node, name in {node: name for _, name, node in sorted(claims, reverse=True)}.items()}


def _widest_end(skeleton: Skeleton, nodes: list[int], blind: set[int]) -> int:
    def calibre(leaf: int) -> float:
        chain = skeleton.chain(leaf)
        along, radii = arc_length(skeleton.points[chain]), skeleton.radii[chain]
        # Next to a junction, a thin branch has the depth of its parent.
        own = radii[(along <= max(along[-1] - 1.5 * radii[-1], 0)) & (along < _END_MM)]
        return float(np.log(np.sort(own)[len(own) // 2 :].mean()))

    ends = [node for node in nodes if len(skeleton.links[node]) == 1]
    calibres = {leaf: calibre(leaf) for leaf in [leaf for leaf in ends if leaf not in blind] or ends}
    likely = sorted(calibres, key=lambda leaf: -calibres[leaf])[:5]
    return max(likely, key=lambda leaf: calibres[leaf] - _AWKWARD * awkwardness(skeleton, leaf))


def _backwards(skeleton: Skeleton, node: int) -> np.ndarray:
    """Against the mean way that its chains leave a node. It is short where they leave in opposite directions."""
    return -np.mean([skeleton.heading(skeleton.chain(node, other)) for other in skeleton.links[node]], axis=0)


def _apex_or_end(skeleton: Skeleton, nodes: list[int], end: int) -> int:
    """A left main too short to be a branch leaves a V, whose point is far wider than any end."""
    apex = nodes[int(skeleton.radii[nodes].argmax())]
    if len(skeleton.links[apex]) < 2 or np.linalg.norm(_backwards(skeleton, apex)) < _BENT:
        return end
    # An end near it is more likely an ostium with a lesion.
    if skeleton.length(skeleton.path(end, apex)) < _END_MM:
        return end
    arms = [np.median(skeleton.radii[skeleton.chain(apex, other)[:18]]) for other in skeleton.links[apex]]
    widest_end = np.percentile(skeleton.radii[skeleton.chain(end)[:18]], 75)
    return apex if max(arms) > _WIDER_THAN_ENDS * widest_end else end


def _with_stem(skeleton: Skeleton, root: int) -> int:
    """A root at the point of a V gets a short stem, so that its arms are one tree."""
    if len(skeleton.links[root]) < 2 or np.linalg.norm(backwards := _backwards(skeleton, root)) < _BENT / 2:
        return root
    skeleton.points = np.vstack([skeleton.points, skeleton.points[root] + 0.5 * skeleton.radii[root] * unit(backwards)])
    skeleton.radii = np.append(skeleton.radii, skeleton.radii[root])
    skeleton.join(len(skeleton.radii) - 1, root)
    return len(skeleton.radii) - 1
