"""Picking the branches of a tree out of the cheapest paths through a set of voxels (after Sato et al. 2000)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import cKDTree

_MOST_TRIES = 250
_BARRED = -1e4
_BESIDE_MM, _CELL_MM = 1.05, 1.0

Veto = Callable[[np.ndarray, int | None], int | None]


def pieces_of(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The number of each voxel's connected piece, given the pairs that touch."""
    return connected_components(coo_array((np.ones(len(first)), (first, second)), (count, count)), False)[1]


def widest_allowed(radii: np.ndarray, window: int) -> np.ndarray:
    """An artery tapers: it is not much wider than it has been over any `window` of its points upstream."""
    recent = maximum_filter1d(np.r_[np.full(window, radii[:window].max()), radii], window, origin=(window - 1) // 2)
    return 0.3 + 1.3 * np.minimum.accumulate(recent[window:])


def leaps(points: np.ndarray, piece: np.ndarray, gap_mm: float) -> np.ndarray:
    """(2, n) pairs of voxels that lie in different pieces, about `gap_mm` apart or less."""
    cells = np.floor((points - points.min(axis=0, initial=np.inf)) / _CELL_MM).astype(int) @ [1, 1 << 12, 1 << 24]
    some = np.unique(cells + (piece.astype(np.int64) << 36), return_index=True)[1]
    pairs = some[cKDTree(points[some]).query_pairs(gap_mm, output_type="ndarray")].T
    return pairs[:, piece[pairs[0]] != piece[pairs[1]]]


@dataclass(frozen=True, eq=False)
class Routes:
    """For each voxel, the one `before` it on the cheapest path from a source. A source is before itself."""

    points: np.ndarray
    before: np.ndarray
    reached: np.ndarray

    @classmethod
    def of(
        cls, points: np.ndarray, first: np.ndarray, second: np.ndarray, slowness: np.ndarray, sources: Sequence[int]
    ) -> Self:
        """A step from `first` to `second` costs its length times its `slowness`."""
        costs = slowness * np.linalg.norm(points[first] - points[second], axis=1)
        graph = coo_array((costs, (first, second)), (len(points),) * 2)
        cost, before, _ = dijkstra(graph, False, list(sources), return_predecessors=True, min_only=True)
        return cls(points, np.where(before < 0, np.arange(len(before)), before), np.isfinite(cost))

    def only(self, kept: np.ndarray) -> Self:
        """Of the voxels that are `kept`, among which are all those before them."""
        return type(self)(self.points[kept], (np.cumsum(kept) - 1)[self.before[kept]], self.reached[kept])

    @property
    def steps(self) -> np.ndarray:
        return np.linalg.norm(self.points - self.points[self.before], axis=1)

    def branches(
        self, gains: np.ndarray, own_mm: np.ndarray, least: float, veto: Veto | None = None
    ) -> Iterator[tuple[np.ndarray, int | None]]:
        """The voxels of each branch from its start, and the number of its parent.

        The path that gathers most `gains` is taken, the gains within `own_mm` of it are struck out, and so on
        while a path gathers `least`. `veto` may name a place on a path beyond which nothing belongs to the tree.
        """
        voxels, beside, number = cKDTree(self.points), np.full(len(gains), -1), 0
        gains = np.where(self.reached, gains, _BARRED)
        for _ in range(_MOST_TRIES):
            totals = self.summed(gains)
            course = [int(totals.argmax())]
            if totals[course[0]] < least:
                return
            while beside[course[-1]] < 0 and self.before[course[-1]] != course[-1]:
                course.append(int(self.before[course[-1]]))
            own, parent = np.array(course[::-1]), None if beside[course[-1]] < 0 else int(beside[course[-1]])
            if veto and (place := veto(own, parent)) is not None:
                gains[own[place]] = _BARRED
                continue
            near = np.concatenate(voxels.query_ball_point(self.points[own], own_mm[own]))
            gains[near] = np.minimum(gains[near], 0)
            near = np.concatenate(voxels.query_ball_point(self.points[own], _BESIDE_MM))
            near = near[beside[near] < 0]
            beside[near], gains[near], number = number, 0, number + 1
            # No later path may profit by the way to this one's start.
            gains[self._way_to(own[0])] = 0
            yield own, parent

    def _way_to(self, voxel: int) -> list[int]:
        way = [voxel]
        while self.before[way[-1]] != way[-1]:
            way.append(self.before[way[-1]])
        return way

    def summed(self, gains: np.ndarray) -> np.ndarray:
        """Along each voxel's path, by doubling the stride. A source gains nothing."""
        before = self.before
        while not np.array_equal(earlier := before[before], before):
            gains, before = gains + gains[before], earlier
        return gains
