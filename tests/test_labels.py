import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import frame
from frame import geometry as g
from frame.labels import label_image
from shapes import positions, sphere, tube

SHAPE = (40, 36, 30)


def blank(grid):
    return frame.Image(np.zeros(SHAPE[::-1], np.int16), grid)


@given(st.integers(0, 1000).map(np.random.default_rng))
def test_voxels_inside_a_ball_are_labelled_on_any_grid(rng):
    grid = g.affine(g.random_rotation(rng, 180) * rng.choice([-1, 1])) @ g.centred_grid(rng.uniform(0.6, 2, 3), SHAPE)
    centre = rng.normal(0, 8, 3)  # so that the image often cuts the ball
    labels = label_image(frame.Model({"ball": sphere(9, centre)}, labels={"ball": 300}), blank(grid)).array
    distance = np.linalg.norm(positions(grid, SHAPE) - centre, axis=-1)
    assert (labels[distance < 8.9] == 300).all()
    assert not labels[distance > 9].any()


def test_an_open_tube_is_filled_between_its_ends():
    labels = label_image(frame.Model({"wall": tube(12, 8, 20)}), blank(g.centred_grid(1, SHAPE))).array
    assert labels.sum() == pytest.approx(np.pi * 12 * 8 * 20, rel=0.02)


def test_a_contested_voxel_goes_to_the_structure_it_lies_deeper_in():
    grid = g.centred_grid(1, SHAPE)
    labels = label_image(frame.Model({"a": sphere(9, (-5, 0, 0)), "b": sphere(9, (5, 0, 0))}), blank(grid)).array
    x = positions(grid, SHAPE)[..., 0]
    assert x[labels == 1].max() < 0 < x[labels == 2].min()
    assert (labels == 1).sum() == (labels == 2).sum()


def test_a_sheet_is_drawn_without_holes_over_a_solid():
    corners = np.array([[-6.0, -6, 0.4], [6, -6, 0.4], [6, 6, 0.4], [-6, 6, 0.4]])
    sheet = frame.Surface(corners, np.array([[0, 1, 2], [0, 2, 3]]), sheet=True)
    labels = label_image(frame.Model({"sheet": sheet, "ball": sphere(12)}), blank(g.centred_grid(1, SHAPE))).array
    assert (labels[15, 12:24, 14:26] == 1).all()
    assert not (labels[[14, 16]] == 1).any()
