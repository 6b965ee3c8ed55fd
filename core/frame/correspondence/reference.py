"""Choosing the mesh that all shapes of a set will share."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import cKDTree

from frame.correspondence.alignment import principal_axes
from frame.correspondence.matching import Matcher
from frame.files.segmentations import Segmentation
from frame.geometry import (
    adjacency,
    affine,
    area,
    border_edges,
    directed_edges,
    face_normals,
    farthest_points,
    pieces,
    without_unused,
)
from frame.image import Image
from frame.labels import label_image
from frame.masks import model_of_labels
from frame.model import Model
from frame.surface import Assembly, Surface

_VERTICES, _MOST_VERTICES = 3000, 8000
_ANCHORS = 12
_RELAXATIONS = 8
# Within this share of the model's size, a landmark is on a surface and two surfaces touch.
_TOUCHING = 0.03


def reference_of(shapes: Sequence[Segmentation]) -> Model:
    """The most typical shape as a mesh of a handy size, with anchors, posed along its principal axes.

    The anchors are the landmarks that every shape has on its surface, and well-spread vertices.
    """
    typical = _most_typical(shapes)
    model = _resized(typical.model) if typical.meshed else _remeshed(typical.model)
    assembly = Assembly.of(model)
    near = _TOUCHING * np.ptp(assembly.vertices, axis=0).max()
    owners = [(name, vertex) for name in model.structures for vertex in range(len(model.surface(name).vertices))]
    stacked = np.vstack([model.surface(name).vertices for name in model.structures])
    anchors = {}
    for name, point in typical.model.landmarks.items():
        distance = np.linalg.norm(stacked - point, axis=1)
        if distance.min() < 2 * near and all(name in shape.model.landmarks for shape in shapes):
            anchors[name] = owners[distance.argmin()]
    spread = farthest_points(stacked, max(_ANCHORS - len(anchors), 4))
    anchors |= {f"_fiducial_{number}": owners[vertex] for number, vertex in enumerate(spread)}
    pose = affine(principal_axes(assembly.vertices), assembly.vertices.mean(axis=0))
    model = replace(model, landmarks={}, pose=pose, anchors=anchors, attached=_attached(model, near))
    return model.with_structures(model.structures)


def _most_typical(shapes: Sequence[Segmentation]) -> Segmentation:
    """By the area and the three spreads of each structure."""
    sizes = [
        np.concatenate([[area(s.vertices, s.faces), *np.linalg.eigvalsh(np.cov(s.vertices.T))] for s in surfaces])
        for surfaces in ([shape.model.surface(name) for name in shapes[0].model.structures] for shape in shapes)
    ]
    logs = np.log(np.maximum(sizes, 1e-12))
    return shapes[int(np.abs(logs - np.median(logs, axis=0)).sum(axis=1).argmin())]


def _resized(model: Model) -> Model:
    surfaces = {}
    for name in model.structures:
        surface = model.surface(name)
        count = len(surface.vertices)
        if count > _MOST_VERTICES:
            surface = Surface.from_pyvista(surface.to_pyvista().decimate(1 - _VERTICES / count), surface.sheet)
        while len(surface.vertices) < _VERTICES / 16:
            surface = Surface.from_pyvista(surface.to_pyvista().subdivide(1, "linear"), surface.sheet)
        surfaces[name] = _without_flat_ears(surface)
    return _relaxed(model.with_structures(surfaces))


def _without_flat_ears(surface: Surface) -> Surface:
    """A sliver with all three corners on the border has no vertex that could slide to widen it."""
    vertices, faces = surface.vertices, surface.faces
    while True:
        longest = np.linalg.norm(vertices[faces] - vertices[np.roll(faces, 1, axis=1)], axis=2).max(axis=1)
        flat = np.linalg.norm(face_normals(vertices, faces), axis=1) < 0.1 * longest**2
        ears = (
            flat
            & np.isin(faces, border_edges(faces)).all(axis=1)
            & (np.bincount(faces.ravel())[faces] == 1).any(axis=1)
        )
        if not ears.any() or ears.all():
            return Surface(*without_unused(vertices, faces), surface.sheet)
        faces = faces[~ears]


def _relaxed(model: Model) -> Model:
    """Vertices slide over the surface towards their neighbours' middle, since a sliver flips under any bend."""
    assembly = Assembly.of(model)
    size, vertices = np.ptp(assembly.vertices, axis=0).max(), assembly.vertices
    matchers = {name: Matcher(model.surface(name), size) for name in model.structures}
    neighbours = adjacency(directed_edges(assembly.faces), len(vertices))
    border = np.concatenate(
        [index[border_edges(model.surface(n).faces).ravel()] for n, index in assembly.members.items()]
    )
    for _ in range(_RELAXATIONS):
        eased = assembly.scatter(model, 0.3 * vertices + 0.7 * neighbours @ vertices / neighbours.sum(axis=1)[:, None])
        onto = {
            name: model.surface(name).with_vertices(matcher.match(*eased.surface(name).boundary()[:2])[0])
            for name, matcher in matchers.items()
        }
        vertices = assembly.gather(model.with_structures(onto))
        vertices[border] = assembly.vertices[border]
    return assembly.scatter(model, vertices)


def _remeshed(model: Model) -> Model:
    """A mask's specks, holes and steps are its own; a reference must not have them."""
    surfaces = [model.surface(name) for name in model.structures]
    points = np.vstack([surface.vertices for surface in surfaces])
    total = sum(area(surface.vertices, surface.faces) for surface in surfaces)
    cell = np.sqrt(1.3 * total / (_VERTICES * np.sqrt(len(surfaces))))
    shape = (np.ptp(points, axis=0) / cell).astype(int) + 8
    grid = Image(np.zeros(shape[::-1], np.uint8), affine(cell, points.min(axis=0) - 3.5 * cell))
    labels, values = label_image(model, grid).array, np.array([model.label(name) for name in model.structures])
    shares = np.array([gaussian_filter((labels == value).astype(np.float32), 1.2) for value in values])
    # A structure too thin to survive the blur keeps its own voxels.
    smooth = np.where(shares.sum(axis=0) > 0.4, values[shares.argmax(axis=0)], 0)
    for value in values:
        if (smooth == value).sum() < 0.7 * (labels == value).sum():
            smooth[labels == value] = value
    remeshed = model_of_labels(Image(smooth, grid.affine), {name: model.label(name) for name in model.structures})
    return model.with_structures(remeshed.structures)


def _attached(model: Model, near: float) -> tuple[tuple[str, ...], ...]:
    names = list(model.structures)
    points = [model.surface(name).vertices for name in names]
    touching = [
        (a, b)
        for a, b in combinations(range(len(names)), 2)
        if np.isfinite(cKDTree(points[a]).query(points[b], distance_upper_bound=near / 3)[0]).any()
    ]
    group = pieces(np.reshape(touching, (-1, 2)).astype(int), len(names))
    groups = [
        tuple(name for name, own in zip(names, group, strict=True) if own == number) for number in np.unique(group)
    ]
    return tuple(members for members in groups if len(members) > 1)
