"""More corresponding points from a few landmarks, along shortest surface paths (Palmer 2016, section 3.4)."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse.csgraph import dijkstra

from frame.geometry import adjacency, directed_edges
from frame.surface import Surface

_NEIGHBOURS = 3
_ALONG = np.arange(1, 6) / 6


class Paths:
    """The shortest paths along a surface's edges between landmarks on it."""

    def __init__(self, surface: Surface, landmarks: Mapping[str, np.ndarray]) -> None:
        self.vertices, self.landmarks = surface.vertices, np.array(list(landmarks.values()))
        self.ends = np.linalg.norm(self.vertices - self.landmarks[:, None], axis=2).argmin(axis=1)
        graph = adjacency(directed_edges(surface.faces), len(self.vertices)).tocoo()
        graph.data = np.linalg.norm(self.vertices[graph.row] - self.vertices[graph.col], axis=1) + 1e-9
        distances, self._previous = dijkstra(graph.tocsr(), indices=self.ends, return_predecessors=True)
        self.lengths = distances[:, self.ends]

    def neighbours(self) -> list[tuple[int, int]]:
        """Each landmark with its nearest few."""
        nearest = np.argsort(self.lengths, axis=1)[:, 1 : _NEIGHBOURS + 1]
        return sorted({(min(a, int(b)), max(a, int(b))) for a, row in enumerate(nearest) for b in row})

    def fiducials(self, first: int, second: int) -> np.ndarray:
        """Five points evenly spaced along a path."""
        path = [self.ends[second]]
        while path[-1] != self.ends[first]:
            path.append(self._previous[first, path[-1]])
        points = np.vstack([self.landmarks[second], self.vertices[path[1:-1]], self.landmarks[first]])
        arc = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]
        return np.column_stack([np.interp(_ALONG * arc[-1], arc, axis) for axis in points.T])


def paired_fiducials(here: Paths, there: Paths) -> tuple[np.ndarray, np.ndarray]:
    """For aligned surfaces. A path that takes another way round on one of them is left out."""
    pairs = []
    for ends in here.neighbours():
        if np.isfinite(here.lengths[ends] + there.lengths[ends]):
            own, other = here.fiducials(*ends), there.fiducials(*ends)
            if (
                np.linalg.norm(other - own - (other - own)[[0, -1]].mean(axis=0), axis=1).max()
                < 0.2 * here.lengths[ends]
            ):
                pairs.append((own, other))
    stacked = np.reshape(pairs, (-1, 2, len(_ALONG), 3))
    return stacked[:, 0].reshape(-1, 3), stacked[:, 1].reshape(-1, 3)
