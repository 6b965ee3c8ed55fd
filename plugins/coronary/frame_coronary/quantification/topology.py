"""From a skeleton to rooted trees: gaps are bridged, roots chosen, and loops cut where branches touch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from frame.geometry import arc_length, unit
from frame_coronary.quantification.branches import Branch
from frame_coronary.quantification.skeleton import Skeleton
from frame_coronary.quantification.voxels import Voxels, find, keys_of

OSTIUM_REACH_MM = 12.0
# How far the calibre near a point is looked for, so that a lesion there does not hide it.
_CALIBRE_MM = 10.0
# A loose piece that is shorter is a speck.
_SPECK_MM = 8.0
# What turning back at a junction, or widening after it, counts against calibre in the choice of a root.
_AWKWARD = 0.03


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
    if not skeleton.links:
        return found
    named = _at_ostia(skeleton, ostia)
    closures = _closures(skeleton, voxels)
    blind = {node for pair in closures for node in pair}
    _bridge(skeleton, set(named.values()), blind, gap_mm)
    pieces = sorted(skeleton.pieces(), key=lambda nodes: -float((skeleton.radii[nodes] ** 2).sum()))
    for number, nodes in enumerate(pieces):
        roots = [node for node in named.values() if node in nodes]
        if number and not roots and np.linalg.norm(np.ptp(skeleton.points[nodes], axis=0)) < _SPECK_MM:
            found.specks += 1
            continue
        roots = roots or [_widest_end(skeleton, nodes, blind)]
        for first, second in closures:
            if first in nodes and {first, second} <= skeleton.links.keys():
                cycle = [*skeleton.path(first, second), first]
                skeleton.join(first, second)
                skeleton = _cut(skeleton, cycle, roots[:1], found.contacts)
        if len(roots) > 1:
            skeleton = _cut(skeleton, skeleton.path(*roots[:2]), roots, found.contacts)
        for root in roots:
            first_number = len(found.branches)
            found.roots |= {name: first_number for name, node in named.items() if node == root}
            for chain, parent in skeleton.chains_from(root):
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
        if to_node.min() < OSTIUM_REACH_MM + 2 * skeleton.radii[nearest]:
            claims.append((to_node.min(), name, nearest))
    return {name: node for node, name in {node: name for _, name, node in sorted(claims, reverse=True)}.items()}


def _heading(skeleton: Skeleton, chain: list[int]) -> np.ndarray:
    """The way that a chain leaves its first node."""
    along = arc_length(skeleton.points[chain])
    reach = np.searchsorted(along, max(3.0, 3 * skeleton.radii[chain[0]]))
    return unit(skeleton.points[chain[min(int(reach), len(chain) - 1)]] - skeleton.points[chain[0]])


def _closures(skeleton: Skeleton, voxels: Voxels) -> list[tuple[int, int]]:
    """Ends that are none: the lumen runs straight on to a part of the skeleton that is far away along it."""
    nodes, pairs = np.array(list(skeleton.links)), []
    for leaf in skeleton.leaves():
        chain = skeleton.chain(leaf)
        radius = skeleton.radii[chain[:8]].max()
        spokes = skeleton.points[nodes] - skeleton.points[leaf]
        distance = np.linalg.norm(spokes, axis=1)
        ahead = (spokes @ _heading(skeleton, chain) < -0.5 * distance) & (distance < 6 * radius + 6 * voxels.size + 2)
        for other in nodes[ahead][np.argsort(distance[ahead])][:6].tolist():
            line = np.linspace(skeleton.points[leaf], skeleton.points[other], 24)
            if (find(voxels.keys, keys_of(np.rint((line - voxels.origin) / voxels.size))) < 0).any():
                continue
            way = skeleton.path(leaf, other)
            known = any(len(set(skeleton.path(*pair)) ^ set(way)) < len(way) / 4 for pair in pairs)
            if way and not known and skeleton.length(way) > 3 * np.linalg.norm(line[-1] - line[0]) + 6 * radius:
                pairs.append((leaf, other))
            break
    return pairs


def _bridge(skeleton: Skeleton, roots: set[int], blind: set[int], gap_mm: float) -> None:
    """Join an end to the piece that it points at, if one of the two could be fed by the other there."""
    pieces = skeleton.pieces()
    nodes, piece = np.concatenate(pieces), np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
    points, radii = skeleton.points[nodes], skeleton.radii[nodes]
    place = {node: at for at, node in enumerate(nodes.tolist())}
    outward = {place[leaf]: -_heading(skeleton, skeleton.chain(leaf)) for leaf in set(skeleton.leaves()) - blind}

    def calibre(at: int) -> float:
        return radii[(piece == piece[at]) & (np.linalg.norm(points - points[at], axis=1) < _CALIBRE_MM)].max()

    def feeds(source: int, fed: int) -> bool:
        widest = radii[piece == piece[fed]].max()
        return calibre(fed) > 0.7 * widest and calibre(source) > 0.65 * widest and nodes[source] not in roots

    offers = []
    for end, heading in outward.items():
        distance = np.linalg.norm(points - points[end], axis=1)
        aim = unit(points - points[end]) @ heading
        gap = distance - 1.6 * (radii + radii[end])
        near = np.flatnonzero((piece != piece[end]) & (gap < gap_mm) & (aim > 0.6))
        facing = [at for at in near.tolist() if at in outward and outward[at] @ unit(points[end] - points[at]) > 0.5]
        beside = near[(gap[near] < gap_mm / 2) & (aim[near] > 0.85)]
        for at in facing or beside[np.argsort(distance[beside] * (1.1 - aim[beside]))][:1].tolist():
            if feeds(end, at) or feeds(at, end):
                offers.append((not facing, distance[at], end, at))
    group = piece.copy()
    for *_, end, at in sorted(offers):
        rooted = {group[place[root]] for root in roots}
        if group[end] != group[at] and len(skeleton.links[nodes[end]]) == 1 and not {group[end], group[at]} <= rooted:
            skeleton.join(int(nodes[end]), int(nodes[at]))
            group[group == group[at]] = group[end]


def _widest_end(skeleton: Skeleton, nodes: list[int], blind: set[int]) -> int:
    def calibre(leaf: int) -> float:
        chain = skeleton.chain(leaf)
        along, radii = arc_length(skeleton.points[chain]), skeleton.radii[chain]
        # Next to a junction, a thin branch has the depth of its parent.
        own = radii[(along <= max(along[-1] - 1.5 * radii[-1], 0)) & (along < 3 * _CALIBRE_MM)]
        return float(np.log(np.sort(own)[len(own) // 2 :].mean()))

    ends = [node for node in nodes if len(skeleton.links[node]) == 1]
    calibres = {leaf: calibre(leaf) for leaf in [leaf for leaf in ends if leaf not in blind] or ends}
    likely = sorted(calibres, key=lambda leaf: -calibres[leaf])[:5]
    return max(likely, key=lambda leaf: calibres[leaf] - _AWKWARD * _awkwardness(skeleton, leaf))


def _awkwardness(skeleton: Skeleton, root: int) -> float:
    """Arteries fork gently, and get no wider when they do."""
    chains, total = list(skeleton.chains_from(root)), 0.0
    calibres = [np.median(skeleton.radii[chain]) for chain, _ in chains]
    for (chain, parent), calibre in zip(chains, calibres, strict=True):
        if parent is not None:
            turn = np.arccos(np.clip(-_heading(skeleton, chains[parent][0][::-1]) @ _heading(skeleton, chain), -1, 1))
            total += 0.3 + turn**2 + 4 * max(np.log(calibre / calibres[parent]), 0)
    return total


def _cut(skeleton: Skeleton, way: Sequence[int], roots: list[int], contacts: list[np.ndarray]) -> Skeleton:
    """Open `way` at the junction, or else the neck, that leaves the most natural trees."""
    steps = [*pairwise(way), *pairwise(way[::-1])]
    options = [step for step in steps if len(skeleton.links[step[0]]) > 2]
    options = options or [
        min(steps, key=lambda step: skeleton.radii[list(step)].sum() + 1e3 * any(at in roots for at in step))
    ]
    tried = []
    for junction, end in options:
        trial = skeleton.copy()
        trial.part(junction, end)
        stub = trial.chain(end) if len(trial.links[end]) == 1 else [end]
        inside = np.linalg.norm(trial.points[stub] - trial.points[junction], axis=1) < 1.5 * trial.radii[junction]
        if trial.length(stub) < 2.5 * (trial.radii[junction] + trial.radii[stub[-1]]):
            inside[:] = True
        trial.remove([node for node, gone in zip(stub[:-1], inside, strict=False) if gone and node not in roots])
        # A long branch that now ends blindly on another is less likely than a short link that is gone.
        cost = sum(_awkwardness(trial, root) for root in roots) + (not inside.all())
        tried.append((cost, trial, junction))
    _, best, junction = min(tried, key=lambda attempt: attempt[0])
    contacts.append(skeleton.points[junction])
    return best
