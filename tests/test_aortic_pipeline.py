from dataclasses import replace

import numpy as np
import pytest

import frame
from frame import geometry as g
from frame_aortic_root.anatomy import COMMISSURES, HINGES
from frame_aortic_root.phantom.chest import Chest
from frame_aortic_root.phantom.scanner import Scanner
from frame_aortic_root.plugin import frame_weights
from frame_aortic_root.training.real import labelled_points
from frame_aortic_root.training.recipe import CONTRAST_SCANS

PALMERS = ["aortic_rf", "aortic_mlp", "aortic_asm", "aortic_zheng"]
SCHEDULE_WITH_SHAPE_MODEL = """
[initialiser]
use = "cnn_msl"

[[phases]]
detector = { use = "cnn", search_mm = 10 }
regulariser = { use = "bspline", spacing_mm = 10 }
constraint = { use = "shape_model" }

[[phases]]
iterations = 5
detector = { use = "cnn", search_mm = { start = 4, decay = 0.5 } }
regulariser = { use = "bspline", spacing_mm = 5 }

[[quantifiers]]
use = "tavi"
"""


def wall_error(result, truth):
    return np.abs(truth.surface("root").signed_distance(result.model.surface("root").vertices)).mean()


def test_an_unseen_phantom_is_measured(chest, chest_result):
    assert chest_result.status == "ok"
    assert set(chest_result.landmarks) == {*HINGES, *COMMISSURES, "ostium_left", "ostium_right"}
    assert wall_error(chest_result, chest.truth) < 0.35
    errors = [np.linalg.norm(chest.truth.landmarks[name] - at) for name, at in chest_result.landmarks.items()]
    assert np.median(errors) < 0.75
    for name, true in chest.measurements.items():
        if true.value is None:
            assert chest_result.measurements[name].value is None, name
            continue
        slack = 3 if name.startswith("carm") else 10 if name.startswith(("calcium", "aorta_length")) else 1
        assert chest_result.measurements[name].value == pytest.approx(true.value, rel=0.04, abs=slack), name


def test_the_mesh_has_the_templates_faces_and_does_not_cross_itself(chest, chest_result):
    assembly = frame.Assembly.of(chest_result.model, ("root", "cusps"))
    assert not len(g.intersecting_faces(assembly.vertices, assembly.faces))
    assert len(assembly.vertices) == len(frame.Assembly.of(chest.truth, ("root", "cusps")).vertices)
    assert set(np.unique(chest_result.labels.array)) == {0, 1, 2, 3}


def test_a_users_own_schedule_finds_the_shipped_weights(chest, tmp_path):
    (tmp_path / "mine.toml").write_text(SCHEDULE_WITH_SHAPE_MODEL)
    assert wall_error(frame.run(tmp_path / "mine.toml", chest.image), chest.truth) < 0.35


def test_storage_order_changes_nothing(chest, chest_result):
    reordered = g.affine([[0, 0, 1], [0, -1, 0], [1, 0, 0]], [0, chest.image.shape[1] - 1, 0])
    image = frame.Image(chest.image.array.T[:, ::-1].copy(), chest.image.affine @ reordered)
    for name, point in frame.run("aortic_nn", image).landmarks.items():
        assert point == pytest.approx(chest_result.landmarks[name], abs=0.01)


def test_a_turned_patient_gives_the_same_root(chest, chest_result):
    turn = g.affine(g.rotation(np.radians(15) * g.unit([1, 2, -1])))
    turned = frame.run("aortic_nn", replace(chest.image, affine=turn @ chest.image.affine))
    for name, point in chest_result.landmarks.items():
        assert np.linalg.norm(g.transform(turn, point) - turned.landmarks[name]) < 1.5
    assert turned.measurements["annulus_area"].value == pytest.approx(
        chest_result.measurements["annulus_area"].value, rel=0.03
    )


def test_thick_slices_get_review(chest):
    result = frame.run("aortic_nn", replace(chest.image, slice_thickness=2.0))
    assert (result.status, len(result.flags)) == ("review", 1)
    assert "2 mm thick" in result.flags[0]


def test_a_template_that_was_only_placed_gets_review(chest):
    assert frame.run("aortic_nn", chest.image, settings={"phases": []}).status == "review"


def test_a_scan_without_contrast_is_refused():
    case = Chest.random(3, aorta_hu=45).scan(Scanner(1.4, 2, 0.5, 10, 0, 0), np.random.default_rng(0), [160] * 3)
    with pytest.raises(frame.AnatomyError, match="no arterial contrast"):
        frame.run("aortic_nn", case.image)


