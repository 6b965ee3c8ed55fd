"""Triangles or polylines with their data, as they go to VTK."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    import pyvista


@dataclass(frozen=True, eq=False)
class Mesh:
    """`points` are in LPS millimetres. Its cells are (n, 3) `faces`, or `lines`, each an array of point numbers.

    An array of `point_data` or `cell_data` holds numbers or text, and is written as it is.
    """

    points: np.ndarray
    faces: np.ndarray | None = None
    lines: Sequence[np.ndarray] = ()
    point_data: Mapping[str, np.ndarray] = field(default_factory=dict)
    cell_data: Mapping[str, np.ndarray] = field(default_factory=dict)
    field_data: Mapping[str, np.ndarray] = field(default_factory=dict)

    def scaled(self, factor: float) -> Self:
        return replace(self, points=factor * self.points)

    def to_pyvista(self) -> "pyvista.PolyData":
        import pyvista

        return pyvista.PolyData(self.to_vtk())

    def to_vtk(self) -> Any:
        from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
        from vtkmodules.vtkCommonCore import vtkPoints
        from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

        def ids(values: np.ndarray) -> Any:
            return numpy_to_vtkIdTypeArray(values.astype(np.int64).ravel(), deep=True)

        points, cells, mesh = vtkPoints(), vtkCellArray(), vtkPolyData()
        points.SetData(numpy_to_vtk(self.points, deep=True))
        mesh.SetPoints(points)
        if self.faces is not None:
            cells.SetData(3, ids(self.faces))
            mesh.SetPolys(cells)
        elif len(self.lines):
            cells.SetData(ids(np.cumsum([0, *map(len, self.lines)])), ids(np.concatenate(self.lines)))
            mesh.SetLines(cells)
        for holder, arrays in (
            (mesh.GetPointData(), self.point_data),
            (mesh.GetCellData(), self.cell_data),
            (mesh.GetFieldData(), self.field_data),
        ):
            for name, values in arrays.items():
                holder.AddArray(_vtk_array(name, np.asarray(values)))
        return mesh


def _vtk_array(name: str, values: np.ndarray) -> Any:
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonCore import vtkStringArray

    if values.dtype.kind == "U":
        array = vtkStringArray()
        for text in values.ravel():
            array.InsertNextValue(str(text))
    else:
        array = numpy_to_vtk(values, deep=True)
    array.SetName(name)
    return array
