import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import frame
from frame import geometry as g
from frame.networks import heatmaps
from frame.networks.augment import Jitter, View
from frame.networks.crops import resample
from shapes import balls_image, positions

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@given(rngs, st.sampled_from([0.7, 2.1, 4.3]))
def test_resampling_and_pooling_keep_a_ramp_in_place(rng, step):
    shape = (90, 84, 80)
    grid = g.affine(np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3)) @ g.centred_grid([0.6, 0.7, 1], shape)
    slope = rng.normal(size=3)
    image = frame.Image(positions(grid, shape) @ slope, grid)
    crop = g.affine(g.random_rotation(rng, 180)) @ g.centred_grid(step, (6, 5, 4))
    assert resample(image, crop, (6, 5, 4), "hounsfield").numpy() == pytest.approx(
        positions(crop, (6, 5, 4)) @ slope, abs=0.02
    )


@given(rngs)
def test_a_warped_view_shows_a_point_where_it_says(rng):
    centre = rng.normal(0, 2, 3)
    view = View.random(rng, np.eye(4), 1.0, (32,) * 3, Jitter(40, 0.05, 0.05, 0.02))
    crop = resample(balls_image([(centre, 1.5)]), view.grid, view.shape, "hounsfield", torch.from_numpy(view.shift))
    mass = (crop.numpy() - 5).clip(min=0)
    seen = np.average(positions(np.eye(4), view.shape).reshape(-1, 3), axis=0, weights=mass.ravel())
    assert seen == pytest.approx(view.index(centre[None])[0], abs=0.25)


def test_the_heatmap_loss_teaches_positions_between_voxels_and_absence():
    maps = torch.zeros(10, 11, 12, 2, requires_grad=True)
    targets, present = torch.tensor([[7.3, 4.6, 3.1], [5, 5, 5]]), torch.tensor([True, False])
    optimiser = torch.optim.Adam([maps], 0.03)
    for _ in range(200):
        optimiser.zero_grad()
        heatmaps.loss(maps, targets, present, ~present).backward()
        optimiser.step()
    found, confidence, presence = heatmaps.decode(maps.detach())
    assert found[0].numpy() == pytest.approx(targets[0].numpy(), abs=0.1)
    assert confidence[0] > 0.9 > 0.1 > presence[1]


def test_damaged_or_newer_weights_are_refused(tmp_path, monkeypatch):
    weights = frame.Weights([tmp_path])
    (tmp_path / "template.safetensors").write_bytes(b"\x80\x04 a pickle")
    with pytest.raises(frame.InputError, match="damaged"):
        frame.Template.load(weights)
    with monkeypatch.context() as patch:
        patch.setattr("frame.weights.FORMAT", 99)
        weights.save("template", {}, {})
    with pytest.raises(frame.InputError, match="newer Frame"):
        frame.Template.load(weights)