@pytest.mark.parametrize(("side", "gap_mm"), [(1, 35), (-1, 35), (1, 0), (-1, 0)])
def test_a_root_that_is_not_wholly_in_view_is_refused(chest, side, gap_mm):
    corners = chest.image.corners
    cut = chest.truth.surface("root").vertices[:, 2].mean() + side * gap_mm
    corners[:, 2] = np.maximum(corners[:, 2], cut) if side > 0 else np.minimum(corners[:, 2], cut)
    with pytest.raises(frame.AnatomyError, match="in view"):
        frame.run("aortic_nn", chest.image.around(corners))


def test_what_is_not_ct_is_refused(chest):
    with pytest.raises(frame.AnatomyError, match="modality is MR"):
        frame.run("aortic_nn", replace(chest.image, modality="MR"))
    with pytest.raises(frame.AnatomyError, match="Hounsfield"):
        frame.run("aortic_nn", replace(chest.image, array=chest.image.array + 1024))


@pytest.mark.parametrize("mirror", [(-1, 1, 1), (1, -1, 1), (1, 1, -1)])
def test_a_mirrored_scan_is_never_ok(chest, mirror):
    try:
        status = frame.run("aortic_nn", replace(chest.image, affine=g.affine(mirror) @ chest.image.affine)).status
    except frame.AnatomyError:
        status = "refused"
    assert status != "ok"


def test_noise_is_refused():
    with pytest.raises(frame.AnatomyError):
        frame.run("aortic_nn", np.random.default_rng(0).normal(100, 200, (100, 100, 100)), spacing=(1, 1, 1))


@pytest.mark.parametrize(("pipelines", "limit"), [(["aortic_nn"], 10e6), (PALMERS, 20e6)])
def test_the_shipped_weights_are_small(pipelines, limit):
    needed = {
        name for pipeline in pipelines for part in frame.Pipeline.load(pipeline).components() for name in part.needs
    }
    assert sum((frame_weights() / f"{name}.safetensors").stat().st_size for name in needed) < limit


@pytest.mark.parametrize("pipeline", PALMERS)
def test_palmers_pipelines_fit_the_wall_and_own_up_to_guessing_the_hinges(chest, pipeline):
    result = frame.run(pipeline, chest.image)
    placed = frame.run(pipeline, chest.image, settings={"phases": []})
    assert wall_error(result, chest.truth) < 0.5 * wall_error(placed, chest.truth)
    assert wall_error(result, chest.truth) < {"aortic_rf": 0.7, "aortic_mlp": 0.8}.get(pipeline, np.inf)
    assert any("No detector located the hinges" in flag for flag in result.flags)
    assert result.measurements["coronary_height_left"].value is None


@pytest.mark.parametrize(
    ("initialiser", "detector"), [("forest_msl", "cnn"), ("mlp_msl", "steerable"), ("cnn_msl", "forest")]
)
def test_any_detector_goes_with_any_initialiser(chest, initialiser, detector):
    swaps = {"initialiser.use": initialiser, "phases.0.detector.use": detector, "phases.1.detector.use": detector}
    assert wall_error(frame.run("aortic_mlp", chest.image, settings=swaps), chest.truth) < 0.7


@pytest.mark.parametrize("scan", CONTRAST_SCANS)
def test_real_training_scans(data, scan):
    found = frame.run("aortic_nn", data / "chest-ct" / scan).landmarks
    for name in HINGES:
        assert np.linalg.norm(np.subtract(found[name], labelled_points()[scan]["landmarks"][name])) < 3


def test_a_real_scan_never_trained_on(data):
    annulus = np.array([frame.run("aortic_nn", data / "chest-ct/totalseg-cta/ct.nii.gz").landmarks[n] for n in HINGES])
    assert np.linalg.norm(annulus.mean(axis=0) - [14.8, -183.7, 659.6]) < 3
    assert g.angle_between(np.cross(*(annulus[1:] - annulus[0])), [-0.53, -0.26, 0.81]) < 12


@pytest.mark.parametrize(
    ("scan", "cause"),
    [
        ("chest-ct/lidc-0002-noncontrast.nii.gz", "no arterial contrast"),
        ("hippocampus/imagesTr/hippocampus_190.nii.gz", "not a CT"),
        ("vessels/vmtk-aorta/aorta.mha", ""),
    ],
)
def test_real_scans_that_cannot_be_measured_exit_3(cli, data, tmp_path, scan, cause):
    outcome = cli("run", "--pipeline", "aortic_nn", data / scan, "-o", tmp_path / "out")
    assert (outcome.status, list(tmp_path.iterdir())) == (3, [])
    assert cause in outcome.err
