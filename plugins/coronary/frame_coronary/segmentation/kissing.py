"""Removing vessels that only touch an artery (Wang 2011, section 3.3.4).

Wang tracks the tree down the slices, which takes a branch that runs upwards for a stranger. Here it is tracked
outwards from its ostium. His two signs remain: a tree only splits, and a kissing vessel is darker.
"""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy.ndimage import map_coordinates, median_filter
from scipy.spatial import cKDTree

from frame import AnatomyError, Context, LevelSet, Model, ShapeConstraint
from frame.geometry import arc_length, interpolate, touching_voxels, transform, unit
from frame_coronary.root import OSTIA
from frame_coronary.segmentation.skeleton import Routes, leaps, pieces_of, widest_allowed
from frame_coronary.segmentation.vessel_trees import AORTA

_SOFT_TISSUE_HU, _DENSEST = 40.0, 1.4
_WIDEST_MM, _GAP_MM = 3.4, 4.0
# A limb this wide shows its own enhancement, which a branch would share with its parent to within this factor.
_UNBLURRED_MM, _DROP = 1.0, 0.84
_CONTACT_MM = 25.0

Limb = tuple[np.ndarray, int | None]


@dataclass(frozen=True, eq=False)
class _Voxels:
    """`depth` is the distance to the wall, and `enhancement` a share of that at the ostia."""

    points: np.ndarray
    depth: np.ndarray
    enhancement: np.ndarray


@dataclass(frozen=True, eq=False)
class _Fork:
    """A limb leaves its parent's voxel `place`, `at` so many millimetres along it. The parent heads `onward`."""

    limb: int
    parent: int
    place: int
    at: float
    heading: np.ndarray
    onward: np.ndarray


