"""Reading and writing surfaces. Files say that they are in LPS, in the way that 3D Slicer reads."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from frame.errors import InputError
from frame.geometry import RAS_LPS, transform, volume, without_unused
from frame.mesh import Mesh
from frame.surface import Surface

MESH_SUFFIXES = (".vtp", ".vtk", ".ply", ".obj", ".stl")


def write_mesh(path: Path, mesh: Mesh | Surface) -> None:
    """As .vtp or .stl, through VTK itself: importing pyvista would take longer than writing."""
    from vtkmodules.vtkIOGeometry import vtkSTLWriter
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    mesh = mesh.mesh() if isinstance(mesh, Surface) else mesh
    writer = vtkSTLWriter() if path.suffix == ".stl" else vtkXMLPolyDataWriter()
    if path.suffix == ".stl":
        writer.SetFileTypeToBinary()
        writer.SetHeader("Frame output. SPACE=LPS")
    else:
        writer.SetCompressionLevel(1)
    writer.SetFileName(str(path))
    writer.SetInputData(replace(mesh, field_data={**mesh.field_data, "SPACE": np.array(["LPS"])}).to_vtk())
    if not writer.Write() or writer.GetErrorCode():
        raise OSError(f"{path.name} could not be written")


def read_mesh(path: Path) -> Surface:
    """In LPS, unless the file says RAS as 3D Slicer's do. A mesh that is inside out is turned."""
    import pyvista

    try:
        with pyvista.vtk_verbosity("off"), warnings.catch_warnings(action="ignore"):
            mesh = pyvista.read(path, force_ext=path.suffix.lower())
        with path.open("rb") as file:
            in_ras = b"SPACE=RAS" in file.read(512) or "RAS" in mesh.field_data.get("SPACE", ())
        surface = Surface.from_pyvista(mesh)
        if not len(surface.faces) or not np.isfinite(surface.vertices).all():
            raise ValueError("no triangles")
    except (OSError, ValueError, AttributeError, TypeError, RuntimeError) as error:
        raise InputError(f"{path.name} cannot be read as a triangle mesh: it is damaged or empty.") from error
    vertices, faces = without_unused(
        transform(RAS_LPS, surface.vertices) if in_ras else surface.vertices, surface.faces
    )
    if "SHEET" in mesh.field_data:
        return Surface(vertices, faces, sheet=True)
    return oriented(Surface(vertices, faces))


def oriented(surface: Surface) -> Surface:
    if not len(surface.faces):
        raise InputError("The mesh has no triangles.")
    return (
        surface if volume(surface.vertices, surface.faces) >= 0 else Surface(surface.vertices, surface.faces[:, ::-1])
    )
