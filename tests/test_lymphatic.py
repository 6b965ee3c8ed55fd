"""The lymphatic pipelines from end to end, on the phantom and on stacks drawn here in another way."""

import csv
import json

import numpy as np
import pytest
import tifffile
import torch
from scipy.ndimage import gaussian_filter

import frame
from frame.geometry import affine

SMALL = {"radius_voxels": 22, "wall_radii": 0.22, "z_ratio": 2, "length_radii": 4.5, "diameter_um": 66, "max_turn": 20}


@pytest.fixture(scope="module")
def vessel():
    return frame.phantom("confocal", 3, valve=True, **SMALL)


@pytest.fixture(scope="module")
def result(vessel):
    return frame.run("lymphatic", vessel.image)


def values(source, *names):
    return [source.measurements[name].value for name in names]


def drawn(distance_of, inner=16, outer=21, shape=(30, 64, 72)):
    """A shell between two distances in µm, on voxels of 1 x 1 x 2 µm."""
    z, y, x = (np.indices((2 * shape[0], *shape[1:])).T - np.array([2 * shape[0], *shape[1:]]) / 2).T
    distance = distance_of(x, y, z)
    wall = np.clip(distance - inner + 0.5, 0, 1) * np.clip(outer - distance + 0.5, 0, 1)
    counts = np.random.default_rng(0).poisson(4 + 90 * gaussian_filter(wall, (1.8, 0.8, 0.8), mode="nearest")[::2])
    return frame.Image(counts.astype(np.uint8), affine([1e-3, 1e-3, 2e-3]))


def cylinder(x, y, z):
    return np.hypot((y - 0.2 * x) / np.hypot(1, 0.2), z)


def test_the_phantom_is_measured(vessel, result):
    assert result.status == "ok"
    names = ("inner_diameter_mean", "outer_diameter_mean", "lumen_volume")
    assert values(result, *names) == pytest.approx(values(vessel, *names), rel=0.02)
    names = ("wall_thickness_mean", "wall_volume")
    assert values(result, *names) == pytest.approx(values(vessel, *names), rel=0.06)
    assert np.linalg.norm(result.model.landmarks["valve"] - vessel.truth.landmarks["valve"]) < 8e-3
    for scores in frame.evaluate(result, vessel.truth)["structures"].values():
        assert scores["surface_mean_um"] < 0.5 * 1.5
        assert scores["hausdorff_um"] < 2.7 * 1.5


def test_a_cylinder_has_its_diameters_and_no_valve():
    found = frame.run("lymphatic", drawn(cylinder))
    assert found.status == "ok"
    assert values(found, "inner_diameter_mean", "outer_diameter_mean") == pytest.approx([32, 42], abs=0.5)
    assert values(found, "valve_count", "valve_position") == [0, None]


def test_axes_and_bit_depth_do_not_matter(vessel, result):
    array, spacing = vessel.image.array, 1e3 * vessel.image.spacing
    other = array.astype(np.uint16) * 257 if array.dtype == np.uint8 else (array >> 4).astype(np.uint8)
    swapped = frame.run("lymphatic", other.transpose(2, 0, 1), spacing=spacing[[1, 2, 0]])
    names = ("inner_diameter_mean", "outer_diameter_mean")
    assert values(swapped, *names) == pytest.approx(values(result, *names), rel=0.01)


@pytest.mark.parametrize(("pipeline", "voxels"), [("lymphatic_mlp", 1), ("lymphatic_intensity", 2)])
def test_palmers_pipelines(pipeline, voxels):
    found = frame.run(pipeline, drawn(cylinder))
    assert values(found, "inner_diameter_mean", "outer_diameter_mean") == pytest.approx([32, 42], abs=voxels)


@pytest.mark.parametrize("content", ["zeros", "noise", "debris", "ball", "capsule", "rod", "sheet"])
def test_what_is_no_vessel_is_refused(content):
    image = {
        "zeros": lambda: frame.Image(np.zeros((8, 30, 30), np.uint8), affine(1e-3)),
        "noise": lambda: drawn(lambda x, y, z: 0 * x),
        "debris": lambda: frame.phantom("confocal", 3, empty=True, **SMALL).image,
        "ball": lambda: drawn(lambda x, y, z: np.sqrt(x**2 + y**2 + z**2)),
        "capsule": lambda: drawn(lambda x, y, z: np.hypot(np.hypot(y, z), (abs(x) - 25).clip(0)), 8, 12, (18, 36, 90)),
        "rod": lambda: drawn(cylinder, -1, 14),
        "sheet": lambda: drawn(lambda x, y, z: z + 0.2 * x + 18),
    }[content]()
    with pytest.raises(frame.AnatomyError, match="No vessel"):
        frame.run("lymphatic", image)


@pytest.mark.parametrize("channel", [0, 1])
def test_the_closed_organoid_is_refused(cli, data, tmp_path, channel):
    stack = data / "vessels" / "organoid-confocal.tif"
    outcome = cli("run", "--pipeline", "lymphatic", stack, "--channel", channel, "-o", tmp_path / "out")
    assert (outcome.status, "No vessel" in outcome.err) == (3, True)
    assert not (tmp_path / "out" / "result.json").exists()


def test_a_vessel_cut_lengthwise_asks_for_review():
    whole = drawn(cylinder)
    found = frame.run("lymphatic", frame.Image(whole.array[:21], whole.affine))
    assert "circumference" in " ".join(found.flags)
    assert found.measurements["inner_diameter_mean"].value == pytest.approx(32, rel=0.05)


