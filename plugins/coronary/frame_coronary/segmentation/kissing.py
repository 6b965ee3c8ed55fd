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
_HEADING_MM = 8.0


@dataclass(frozen=True, eq=False)
class _Voxels:
    """`depth` is the distance to the wall, and `enhancement` a share of that at the ostia."""

    points: np.ndarray
    depth: np.ndarray
    enhancement: np.ndarray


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
        limbs = list(routes.branches(routes.steps * inside.enhancement.clip(0.1, 1) ** 2, 1.2 * depth + 1, 0.5))
        kept = routes.reached & _competition(inside, *self._sorted(limbs, inside, context.image.coarsest_mm))
        joined = kept[first] & kept[second]
        piece = pieces_of(len(points), first[joined], second[joined])
        return model.with_structures({"lumen": lumen.restricted(index[kept & np.isin(piece, piece[sources])])})

    def _sorted(
        self, limbs: list[tuple[np.ndarray, int | None]], inside: _Voxels, voxel_mm: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The voxels on the axes of arteries, and on those of other vessels."""
        # Blur dims a thin artery, by about this much.
        fullness = inside.enhancement / (1 - np.exp(-((inside.depth / (0.35 + voxel_mm)) ** 2))).clip(min=0.45)
        merging = self._merging(limbs, inside.points)
        arterial = np.zeros(len(inside.points), bool)
        for number, (own, parent) in enumerate(limbs):
            if parent is not None:
                trunk = limbs[parent][0]
                place = np.linalg.norm(inside.points[trunk] - inside.points[own[0]], axis=1).argmin()
                fork = trunk[place]
                if number in merging or not arterial[fork]:
                    continue
            # It is an artery as far as the evidence for that adds up, and so also through a dark narrowing.
            votes = np.where(fullness[own] > self.darker_than, 1.0, -1.0)
            if parent is not None:
                votes *= np.linalg.norm(inside.points[own] - inside.points[fork], axis=1) > inside.depth[fork] + 0.5
            depth = median_filter(inside.depth[own], 3)
            feeding = np.inf if parent is None else 0.5 + 1.2 * inside.depth[trunk[: place + 1][-40:]].max()
            votes[depth > widest_allowed(depth, 50).clip(max=feeding)] = -3
            votes[(depth > _WIDEST_MM) | (inside.enhancement[own] > _DENSEST)] = -3
            totals = np.cumsum(votes)
            arterial[own[: totals.argmax() + 1]] |= totals.max() > 2
        axes = np.concatenate([own for own, _ in limbs] or [np.zeros(0, int)])
        return axes[arterial[axes]], axes[~arterial[axes]]

    def _merging(self, limbs: list[tuple[np.ndarray, int | None]], points: np.ndarray) -> set[int]:
        """Limbs that come from upstream, and pairs that are one vessel passing by."""
        lines = [points[own] for own, _ in limbs]
        headings = [
            unit(np.diff(interpolate(np.array([2, 2 + _HEADING_MM]), arc_length(line), line), axis=0))[0]
            for line in lines
        ]
        long = [
            number for number, line in enumerate(lines) if limbs[number][1] is not None and arc_length(line)[-1] > 6
        ]
        merging = set()
        for number in long:
            trunk = lines[limbs[number][1] or 0]
            along = arc_length(trunk)
            at = along[np.linalg.norm(trunk - lines[number][0], axis=1).argmin()]
            forward = unit(np.diff(interpolate(at + np.array([-_HEADING_MM, 1]), along, trunk), axis=0))[0]
            if at > _HEADING_MM and forward @ headings[number] < np.cos(np.radians(self.backward_degrees)):
                merging.add(number)
        for one in long:
            for other in long:
                gap = lines[other][0] - lines[one][0]
                ahead = gap @ headings[other]
                in_line = np.linalg.norm(gap - ahead * headings[other]) < 3 + 0.3 * ahead
                reach = 25 if one in merging else 4
                if headings[one] @ headings[other] < -0.8 and in_line and -3 < ahead < reach:
                    merging |= {one, other}
        return merging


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