class KissingVessels(ShapeConstraint):
    """Finds limbs that are no branch of the tree, and lets them compete with it for the voxels where they touch."""

    kinds = ("level_set",)

    darker_than: float = Field(0.66, ge=0, le=1, description="A share of the enhancement of an artery as wide.")
    backward_degrees: float = Field(130, gt=90, le=180, description="A limb that turns back farther has merged.")

    def plausible(self, model: Model, context: Context) -> Model:
        lumen = model.structures["lumen"]
        assert isinstance(lumen, LevelSet)
        index = lumen.interior()
        if aorta := context.cache.get(AORTA):
            index = index[aorta.distance.sample(transform(lumen.grid, index), fill=9) > 0]
        ostia = [model.landmarks[name] for name in OSTIA if name in model.landmarks]
        if not ostia or not len(index):
            raise AnatomyError("Kissing vessels can be told only from a tree with an ostium.")
        points, (first, second) = transform(lumen.grid, index), touching_voxels(index)
        values = map_coordinates(context.image.array, context.image.index(points).T[::-1], float, 1, "nearest")
        values = _smoothed(values - _SOFT_TISSUE_HU, first, second)
        depth, voxels = -lumen.signed_distance(points), cKDTree(points)
        mouths = [np.atleast_1d(voxels.query(ostium, min(60, len(points)))[1]) for ostium in ostia]
        sources = [int(mouth[depth[mouth].argmax()]) for mouth in mouths]
        blood = aorta.blood_hu - _SOFT_TISSUE_HU if aorta else values[sources].max()
        inside = _Voxels(points, depth, values / max(blood, 1))

        ease = (depth.clip(0.1, 1.5) * inside.enhancement.clip(0.1, 1)) ** 2
        # A tight narrowing breaks the level set, and what lies beyond it is still the artery.
        start, end = leaps(points, pieces_of(len(points), first, second), _GAP_MM)
        slowness = np.r_[2 / (ease[first] + ease[second]), np.full(len(start), 1e4)]
        first, second = np.r_[first, start], np.r_[second, end]
        routes = Routes.of(points, first, second, slowness, sources)
        limbs = list(routes.branches(routes.steps * inside.enhancement.clip(0.1, 1) ** 3, 1.2 * depth + 1, 0.2))
        kept = routes.reached & _competition(inside, *self._sorted(limbs, inside, context.image.coarsest_mm))
        joined = kept[first] & kept[second]
        piece = pieces_of(len(points), first[joined], second[joined])
        return model.with_structures({"lumen": lumen.restricted(index[kept & np.isin(piece, piece[sources])])})

    def _sorted(self, limbs: list[Limb], inside: _Voxels, voxel_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """The voxels on the axes of arteries, and on those of other vessels."""
        # Blur dims a thin artery, by about this much.
        fullness = inside.enhancement / (1 - np.exp(-((inside.depth / (0.35 + voxel_mm)) ** 2))).clip(min=0.45)
        merging, arterial = self._merging(limbs, inside.points), np.zeros(len(inside.points), bool)
        for number, (own, parent) in enumerate(limbs):
            depth = median_filter(inside.depth[own], 3)
            # It is an artery as far as the evidence for that adds up, and so also through a dark narrowing.
            votes, widest = np.where(fullness[own] > self.darker_than, 1.0, -1.0), _WIDEST_MM
            if parent is not None:
                trunk = limbs[parent][0]
                trunk = trunk[: np.linalg.norm(inside.points[trunk] - inside.points[own[0]], axis=1).argmin() + 1][-40:]
                free = (
                    np.linalg.norm(inside.points[own] - inside.points[trunk[-1]], axis=1)
                    > inside.depth[trunk[-1]] + 0.5
                )
                first = own[free & (depth > _UNBLURRED_MM)][:40]
                darker = len(first) > 10 and np.median(fullness[first]) < _DROP * min(np.median(fullness[trunk]), 1)
                if darker or not arterial[trunk[-1]]:
                    continue
                votes, widest = votes * free, min(widest, 0.5 + 1.3 * inside.depth[trunk].max())
            votes[(depth > widest_allowed(depth, 50).clip(max=widest)) | (inside.enhancement[own] > _DENSEST)] = -3
            votes[merging.get(number, len(votes)) :] = -1
            totals = np.cumsum(votes)
            arterial[own[: totals.argmax() + 1]] |= totals.max() > 2
        axes = np.concatenate([own for own, _ in limbs] or [np.zeros(0, int)])
        return axes[arterial[axes]], axes[~arterial[axes]]

    def _merging(self, limbs: list[Limb], points: np.ndarray) -> dict[int, int]:
        """Limbs that come from upstream or by which such a vessel leaves again, and the place from which they do."""
        forks: list[_Fork] = []
        for number, (own, parent) in enumerate(limbs):
            if parent is not None and arc_length(points[own])[-1] > 6:
                trunk = points[limbs[parent][0]]
                place = int(np.linalg.norm(trunk - points[own[0]], axis=1).argmin())
                at = arc_length(trunk)[place]
                forks.append(
                    _Fork(number, parent, place, at, _heading(points[own], 3, 16), _heading(trunk, at + 3, at + 16))
                )
        merging = {}
        for arrival in forks:
            forward = _heading(points[limbs[arrival.parent][0]], arrival.at - 10, arrival.at + 1)
            if arrival.at < 8 or arrival.heading @ forward > np.cos(np.radians(self.backward_degrees)):
                continue
            merging[arrival.limb], whence = 0, unit(arrival.heading - (arrival.heading @ forward) * forward)
            for fork in forks:
                if (
                    fork.parent == arrival.parent
                    and -3 < fork.at - arrival.at < _CONTACT_MM
                    and fork.heading @ forward > 0.5
                ):
                    # It leaves on the side that it came from, and may have been taken for the trunk.
                    if fork.heading @ whence > fork.onward @ whence:
                        merging[fork.limb] = 0
                    elif fork.heading @ forward > fork.onward @ forward:
                        merging[fork.parent] = fork.place + 1
        return merging


def _heading(line: np.ndarray, start: float, end: float) -> np.ndarray:
    first, last = interpolate(np.array([start, end]), arc_length(line), line)
    return unit(last - first)


def _smoothed(values: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    ends, others = np.r_[first, second], np.r_[second, first]
    return (4 * values + np.bincount(ends, values[others], len(values))) / (4 + np.bincount(ends, None, len(values)))


def _competition(inside: _Voxels, arteries: np.ndarray, strangers: np.ndarray) -> np.ndarray:
    """Whether each voxel goes to an artery. The two regions bid the log-likelihood of its place and its value."""
    if not len(arteries):
        raise AnatomyError("No vessel that leaves the aorta is as bright as an artery.")
    if not len(strangers):
        return np.ones(len(inside.points), bool)
    bids = []
    for axis in (arteries, strangers):
        distance, nearest = cKDTree(inside.points[axis]).query(inside.points)
        spread, peak = distance / (inside.depth[axis][nearest] + 0.3), inside.enhancement[axis][nearest]
        bids.append((spread, -2 * spread**2 - 0.5 * ((inside.enhancement - peak.clip(max=1)) / 0.25) ** 2))
    (spread, own), (_, rival) = bids
    return (spread < 0.9) | (own > rival) & (spread < 1.6)
