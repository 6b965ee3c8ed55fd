"""Finding the narrowings of a measured tree, and their Medina class at a bifurcation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from frame_coronary.quantification.branches import lineage
from frame_coronary.quantification.reference import reference_radii
from frame_coronary.quantification.tree import MeasuredTree

SIGNIFICANT = 0.5
# A lesion reaches as far as it takes this share of what it takes at its narrowest.
_SHOULDER = 0.1
# The reference ignores this many times a lesion's length.
_WITH_SHOULDERS = 1.3
# Two throats are two lesions if the lumen regains this share of its reference between them.
_APART = 0.15
# A mask's diameter is uncertain by about this many voxels.
_NOISE_VOXELS = 0.9
# A lumen too thin for its mask is taken as this many voxels wide, if it was seen to narrow towards there.
_UNSEEN_VOXELS, _NARROWED = 0.55, 0.45
# How far past a confluence a lesion still counts as at that bifurcation.
_BIFURCATION_MM = 3.0


@dataclass(frozen=True, eq=False)
class Lesion:
    """`throat` and `extent` are numbers of points. `junction` is the branch that ends in its bifurcation, if any."""

    throat: int
    extent: np.ndarray
    junction: int | None


@dataclass(frozen=True, eq=False)
class Disease:
    """`radii` are the lumen's, with a guess where it is too thin to see. `lesions` come in order along the arteries."""

    tree: MeasuredTree
    radii: np.ndarray
    reference: np.ndarray
    lesions: list[Lesion]

    @cached_property
    def stenosis(self) -> np.ndarray:
        """The share of the diameter that is lost at each point."""
        return 1 - self.radii / self.reference

    def worst(self, points: np.ndarray) -> float:
        """The tightest of these points that lies in a lesion, or 0."""
        return float(self.stenosis[np.intersect1d(points, self.diseased)].max(initial=0))

    @cached_property
    def diseased(self) -> np.ndarray:
        return np.concatenate([np.empty(0, int), *(lesion.extent for lesion in self.lesions)])

    def medina(self, junction: int) -> str:
        """1 for a stenosis of half or more in the main vessel before, the main vessel after, and a side branch."""
        tree, onward = self.tree, self.tree.names.onward[junction]
        limbs = [[junction], [onward or 0], [child for child in tree.children[junction] if child != onward]]
        near = [np.concatenate([_beside(tree, junction, number) for number in limb]) for limb in limbs]
        return ",".join(str(int(self.worst(points[_judged(tree)[points]]) >= SIGNIFICANT)) for points in near)


def find_lesions(tree: MeasuredTree, least_stenosis: float, least_reference_mm: float) -> Disease:
    """The reference is fitted twice: the second time without the lesions that the first showed."""
    diseased = np.zeros(len(tree.points), bool)
    for _ in range(2):
        reference = reference_radii(tree, diseased)
        radii = _with_hidden(tree, _with_gaps(tree, reference), reference)
        lesions = [
            lesion
            for course in tree.courses
            for lesion in _lesions_on(tree, course, radii, reference, least_stenosis)
            if 2 * reference[lesion.throat] >= least_reference_mm
        ]
        if not lesions:
            break
        for lesion in lesions:
            route, reached = tree.through(tree.branch_of[lesion.throat]), tree.from_root[lesion.extent]
            away = np.abs(tree.from_root[route] - (reached[0] + reached[-1]) / 2)
            diseased[route[away <= _WITH_SHOULDERS * np.ptp(reached) / 2]] = True
    return Disease(tree, radii, reference, lesions)


def runs(chosen: np.ndarray) -> list[np.ndarray]:
    """The indices of each stretch of true values."""
    at = np.flatnonzero(chosen)
    return np.split(at, np.flatnonzero(np.diff(at) > 1) + 1) if len(at) else []


def _judged(tree: MeasuredTree) -> np.ndarray:
    return tree.calibre.seen | tree.calibre.gap


