"""What TAVI planning needs beyond the fit: C-arm views, calcium, the aorta, timing and intervals."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import frame
from frame import geometry as g
from frame_aortic_root.aorta.sizing import AortaSections, aorta_measurements
from frame_aortic_root.calcium import Deposits
from frame_aortic_root.carm import named_views, s_curve
from frame_aortic_root.phantom.root_shape import RootShape
from frame_aortic_root.review import doubts_of_timing
from frame_aortic_root.sizing import RootSections
from frame_aortic_root.uncertainty import Calibration
from shapes import positions

directions = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array).filter(lambda v: np.linalg.norm(v) > 0.3).map(g.unit)


def detector(lao, cranial):
    a, b = np.radians([lao, cranial])
    return np.array([np.sin(a) * np.cos(b), -np.cos(a) * np.cos(b), np.sin(b)])


@given(directions, st.floats(-90, 90))
def test_every_view_on_the_s_curve_shows_the_annulus_edge_on(normal, lao):
    assert detector(lao, s_curve(normal, lao)) @ normal == pytest.approx(0, abs=1e-9)


@given(directions, directions, directions)
def test_the_named_views_line_up_the_hinges(left, non, right):
    assume(np.linalg.norm(np.cross(non - left, right - left)) > 0.1)
    views = named_views({"hinge_left": left, "hinge_non": non, "hinge_right": right})
    assert np.cross(detector(*views["cusp_overlap"]), left - right) == pytest.approx(0, abs=1e-6)
    assert np.cross(detector(*views["three_cusp"]), right - (left + non) / 2) == pytest.approx(0, abs=1e-6)
    assert all(abs(lao) <= 90 for lao, _ in views.values())


def test_calcium_is_counted_where_it_lies_and_noise_is_not():
    sections = RootSections.of(RootShape.random(np.random.default_rng(1)).model())
    grid, landmarks = g.affine(0.4, [-30, -30, -12]), sections.model.landmarks
    points = positions(grid, (150, 150, 110))
    values = np.random.default_rng(0).normal(400, 40, points.shape[:3])
    balls = [(0.6 * landmarks["hinge_non"] + [0, 0, 7], 3), (0.7 * landmarks["hinge_left"] - [0, 0, 2.5], 1.5)]
    for centre, radius in [*balls, ([26, -26, 10], 3)]:
        values[np.linalg.norm(points - centre, axis=-1) < radius] = 1000
    found = Deposits.find(frame.Image(values, grid), sections, 400, 40).measurements()
    volumes = [found[f"calcium_volume_{place}"].value for place in ("non", "lvot", "left", "right")]
    assert volumes == pytest.approx([*(4 / 3 * np.pi * radius**3 for _, radius in balls), 0, 0], rel=0.08)
    assert found["calcium_threshold"].value == 500


def test_a_candy_canes_diameters_and_tortuosity():
    turn, straight = np.linspace(0, np.pi, 43), np.arange(3, 91, 3.0)
    x = np.r_[np.full(30, 40), 40 * np.cos(turn), np.full(30, -40)]
    centres = np.column_stack([x, 0 * x, np.r_[-straight[::-1], 40 * np.sin(turn), -straight]])
    around = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    spokes = np.column_stack([np.cos(around), np.sin(around)]) @ g.rotation_minimising_frames(centres)[..., :2].mT
    radii = 12 + 5 * np.exp(-(((np.arange(len(x)) - 15) / 5) ** 2))
    rings = centres[:, None] + radii[:, None, None] * spokes
    found = aorta_measurements(AortaSections.of(frame.Surface(rings.reshape(-1, 3), g.tube_faces(len(x), 32))))
    length = 180 + 40 * np.pi
    expected = {"ascending_diameter_max": 34, "arch_diameter_max": 24, "descending_diameter_max": 24}
    for name, value in (expected | {"length": length, "tortuosity": length / 80}).items():
        assert found[f"aorta_{name}"].value == pytest.approx(value, rel=0.01), name


def test_the_aorta_is_followed_through_the_arch_and_down():
    phantom = frame.phantom("chest", 11, slice_mm=2.5, size_mm=(130, 230, 260))
    result = frame.run("aortic_nn", phantom.image)
    assert result.measurements["aorta_length"].value == pytest.approx(
        phantom.measurements["aorta_length"].value, abs=12
    )
    for part in ("ascending", "descending"):
        name = f"aorta_{part}_diameter_max"
        assert result.measurements[name].value == pytest.approx(phantom.measurements[name].value, abs=2)


def test_parts_of_the_aorta_that_are_out_of_view_are_null(chest_result):
    assert chest_result.measurements["aorta_descending_diameter_max"].value is None


def test_a_bicuspid_valve_gets_review():
    result = frame.run("aortic_nn", frame.phantom("chest", 0, slice_mm=0.9, size_mm=[90] * 3, bicuspid=True).image)
    assert any("bicuspid" in flag for flag in result.flags)


def test_metal_gets_review_and_no_calcium_volume():
    result = frame.run("aortic_nn", frame.phantom("chest", 10, slice_mm=0.9, size_mm=[90] * 3, stent=True).image)
    assert any("metal" in flag for flag in result.flags)
    assert result.measurements["calcium_volume"].value is None


@pytest.mark.parametrize(
    ("gated", "phase", "word"), [(True, 75, "diastolic"), (True, 0, "diastolic"), (False, None, "not ECG-gated")]
)
def test_a_scan_that_is_not_systolic_is_said_to_be_so(chest, gated, phase, word):
    assert word in next(doubts_of_timing(replace(chest.image, gated=gated, cardiac_phase=phase)))


def test_a_systolic_phase_is_recorded(chest):
    result = frame.run("aortic_nn", replace(chest.image, gated=True, cardiac_phase=30))
    assert (result.status, result.measurements["cardiac_phase"].value) == ("ok", 30)


def test_the_shipped_network_has_intervals_and_says_where_they_come_from(chest_result):
    assert 2 < chest_result.summary()["measurements"]["annulus_area"]["uncertainty"] < 40
    assert any("calibrated on phantoms" in note for note in chest_result.notes)


def test_calibration_finds_how_errors_grow():
    rng = np.random.default_rng(0)
    hardness = rng.normal(size=(4000, 2))
    errors = {name: size * np.exp(0.5 * hardness[:, 0]) * rng.normal(size=4000) for name, size in (("a", 1), ("b", 7))}
    calibration = Calibration.fit("", hardness, errors)
    assert calibration.slopes == pytest.approx([0.5, 0], abs=0.05)
    assert np.exp(list(calibration.offsets.values())) == pytest.approx([1.96, 7 * 1.96], rel=0.06)
