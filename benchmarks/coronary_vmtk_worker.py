"""Runs in vmtk's own environment: centrelines and branches of each job, and the seconds that they took.

Usage: python coronary_vmtk_worker.py JOBS.npz RESULTS.npz
"""

import sys
import time

import numpy as np
import vtk
from vmtk import vmtkbranchextractor, vmtkcenterlines
from vtk.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy


def polydata(vertices, faces):
    points, cells, mesh = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    points.SetData(numpy_to_vtk(vertices, deep=True))
    cells.SetData(3, numpy_to_vtkIdTypeArray(faces.astype(np.int64).ravel(), deep=True))
    mesh.SetPoints(points)
    mesh.SetPolys(cells)
    return mesh


vtk.vtkObject.GlobalWarningDisplayOff()
jobs, results = np.load(sys.argv[1]), {}
for number in range(int(jobs["count"])):
    lines = vmtkcenterlines.vmtkCenterlines()
    lines.Surface = polydata(jobs[f"vertices{number}"], jobs[f"faces{number}"])
    lines.SeedSelectorName, lines.LogOn = "pointlist", 0
    ends = jobs[f"ends{number}"]
    lines.SourcePoints, lines.TargetPoints = ends[0].tolist(), ends[1:].ravel().tolist()
    start = time.perf_counter()
    lines.Execute()
    if jobs["branches"]:
        branches = vmtkbranchextractor.vmtkBranchExtractor()
        branches.Centerlines, branches.LogOn = lines.Centerlines, 0
        branches.RadiusArrayName = lines.RadiusArrayName
        branches.Execute()
    results[f"seconds{number}"] = time.perf_counter() - start
    found = lines.Centerlines
    results[f"points{number}"] = vtk_to_numpy(found.GetPoints().GetData())[
        vtk_to_numpy(found.GetLines().GetConnectivityArray())
    ]
    results[f"starts{number}"] = vtk_to_numpy(found.GetLines().GetOffsetsArray())
np.savez(sys.argv[2], **results)
