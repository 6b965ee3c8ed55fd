import json

import numpy as np
import pytest

import frame
from frame import geometry as g
from frame.files.markups import write_markups
from frame.files.meshes import read_mesh, write_mesh
from frame.files.nifti import write_nifti
from frame.labels import label_image
from frame.masks import model_of_labels
from shapes import positions, sphere, tube

SHAPE = (60, 60, 60)
GRID = g.centred_grid(0.5, SHAPE)


def ball_mask(radius, centre=(0, 0, 0), value=1):
    return frame.Image((np.linalg.norm(positions(GRID, SHAPE) - centre, axis=-1) < radius) * np.uint8(value), GRID)


def scores(found, true):
    return frame.evaluate(frame.Model({"a": found}), frame.Model({"a": true}))["structures"]["a"]


def test_concentric_spheres_whatever_their_meshes():
    found = scores(sphere(10, subdivisions=4), sphere(12, subdivisions=5))
    assert found.pop("specificity") is None
    assert found == pytest.approx(
        {
            "surface_mean_mm": 2,
            "hausdorff_mm": 2,
            "hd95_mm": 2,
            "dice": 2 * 1000 / 2728,
            "area_overlap": 1000 / 1728,
            "sensitivity": 1000 / 1728,
        },
        rel=0.01,
    )


def test_a_shifted_sphere():
    found = scores(sphere(20, (1, 0, 0), 4), sphere(20, subdivisions=4))
    # The distance is the shift times a cosine, which is evenly distributed on a sphere.
    assert (found["surface_mean_mm"], found["hd95_mm"], found["hausdorff_mm"]) == pytest.approx(
        (0.5, 0.95, 1), abs=0.02
    )
    assert found["dice"] == pytest.approx(1 - 3 / 80, abs=0.002)


def test_hausdorff_looks_both_ways():
    short, long = tube(5, 5, 10), tube(5, 5, 30)
    assert scores(short, long)["hausdorff_mm"] == scores(long, short)["hausdorff_mm"] == pytest.approx(10)


def test_masks_through_the_cli_with_landmarks_in_ras(cli, tmp_path):
    found, true = ball_mask(10, value=4), ball_mask(8, value=4)
    write_nifti(tmp_path / "found.nii.gz", frame.Image(found.array[::-1], GRID @ g.affine([1, 1, -1], [0, 0, 59])))
    write_nifti(tmp_path / "true.nii.gz", true)
    write_markups(tmp_path / "true.mrk.json", {"top": [1, 2, 3], "lost": [0, 0, 0]})
    ras = {"markups": [{"coordinateSystem": "RAS", "controlPoints": [{"label": " Top", "position": [-4, -6, 3]}]}]}
    (tmp_path / "found.mrk.json").write_text(json.dumps(ras))
    printed = json.loads(cli("evaluate", tmp_path / "found.nii.gz", tmp_path / "true.nii.gz", "--json").out)
    ball = printed["structures"]["label_4"]
    assert printed["landmarks"] == {"lost": None, "top": 5}
    assert (ball["sensitivity"], ball["surface_mean_mm"]) == pytest.approx((1, 2), abs=0.05)
    assert ball["specificity"] == pytest.approx((27000 - 4189) / (27000 - 2145), abs=0.003)
    assert "| label_4 " in cli("evaluate", tmp_path / "found.nii.gz", tmp_path / "true.nii.gz").out


def test_a_missing_structure_scores_nothing():
    true = frame.Model({"a": sphere(5), "b": sphere(5, (12, 0, 0))})
    missing = frame.evaluate(frame.Model({"a": sphere(5)}), true)["structures"]["b"]
    assert (missing["dice"], missing["hausdorff_mm"]) == (0, None)


def test_labels_that_touch_share_a_face_and_survive_the_round_trip():
    mask = ball_mask(11)
    mask.array[:25] *= 7
    model = model_of_labels(mask, {"upper": 1, "lower": 7})
    assert len(np.intersect1d(*frame.Assembly.of(model).members.values())) > 1000
    assert sum(g.volume(s.vertices, s.faces) for s in model.structures.values()) == pytest.approx(5575, rel=0.01)
    assert (label_image(model, mask).array == mask.array).mean() > 0.9995


@pytest.mark.parametrize("suffix", [".vtp", ".STL"])
def test_a_mesh_that_is_inside_out_is_turned(tmp_path, suffix):
    ball = sphere(5)
    write_mesh(tmp_path / f"a{suffix.lower()}", frame.Surface(ball.vertices, ball.faces[:, ::-1]))
    read = read_mesh((tmp_path / f"a{suffix.lower()}").rename(tmp_path / f"b{suffix}"))
    assert read.signed_distance(np.zeros((1, 3))) == pytest.approx(-5, abs=0.05)


@pytest.mark.parametrize("name", ["a.vtp", "a.stl", "a.ply", "a.obj", "a.vtk"])
def test_a_damaged_mesh_is_refused(cli, tmp_path, name):
    (tmp_path / name).write_text("not a mesh")
    outcome = cli("evaluate", tmp_path / name, tmp_path / name)
    assert (outcome.status, "cannot be read" in outcome.err) == (2, True)
