"""A watertight lumen with flat, numbered inlets and outlets, for a flow solver."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from frame import Mesh
from frame.geometry import directed_edges, face_normals, pieces, unit, without_unused
from frame_coronary.quantification.branches import Branch
from frame_coronary.quantification.tree import MeasuredTree
from frame_coronary.quantification.wall import Wall

# How many radii from its end a vessel is cut; the first that gives one closed outline counts.
_SETBACKS = (0.7, 1.5, 3.0, 5.0, 0.2)
# Corners keep this share of an edge from a cut, so that it leaves no triangle without area.
_CLEAR = 1e-3


class NoFlowSurface(Exception):
    """With the reason."""


@dataclass(frozen=True, eq=False)
class Opening:
    """`point` is the number of the centreline's point nearest to it. `normal` points out of the lumen."""

    kind: str
    point: int
    centre: np.ndarray
    normal: np.ndarray
    area: float


def flow_surface(wall: Wall, tree: MeasuredTree) -> tuple[Mesh, list[Opening]]:
    """The cell array `boundary` is 0 on the wall, and counts the openings from 1, inlets first."""
    if tree.calibre.gap.any():
        raise NoFlowSurface("the lumen has a gap")
    cutter = _Cutter(wall.vertices, wall.faces)
    openings: list[Opening] = []
    for kind, numbers, way in (("inlet", tree.roots, 1), ("outlet", tree.tips, -1)):
        for number in numbers:
            own = tree.numbers[number][::way]
            inward = Branch(tree.points[own], tree.calibre.radii[own])
            for setback in _SETBACKS:
                at = min(setback * inward.radii[0], 0.6 * inward.length)
                if cap := cutter.cut(inward, at, len(openings) + 1):
                    openings.append(Opening(kind, int(own[np.searchsorted(inward.along, at)]), *cap))
                    break
            else:
                raise NoFlowSurface(f"the {kind} of {tree.names.arteries[number]} cannot be cut flat")
    return cutter.finished(len(tree.roots), len(openings)), openings


class _Cutter:
    """Triangles that a cut replaces are marked with the boundary number -1."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self.vertices, self.faces, self.boundary = vertices, faces, np.zeros(len(faces), int)

    def cut(self, inward: Branch, at: float, number: int) -> tuple[np.ndarray, np.ndarray, float] | None:
        """Replace the end of a vessel by a flat cap, `at` millimetres in. None if that gives no single outline."""
        centre, radius = inward.at(at), float(inward.radii[inward.along <= at + 1].max())
        normal = unit(inward.at(at - radius / 2) - inward.at(at + radius / 2))
        near = np.flatnonzero(cdist(centre[None], self.vertices)[0] < at + 3.5 * radius + 1)
        height = self.vertices @ normal - centre @ normal
        beyond = np.zeros(len(height), bool)
        beyond[near] = height[near] > 0
        if not beyond.any():
            return None
        touched = np.flatnonzero(beyond[self.faces[:, 0]] | beyond[self.faces[:, 1]] | beyond[self.faces[:, 2]])
        touched = touched[self.boundary[touched] >= 0]
        used, local = np.unique(self.faces[touched], return_inverse=True)
        edges = directed_edges(local.reshape(-1, 3))
        piece = pieces(edges[beyond[used][edges].all(axis=1)], len(used))
        to_end = np.where(beyond[used], np.linalg.norm(self.vertices[used] - inward.points[0], axis=1), np.inf)
        beyond[used] &= piece == piece[to_end.argmin()]
        touched = touched[beyond[self.faces[touched]].any(axis=1)]
        corners = self.faces[touched]
        if not len(touched) or self.boundary[touched].any() or ((height[corners] > 0) != beyond[corners]).any():
            return None

        corners = corners[~beyond[corners].all(axis=1)]
        # Turn each triangle so that its first corner is the one alone on its side.
        one_gone = beyond[corners].sum(axis=1) == 1
        alone = (beyond[corners] == one_gone[:, None]).argmax(axis=1)
        first, second, third = np.take_along_axis(corners, (alone[:, None] + np.arange(3)) % 3, axis=1).T
        crossed = np.sort(np.column_stack([first, second, first, third]).reshape(-1, 2), axis=1)
        crossed, place = np.unique(crossed, axis=0, return_inverse=True)
        if not len(crossed) or pieces(place.reshape(-1, 2), len(crossed)).any():
            return None
        share = np.clip(height[crossed[:, 0]] / -np.diff(height[crossed])[:, 0], _CLEAR, 1 - _CLEAR)[:, None]
        rim = self.vertices[crossed[:, 0]] * (1 - share) + self.vertices[crossed[:, 1]] * share
        rim -= np.outer((rim - centre) @ normal, normal)
        near_second, near_third = len(self.vertices) + place.reshape(-1, 2).T
        kept = [
            np.column_stack([near_second, second, third])[one_gone],
            np.column_stack([near_second, third, near_third])[one_gone],
            np.column_stack([first, near_second, near_third])[~one_gone],
        ]
        outline = np.column_stack([near_second, near_third])
        outline[~one_gone] = outline[~one_gone, ::-1]
        cap = np.column_stack([outline, np.full(len(outline), len(self.vertices) + len(rim))])
        vertices = np.vstack([self.vertices, rim, rim.mean(axis=0)])
        areas = face_normals(vertices, cap) @ normal / 2
        if areas.sum() <= 0 or np.abs(areas).sum() > 1.001 * areas.sum():
            return None
        self.boundary[touched] = -1
        self.vertices, self.faces = vertices, np.vstack([self.faces, *kept, cap])
        self.boundary = np.concatenate([self.boundary, np.zeros(sum(map(len, kept)), int), np.full(len(cap), number)])
        return areas @ vertices[cap].mean(axis=1) / areas.sum(), normal, float(areas.sum())

    def finished(self, inlets: int, openings: int) -> Mesh:
        """Without the specks and hollows that no inlet reaches."""
        faces, boundary = self.faces[self.boundary >= 0], self.boundary[self.boundary >= 0]
        piece = pieces(faces[:, [0, 1, 1, 2]].reshape(-1, 2), len(self.vertices))[faces[:, 0]]
        fed = np.isin(piece, piece[(boundary > 0) & (boundary <= inlets)])
        if len(np.unique(boundary[fed])) != openings + 1:
            raise NoFlowSurface("its surface is in pieces")
        vertices, faces = without_unused(self.vertices, faces[fed])
        first, second = directed_edges(faces).astype(np.int64).T
        forth, back = np.sort(first * len(vertices) + second), np.sort(second * len(vertices) + first)
        if not (np.array_equal(forth, back) and np.diff(forth).all()):
            raise NoFlowSurface("its surface is not a manifold")
        return Mesh(vertices, faces, cell_data={"boundary": boundary[fed]})
