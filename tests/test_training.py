"""Budgets here count steps where they can, so that a busy machine changes no outcome."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import frame
from blobs import blob, write_dataset
from frame.components.cnn_detector import CnnDetector
from frame.components.cnn_msl import CnnMsl
from frame.evaluation import overlap
from frame.networks import training
from frame_aortic_root.plugin import frame_weights

SMALL = {"phases.0.detector.voxels_across": 24}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("blobs"), 8)


def in_steps(monkeypatch, **steps):
    for kind in (CnnMsl, CnnDetector):

        def fit(self, lesson, original=kind.fit):
            original(self, replace(lesson, steps=steps[self.stage], seconds=np.inf))

        monkeypatch.setattr(kind, "fit", fit)


def dice(pipeline, model):
    image, truth = blob(100)
    result = frame.run(pipeline, image, model=model)
    assert result.measurements["label_5_volume"].value == pytest.approx((truth.array == 5).sum() * 2.5**3, rel=0.25)
    return min(overlap(result.labels.array == value, truth.array == value)["dice"] for value in (2, 5))


def test_generic_nn_learns_an_anatomy_and_resumes_after_an_interruption(dataset, tmp_path, monkeypatch):
    in_steps(monkeypatch, initialiser=180, detector=140)
    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", 0.5)
    drawn, loss = [], training.Example.loss

    def counted(example, maps):
        drawn.append(len(example.parts) > 0)
        if sum(drawn) == 120 and drawn[-1]:
            raise KeyboardInterrupt
        return loss(example, maps)

    monkeypatch.setattr(training.Example, "loss", counted)
    with pytest.raises(KeyboardInterrupt):
        frame.train("generic_nn", dataset, tmp_path, settings=SMALL)
    with pytest.raises(frame.InputError):
        frame.run("generic_nn", blob(100)[0], model=tmp_path)
    before = len(drawn)
    card = frame.train("generic_nn", dataset, tmp_path, settings=SMALL)
    assert all(drawn[before:]), "the pose networks were trained again"
    assert len(drawn) - before < 2 * 140 - 40, "the detector started over"

    assert dice("generic_nn", tmp_path) > 0.88
    assert (card["structures"], card["data"]["held_out"]) == ({"label_2": 2, "label_5": 5}, 1)
    assert card["validation"][0]["dice"] > 0.85
    assert {path.name for path in tmp_path.iterdir()} == {
        "card.json",
        *json.loads((tmp_path / "card.json").read_text())["files"],
    }
    assert "case" not in (tmp_path / "card.json").read_text().replace('"cases"', "")
    resolved = frame.run("generic_nn", blob(100)[0], model=tmp_path).provenance["config"]["phases"][0]["detector"]
    assert resolved["search_mm"]["start"] == pytest.approx(0.2 * card["template_size_mm"], abs=0.01)


def test_a_seed_gives_the_same_weights(dataset, tmp_path, monkeypatch):
    in_steps(monkeypatch, initialiser=6, detector=2)
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        frame.train("generic_nn", dataset, tmp_path / name, seed=seed, settings=SMALL)
    first, again, other = ((tmp_path / name / "cnn.safetensors").read_bytes() for name in ("first", "again", "other"))
    assert first == again != other


def test_generic_rf_learns_an_anatomy_through_the_cli(cli, dataset, tmp_path):
    outcome = cli("train", "--pipeline", "generic_rf", dataset, "-o", tmp_path, "--minutes", 0.4)
    assert (outcome.status, "| label_5 " in outcome.out) == (0, True)
    assert "## Validation" in (tmp_path / "MODEL_CARD.md").read_text()
    assert dice("generic_rf", tmp_path) > 0.7


def test_an_untrained_pipeline_says_to_train_it(cli):
    outcome = cli("run", "--pipeline", "generic_nn", "scan.nii")
    assert (outcome.status, "frame train" in outcome.err) == (2, True)


def test_compare_tests_each_case_once_for_each_pipeline(cli, dataset, tmp_path):
    placed = tmp_path / "placed.toml"
    placed.write_text('[initialiser]\nuse = "forest_msl"\nrefuse_below = 0\n')
    fitted = tmp_path / "fitted.toml"
    fitted.write_text(
        placed.read_text()
        + '[[phases]]\niterations = 4\ndetector = { use = "mlp", search_mm = "8%" }\n'
        + 'regulariser = { use = "bspline", spacing_mm = "25%" }\n'
    )
    arguments = ("--pipeline", placed, "--pipeline", fitted, "--folds", 2, "--minutes", 0.15)
    assert cli("compare", dataset, *arguments, "-o", tmp_path / "out").status == 0
    with (tmp_path / "out" / "cases.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len({(row["pipeline"], row["case"], row["structure"]) for row in rows}) == len(rows) == 2 * 8 * 2
    errors = {
        name: np.mean([float(r["surface_mean_mm"]) for r in rows if r["pipeline"] == name])
        for name in ("placed", "fitted")
    }
    assert errors["fitted"] < errors["placed"]
    assert (tmp_path / "out" / "comparison.html").read_text().count("data:image/png") == 2


@pytest.mark.parametrize("labels_as", ["meshes", "masks"])
def test_fine_tuning_starts_from_the_shipped_weights(chest, tmp_path, monkeypatch, labels_as):
    in_steps(monkeypatch, initialiser=6, detector=4)
    near = replace(chest, image=chest.image.around(chest.truth.pose[:3, 3], 65 / chest.image.spacing))
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for name in ("a", "b"):
        near.save(saved := tmp_path / name)
        (saved / "image.nii.gz").rename(tmp_path / "images" / f"{name}.nii.gz")
        (saved if labels_as == "meshes" else saved / "labels.nii.gz").rename(
            tmp_path / "labels" / (name if labels_as == "meshes" else f"{name}.nii.gz")
        )
    card = frame.train("aortic_nn", tmp_path, tmp_path / "model")
    assert card["fine_tuned_from"]
    assert (tmp_path / "model/cnn.safetensors").read_bytes() != (frame_weights() / "cnn.safetensors").read_bytes()
    tuned = frame.run("aortic_nn", chest.image, model=tmp_path / "model")
    assert frame.evaluate(tuned, chest.truth)["structures"]["root"]["surface_mean_mm"] < 0.35
