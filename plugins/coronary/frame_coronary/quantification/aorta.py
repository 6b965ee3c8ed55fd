"""Taking the aorta out of a segmentation that holds it as well as the coronary arteries."""

import numpy as np
from scipy import ndimage

from frame import Image, Model, Surface, label_image
from frame.geometry import affine
from frame_coronary.quantification.mask_surface import mask_surface

# No coronary has the first radius. The aorta is all that balls of the second can reach, and a rim.
_AORTA_MM, _BALL_MM, _RIM_MM = 9.0, 6.0, 1.5
# What is left is an artery if it leads this far from the aorta.
_ARTERY_MM = 10.0
_COARSE_MM, _FINE_MM = 1.2, 0.35
_MOST_VOXELS = 8e7


def without_aorta(surface: Surface, mask: Image | None) -> tuple[Surface, list[np.ndarray]] | None:
    """The arteries, and where each left the aorta. None if there is no aorta, or nothing else."""
    model = Model({"lumen": surface})
    coarse = label_image(model, _grid(surface, _COARSE_MM))
    depth = ndimage.distance_transform_edt(coarse.array, coarse.spacing[::-1])
    if depth.max() < _AORTA_MM:
        return None
    cores = ndimage.label(depth >= _BALL_MM)[0]
    core = np.isin(cores, np.unique(cores[depth >= _AORTA_MM]))
    outside = Image(ndimage.distance_transform_edt(~core, coarse.spacing[::-1]) - _BALL_MM, coarse.affine)
    fine = label_image(model, _grid(surface, _FINE_MM)) if mask is None else mask.around(surface.vertices)
    index = np.argwhere(fine.array)
    points = fine.position(index[:, ::-1])
    nearest = np.rint(outside.index(points)).astype(int)
    rough = outside.array[tuple(nearest.T[::-1])] > 0
    index, points = index[rough], points[rough]
    away = outside.sample(points)
    index, points, away = (values[away > _RIM_MM] for values in (index, points, away))
    rest = np.zeros(fine.array.shape, np.uint8)
    rest[tuple(index.T)] = 1
    piece = ndimage.label(rest, np.ones((3, 3, 3)))[0][tuple(index.T)]
    arteries = np.unique(piece[away > _ARTERY_MM])
    if not len(arteries):
        return None
    rest[tuple(index[~np.isin(piece, arteries)].T)] = 0
    origins = [points[(piece == number) & (away < _RIM_MM + 1)] for number in arteries]
    return mask_surface(Image(rest, fine.affine)), [own.mean(axis=0) for own in origins if len(own)]


def _grid(surface: Surface, voxel: float) -> Image:
    extent = np.ptp(surface.vertices, axis=0)
    voxel = max(voxel, float(np.cbrt(extent.prod() / (_MOST_VOXELS * (_FINE_MM / voxel) ** 2))))
    shape = (extent / voxel).astype(int) + 6
    return Image(np.zeros(shape[::-1], np.uint8), affine(voxel, surface.vertices.min(axis=0) - 2.3 * voxel))
