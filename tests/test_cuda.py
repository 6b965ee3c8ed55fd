"""Nothing needs a GPU. Where there is one, it must give the processor's results."""

import pytest
import torch

import frame
from blobs import blob, write_dataset
from frame.evaluation import overlap

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device")


@pytest.mark.parametrize(
    ("pipeline", "phantom", "names"),
    [
        ("aortic_nn", "chest", ("annulus_area", "annulus_perimeter")),
        ("coronary", "coronary", ("max_diameter_stenosis",)),
        ("lymphatic", "confocal", ("inner_diameter_mean", "outer_diameter_mean")),
    ],
)
def test_a_gpu_gives_the_same_measurements(pipeline, phantom, names):
    image = frame.phantom(phantom, 2).image
    on_gpu, on_cpu = (frame.run(pipeline, image, device=device).measurements for device in ("cuda", "cpu"))
    for name in names:
        assert on_gpu[name].value == pytest.approx(on_cpu[name].value, rel=0.01)


def test_a_model_trained_on_a_gpu_runs_without_one(tmp_path):
    frame.train("generic_nn", write_dataset(tmp_path / "blobs", 8), tmp_path / "model", minutes=1, device="cuda")
    image, truth = blob(100)
    labels = frame.run("generic_nn", image, model=tmp_path / "model").labels.array
    assert min(overlap(labels == value, truth.array == value)["dice"] for value in (2, 5)) > 0.88
