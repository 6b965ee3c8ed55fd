"""From a map of how likely each voxel is to lie on an artery's axis, to the trees that leave the aorta."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from frame import Image
from frame.geometry import arc_length, interpolate, touching_voxels, unit
from frame_coronary.segmentation.origin import Origin
from frame_coronary.segmentation.skeleton import Routes, leaps, pieces_of

# Levels of heat: what a path may use, what speaks neither for nor against an artery, and what a side branch needs.
_FAINT, _EVEN, _CLEAR = 0.06, 0.25, 0.38
# Heat within this distance of a path is that path's own.
_OWN_MM = 2.4
_LONGEST_MM = 260.0
# Cosines of the turn between the headings over this length before and after a place.
_HEADING_MM, _IN_LINE, _DOUBLING_BACK = 5.0, 0.55, -0.45


@dataclass(frozen=True, eq=False)
class Path:
    """A rough axis from the ostium named `ostium`, or from the path numbered `parent`, to a tip."""

    points: np.ndarray
    heat: np.ndarray
    ostium: str
    parent: int | None

    @property
    def longest_gap(self) -> tuple[float, np.ndarray]:
        """The length of the longest stretch over which no artery was seen, and its middle."""
        seen = np.union1d(np.flatnonzero(self.heat > _EVEN / 2), [0])
        lengths = np.diff(arc_length(self.points)[seen], append=0)
        at = int(lengths.argmax())
        return float(lengths[at]), self.points[seen[at : at + 2]].mean(axis=0)


def trace(
    heat: Image, origin: Origin, ostia: Mapping[str, tuple[np.ndarray, float]], gap_mm: float, least_mm: float
) -> list[Path]:
    """Parents come first. `ostia` gives where each is expected, and give or take how many millimetres.

    A branch must gather as much evidence as `least_mm` of certain artery would.
    """
    flat = np.flatnonzero(heat.array > _FAINT)
    index = np.column_stack(np.unravel_index(flat, heat.array.shape)[::-1])
    height = origin.height(heat.position(index))
    index, values, height = index[height > 0], heat.array.ravel()[flat[height > 0]].astype(float), height[height > 0]
    points = heat.position(index)
    sources = _sources(points, values, height, ostia)
    if not sources:
        return []
    routes = Routes.of(points, *_steps(index, points, values, gap_mm), list(sources))
    crossed = np.where(routes.steps > 2 * heat.spacing[0], _FAINT, values)
    gains = routes.steps * np.where(crossed > _EVEN, crossed - _EVEN, 0.6 * np.log(crossed / _EVEN))
    kept = routes.reached & (routes.summed(routes.steps) < _LONGEST_MM)
    sources = {int(kept[:at].sum()): name for at, name in sources.items()}
    routes, points, crossed = routes.only(kept), points[kept], crossed[kept]
    paths: list[Path] = []

    def path_of(own: np.ndarray, parent: int | None) -> Path:
        if parent is None:
            start, ostium = origin.on_wall(points[own[0]]), sources[own[0]]
        else:
            trunk = paths[parent].points
            start, ostium = trunk[np.linalg.norm(trunk - points[own[0]], axis=1).argmin()], paths[parent].ostium
        return Path(np.vstack([start, points[own]]), np.r_[1, crossed[own]], ostium, parent)

    def veto(own: np.ndarray, parent: int | None) -> int | None:
        place = _first_wrong_turn(path_of(own, parent), None if parent is None else paths[parent], gap_mm)
        return None if place is None else int(np.clip(place - 1, 1, len(own) - 1))

    for own, parent in routes.branches(gains[kept], np.full(len(points), _OWN_MM), least_mm, veto):
        paths.append(path_of(own, parent))
    return paths


def _first_wrong_turn(path: Path, parent: Path | None, gap_mm: float) -> int | None:
    """Where a path passes from one vessel to another: it doubles back, or turns while no artery is seen."""
    upstream = path.points[:0]
    if parent:
        upstream = parent.points[: np.linalg.norm(parent.points - path.points[0], axis=1).argmin()]
    line = np.vstack([upstream, path.points])
    whole = arc_length(line)
    along = whole[len(upstream) :]

    def heading(start: np.ndarray | float) -> np.ndarray:
        return unit(interpolate(start + _HEADING_MM, whole, line) - interpolate(start, whole, line))

    turns = np.where(along > _HEADING_MM, (heading(along - _HEADING_MM) * heading(along)).sum(axis=1), 1)
    wrong = np.flatnonzero((turns < _DOUBLING_BACK) & (along < along[-1] - 2)).tolist()
    if wrong:
        wrong = [wrong[0] + int(turns[wrong[0] : wrong[0] + 6].argmin()) + 1]
    if parent:
        # The network sees through a narrow origin. A fainter vessel that starts with a gap lies only near the artery.
        beyond, origin = path.heat[along > along[0] + _HEADING_MM], along < along[0] + _HEADING_MM
        strength = np.median(beyond) / np.quantile(parent.heat, 0.75) if len(beyond) else 0
        least = path.heat[origin].min()
        if least < _EVEN / 2 or np.quantile(path.heat, 0.6) < _CLEAR or (least < _EVEN and strength < 0.75):
            wrong.append(int(path.heat[origin].argmin()) + 1)
    seen = np.flatnonzero(path.heat > _EVEN)
    for last, first in pairwise(seen):
        if (path.heat[last + 1 : first + 1] > _EVEN).all() or along[last] < _HEADING_MM / 2:
            continue
        length, across = along[first] - along[last], unit(path.points[first] - path.points[last])
        before, after = heading(along[last] - _HEADING_MM), heading(along[first])
        straight = min(before @ after, *((before @ across, across @ after) if length > 2.5 else (1,)))
        unseen = np.diff(along[last : first + 1])[path.heat[last + 1 : first + 1] < _EVEN / 2].sum()
        if unseen > 1.4 * gap_mm or straight < (_IN_LINE if path.heat[last:first].min() < _EVEN / 2 else 0.2):
            wrong.append(int(first))
    return min(wrong, default=None)


def _sources(
    points: np.ndarray, values: np.ndarray, height: np.ndarray, ostia: Mapping[str, tuple[np.ndarray, float]]
) -> dict[int, str]:
    """For each ostium, the voxel that best combines heat with nearness to the wall and to where it is expected."""
    sources = {}
    apart = np.array([np.linalg.norm(points - at, axis=1) for at, _ in ostia.values()])
    for number, (name, (_, spread)) in enumerate(ostia.items()):
        scores = values * np.exp(-np.maximum(height - 1, 0) / 3 - 0.5 * (apart[number] / spread) ** 2)
        scores *= (apart.argmin(axis=0) == number) & (height < 8)
        if scores.max(initial=0) > 0.01:
            sources[int(scores.argmax())] = name
    return sources


def _steps(
    index: np.ndarray, points: np.ndarray, values: np.ndarray, gap_mm: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Steps between neighbours, which are cheap where it is hot, and dear leaps between pieces of artery."""
    first, second = touching_voxels(index)
    firm = np.minimum(values[first], values[second]) > _EVEN
    piece = pieces_of(len(points), first[firm], second[firm])
    hottest = values.copy()
    np.maximum.at(hottest, np.r_[first, second], values[np.r_[second, first]])
    ridge = np.flatnonzero((values > _EVEN) & (values > 0.8 * hottest))
    start, end = ridge[leaps(points[ridge], piece[ridge], gap_mm)]
    slowness = np.r_[(values[first] ** -2 + values[second] ** -2) / 2, np.full(len(start), _FAINT**-2)]
    return np.r_[first, start], np.r_[second, end], slowness
