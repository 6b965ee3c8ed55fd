from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import frame
from frame import geometry as g
from frame_aortic_root.anatomy import HINGES
from frame_aortic_root.phantom.chest import Chest
from frame_aortic_root.phantom.root_mesh import root_mesh
from frame_aortic_root.phantom.root_shape import Ostium, RootShape
from frame_aortic_root.phantom.scanner import Scanner
from frame_aortic_root.sizing import RootSections

roots = st.integers(0, 2**32 - 1).map(lambda seed: RootShape.random(np.random.default_rng(seed)))


@given(roots)
def test_a_root_is_an_untangled_tube_with_three_cusps_that_hang_from_it(root):
    model = root.model()
    wall, assembly = model.surface("root"), frame.Assembly.of(model)
    assert not len(g.intersecting_faces(assembly.vertices, assembly.faces))
    assert len(wall.vertices) + len(wall.faces) - (3 * len(wall.faces) + len(g.border_edges(wall.faces))) / 2 == 0
    assert (np.einsum("nd,nd->n", wall.vertices[:, :2], wall.boundary()[1][:, :2]) > 0).all()
    assert model.surface("cusps").parts.max() == 2
    assert len(np.intersect1d(*assembly.members.values())) == root_mesh().attachments.size
    assert [model.landmarks[name][2] for name in HINGES] == pytest.approx([0, 0, 0], abs=1e-6)


@given(roots, st.floats(5, 85))
def test_a_plain_roots_sizes_are_its_parameters(root, tilt):
    zero = np.zeros(2)
    plain = replace(
        root, annulus_flattening=0, annulus_corners=zero, junction_tilt=zero, junction_height=26,
        commissure_heights=np.full(3, 19), sinus_depths=np.zeros(3), waist_bulge=0, outflow_flare=0,
        outflow_drift=zero, junction_radius=1.1 * root.annulus_radius, ostia={"left": Ostium(0.5, 16, 2)},
    )  # fmt: skip
    model, pose = plain.model(), g.affine(g.rotation([0, np.radians(tilt), 0]), [3, 4, 5])
    assembly = frame.Assembly.of(model)
    model = replace(model, landmarks={name: g.transform(pose, point) for name, point in model.landmarks.items()})
    found = RootSections.of(assembly.scatter(model, g.transform(pose, assembly.vertices))).measurements()
    expected = {
        "annulus_area": np.pi * root.annulus_radius**2,
        "annulus_perimeter": 2 * np.pi * root.annulus_radius,
        "annulus_diameter_min": 2 * root.annulus_radius,
        "annulus_diameter_max": 2 * root.annulus_radius,
        "stj_diameter": 2.2 * root.annulus_radius,
        "stj_height": 26,
        "coronary_height_left": 14,
        "root_angle": tilt,
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected, rel=0.006)
    assert found["coronary_height_right"].value is None


def test_the_sinus_diameter_runs_from_commissure_to_opposite_sinus():
    root = replace(
        RootShape.random(np.random.default_rng(0)), annulus_radius=13, junction_radius=13, annulus_flattening=0,
        annulus_corners=np.zeros(2), waist_bulge=0, sinus_depths=np.full(3, 4.0), sinus_onset=1,
        knot_angles=np.radians(np.arange(-30, 331, 60)), junction_tilt=np.zeros(2),
    )  # fmt: skip
    assert RootSections.of(root.model()).measurements()["sinus_diameter"].value == pytest.approx(13 + 17, abs=0.25)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_true_wall_is_where_the_images_edge_is(seed):
    case = Chest.random(seed, aorta_hu=500).scan(Scanner(0.4, 0.4, 0.2, 0, 0, 0), np.random.default_rng(0), [50] * 3)
    points, normals, _ = case.truth.surface("root").boundary()
    inside, edge, outside = (case.image.sample(points + step * normals) for step in (-0.8, 0, 0.8))
    clean = inside - outside > 300
    assert clean.mean() > 0.6
    assert np.median((edge - outside)[clean] / (inside - outside)[clean]) == pytest.approx(0.5, abs=0.04)


def test_a_seed_gives_one_patient_and_another_seed_another():
    first, again, other = (frame.phantom("chest", seed, slice_mm=3, size_mm=[40] * 3) for seed in (2, 2, 5))
    assert first.image.digest == again.image.digest != other.image.digest
    assert first.measurements["annulus_area"] != other.measurements["annulus_area"]
