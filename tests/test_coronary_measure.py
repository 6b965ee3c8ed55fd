"""`frame measure --pipeline coronary` as a user meets it: files, names, grades and refusals."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import pyvista
import SimpleITK

import frame
from frame.geometry import affine, nearest_on
from frame_coronary.phantom.tree import Branch, Lesion, Tree
from vessels import centrelines, fork, mask_of, measure, open_tube, tube, value


def heart(*lesions, without=()):
    """A small heart's arteries in LPS, as an atlas draws them."""
    courses = {
        "LAD": ([[0, 0, 0], [12, -1, 0], [26, -14, -4], [34, -32, -22], [36, -42, -48]], [2, 1.7, 1.4, 1.1, 0.8], None),
        "RCA": ([[-12, -16, -8], [-26, -26, -16], [-32, -20, -42], [-14, -4, -52], [6, 12, -48]],
                [1.8, 1.6, 1.4, 1.2, 0.8], None),
        "LCx": ([[12, -1, 0], [20, 14, -6], [22, 26, -24], [18, 27, -38]], [1.5, 1.3, 1, 0.8], 0),
        "D1": ([[26, -14, -4], [46, -12, -14]], [1, 0.7], 0),
        "PDA": ([[-14, -4, -52], [4, -20, -60]], [1, 0.7], 1),
        "OM1": ([[20, 14, -6], [40, 10, -22]], [1, 0.7], 2),
    }  # fmt: skip
    tree = Tree(tuple(Branch.through(*course, name) for name, course in courses.items()), lesions)
    return tree, [branch for branch in tree.lumen if branch.name not in without]


def measured(*lesions, without=()):
    return measure(mask_of(Tree(tuple(replace(one, parent=None) for one in heart(*lesions, without=without)[1])), 0.5))


def save(mask, path):
    image = SimpleITK.GetImageFromArray(mask.array)
    image.SetSpacing(mask.spacing.tolist())
    image.SetOrigin(mask.affine[:3, 3].tolist())
    SimpleITK.WriteImage(image, path)
    return path


