"""The lymphatic plugin's numerics, on shapes whose answers are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import frame
from frame import geometry as g
from frame_lymphatic.measuring.sections import Sections
from frame_lymphatic.palmer.ellipses import ellipse_radii
from frame_lymphatic.rings import ANGLES, THETA, Axis, vessel_model, walls_of
from frame_lymphatic.sampling import profiles
from frame_lymphatic.smoothing import smooth_walls
from frame_lymphatic.walls import cut_to_stack

STACK = frame.Image(np.zeros((50, 120, 100), np.uint8), g.affine([1e-3, 1e-3, 2e-3]))


def ellipse(a, b, turn=0.0):
    return ((np.cos(THETA - turn) / a) ** 2 + (np.sin(THETA - turn) / b) ** 2) ** -0.5


def tube(inner, outer, direction=(1, 0, 0), rows=61):
    """In microns, through the middle of STACK and out of it at both ends."""
    centres = np.linspace(-100, 100, rows)[:, None] * g.unit(direction) + [49.5, 59.5, 49]
    axis = Axis.through(1e-3 * centres)
    return {n: axis.rings(1e-3 * r * np.ones((rows, ANGLES))) for n, r in (("inner", inner), ("outer", outer))}


@given(st.floats(-0.3, 0.3), st.floats(-0.2, 0.2), st.floats(0.5, 1))
def test_a_tilted_elliptic_tube_measures_as_it_should(yaw, pitch, flat):
    direction = g.unit([1, yaw, pitch])
    found = Sections.of(tube(ellipse(20, 20 * flat), ellipse(25, 25 * flat), direction), STACK).measurements()
    area, length = np.pi * 400 * flat, 100 / direction[0]
    assert found["inner_diameter_mean"].value == pytest.approx(40 * flat**0.5, rel=0.002)
    assert found["outer_diameter_mean"].value == pytest.approx(50 * flat**0.5, rel=0.002)
    assert found["ellipticity_mean"].value == pytest.approx(1 - flat, abs=0.003)
    assert found["lumen_volume"].value == pytest.approx(area * length, rel=0.003)
    assert found["wall_volume"].value == pytest.approx(area * length * (1.25**2 - 1), rel=0.004)


def test_thickness_is_square_to_a_cone():
    inner = np.linspace(2, 42, 61)[:, None]
    thickness = Sections.of(tube(inner, inner + 5), STACK).measurements()["wall_thickness_mean"].value
    assert thickness == pytest.approx(5 * np.cos(np.arctan(0.2)), rel=0.002)


def test_sections_are_square_to_the_axis_however_the_rings_lie():
    sheared = {name: rings + 0.5 * (rings[..., 1:2] - 0.0595) * [1, 0, 0] for name, rings in tube(20, 25).items()}
    assert Sections.of(sheared, STACK).measurements()["inner_diameter_mean"].value == pytest.approx(40, rel=0.002)


def test_walls_are_cut_at_the_faces_but_labels_fill_the_corners():
    model = cut_to_stack(vessel_model(tube(20, 26, (1, 1.1, 0.1))), STACK)
    for name in model.structures:
        surface = model.surface(name)
        index = STACK.index(surface.vertices)
        beyond = np.maximum(-0.5 - index, index - STACK.shape + 0.5).max(axis=1)
        assert beyond.max() < 0.01
        assert beyond[g.border_edges(surface.faces)].min() > -1
    points = 1e3 * STACK.position(np.indices(STACK.shape).T) - [49.5, 59.5, 49]
    distance = np.linalg.norm(np.cross(points, g.unit([1, 1.1, 0.1])), axis=-1)
    assert (frame.label_image(model, STACK).array == np.select([distance < 20, distance < 26], [1, 2])).mean() > 0.9995


def test_smoothing_bridges_a_gap_and_ignores_a_leaflet():
    inner = np.tile(ellipse(30, 18, 0.4), (40, 1))
    seen, weights = [inner.copy(), inner + 4], [np.ones_like(inner), np.ones_like(inner)]
    seen[0][10:14, 50:56] -= 8
    for radii, weight in zip(seen, weights, strict=True):
        radii[20:30, 5:20] += 2
        weight[20:30, 5:20] = 0
    found = smooth_walls(seen, weights, 0.065, 0.06, 0.15)
    assert np.abs(found[0] - inner).max() < 0.2
    assert np.abs(found[1] - inner - 4).max() < 0.2


def test_walls_that_cross_are_parted():
    walls = tube(20, 20 + 3 * np.cos(THETA))
    parted = walls_of(
        frame.component("constraint", "nested_walls").plausible(vessel_model(walls), frame.Context(STACK))
    )
    assert Sections.of(parted, STACK).thickness.min() > 0.4e-3
    assert np.array_equal(parted["outer"][:, 0], walls["outer"][:, 0])


def test_only_far_outliers_go_back_to_the_ellipse():
    radii = ellipse(25, 18)
    radii[10:13] -= 9
    radii[60] += 1.5
    walls = tube(radii, 30)
    repaired = frame.component("constraint", "ellipse_outliers").plausible(vessel_model(walls), frame.Context(STACK))
    moved = np.linalg.norm(walls_of(repaired)["inner"] - walls["inner"], axis=2)[30] * 1e3
    assert np.flatnonzero(moved > 1e-6).tolist() == [10, 11, 12]
    assert moved[10:13] == pytest.approx(9, abs=1)


@given(st.floats(0.4, 1), st.floats(0, 3), st.floats(-0.3, 0.3))
def test_an_ellipse_off_the_origin_is_fitted_exactly(flat, turn, shift):
    x, y = ellipse(1, flat, turn) * [np.cos(THETA), np.sin(THETA)] + [[shift], [0]]
    assert ellipse_radii(np.hypot(x, y), np.arctan2(y, x), THETA < 5) == pytest.approx(np.hypot(x, y))


def test_profiles_match_the_image_and_end_at_its_faces():
    rng = np.random.default_rng(0)
    image = frame.Image(rng.integers(0, 255, (6, 7, 8), np.uint8), g.affine(g.rotation([0.3, 0, 1]) * [1, 1, 3], 5))
    origins, directions, depths = image.position(rng.random((30, 3)) * 5), rng.normal(size=(30, 3)), np.arange(-4.0, 5)
    expected = image.sample(origins[:, None] + depths[:, None] * directions[:, None])
    assert profiles(image, origins, directions, depths) == pytest.approx(expected, abs=0.6, nan_ok=True)
    assert np.isnan(expected).any()
