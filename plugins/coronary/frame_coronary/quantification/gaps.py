"""Bridging the gaps of a skeleton, where a lumen was too thin or too faint for its segmentation."""

import numpy as np

from frame.geometry import unit
from frame_coronary.quantification.skeleton import SPECK_MM, Skeleton

# How far the calibre near a point is looked for, so that a lesion there does not hide it.
_CALIBRE_MM = 12.0


def bridge(skeleton: Skeleton, roots: set[int], blind: set[int], gap_mm: float) -> None:
    """Join an end to the piece that it points at, if one of the two could be fed by the other there."""
    pieces = skeleton.pieces()
    nodes, piece = np.concatenate(pieces), np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
    points, radii = skeleton.points[nodes], skeleton.radii[nodes]
    place = {node: at for at, node in enumerate(nodes.tolist())}
    outward = {place[leaf]: -skeleton.heading(skeleton.chain(leaf)) for leaf in set(skeleton.leaves()) - blind}
    large = np.array([skeleton.span(own) >= SPECK_MM for own in pieces])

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
        pointed = radii[end] < 0.8 * calibre(end)
        beside = near[(gap[near] < gap_mm * (1 if pointed else 0.5)) & (aim[near] > 0.85)]
        beside = beside[large[piece[beside]] & large[piece[end]]]
        for at in facing or beside[np.argsort(distance[beside] * (1.1 - aim[beside]))][:1].tolist():
            if feeds(end, at) or feeds(at, end):
                offers.append((not facing, distance[at], end, at))
    group = piece.copy()
    for *_, end, at in sorted(offers):
        rooted = {group[place[root]] for root in roots}
        if group[end] != group[at] and len(skeleton.links[nodes[end]]) == 1 and not {group[end], group[at]} <= rooted:
            skeleton.join(int(nodes[end]), int(nodes[at]))
            group[group == group[at]] = group[end]