def test_a_second_vessel_asks_for_review():
    image = drawn(lambda x, y, z: np.minimum(np.hypot(y - 22, z), 1.3 * np.hypot(y + 26, z)), shape=(28, 100, 72))
    found = frame.run("lymphatic", image)
    assert "another vessel" in " ".join(found.flags)
    assert found.measurements["inner_diameter_mean"].value == pytest.approx(32, rel=0.02)


def test_a_time_series_from_file_to_report(cli, tmp_path):
    series = frame.phantom("confocal", 5, frames=3, period=2, ejection_fraction=40, **SMALL)
    series.save(tmp_path / "truth")
    out = tmp_path / "out"
    assert cli("run", "--pipeline", "lymphatic", tmp_path / "truth" / "image.ome.tif", "-o", out).status == 0
    summary = json.loads((out / "result.json").read_text())
    assert (summary["length_unit"], summary["labels"]) == ("um", {"inner": 1, "outer": 2})
    assert summary["measurements"]["ejection_fraction"]["value"] == pytest.approx(40, abs=2)
    with (out / "time_series.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["seconds"]) for row in csv.DictReader(file)] == [0, 0.5, 1]
    labels = frame.read_image(out / "labels.ome.tif")
    assert labels.same_grid(series.image)
    counted = (labels.array == 1).sum() * (1e3 * labels.spacing).prod()
    assert counted == pytest.approx(summary["measurements"]["lumen_volume"]["value"], rel=0.01)
    page = (out / "report.html").read_text("utf-8")
    assert all(title in page for title in ("Cross-sections", "Wall thickness, unrolled", "Diameter over time"))
    for truth, most in ((tmp_path / "truth", 0.75), (tmp_path / "truth" / "labels.ome.tif", 1.2)):
        for scores in json.loads(cli("evaluate", out, truth, "--json").out)["structures"].values():
            assert 0.01 < scores["surface_mean_um"] < most
            assert scores["dice"] > 0.97


def test_a_users_mask_is_measured(vessel):
    labels = frame.label_image(vessel.truth, vessel.image)
    wall, lumen = (frame.measure("lymphatic", labels, label=value) for value in (2, 1))
    names = ("inner_diameter_mean", "outer_diameter_mean", "wall_thickness_mean")
    assert values(wall, *names) == pytest.approx(values(vessel, *names), rel=0.02)
    assert values(lumen, *names) == [pytest.approx(values(vessel, names[0])[0], rel=0.01), None, None]


def sparse_dataset(folder, vessel, axis, relabel=(0, 1, 2)):
    labels = np.uint8(relabel)[frame.label_image(vessel.truth, vessel.image).array]
    np.moveaxis(labels, axis, 0)[np.arange(labels.shape[axis]) % 10 != 4] = 0
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)
    channels = np.stack([0 * vessel.image.array, vessel.image.array], axis=1)
    tifffile.imwrite(folder / "images" / "a.tif", channels, imagej=True, metadata={"axes": "ZCYX"})
    tifffile.imwrite(folder / "labels" / "a.tif", labels)
    return labels


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_every_tenth_slice_gives_the_walls_on_those_slices(tmp_path, vessel, axis):
    from frame_lymphatic.labelled import marked_cases

    labels = frame.Image(sparse_dataset(tmp_path, vessel, axis), vessel.image.affine)
    slices = axis, np.flatnonzero(np.moveaxis(labels.array, axis, 0).any(axis=(1, 2)))
    case = frame.Case(vessel.image, frame.Model({}), labels=labels, slices=slices)
    (marked,), _ = marked_cases(frame.Lesson.without_template([case], frame.Weights([])))
    assert 0.03 < marked.known.mean() < 0.4
    for name, rings in marked.walls.items():
        assert np.abs(vessel.truth.uncut[name].signed_distance(rings[marked.known])).mean() < 0.3 * 1.5e-3


def test_training_from_every_tenth_slice(cli, tmp_path, vessel):
    # The first optimiser of a process imports for longer than this test trains.
    torch.optim.AdamW([torch.zeros(1)])
    sparse_dataset(tmp_path / "data", vessel, 2)
    train = ("train", "--pipeline", "lymphatic", tmp_path / "data", "-o", tmp_path / "model", "--minutes", 0.1)
    outcome = cli(*train)
    assert (outcome.status, "--channel" in outcome.err) == (2, True)
    assert cli(*train, "--channel", 1, "--spacing", "1.5,1.5,3").status == 0
    card = json.loads((tmp_path / "model" / "card.json").read_text())
    tuned = frame.run("lymphatic", vessel.image, model=tmp_path / "model")
    assert tuned.provenance["weights"]["wall_cnn"] != card["fine_tuned_from"]["wall_cnn"]
    assert values(tuned, "inner_diameter_mean") == pytest.approx(values(vessel, "inner_diameter_mean"), rel=0.02)
    outer = frame.evaluate(tuned, tmp_path / "data" / "labels" / "a.tif")["structures"]["label_2"]
    assert outer["dice"] > 0.97


@pytest.mark.parametrize(("relabel", "message"), [((0, 2, 1), "lumen must be labelled 1"), ((0, 0, 255), "lacks")])
def test_labels_in_another_convention_are_refused(tmp_path, vessel, relabel, message):
    sparse_dataset(tmp_path / "data", vessel, 2, relabel)
    with pytest.raises(frame.InputError, match=message):
        frame.train("lymphatic", tmp_path / "data", tmp_path / "model", channel=1, spacing=(1.5, 1.5, 3))
