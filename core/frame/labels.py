"""Turning a model's structures into a label image."""

from itertools import pairwise

import numpy as np

from frame.geometry import capped
from frame.image import Image
from frame.model import Model
from frame.surface import Surface

_MAX_SHEET_SUBDIVISION = 40


def label_image(model: Model, like: Image) -> Image:
    """On the grid of `like`. A voxel that two structures claim goes to the one it lies deeper in, or the inner.

    A sheet has no depth: it takes every voxel that it passes through.
    """
    values = {name: model.label(name) for name in model.structures}
    labels = Image(np.zeros(like.array.shape, np.min_scalar_type(max(values.values()))), like.affine)
    surfaces = {name: surface for name in model.structures if len((surface := model.surface(name)).faces)}
    ordered = list((surfaces | dict(model.uncut)).items())[:: -1 if model.nested else 1]
    for name, surface in sorted(ordered, key=lambda item: item[1].sheet):
        box = labels.around(surface.vertices)
        claimed = _crossed(surface, box) if surface.sheet else _enclosed(surface, box)
        for rival in () if surface.sheet or model.nested else surfaces.keys() - {name}:
            contested = claimed & (box.array == values[rival])
            if contested.any():
                points = box.position(np.argwhere(contested)[:, ::-1])
                own, other = (model.structures[n].signed_distance(points) for n in (name, rival))
                claimed[contested] = own < other
        box.array[claimed] = values[name]
    return labels


def _enclosed(surface: Surface, box: Image) -> np.ndarray:
    """The voxels whose centres lie inside: those with an odd number of triangles before them along z."""
    vertices, faces = capped(box.index(surface.vertices), surface.faces)
    # The nudge keeps rays off the edges and corners of meshes that were made on this very grid.
    corners = (vertices + np.array([1.3e-6, 2.9e-6, 0]))[faces]
    low = np.clip(np.ceil(corners[..., :2].min(axis=1)), 0, box.shape[:2]).astype(int)
    sizes = np.maximum(np.clip(np.ceil(corners[..., :2].max(axis=1)), 0, box.shape[:2]).astype(int) - low, 0)
    counts = sizes.prod(axis=1)
    face = np.repeat(np.arange(len(faces)), counts)
    within = np.arange(len(face)) - np.repeat(np.cumsum(counts) - counts, counts)
    rays = low[face] + np.column_stack(np.divmod(within, sizes[face, 1]))

    spokes = corners[face, :, :2] - rays[:, None]
    after, last = np.roll(spokes, -1, axis=1), np.roll(spokes, -2, axis=1)
    shares = after[..., 0] * last[..., 1] - after[..., 1] * last[..., 0]
    hit = (shares > 0).all(axis=1) | (shares < 0).all(axis=1)
    depth = (shares[hit] * corners[face[hit], :, 2]).sum(axis=1) / shares[hit].sum(axis=1)
    flips = np.zeros((box.shape[2] + 1, box.shape[1], box.shape[0]), np.uint8)
    np.bitwise_xor.at(flips, (np.clip(np.ceil(depth), 0, box.shape[2]).astype(int), rays[hit, 1], rays[hit, 0]), 1)
    for before, plane in pairwise(flips):
        plane ^= before
    return flips[:-1].view(bool)


def _crossed(surface: Surface, box: Image) -> np.ndarray:
    corners = box.index(surface.vertices)[surface.faces]
    steps = int(min(np.ceil(2 * np.ptp(corners, axis=1).max()) + 1, _MAX_SHEET_SUBDIVISION))
    shares = np.array([(i, j, steps - i - j) for i in range(steps + 1) for j in range(steps + 1 - i)]) / steps
    index = np.rint(shares @ corners).astype(int).reshape(-1, 3)
    x, y, z = index[((index >= 0) & (index < box.shape)).all(axis=1)].T
    crossed = np.zeros(box.array.shape, bool)
    crossed[z, y, x] = True
    return crossed
