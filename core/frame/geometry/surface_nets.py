"""Surfaces of a label image, in which labels that touch share the vertices of their common face (Gibson 1998)."""

from collections.abc import Sequence

import numpy as np

from frame.geometry.meshes import taubin_smooth


def surface_nets(labels: np.ndarray, values: Sequence[int], passes: int = 10) -> tuple[np.ndarray, list[np.ndarray]]:
    """The vertices, as (x, y, z) indices into the [z, y, x] `labels`, and each value's triangles.

    Vertices start at voxel corners, and smoothing keeps each within half a voxel of there.
    """
    padded = np.pad(labels, 1).T
    strides = np.array([padded.shape[1] * padded.shape[2], padded.shape[2], 1])
    quads = []
    for value in values:
        inside, own = (padded == value).astype(np.int8), []
        for axis in range(3):
            change = np.diff(inside, axis=axis)
            # A corner is numbered like the voxel whose upper corner it is.
            first, second = strides[(axis + 1) % 3], strides[(axis + 2) % 3]
            ring = np.array([0, -first, -first - second, -second])
            for sign, order in ((-1, ring), (1, ring[::-1])):
                own.append((np.argwhere(change == sign) @ strides)[:, None] + order)
        quads.append(np.concatenate(own))
    corners = np.unique(np.concatenate(quads))
    # Cutting each quad at its lowest-numbered corner cuts it the same way from both sides.
    turned = [np.take_along_axis(q, (q.argmin(axis=1)[:, None] + np.arange(4)) % 4, axis=1) for q in quads]
    faces = [np.searchsorted(corners, quad)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3) for quad in turned]
    start = np.column_stack(np.unravel_index(corners, padded.shape)) - 0.5
    smooth = taubin_smooth(start, np.concatenate(faces), passes, np.array([], int))
    return np.clip(smooth, start - 0.49, start + 0.49), faces
