"""The surface of a vessel mask, smooth and yet as wide as the mask where that is only a voxel or two."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from frame import Image, Surface
from frame.geometry import adjacency, directed_edges, pieces, vertex_normals
from frame_coronary.quantification.voxels import STEPS, index_of, keys_of, neighbours

_INSIDE, _LINK = 200, 125
_PASSES = 6
# Marching cubes cuts half a voxel's area from every section. This much unsmoothing gives it back.
_CORNERS = 0.85


def mask_surface(mask: Image) -> Surface:
    """Closed and manifold. Voxels that touch only at an edge or a corner are joined by a thread."""
    upright = mask.upright()
    index = _set_voxels(upright.array)
    low = index.min(axis=0) - 1
    index = index - low
    field = np.zeros(index.max(axis=0)[::-1] + 2, np.uint8)
    field[tuple(_links(index).T[::-1])] = _LINK
    field[tuple(index.T[::-1])] = _INSIDE
    vertices, faces = _contour(field, _INSIDE / 2)
    return Surface(upright.position(_smoothed(vertices, faces) + low), faces)


def _set_voxels(array: np.ndarray) -> np.ndarray:
    """(x, y, z) indices in the order of their keys. Most rows of a vessel mask are empty."""
    z, y = np.nonzero(array.any(axis=2))
    row, x = np.nonzero(array[z, y])
    return np.column_stack([x, y[row], z[row]])


def _links(index: np.ndarray) -> np.ndarray:
    """The fewest further voxels that give a path through faces wherever there is one through corners."""
    keys = keys_of(index)
    table = neighbours(keys)[:, :13]
    by_face = table[:, np.abs(STEPS[:13]).sum(axis=1) == 1]
    own, step = np.nonzero(by_face >= 0)
    piece = pieces(np.column_stack([own, by_face[own, step]]), len(keys)).astype(np.int64)
    own, step = np.nonzero((table >= 0) & (piece[table] != piece[:, None]))
    if not len(own):
        return np.empty((0, 3), int)
    first = np.unique(piece[own] * len(keys) + piece[table[own, step]], return_index=True)[1]
    ends = piece[np.stack([own[first], table[own, step][first]])].astype(np.int32)
    pairs = csr_array((first + 1.0, tuple(ends)), shape=(piece.max() + 1,) * 2)
    chosen = minimum_spanning_tree(pairs).data.astype(int) - 1
    start, move = index_of(keys[own[chosen]]), STEPS[step[chosen]]
    return np.vstack([start + move * [1, 0, 0], start + move * [1, 1, 0]])


def _contour(field: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    grid, contour = vtkImageData(), vtkFlyingEdges3D()
    grid.SetDimensions(*field.shape[::-1])
    grid.GetPointData().SetScalars(numpy_to_vtk(field.ravel()))
    contour.SetInputData(grid)
    contour.SetValue(0, level)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    mesh = contour.GetOutput()
    faces = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3).astype(np.int64)
    return vtk_to_numpy(mesh.GetPoints().GetData()).astype(float), faces


def _smoothed(start: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Smoothing shrinks a thin tube, so the local mean of what it took is put back along the normals."""
    ring = adjacency(directed_edges(faces), len(start))
    ring.data /= np.repeat(np.diff(ring.indptr), np.diff(ring.indptr))

    def blurred(values: np.ndarray, passes: int) -> np.ndarray:
        for _ in range(passes):
            values = (values + ring @ values) / 2
        return values

    once = blurred(start, 1)
    smooth = blurred(once, _PASSES - 1)
    normals = vertex_normals(smooth, faces)
    taken = np.einsum("nd,nd->n", start + _CORNERS * (start - once) - smooth, normals)
    return smooth + blurred(taken, _PASSES)[:, None] * normals
