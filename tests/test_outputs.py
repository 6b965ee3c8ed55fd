import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pyvista
import SimpleITK as sitk

import frame
from toy_plugin import balls

pytestmark = pytest.mark.usefixtures("toy")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def result(toy):
    return frame.run("toy", balls(0).image)


def test_the_cli_writes_every_output(cli, tmp_path, result):
    out = tmp_path / "new" / "out"
    assert cli("run", "--pipeline", "toy", "--demo", "-o", out).status == 0
    saved = json.loads((out / "result.json").read_text())
    assert set(contents(out)) == {"result.json", *saved["files"]} >= {"report.html", "measurements.csv", "notes.csv"}
    assert (saved["format"], saved["status"], saved["flags"], saved["length_unit"]) == (1, "ok", [], "mm")
    assert saved["measurements"] == result.summary()["measurements"]
    assert saved["measurements"]["none"] == {"value": None, "unit": "mm", "reason": "plain"}
    assert saved["provenance"]["config"]["phases"][0]["regulariser"]["levels"] == 1

    (markup,) = json.loads((out / "landmarks.mrk.json").read_text())["markups"]
    assert markup["coordinateSystem"] == "LPS"
    assert {p["label"]: p["position"] for p in markup["controlPoints"]} == saved["landmarks"] == {"middle": [0, 0, 0]}

    labels = sitk.ReadImage(out / "labels.nii.gz")
    assert labels.GetOrigin() == pytest.approx(result.image.affine[:3, 3])
    for name, surface in result.surfaces.items():
        assert labels[labels.TransformPhysicalPointToIndex(surface.center)] == saved["labels"][name]
        assert np.array_equal(pyvista.read(out / f"{name}.vtp").points, surface.points)
        assert pyvista.read(out / f"{name}.stl").volume == pytest.approx(surface.volume, rel=1e-4)


def test_users_text_stays_text(tmp_path):
    note = "=cmd()<script>$\\bad{$</script>"
    frame.run("toy", balls(0).image, settings={"quantifiers.0.note": note}).save(tmp_path)
    assert "<script>" not in (tmp_path / "report.html").read_text()
    with (tmp_path / "notes.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["note"], ["'" + note]]


def test_overwriting_must_be_asked_for_and_touches_only_frames_files(tmp_path, result):
    result.save(tmp_path)
    (tmp_path / "mine.csv").write_text("mine")
    with pytest.raises(frame.InputError, match="--overwrite"):
        result.save(tmp_path)
    result.save(tmp_path, overwrite=True, report=False)
    assert (tmp_path / "mine.csv").read_text() == "mine"
    assert not (tmp_path / "report.html").exists()

    (tmp_path / "report.html").write_text("also mine")
    before = contents(tmp_path)
    with pytest.raises(frame.InputError, match="Frame did not write"):
        result.save(tmp_path, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("renames", [0, 1, 5, 12, 17])
def test_an_interrupted_save_leaves_earlier_results_whole(tmp_path, result, monkeypatch, renames):
    frame.run("toy", balls(0).image, settings={"phases": []}).save(tmp_path, report=False)
    before, calls, rename = contents(tmp_path), iter(range(1000)), Path.rename

    def interrupted(source, target):
        if next(calls) == renames:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        result.save(tmp_path, overwrite=True, report=False)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either a scan or --demo"),
        (["missing.nii"], "does not exist"),
        ([__file__], "must be a DICOM folder"),
        (["--demo", "--spacing", "1,1"], "three positive numbers"),
        (["--demo", "--device", "gpu"], "Did you mean 'cpu'"),
        (["--demo", "--model", "nowhere"], "--model must be a folder"),
    ],
)
def test_a_bad_call_exits_2_and_writes_nothing(cli, tmp_path, arguments, message):
    outcome = cli("run", "--pipeline", "toy", "-o", tmp_path / "out", *arguments)
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])
    assert message in outcome.err


def test_list_and_show(cli):
    assert all(name in cli("list").out for name in ("aortic_nn", "cnn_msl", "tavi", "chest", "push"))
    assert re.search(r"`spacing_mm` +\| `10.0`", cli("show", "bspline").out)
    assert "Did you mean 'bspline'" in cli("show", "bsplines").err


def test_a_phantom_is_saved_with_its_truth(cli, tmp_path):
    assert cli("phantom", "balls", "-o", tmp_path).status == 0
    assert (frame.read_image(tmp_path / "image.nii.gz").array == balls(0).image.array).all()
    assert {"truth.json", "labels.nii.gz", "small.vtp"} <= set(contents(tmp_path))
    assert cli("phantom", "balls", "-o", tmp_path / "other", "--seed", "-1").status == 2


@pytest.mark.parametrize("command", ["--help", "list"])
def test_help_and_list_import_nothing_heavy(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "frame", command], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numba", "vtkmodules", "numpy"}
