"""The triangles that every root shares, laid out once on a flat pattern.

A wall vertex is (turn, level). The turn runs from 0 to 3, with commissures at whole numbers and
hinges half way between. The level is 0 at the lower rim, 1 on the crown along which the cusps
attach, 2 at the sinotubular junction and 3 at the upper rim.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial import Delaunay, cKDTree

from frame import Model, Surface
from frame_aortic_root.anatomy import COMMISSURES, CUSPS, HINGES, JUNCTION

OUTFLOW_MM = 7.0
AORTA_MM = 8.0
EDGE_MM = 1.35
_SECTOR_MM, _COMMISSURE_MM, _JUNCTION_MM = 29.0, 19.0, 22.0


def crown_profile(turn: np.ndarray, roundness: float = 0.6) -> np.ndarray:
    """The crown's height as a fraction of the nearest commissure's: a U between two commissures."""
    from_hinge = np.abs(2 * (turn % 1) - 1)
    return roundness * from_hinge**2 + (1 - roundness) * from_hinge**6


@dataclass(frozen=True)
class RootMesh:
    """`attachments` is, for each cusp, the wall vertices that it hangs from, in order.

    A cusp vertex is (column, rise): the attachment that it rises from, and 0 there to 1 at the free edge.
    """

    turn: np.ndarray
    level: np.ndarray
    wall_faces: np.ndarray
    attachments: np.ndarray
    column: np.ndarray
    rise: np.ndarray
    cusp_faces: np.ndarray
    anchors: dict[str, tuple[str, int]]

    def model(self, wall: np.ndarray, cusps: np.ndarray, landmarks: Mapping[str, np.ndarray]) -> Model:
        """The model with these vertices and free landmarks."""
        empty = Model({}, landmarks, anchors=self.anchors, attached=(("root", "cusps"),))
        return empty.with_structures(
            {"root": Surface(wall, self.wall_faces), "cusps": Surface(cusps, self.cusp_faces, sheet=True)}
        )


@cache
def root_mesh() -> RootMesh:
    turn, level, wall_faces, crown = _wall()
    attachments = crown[:, 1:]
    column, rise, cusp_faces = _cusp(attachments.shape[1])
    per_cusp = crown.shape[1]
    nodule = np.flatnonzero(column == attachments.shape[1] // 2)[-1]

    def wall(at_turn: float, at_level: float) -> tuple[str, int]:
        return "root", int(np.argmin((turn - at_turn) ** 2 + 0.5 * (level - at_level) ** 2))

    anchors = {}
    for k, cusp in enumerate(CUSPS):
        anchors[HINGES[k]] = "root", int(crown[k, per_cusp // 2])
        anchors[COMMISSURES[k]] = "root", int(crown[k, 0])
        anchors[JUNCTION[k]] = wall(k + 0.5, 2)
        anchors[f"_sinus_{cusp}"] = wall(k + 0.5, 1.45)
        anchors[f"_crown_{cusp}_first"] = "root", int(crown[k, per_cusp // 4])
        anchors[f"_crown_{cusp}_second"] = "root", int(crown[k, -(per_cusp // 4)])
        anchors[f"_nodule_{cusp}"] = "cusps", int(k * len(column) + nodule)
    all_cusps = np.vstack([cusp_faces + k * len(column) for k in range(3)])
    return RootMesh(turn, level, wall_faces, attachments, column, rise, all_cusps, anchors)


def _wall() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    fine = np.linspace(0, 1, 2001)
    arc = np.r_[0, np.cumsum(np.hypot(np.diff(fine) * _SECTOR_MM, np.diff(crown_profile(fine)) * _COMMISSURE_MM))]
    count = 4 * round(arc[-1] / EDGE_MM / 4)
    crown_turn = (np.arange(3)[:, None] + np.interp(np.arange(count) / count, arc / arc[-1], fine)).ravel()
    crown = np.column_stack([crown_turn * _SECTOR_MM, crown_profile(crown_turn) * _COMMISSURE_MM])

    row_mm, around = EDGE_MM * 0.87, 6 * round(_SECTOR_MM / EDGE_MM / 2)
    below = np.linspace(-OUTFLOW_MM, _JUNCTION_MM, round((OUTFLOW_MM + _JUNCTION_MM) / row_mm) + 1)
    above = np.linspace(_JUNCTION_MM, _JUNCTION_MM + AORTA_MM, round(AORTA_MM / row_mm) + 1)[1:]
    stagger = (np.arange(len(below) + len(above)) - len(below) + 1) % 2 / 2
    across = (np.arange(around) + stagger[:, None]) * 3 * _SECTOR_MM / around
    lattice = np.column_stack([across.ravel(), np.repeat(np.r_[below, above], around)])
    period = np.array([3 * _SECTOR_MM, 0])
    clearance = cKDTree(np.vstack([crown, crown + period])).query(lattice)[0]
    points = np.vstack([crown, lattice[clearance > 0.72 * EDGE_MM]])

    # Triangulating three copies side by side and keeping the middle one closes the seam.
    # The jitter settles ties between cocircular points the same way in each copy.
    jittered = points + np.column_stack([1e-4 * np.sin(np.arange(len(points)) * 12.9898), np.zeros(len(points))])
    tiled = np.vstack([jittered - period, jittered, jittered + period])
    faces = Delaunay(tiled).simplices
    middle = tiled[faces, 0].mean(axis=1) - 0.123
    faces = faces[(middle >= 0) & (middle < period[0])] % len(points)

    turn = points[:, 0] / _SECTOR_MM
    knots = zip(points[:, 1], crown_profile(turn) * _COMMISSURE_MM, strict=True)
    level = [np.interp(z, [-OUTFLOW_MM, on_crown, _JUNCTION_MM, above[-1]], range(4)) for z, on_crown in knots]
    return turn, np.array(level), faces.astype(np.int64), np.arange(len(crown)).reshape(3, -1)


def _cusp(columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Columns of vertices, shorter towards the commissures, zipped together with triangles."""
    heights = np.ceil(1 + 9.5 * np.sin(np.pi * np.arange(columns) / (columns - 1)) - 1e-9).astype(int)
    starts = np.r_[0, np.cumsum(heights)]
    rises = [np.linspace(0, 1, height) for height in heights]
    faces = []
    for left in range(columns - 1):
        i = j = 0
        while i < heights[left] - 1 or j < heights[left + 1] - 1:
            here, there = starts[left] + i, starts[left + 1] + j
            if np.append(rises[left], 2)[i + 1] < np.append(rises[left + 1], 2)[j + 1]:
                faces.append([here, there, here + 1])
                i += 1
            else:
                faces.append([here, there, there + 1])
                j += 1
    return np.repeat(np.arange(columns), heights), np.concatenate(rises), np.array(faces)
