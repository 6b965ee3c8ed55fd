"""Loops in a skeleton, which are where two branches touch, and the cut that leaves the most natural tree."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from frame_coronary.quantification.skeleton import Skeleton
from frame_coronary.quantification.voxels import Voxels, find, keys_of

# Two branches may run as one for this many radii.
_CONTACT_RADII = 10.0
# What a long branch that ends blindly on another costs, against a short link that is gone.
_BLIND = 1.0


def closures_of(skeleton: Skeleton, voxels: Voxels, most: int) -> list[tuple[int, int]]:
    """Ends that are none: the lumen runs straight on to a part of the skeleton that is far away along it."""
    nodes = np.array(list(skeleton.links))
    pairs: list[tuple[int, int]] = []
    for leaf in skeleton.leaves():
        if len(pairs) > most:
            break
        chain = skeleton.chain(leaf)
        radius = skeleton.radii[chain[:8]].max()
        spokes = skeleton.points[nodes] - skeleton.points[leaf]
        distance = np.linalg.norm(spokes, axis=1)
        ahead = (spokes @ skeleton.heading(chain) < -0.5 * distance) & (distance < 6 * radius + 6 * voxels.size + 2)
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


def awkwardness(skeleton: Skeleton, root: int) -> float:
    """Arteries fork gently, and get no wider when they do."""
    chains, total = list(skeleton.chains_from(root)), 0.0
    for chain, parent in chains:
        if parent is not None:
            turn, widening = _bend(skeleton, chains[parent][0][::-1], chain)
            total += 0.3 + min(turn, np.pi / 2) ** 2 + 4 * max(widening, 0)
    return total


def _bend(skeleton: Skeleton, back: list[int], on: list[int]) -> tuple[float, float]:
    """The angle from one chain into another, and the logarithm of how much wider that is."""
    turn = np.arccos(np.clip(-skeleton.heading(back) @ skeleton.heading(on), -1, 1))
    return float(turn), float(np.log(np.median(skeleton.radii[on[:40]]) / np.median(skeleton.radii[back[:40]])))


def opened(skeleton: Skeleton, way: Sequence[int], roots: list[int]) -> tuple[Skeleton, int]:
    """With `way` cut, and the node where it was. The cut is at a junction if there is one, or else at a neck."""
    steps = [*pairwise(way), *pairwise(way[::-1])]
    neck = min(steps, key=lambda step: skeleton.radii[list(step)].sum() + 1e3 * any(at in roots for at in step))
    tried = []
    for junction, end in [step for step in steps if len(skeleton.links[step[0]]) > 2] or [neck]:
        for trial, cost, mended in _repairs(skeleton, junction, end, roots):
            for node in (node for node in mended if len(trial.links.get(node, ())) == 2):
                turn, widening = _bend(trial, *(trial.chain(node, other) for other in trial.links[node]))
                cost += turn**2 + 4 * abs(widening)
            tried.append((cost + sum(awkwardness(trial, root) for root in roots), trial, junction))
    return min(tried, key=lambda attempt: attempt[0])[1:]


def _repairs(
    skeleton: Skeleton, junction: int, end: int, roots: list[int]
) -> Iterator[tuple[Skeleton, float, list[int]]]:
    """Ways to take a limb off a junction: it ends there, or it runs on into a limb that leaves nearby."""
    parted = skeleton.copy()
    tip = _detached(parted, junction, end, roots)
    if tip is None:
        yield parted, 0.0, [junction]
        return
    yield parted, _BLIND, [junction]
    near = [junction, *(skeleton.chain(junction, other)[-1] for other in skeleton.links[junction] if other != end)]
    for fork in {node for node in near if len(parted.links.get(node, ())) > 2}:
        if np.linalg.norm(skeleton.points[fork] - skeleton.points[junction]) > _CONTACT_RADII * skeleton.radii[fork]:
            continue
        for limb in parted.links[fork]:
            trial = parted.copy()
            start = _detached(trial, fork, limb, roots)
            if start is not None and tip in trial.links and not {tip, *roots} & trial.reached_from(start).keys():
                trial.join(tip, start)
                yield trial, 0.0, [junction, fork, tip]


def _detached(skeleton: Skeleton, junction: int, end: int, roots: list[int]) -> int | None:
    """Take a limb off, with the part of it that lay in the other vessel. Its new end, unless it was only a link."""
    skeleton.part(junction, end)
    if len(skeleton.links[end]) != 1:
        return None
    stub = skeleton.chain(end)
    if skeleton.length(stub) < 2.5 * (skeleton.radii[junction] + skeleton.radii[stub[-1]]):
        skeleton.remove([node for node in stub[:-1] if node not in roots])
        return None
    other = [junction, *(node for link in skeleton.links[junction] for node in skeleton.chain(junction, link)[1:30])]
    inside = (cdist(skeleton.points[stub], skeleton.points[other]) < skeleton.radii[other]).any(axis=1)
    count = min(int(np.append(inside, False).argmin()), len(stub) // 2)
    skeleton.remove(stub[:count])
    return stub[count]
