"""A first, voxel-sized skeleton: cheapest paths from the farthest voxels (TEASAR; Sato et al. 2000)."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from frame import AnatomyError
from frame.geometry import arc_length, unit
from frame_coronary.quantification.voxels import Voxels

# A bump on the wall is no branch unless it stands out by this share of its parent's radius.
_PROTRUSION = 0.9
_COVER = 1.4
_MOST_BRANCHES = 300
# A loose piece that is shorter is a speck.
SPECK_MM = 8.0
NO_VESSEL = "The lumen is not shaped like a vessel tree, so it has no centreline. Is the label right?"


@dataclass
class Skeleton:
    """A graph with no direction. `links` gives the neighbours of each of the `points` that is on it."""

    points: np.ndarray
    radii: np.ndarray
    links: dict[int, list[int]] = field(default_factory=dict)

    def copy(self) -> "Skeleton":
        return Skeleton(self.points, self.radii, {node: list(others) for node, others in self.links.items()})

    def join(self, first: int, second: int) -> None:
        self.links.setdefault(first, []).append(second)
        self.links.setdefault(second, []).append(first)

    def part(self, first: int, second: int) -> None:
        self.links[first].remove(second)
        self.links[second].remove(first)

    def remove(self, nodes: list[int]) -> None:
        for node in nodes:
            for other in self.links.pop(node):
                self.links[other].remove(node)

    def leaves(self) -> list[int]:
        return [node for node, others in self.links.items() if len(others) == 1]

    def chain(self, start: int, towards: int | None = None) -> list[int]:
        """From `start` to the next leaf or junction, or round a ring."""
        nodes = [start, self.links[start][0] if towards is None else towards]
        while nodes[-1] != start and len(others := self.links[nodes[-1]]) == 2:
            nodes.append(others[others[0] == nodes[-2]])
        return nodes

    def chains_from(self, root: int) -> Iterator[tuple[list[int], int | None]]:
        """Each chain of a tree, parents first, with the number of its parent."""
        waiting: list[tuple[int, int, int | None]] = [(root, other, None) for other in self.links[root]]
        reached = {root}
        for number, (start, towards, parent) in enumerate(waiting):
            nodes = self.chain(start, towards)
            if nodes[-1] in reached:
                raise AnatomyError(NO_VESSEL)
            reached.add(nodes[-1])
            waiting.extend((nodes[-1], other, number) for other in self.links[nodes[-1]] if other != nodes[-2])
            yield nodes, parent

    def reached_from(self, root: int) -> dict[int, int]:
        """The nodes of `root`'s piece, each with the one before it."""
        before, waiting = {root: root}, [root]
        for node in waiting:
            fresh = [other for other in self.links[node] if other not in before]
            before |= dict.fromkeys(fresh, node)
            waiting.extend(fresh)
        return before

    def path(self, start: int, end: int) -> list[int]:
        """Empty if they lie in different pieces."""
        before, nodes = self.reached_from(end), [start]
        while start in before and nodes[-1] != end:
            nodes.append(before[nodes[-1]])
        return nodes if start in before else []

    def pieces(self) -> list[list[int]]:
        found: list[list[int]] = []
        left = set(self.links)
        while left:
            found.append(list(self.reached_from(min(left))))
            left.difference_update(found[-1])
        return found

    def heading(self, chain: list[int]) -> np.ndarray:
        """The way that a chain leaves its first node."""
        reach = np.searchsorted(arc_length(self.points[chain]), max(3.0, 3 * self.radii[chain[0]]))
        return unit(self.points[chain[min(int(reach), len(chain) - 1)]] - self.points[chain[0]])

    def span(self, piece: list[int]) -> float:
        """About how far the lumen around a piece reaches."""
        return float(np.linalg.norm(np.ptp(self.points[piece], axis=0)) + 3 * self.radii[piece].max())

    def length(self, nodes: list[int]) -> float:
        return float(arc_length(self.points[nodes])[-1])