def test_a_healthy_tree_is_named_and_graded_0():
    result, tree = measured(), heart()[0]
    mesh = centrelines(result)
    names = np.repeat(mesh.cell_data["name"], list(map(len, mesh.lines)))
    for branch in tree.branches:
        assert (
            names[np.linalg.norm(mesh.points - branch.points[len(branch.points) // 2], axis=1).argmin()] == branch.name
        )
    assert (result.status, value(result, "cad_rads"), value(result, "max_diameter_stenosis")) == ("ok", 0, 0)
    assert value(result, "length_lm") == pytest.approx(12, abs=1.5)
    assert result.landmarks["ostium_right"] == pytest.approx([-12, -16, -8], abs=0.6)
    assert value(result, "ffr_min") > 0.9


@pytest.mark.parametrize(
    ("lesions", "grade"),
    [
        ([Lesion(1, 30, 10, 60)], "3"),
        ([Lesion(0, 6, 7, 58)], "4B"),
        ([Lesion(0, 21, 9, 75), Lesion(1, 30, 10, 75)], "4A"),
        ([Lesion(0, 21, 9, 75), Lesion(1, 30, 10, 75), Lesion(2, 10, 9, 75)], "4B"),
    ],
)
def test_cad_rads(lesions, grade):
    result = measured(*lesions)
    assert (value(result, "cad_rads"), value(result, "cad_rads_4b")) == (int(grade[0]), grade == "4B")


def test_a_missing_artery_is_reported_and_the_grade_withheld():
    result = measured(without=("RCA", "PDA"))
    assert (result.status, value(result, "cad_rads"), value(result, "max_diameter_stenosis")) == ("review", None, 0)
    assert result.measurements["length_rca"].reason == "The RCA was not found."
    assert value(result, "length_lad") > 60
    assert "ostium_right" not in result.landmarks


def test_an_artery_that_stops_short_withholds_the_grade():
    branches = list(heart(without=("PDA",))[1])
    branches[1] = Branch(branches[1].points[:120], branches[1].radii[:120])
    result = measure(mask_of(Tree(tuple(replace(one, parent=None) for one in branches)), 0.5))
    assert value(result, "cad_rads") is None
    assert any(flag.startswith("RCA ends after 30 mm") for flag in result.flags)


def test_the_command_writes_the_files_that_the_manual_names(cli, tmp_path):
    mask = save(mask_of(fork(lesions=[Lesion(1, 14, 10, 60)])), tmp_path / "mask.nii.gz")
    assert cli("measure", "--pipeline", "coronary", mask, "-o", tmp_path / "out").status == 0
    out = tmp_path / "out"
    summary = json.loads((out / "result.json").read_text())
    assert {"lumen.stl", "reference_surfaces.vtp", "flow_surface.vtp", "boundaries.csv"} <= set(summary["files"])
    (row,) = csv.DictReader((out / "lesions.csv").read_text("utf-8-sig").splitlines())
    assert float(row["diameter_stenosis"]) == pytest.approx(60, abs=4)
    lines = pyvista.read(out / "centrelines.vtp")
    assert (lines.n_lines, lines["radius"].max()) == (3, pytest.approx(1.9, abs=0.1))
    assert "V1: diameter" in (out / "report.html").read_text("utf-8")


def test_a_mask_with_several_labels_asks_for_one(cli, tmp_path):
    mask = mask_of(tube(length=25))
    mask.array[:2, :2, :2] = 2
    call = "measure", "--pipeline", "coronary", save(mask, tmp_path / "mask.nii.gz"), "-o", tmp_path / "out"
    refused = cli(*call)
    assert (refused.status, "--label" in refused.err) == (2, True)
    assert cli(*call, "--label", 1, "--no-report").status == 0


@pytest.mark.parametrize(("unit", "factor"), [("m", 1e-3), ("cm", 0.1), ("um", 1e3)])
def test_a_mesh_in_another_unit_asks_for_it(unit, factor):
    surface = open_tube(tube(length=120 if unit == "cm" else 30).lumen[0], 12)
    surface = surface.with_vertices(factor * surface.vertices)
    with pytest.raises(frame.InputError, match="--unit"):
        measure(surface)
    assert np.median(centrelines(measure(surface, unit=unit)).point_data["radius"]) == pytest.approx(1.47, abs=0.02)


@pytest.mark.parametrize(
    "inside",
    [
        lambda x, y, z: x < 0,
        lambda x, y, z: (x - 20) ** 2 + (y - 20) ** 2 + (z - 20) ** 2 < 200,
        lambda x, y, z: np.abs(z - 20) < 3,
        lambda x, y, z: np.random.default_rng(0).random(x.shape) < 0.3,
    ],
    ids=["empty", "ball", "slab", "noise"],
)
def test_what_is_no_vessel_exits_3_and_writes_nothing(cli, tmp_path, inside):
    mask = save(frame.Image(inside(*np.indices((40, 40, 40))).astype(np.uint8), affine(0.5)), tmp_path / "mask.nii.gz")
    assert cli("measure", "--pipeline", "coronary", mask, "-o", tmp_path / "out").status == 3
    assert not (tmp_path / "out").exists()


def test_vmtks_aorta_agrees_with_its_centreline(data):
    folder = data / "vessels" / "vmtk-aorta"
    mesh = centrelines(measure(folder / "aorta-surface-open-ends.stl"))
    theirs = pyvista.read(folder / "aorta-centerline.vtp").points
    away = theirs[np.linalg.norm(theirs - mesh.points[mesh.lines[0][-1]], axis=1) > 14]
    assert len(mesh.lines) == 3
    assert np.min([nearest_on(mesh.points[line], away)[0] for line in mesh.lines], axis=0).mean() < 0.5
