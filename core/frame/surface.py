"""The triangle surface, one kind of structure, and the welding of attached surfaces."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from frame.geometry import directed_edges, pieces, vertex_normals
from frame.mesh import Mesh
from frame.model import Model

if TYPE_CHECKING:
    import pyvista


@dataclass(frozen=True, eq=False)
class Surface:
    """Triangles that run anticlockwise seen from outside.

    A surface encloses a volume, with any open ends taken as closed, unless it is a thin `sheet`.
    """

    kind: ClassVar[str] = "surface"

    vertices: np.ndarray
    faces: np.ndarray
    sheet: bool = False
    # What follows from the faces alone, shared by every deformed copy.
    _topology: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_pyvista(cls, mesh: "pyvista.PolyData", sheet: bool = False) -> Self:
        triangles = mesh.triangulate()
        return cls(np.array(triangles.points, float), np.array(triangles.regular_faces), sheet)

    def mesh(self) -> Mesh:
        return Mesh(self.vertices, self.faces, field_data={"SHEET": np.array(["yes"])} if self.sheet else {})

    def to_pyvista(self) -> "pyvista.PolyData":
        return self.mesh().to_pyvista()

    def to_vtk(self) -> Any:
        return self.mesh().to_vtk()

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.vertices.round(6).tobytes() + self.faces.astype(np.int64).tobytes()).hexdigest()

    @property
    def parts(self) -> np.ndarray:
        if "parts" not in self._topology:
            self._topology["parts"] = pieces(directed_edges(self.faces), len(self.vertices))
        return self._topology["parts"]

    def part(self, number: int) -> "Surface":
        """One piece of a sheet, or all of a solid."""
        if not self.sheet:
            return self
        inside = self.parts == number
        faces = (np.cumsum(inside) - 1)[self.faces[inside[self.faces[:, 0]]]]
        return Surface(self.vertices[inside], faces, self.sheet)

    def with_vertices(self, vertices: np.ndarray) -> Self:
        return replace(self, vertices=vertices)

    def boundary(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        parts = self.parts if self.sheet else np.zeros(len(self.vertices), int)
        return self.vertices, vertex_normals(self.vertices, self.faces), parts

    def signed_distance(self, points: np.ndarray) -> np.ndarray:
        from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
        from vtkmodules.vtkCommonCore import vtkDoubleArray
        from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

        function, distances = vtkImplicitPolyDataDistance(), vtkDoubleArray()
        function.SetInput(self.to_vtk())
        function.FunctionValue(numpy_to_vtk(np.ascontiguousarray(points, float)), distances)
        return vtk_to_numpy(distances).copy()

    def moved(self, offsets: np.ndarray) -> Self:
        return self.with_vertices(self.vertices + offsets[:, None] * self.boundary()[1])

    def blended(self, other: Self, weight: float) -> Self:
        return self.with_vertices(self.vertices + weight * (other.vertices - self.vertices))

    def offsets_to(self, other: Self) -> np.ndarray:
        return np.einsum("nd,nd->n", other.vertices - self.vertices, self.boundary()[1])

    def surface(self) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Assembly:
    """Some of a model's surfaces as one mesh, in which vertices that they share are one vertex.

    Whatever moves these vertices keeps the surfaces attached. `members` gives, for each surface,
    the place of its vertices among them.
    """

    vertices: np.ndarray
    faces: np.ndarray
    members: dict[str, np.ndarray]

    @classmethod
    def of(cls, model: Model, names: Sequence[str] | None = None) -> Self:
        surfaces = {name: model.surface(name) for name in names or model.structures}
        stacked = np.vstack([surface.vertices for surface in surfaces.values()])
        _, first, inverse = np.unique(stacked, axis=0, return_index=True, return_inverse=True)
        kept, index = np.unique(first[inverse.ravel()], return_inverse=True)
        ends = np.cumsum([len(surface.vertices) for surface in surfaces.values()])
        members = dict(zip(surfaces, np.split(index, ends[:-1]), strict=True))
        faces = np.vstack([members[name][surface.faces] for name, surface in surfaces.items()])
        return cls(stacked[kept], faces, members)

    def anchors(self, model: Model) -> dict[str, int]:
        """The vertex of each landmark that is anchored in these surfaces."""
        return {
            name: int(self.members[structure][vertex])
            for name, (structure, vertex) in model.anchors.items()
            if structure in self.members
        }

    def gather(self, model: Model) -> np.ndarray:
        """The same vertices in another model of the same make; where surfaces disagree, their mean."""
        total, count = np.zeros_like(self.vertices), np.zeros((len(self.vertices), 1))
        for name, index in self.members.items():
            total[index] += model.surface(name).vertices
            count[index] += 1
        return total / count

    def scatter(self, model: Model, vertices: np.ndarray) -> Model:
        """The model with its surfaces moved to `vertices`."""
        return model.with_structures(
            {name: model.surface(name).with_vertices(vertices[index]) for name, index in self.members.items()}
        )