def trace_skeleton(voxels: Voxels, shortest_mm: float) -> Skeleton:
    """A forest with a branch for whatever stands out from a wall by `shortest_mm`."""
    points, depth, graph = voxels.centres, voxels.depth, voxels.graph
    piece = connected_components(graph, connection="strong")[1]
    by_depth = np.argsort(-depth, kind="stable")
    seeds = by_depth[np.unique(piece[by_depth], return_index=True)[1]]
    costs = csr_array((graph.data * (depth**-2.0)[graph.indices], graph.indices, graph.indptr), shape=graph.shape)
    before = dijkstra(costs, indices=seeds, min_only=True, return_predecessors=True)[1]
    before[seeds] = seeds

    # Depth counts voxels whose centres are inside, and so falls a little short of the radius.
    skeleton = Skeleton(points, depth + voxels.size / 3)
    members = {number: [seed] for number, seed in enumerate(seeds.tolist())}
    on, covered = np.zeros(len(points), bool), np.zeros(len(points), bool)
    on[seeds] = True
    near, branches = KDTree(points, balanced_tree=False, compact_nodes=False), 0
    for tip in np.argsort(-_path_lengths(points, before), kind="stable").tolist():
        if covered[tip] or on[tip]:
            continue
        path = [tip]
        while not on[step := int(before[path[-1]])]:
            path.append(step)
        known = members[piece[tip]]
        path, joint, protrudes = _attachment(skeleton, path, known, step, shortest_mm, voxels.size)
        sources = path[::2] if protrudes else path[:1]
        for ball in near.query_ball_point(points[sources], _COVER * skeleton.radii[sources] + 1.5 * voxels.size):
            covered[ball] = True
        if protrudes:
            for first, second in zip(path, [*path[1:], joint], strict=True):
                skeleton.join(first, second)
            on[path] = True
            known += path
            if (branches := branches + 1) > _MOST_BRANCHES:
                raise AnatomyError(f"The lumen has over {_MOST_BRANCHES} branches, which no coronary tree does.")
    for leaf in skeleton.leaves():
        if len(skeleton.links.get(leaf, ())) == 1:
            _trim(skeleton, leaf, central=before[leaf] == leaf)
    return skeleton


def _path_lengths(points: np.ndarray, before: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(points - points[before], axis=1)
    while not np.array_equal(further := before[before], before):
        lengths, before = lengths + lengths[before], further
    return lengths


def _attachment(
    skeleton: Skeleton, path: list[int], known: list[int], joint: int, shortest_mm: float, voxel: float
) -> tuple[list[int], int, bool]:
    """The path up to where it comes near the skeleton, the node there, and whether it is a branch."""
    distance, radii = cdist(skeleton.points[path], skeleton.points[known]), skeleton.radii[known]
    clearance = (distance - radii).min(axis=1)
    arrived = np.flatnonzero((distance < np.maximum(0.55 * radii, 1.8 * voxel)).any(axis=1))
    if len(arrived):
        path, joint = path[: max(arrived[0], 1)], known[distance[arrived[0]].argmin()]
    around = radii[np.linalg.norm(skeleton.points[known] - skeleton.points[joint], axis=1) <= 2 * skeleton.radii[joint]]
    # What carries on from an end adds no branch, however short it is.
    least = shortest_mm if len(skeleton.links.get(joint, ())) > 1 else 0.5
    return path, joint, bool(clearance[: len(path)].max() > max(least, _PROTRUSION * around.max()))


def _trim(skeleton: Skeleton, leaf: int, central: bool) -> None:
    """A path ends in a corner of its tube; this takes it back to where it was still in the middle."""
    nodes = skeleton.chain(leaf)
    if len(skeleton.links[nodes[-1]]) > 2 and skeleton.length(nodes) < skeleton.radii[nodes[-1]]:
        skeleton.remove(nodes[:-1])
        return
    if central:
        return
    along, widest = arc_length(skeleton.points[nodes]), np.maximum.accumulate(skeleton.radii[nodes])
    beyond = np.flatnonzero(along > 2.5 * widest)
    reach = 1.6 * widest[beyond[0] if len(beyond) else -1]
    skeleton.remove(nodes[: min(int(np.searchsorted(along, reach)), (len(nodes) - 1) // 2)])
