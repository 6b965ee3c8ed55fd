"""Writing surfaces. Both formats say that they are in LPS, in the way that 3D Slicer reads."""

from pathlib import Path

from frame.surface import Surface


def write_mesh(folder: Path, name: str, surface: Surface) -> None:
    """NAME.vtp and NAME.stl, through VTK itself: importing pyvista would take longer than writing."""
    from vtkmodules.vtkCommonCore import vtkStringArray
    from vtkmodules.vtkIOGeometry import vtkSTLWriter
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    mesh, space = surface.to_vtk(), vtkStringArray()
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    mesh.GetFieldData().AddArray(space)
    stl = vtkSTLWriter()
    stl.SetFileTypeToBinary()
    stl.SetHeader("Frame output. SPACE=LPS")
    for writer, suffix in ((vtkXMLPolyDataWriter(), "vtp"), (stl, "stl")):
        writer.SetFileName(str(folder / f"{name}.{suffix}"))
        writer.SetInputData(mesh)
        if not writer.Write() or writer.GetErrorCode():
            raise OSError(f"{name}.{suffix} could not be written")
