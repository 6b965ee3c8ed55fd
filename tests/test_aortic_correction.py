"""Landmarks that the user places, and segmentations that the user brings."""

import json
from dataclasses import replace

import numpy as np
import pytest

import frame
from frame import geometry as g
from frame.files.nifti import write_nifti
from frame_aortic_root.anatomy import HINGES
from frame_aortic_root.sizing import RootSections


def true_hinges(chest):
    return {name: chest.truth.landmarks[name] for name in HINGES}


def area_error(result, chest):
    return abs(result.measurements["annulus_area"].value / chest.measurements["annulus_area"].value - 1)


def mask_of(chest, grown_mm=0.0):
    wall = chest.truth.surface("root")
    return frame.label_image(frame.Model({"root": wall.moved(np.full(len(wall.vertices), grown_mm))}), chest.image)


def test_a_hinge_moved_in_slicer_is_kept_and_the_plane_follows(cli, chest, chest_result, tmp_path):
    write_nifti(tmp_path / "scan.nii.gz", chest.image.around(chest.truth.pose[:3, 3], 55 / chest.image.spacing))
    chest_result.save(tmp_path / "first", report=False)
    path, normal = tmp_path / "first" / "landmarks.mrk.json", RootSections.of(chest_result.model).normal
    content, wanted = json.loads(path.read_text()), chest_result.landmarks
    wanted["hinge_left"] = list(wanted["hinge_left"] - 2.5 * normal)
    content["markups"][0]["coordinateSystem"] = "RAS"
    for point in content["markups"][0]["controlPoints"]:
        point["position"] = list(np.multiply(wanted[point["label"]], [-1, -1, 1]))
    path.write_text(json.dumps(content))
    arguments = ("--pipeline", "aortic_nn", tmp_path / "scan.nii.gz", "--landmarks", path, "--no-report")
    assert cli("run", *arguments, "-o", tmp_path / "second").status == 0
    saved = json.loads((tmp_path / "second" / "result.json").read_text())
    for name, point in wanted.items():
        assert saved["landmarks"][name] == pytest.approx(point, abs=1e-6)
    raised = saved["measurements"]["coronary_height_left"]["value"]
    assert 2 < raised - chest_result.measurements["coronary_height_left"].value < 4.5


def test_three_hinges_replace_a_pose_search_that_fails(chest):
    upside_down = g.affine(g.rotation([np.pi, 0, 0]))
    image = replace(chest.image, affine=upside_down @ chest.image.affine)
    hinges = {name: g.transform(upside_down, point) for name, point in true_hinges(chest).items()}
    result = frame.run("aortic_nn", image, landmarks=hinges, settings={"initialiser.refuse_below": 1})
    assert area_error(result, chest) < 0.04
    assert result.model.surface("root").signed_distance(np.array([*hinges.values()])) == pytest.approx(0, abs=1e-6)


def test_landmarks_that_cannot_be_right_are_refused(chest):
    hinges = true_hinges(chest)
    with pytest.raises(frame.InputError, match="Did you mean 'hinge_left'"):
        frame.run("aortic_nn", chest.image, landmarks={"hinge_lfet": hinges["hinge_left"]})
    with pytest.raises(frame.InputError, match="outside the image"):
        frame.run("aortic_nn", chest.image, landmarks={"hinge_left": [0, 0, 9000]})
    with pytest.raises(frame.InputError, match="do not lie as"):
        frame.run("aortic_nn", chest.image, landmarks=dict.fromkeys(hinges, hinges["hinge_left"]))


def test_a_placed_ostium_gives_its_height_where_the_detector_sees_none(chest):
    points = true_hinges(chest) | {"ostium_left": chest.truth.landmarks["ostium_left"]}
    found = frame.run("aortic_rf", chest.image, landmarks=points)
    true = chest.measurements["coronary_height_left"].value
    assert found.measurements["coronary_height_left"].value == pytest.approx(true, abs=1)
    assert (found.measurements["coronary_height_right"].value, "ostium_right" in found.landmarks) == (None, False)


def test_measure_takes_the_wall_from_the_mask_and_the_hinges_from_the_scan(chest):
    result = frame.measure("aortic_nn", mask_of(chest, grown_mm=0.8), image=chest.image)
    wider = result.measurements["stj_diameter"].value - chest.measurements["stj_diameter"].value
    assert wider == pytest.approx(1.6, abs=0.4)
    assert max(np.linalg.norm(point - result.landmarks[name]) for name, point in true_hinges(chest).items()) < 2
    assert result.measurements["annulus_area"].uncertainty is None


def test_measure_without_a_scan_needs_hinges_and_gives_only_what_the_mask_shows(chest):
    with pytest.raises(frame.InputError, match="--image"):
        frame.measure("aortic_nn", mask_of(chest))
    result = frame.measure("aortic_nn", mask_of(chest), landmarks=true_hinges(chest))
    assert (result.status, area_error(result, chest) < 0.04) == ("review", True)
    for name in ("calcium_volume", "cusp_length_left", "coronary_height_left"):
        assert result.measurements[name].value is None


def test_a_mask_of_something_else_is_refused(chest):
    mask = mask_of(chest)
    with pytest.raises(frame.AnatomyError, match="segmentation does not"):
        frame.measure("aortic_nn", replace(mask, array=np.roll(mask.array, 30, axis=2)), image=chest.image)


def test_another_tools_mask_of_a_real_scan(data):
    folder = data / "chest-ct" / "totalseg-cta"
    result = frame.measure("aortic_nn", folder / "aorta.nii.gz", image=folder / "ct.nii.gz")
    assert result.measurements["sinus_diameter"].value == pytest.approx(33.5, abs=3)
