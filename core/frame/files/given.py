"""The segmentation that a user brings to `frame measure`."""

from pathlib import Path
from typing import Any

import numpy as np

from frame.errors import AnatomyError, InputError, unknown
from frame.files.meshes import MESH_SUFFIXES, oriented, read_mesh
from frame.files.segmentations import mask_values, read_mask
from frame.geometry import affine
from frame.image import Image
from frame.masks import labelled_box
from frame.surface import Surface
from frame.units import MM_IN

_VOXELS_ACROSS = 256


def read_given(source: Any, label: int | list[int] | None, unit: str, spacing: np.ndarray | None) -> Image | Surface:
    """A mask of 0 and 1, or a surface in millimetres."""
    if unit.lower() not in MM_IN:
        raise unknown("unit", unit, MM_IN)
    if isinstance(source, str | Path) and str(source).lower().endswith(MESH_SUFFIXES):
        source = read_mesh(Path(source))
    elif hasattr(source, "triangulate"):
        source = oriented(Surface.from_pyvista(source))
    if isinstance(source, Surface):
        return source.with_vertices(source.vertices * MM_IN[unit.lower()])
    mask = read_mask(source, spacing)
    values = mask_values(mask)
    if not values:
        raise AnatomyError("The mask is empty, so there is nothing to measure.")
    listing = ", ".join(map(str, values))
    if label is None and len(values) > 1:
        raise InputError(f"The mask holds several labels: {listing}. Choose with --label N, which may be repeated.")
    chosen = values if label is None else np.atleast_1d(label).tolist()
    if missing := sorted(set(chosen) - set(values)):
        raise InputError(f"The mask has no label {missing[0]}. It holds: {listing}.")
    inside = mask.array == chosen[0]
    for value in chosen[1:]:
        inside |= mask.array == value
    return Image(inside.view(np.uint8), mask.affine)


def grid_of(given: Image | Surface) -> Image:
    """What stands in for the scan when there is none: the mask, or an empty box around the surface."""
    if isinstance(given, Image):
        return given
    extent = np.ptp(given.vertices, axis=0)
    voxel = extent.max() / _VOXELS_ACROSS
    shape = (extent / voxel).astype(int) + 5
    return Image(np.zeros(shape[::-1], np.uint8), affine(voxel, given.vertices.min(axis=0) - 2 * voxel))


def require_overlap(given: Image | Surface, scan: Image) -> None:
    if isinstance(given, Image):
        box = labelled_box(given)
        points = box.position(np.argwhere(box.array)[:, ::-1])
    else:
        points = given.vertices
    if scan.contains(points).mean() < 0.5:
        raise InputError(
            "The segmentation lies mostly outside the image. It must come from this scan, and a mesh must be in "
            "LPS (or say SPACE=RAS), with --unit if it is not in millimetres."
        )
