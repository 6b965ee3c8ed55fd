import json

import numpy as np
import pytest

import frame
from blobs import blob, write_dataset
from frame import geometry as g
from frame.files.markups import write_markups
from frame.files.meshes import write_mesh
from frame.files.nifti import write_nifti
from frame.masks import model_of_labels
from frame.training.dataset import read_dataset


def structures(folder):
    return [dict(subject.truth.model.labels) for subject in read_dataset(folder)]


def test_the_three_layouts(tmp_path):
    assert structures(write_dataset(tmp_path / "plain", 2)) == 2 * [{"label_2": 2, "label_5": 5}]

    decathlon = write_dataset(tmp_path / "decathlon", 2, "imagesTr", "labelsTr")
    (decathlon / "imagesTr" / "._case0.nii.gz").write_text("what macOS leaves in archives")
    names = {"0": "background", "2": "Head", "5": "../Tail end"}
    (decathlon / "dataset.json").write_text(json.dumps({"labels": names}), "utf-8-sig")
    assert structures(decathlon) == 2 * [{"head": 2, "tail_end": 5}]

    nnunet = write_dataset(tmp_path / "nnunet", 2, "imagesTr", "labelsTr", channel="_0000")
    (nnunet / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "head": 2, "tail": 5}}))
    assert structures(nnunet) == 2 * [{"head": 2, "tail": 5}]


def test_labels_as_meshes_with_landmarks(tmp_path):
    write_dataset(tmp_path, 2)
    for number in range(2):
        (tmp_path / "labels" / f"case{number}.nii.gz").unlink()
        (folder := tmp_path / "labels" / f"case{number}").mkdir()
        for name, surface in model_of_labels(blob(number)[1], {"head": 2, "tail": 5}).structures.items():
            write_mesh(folder / f"{name}.stl", surface)
        write_markups(folder / "landmarks.mrk.json", {"tip": [1, 2, 3]})
    truth = read_dataset(tmp_path)[1].truth
    assert (truth.meshed, dict(truth.model.labels)) == (True, {"head": 1, "tail": 2})
    assert truth.model.named_landmarks() == {"tip": [1, 2, 3]}


def test_every_fault_is_listed_before_training(cli, tmp_path):
    data = write_dataset(tmp_path / "data", 9)
    labels, mask = data / "labels", blob(0)[1]
    (labels / "case1.nii.gz").unlink()
    write_nifti(labels / "case2.nii.gz", frame.Image(0 * mask.array, mask.affine))
    write_nifti(labels / "case3.nii.gz", frame.Image(mask.array, mask.affine @ g.affine(1.1)))
    write_nifti(labels / "case4.nii.gz", frame.Image(np.minimum(mask.array, 2), mask.affine))
    write_nifti(labels / "case5.nii.gz", frame.Image(mask.array / 7, mask.affine))
    (data / "images" / "case6.nii.gz").write_bytes(b"")
    (data / "images" / "case7.nii.gz").unlink()
    outcome = cli("train", "--pipeline", "generic_nn", data, "-o", tmp_path / "model")
    assert outcome.status == 2
    assert not (tmp_path / "model").exists()
    causes = [
        "label is missing",
        "empty",
        "grids differ",
        "lacks label_5",
        "whole numbers",
        "file is empty",
        "image is missing",
    ]
    for number, (line, cause) in enumerate(zip(outcome.err.splitlines()[1:], causes, strict=True), start=1):
        assert f"case{number}:" in line and cause in line


@pytest.mark.parametrize("text", ["{", "[]", '{"labels": {"a": [1, 2]}}', '{"labels": {"2": "a", "5": "A"}}'])
def test_an_unusable_description_is_refused(tmp_path, text):
    (write_dataset(tmp_path, 2) / "dataset.json").write_text(text)
    with pytest.raises(frame.InputError, match=r"dataset\.json"):
        read_dataset(tmp_path)
