"""Putting lesions on a synthetic tree, where their size is well defined."""

from dataclasses import replace

import numpy as np

from frame.geometry import interpolate, nearest_on
from frame_coronary.phantom.tree import Lesion, Tree

# Stenosis is graded only above a diameter of 1.5 mm; this keeps lesions clear of that limit.
_LEAST_RADIUS_MM = 0.9
_TRIES = 200


def with_lesions(
    tree: Tree,
    rng: np.random.Generator,
    count: int,
    stenosis: tuple[float, float] = (30, 80),
    at_bifurcations: float = 0.4,
) -> Tree:
    """With up to `count` more lesions, well apart. About the share `at_bifurcations` reach into a bifurcation."""
    for _ in range(count):
        place = _beside_bifurcation if rng.random() < at_bifurcations else _along_branch
        shape = Lesion(0, 0, rng.uniform(5, 15), rng.uniform(*stenosis), rng.random() * (rng.random() < 0.6))
        shape = replace(shape, angle=rng.uniform(0, 2 * np.pi), calcified=rng.random() * (rng.random() < 0.5))
        for _ in range(_TRIES):
            lesion = place(tree, rng, shape)
            if lesion and _fits(tree, lesion):
                tree = replace(tree, lesions=(*tree.lesions, lesion))
                break
    return tree


def _along_branch(tree: Tree, rng: np.random.Generator, shape: Lesion) -> Lesion | None:
    lengths = np.array([branch.along[-1] for branch in tree.branches])
    number = int(rng.choice(len(lengths), p=lengths / lengths.sum()))
    lesion = replace(shape, branch=number, at_mm=rng.uniform(0, lengths[number]))
    origins = np.array([branch.points[0] for branch in tree.branches])
    return lesion if np.linalg.norm(origins - _throat(tree, lesion), axis=1).min() > shape.length_mm / 2 + 5 else None


def _beside_bifurcation(tree: Tree, rng: np.random.Generator, shape: Lesion) -> Lesion | None:
    """Narrowest just before a bifurcation, or just where one of its limbs comes free of the other."""
    side = int(rng.integers(len(tree.branches)))
    if (main := tree.branches[side].parent) is None:
        return None
    origin, limb, beyond = tree.origin_mm(side), rng.integers(3), rng.uniform(0, 1.5)
    lesion = replace(shape, at_bifurcation=True)
    if limb == 0:
        radius = np.interp(origin, tree.branches[main].along, tree.branches[main].radii)
        return replace(lesion, branch=main, at_mm=float(origin - radius - beyond))
    number, other, start = (main, side, origin) if limb == 1 else (side, main, 0.0)
    own, rival = tree.branches[number], tree.branches[other]
    distance, along = nearest_on(rival.points, own.points)
    free = distance - np.interp(along, rival.along, rival.radii) > own.radii * (1 - shape.stenosis / 100)
    clear = own.along[free & (own.along > start)]
    # So near the other limb, a lumen that leant towards it would merge with it.
    return replace(lesion, branch=number, at_mm=float(clear[0] + beyond), eccentricity=0.0) if len(clear) else None


def _fits(tree: Tree, lesion: Lesion) -> bool:
    branch = tree.branches[lesion.branch]
    first = lesion.length_mm / 2 + 2 if branch.parent is None else 0
    if not first < lesion.at_mm < branch.along[-1] - lesion.length_mm / 2 - 8:
        return False
    if np.interp(lesion.at_mm, branch.along, branch.radii) < _LEAST_RADIUS_MM:
        return False
    throat = _throat(tree, lesion)
    for number, other in enumerate(tree.branches):
        distance, along = nearest_on(other.points, throat[None])
        if number != lesion.branch and distance[0] < np.interp(along[0], other.along, other.radii):
            return False
    return all(
        np.linalg.norm(throat - _throat(tree, other)) > (lesion.length_mm + other.length_mm) / 2 + 5
        for other in tree.lesions
    )


def _throat(tree: Tree, lesion: Lesion) -> np.ndarray:
    branch = tree.branches[lesion.branch]
    return interpolate(lesion.at_mm, branch.along, branch.points)