def _with_gaps(tree: MeasuredTree, reference: np.ndarray) -> np.ndarray:
    """A gap between blunt ends says nothing of the lumen in it, but one between narrowing ends is a tight throat."""
    radii = tree.calibre.radii.copy()
    for gap in runs(tree.calibre.gap):
        own = tree.numbers[tree.branch_of[gap[0]]]
        own = own[tree.calibre.seen[own]]
        beyond = np.maximum(tree.from_root[gap[0]] - tree.from_root[own], tree.from_root[own] - tree.from_root[gap[-1]])
        # The last section or two of any end are narrow.
        flanks = own[(beyond > 1.5 * tree.resolution) & (beyond < 4 * tree.resolution + 0.4)]
        near = np.union1d(gap, own[beyond < 4 * tree.resolution + 0.4])
        if len(flanks) and np.median(radii[flanks] / reference[flanks]) < 1 - _NARROWED:
            radii[gap] = _UNSEEN_VOXELS * tree.resolution / 2
            radii[near] = np.maximum(radii[near], radii[gap[0]] * 1.001)
            radii[gap[len(gap) // 2]] /= 1.001
        elif len(flanks):
            radii[near] = np.maximum(radii[near], np.median(radii[flanks]))
    return radii


def _with_hidden(tree: MeasuredTree, radii: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Where a branch is still inside its parent, it goes from the parent's share of the reference to its own."""
    for branch, own in zip(tree.branches, tree.numbers, strict=True):
        if branch.parent is not None and (first := int(_judged(tree)[own].argmax())):
            before, after = (radii[at] / reference[at] for at in (tree.numbers[branch.parent][-1], own[first]))
            radii[own[:first]] = reference[own[:first]] * np.linspace(before, after, first, endpoint=False)
    return radii


def _lesions_on(
    tree: MeasuredTree, course: list[int], radii: np.ndarray, reference: np.ndarray, least: float
) -> list[Lesion]:
    route = tree.through(course[0])
    judged = _judged(tree)[route]
    if not judged.any():
        return []
    along, own = tree.from_root[route], np.isin(tree.branch_of[route], course)
    stenosis = np.interp(along, along[judged], (1 - radii / reference)[route][judged])
    lost_mm = 2 * (reference - radii)[route]
    candidates = np.flatnonzero(judged & own & (stenosis >= least) & (lost_mm > _NOISE_VOXELS * tree.resolution))
    throats = [at for at in candidates.tolist() if _stands_out(stenosis, at)]
    # A taper or a step down never widens again.
    throats = [at for at in throats if _widens_after(tree, route[at], radii, least)]
    lesions = []
    for at in throats:
        ends = []
        for way in (np.arange(at, -1, -1), np.arange(at, len(route))):
            inside = int(np.append(stenosis[way] > max(_SHOULDER * stenosis[at], 0.04), False).argmin())
            rival = np.flatnonzero((stenosis[way[:inside]] > stenosis[at]) | np.isin(way[:inside], throats))
            rival = rival[rival > 0]
            ends.append(way[stenosis[way[: rival[0]]].argmin()] if len(rival) else way[min(inside, len(way) - 1)])
        extent = route[ends[0] : ends[1] + 1]
        lesions.append(Lesion(int(route[at]), extent, _junction_of(tree, int(route[at]), extent)))
    return lesions


def _stands_out(stenosis: np.ndarray, at: int) -> bool:
    """Whether the lumen recovers on the way to any tighter place. Of equals, the first counts."""
    for way, tighter in ((stenosis[:at][::-1], np.greater_equal), (stenosis[at + 1 :], np.greater)):
        beyond = np.flatnonzero(tighter(way, stenosis[at]))
        if len(beyond) and way[: beyond[0]].min(initial=1) > stenosis[at] - _APART:
            return False
    return True


def _widens_after(tree: MeasuredTree, throat: int, radii: np.ndarray, least: float) -> bool:
    """Whether the lumen downstream, in one vessel or in the two that it forks into, is clearly wider."""
    number = int(tree.branch_of[throat])
    onward = tree.along(tree.onward_from(number))
    onward = onward[(tree.from_root[onward] > tree.from_root[throat]) & tree.calibre.seen[onward]]
    limbs = [tree.numbers[child][tree.calibre.seen[tree.numbers[child]]] for child in tree.children[number]]
    together = np.cbrt(sum(np.percentile(radii[limb], 80) ** 3 for limb in limbs if len(limb)))
    # Right at a fork, the lumen may already have stepped down to one daughter's size.
    if tree.from_root[tree.numbers[number][-1]] - tree.from_root[throat] < together:
        together = 0
    return bool(radii[throat] < (1 - 0.8 * least) * max(radii[onward].max(initial=0), together))


def _beside(tree: MeasuredTree, junction: int, number: int) -> np.ndarray:
    """The points of one limb that lie in its junction's confluence or just past it."""
    own = tree.numbers[number][::-1] if number == junction else tree.numbers[number]
    away = np.abs(tree.from_root[own] - tree.from_root[own[0]])
    clear = away[np.append(tree.calibre.shared[own][:-1], False).argmin()]
    return own[away <= clear + _BIFURCATION_MM]


def _junction_of(tree: MeasuredTree, throat: int, extent: np.ndarray) -> int | None:
    """The nearest bifurcation that has the throat beside it, or the lesion in it."""
    number = int(tree.branch_of[throat])
    junctions = [*lineage(tree.branches, number)[-2:-1], *([number] if tree.children[number] else [])]
    near = [at for at in junctions if throat in _beside(tree, at, number) or tree.numbers[at][-1] in extent]
    return min(near, key=lambda at: abs(tree.from_root[tree.numbers[at][-1]] - tree.from_root[throat]), default=None)
