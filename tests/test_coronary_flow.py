"""Virtual FFR against what theory says, and the surface for a flow solver."""

import numpy as np
import pytest

from frame.geometry import directed_edges, face_normals, unit, volume
from frame_coronary.phantom.tree import Lesion
from frame_coronary.quantification.flow import ML_MIN_PER_M3_S, PASCALS_PER_MMHG, Blood
from vessels import centrelines, fork, measure, open_tube, tube, value


@pytest.fixture(scope="module")
def narrowed_fork():
    return measure(fork(lesions=[Lesion(1, 14, 10, 65)]))


@pytest.mark.parametrize("kind", ["mask", "mesh"])
def test_a_straight_tube_has_poiseuilles_pressure_drop(kind):
    result = measure(tube(1.5, 60) if kind == "mask" else open_tube(tube(1.5, 60).lumen[0], 96))
    (row,) = result.tables["branches"]
    exact = 8 * 0.0035 * 0.06 * row["inflow"] / ML_MIN_PER_M3_S / (np.pi * 0.0015**4)
    assert (1 - value(result, "ffr_min")) * 90 * PASCALS_PER_MMHG == pytest.approx(exact, rel=0.01)


def test_flow_is_conserved(narrowed_fork):
    parent, *daughters = rows = narrowed_fork.tables["branches"]
    assert parent["outflow"] == pytest.approx(sum(row["inflow"] for row in daughters), abs=1e-3)
    for row in rows:
        assert row["inflow"] == pytest.approx(row["outflow"] + row["side_flow"], abs=1e-3)


def test_pressure_falls_downstream_and_only_past_the_lesion_by_much(narrowed_fork):
    mesh = centrelines(narrowed_fork)
    assert all((np.diff(mesh.point_data["ffr"][line]) <= 0).all() for line in mesh.lines)
    assert sorted(row["ffr"] < 0.8 for row in narrowed_fork.tables["branches"]) == [False, False, True]
    assert narrowed_fork.tables["lesions"][0]["ffr"] == pytest.approx(value(narrowed_fork, "ffr_min"), abs=0.005)


def test_a_tighter_lesion_has_a_lower_ffr():
    ffr = [value(measure(tube(length=36, lesions=[Lesion(0, 18, 10, one)])), "ffr_min") for one in (30, 50, 70)]
    assert ffr[0] > 0.95 > ffr[1] > 0.8 > ffr[2]


def test_a_short_stenosis_loses_what_young_measured():
    """His fit to bench models: 1.52 times the dynamic pressure of the difference in speed."""
    along = np.linspace(0, 12, 200)
    radii = 1.5 * (1 - 2 / 3 * np.sin(np.pi * along / 12) ** 2)
    flow = 400 * Blood.viscosity * np.pi * 0.0015 / (2 * Blood.density)
    dynamic = Blood.density / 2 * (8 * flow / (np.pi * 0.0015**2)) ** 2
    assert Blood().jet_loss(flow, radii, along, 1.5) / dynamic == pytest.approx(1.52, rel=0.15)


def test_the_flow_surface_is_watertight_with_flat_numbered_openings(narrowed_fork):
    mesh, rows = narrowed_fork.findings.meshes["flow_surface"], narrowed_fork.tables["boundaries"]
    edges = directed_edges(mesh.faces)
    assert sorted(map(tuple, edges)) == sorted(set(map(tuple, edges[:, ::-1])))
    assert volume(mesh.points, mesh.faces) > 0
    assert [row["kind"] for row in rows] == ["inlet", "outlet", "outlet"]
    assert sorted(row["area"] for row in rows) == pytest.approx(np.pi * np.array([1.3, 1.6, 1.9]) ** 2, rel=0.05)
    for row in rows:
        normals = unit(face_normals(mesh.points, mesh.faces[mesh.cell_data["boundary"] == row["boundary"]]))
        assert normals @ [row[f"normal_{axis}"] for axis in "xyz"] == pytest.approx(1, abs=1e-3)
