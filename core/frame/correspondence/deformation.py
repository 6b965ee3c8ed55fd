"""Laying one model's mesh over another's shape, by two free-form deformations.

The thesis deforms each shape to the reference and maps nearest vertices back. Deforming the reference to
each shape gives the same pairing without an inverse, and without rounding to the shape's vertices.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from frame.correspondence.alignment import align
from frame.correspondence.fiducials import Paths, paired_fiducials
from frame.correspondence.matching import Matcher
from frame.geometry import (
    adjacency,
    border_edges,
    bspline_displacement,
    directed_edges,
    face_normals,
    transform,
    unit,
    vertex_normals,
)
from frame.model import Model
from frame.surface import Assembly

# Control spacings as shares of the shape's size. For a root these are the thesis's 15 mm and 5 mm.
_COARSE, _FINE = 0.4, 0.125
# (spacing, smoothness) of each pass of the second stage
_PASSES = ((_COARSE, 0.1), (_COARSE, 0.01), (0.25, 0.03), (0.25, 0.01), (_FINE, 0.05), (_FINE, 0.02))
_LANDMARK_WEIGHT = 20.0
_REVERSE_SAMPLES = 1500
_REPAIRS, _UNFOLDINGS = 30, 4
# The cosine between a triangle's normal and the shape's, under which it counts as folded.
_LEAST_AGREEMENT = 0.15


def correspond(reference: Model, shape: Model, *, placed: bool = False) -> Model:
    """`reference`, with its vertices and anchors, moved onto the surfaces of `shape`.

    The landmarks that both have guide it, if there are any. With `placed`, the reference already lies
    nearly right, and may cover only a part of the shape.
    """
    fit = _Fit(reference, shape, whole=not placed)
    if not placed:
        pose = align(reference, shape)
        fit.vertices, fit.reference = transform(pose, fit.vertices), replace(reference, pose=pose @ reference.pose)
    fit.follow_fiducials()
    for spacing, smoothness in _PASSES:
        fit.follow_surfaces(spacing, smoothness)
    fit.settle()
    fit.unfold()
    free = {name: point for name, point in shape.landmarks.items() if name not in reference.anchors}
    return replace(fit.model, landmarks={name: fit.model.landmarks[name] for name in reference.anchors} | free)


class _Fit:
    def __init__(self, reference: Model, shape: Model, whole: bool) -> None:
        self.reference, self.shape, self.whole = reference, shape, whole
        self.assembly = Assembly.of(reference)
        self.vertices = self.assembly.vertices
        names = [name for name in reference.structures if name in shape.structures]
        extent = np.vstack([(shape if whole else reference).surface(name).vertices for name in names])
        self.size = float(np.ptp(extent, axis=0).max())
        self.matchers = {name: Matcher(shape.surface(name), self.size) for name in names}
        self.borders = {name: np.unique(border_edges(reference.surface(name).faces)) for name in names}
        anchors = {name: at for name, at in self.assembly.anchors(reference).items() if name in shape.landmarks}
        self.anchors = np.array(list(anchors.values()), int)
        self.goals = np.reshape([shape.landmarks[name] for name in anchors], (-1, 3))

    @property
    def model(self) -> Model:
        return self.assembly.scatter(self.reference, self.vertices)

    def follow_fiducials(self) -> None:
        """The first stage: landmarks, and the points along the paths between them."""
        if not len(self.anchors):
            return
        model, here, there = self.model, [self.vertices[self.anchors]], [self.goals]
        for structure in self.matchers:
            names = [n for n, (on, _) in model.anchors.items() if on == structure and n in self.shape.landmarks]
            if len(names) > 1:
                paths = [Paths(m.surface(structure), {n: m.landmarks[n] for n in names}) for m in (model, self.shape)]
                for points, found in zip((here, there), paired_fiducials(*paths), strict=True):
                    points.append(found)
        fiducials, count = np.vstack(here), len(self.vertices)
        weights = np.r_[
            np.zeros(count), np.full(len(self.anchors), _LANDMARK_WEIGHT), np.ones(len(fiducials) - len(self.anchors))
        ]
        shifts = np.vstack([np.zeros((count, 3)), np.vstack(there) - fiducials])
        moved = bspline_displacement(
            np.vstack([self.vertices, fiducials]), shifts, weights, _COARSE * self.size, 2, 0.05
        )
        self.vertices = self.vertices + moved[:count]

    def follow_surfaces(self, spacing: float, smoothness: float) -> None:
        """A pass of the second stage: vertices seek the shape, and the shape's points pull their nearest vertices."""
        model, pulls = self.model, [(self.anchors, self.goals, np.full(len(self.anchors), _LANDMARK_WEIGHT))]
        for name, matcher in self.matchers.items():
            index, (points, normals, _) = self.assembly.members[name], model.surface(name).boundary()
            goals, facing = self._matches(name, points, normals)
            weights = np.clip((facing * normals).sum(axis=1), 0.01, 1) ** 2
            if self.whole:
                weights[self.borders[name]] = 5
                spots, sides = matcher.points[:_REVERSE_SAMPLES], matcher.normals[:_REVERSE_SAMPLES]
                nearest = cKDTree(matcher.oriented(points, normals)).query(matcher.oriented(spots, sides), eps=0.3)[1]
                pulls.append((index[nearest], spots, np.full(len(spots), 0.5 * len(points) / len(spots))))
            else:
                weights /= 1 + (np.linalg.norm(goals - points, axis=1) / (0.05 * self.size)) ** 4
            pulls.append((index, goals, weights))
        index, goals, weights = (np.concatenate(column) for column in zip(*pulls, strict=True))
        totals, sums = np.bincount(index, weights, len(self.vertices)), np.zeros_like(self.vertices)
        np.add.at(sums, index, weights[:, None] * (goals - self.vertices[index]))
        shifts = sums / np.maximum(totals, 1e-12)[:, None]
        self.vertices = self.vertices + bspline_displacement(
            self.vertices, shifts, totals, spacing * self.size, 1, smoothness
        )

    def settle(self) -> None:
        """Put each vertex on the shape, and where that would flip a triangle, ease the step out."""
        if not self.whole:
            return
        model, faces = self.model, self.assembly.faces
        onto = {
            n: model.surface(n).with_vertices(self._matches(n, *model.surface(n).boundary()[:2])[0])
            for n in self.matchers
        }
        step = self.assembly.gather(model.with_structures(onto)) - self.vertices
        neighbours, before = adjacency(directed_edges(faces), len(step)), face_normals(self.vertices, faces)
        degree = neighbours.sum(axis=1)[:, None]
        for repair in range(_REPAIRS):
            kept = (face_normals(self.vertices + step, faces) * before).sum(axis=1) / ((before**2).sum(axis=1) + 1e-30)
            spoilt = np.unique(faces[kept < 0.2])
            if not len(spoilt):
                break
            step[spoilt] = (0.5 * step + 0.5 * neighbours @ step / degree)[spoilt] * (1 - repair / _REPAIRS)
        self.vertices = self.vertices + step

    def unfold(self) -> None:
        """Where a triangle faces away from the shape, as slivers can, its corners slide towards their neighbours."""
        neighbours = adjacency(directed_edges(self.assembly.faces), len(self.vertices))
        for _ in range(_UNFOLDINGS if self.whole else 0):
            folded = []
            for name, matcher in self.matchers.items():
                faces = self.assembly.members[name][self.reference.surface(name).faces]
                normals = unit(face_normals(self.vertices, faces))
                around = unit(vertex_normals(self.vertices, faces)[faces].sum(axis=1))
                beneath = matcher.match(self.vertices[faces].mean(axis=1), around)[1]
                folded.append(faces[(normals * beneath).sum(axis=1) < _LEAST_AGREEMENT])
            if not len(corners := np.setdiff1d(np.concatenate(folded), self.anchors)):
                return
            middles = neighbours[corners] @ self.vertices / neighbours[corners].sum(axis=1)[:, None]
            self.vertices[corners] += 0.3 * (middles - self.vertices[corners])

    def _matches(self, name: str, points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An open end goes to an open end, where the shape has one."""
        goals, facing = self.matchers[name].match(points, normals)
        border = self.borders[name]
        if self.whole and len(border) and (ends := self.matchers[name].match_border(points[border])) is not None:
            goals[border] = ends
        return goals, facing
