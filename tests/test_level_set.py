from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

import frame
from frame import Image, LevelSet
from frame.geometry import Mixture, affine, directed_edges, pieces, vesselness, volume
from shapes import positions
from toy_plugin import BALLS, balls


def ball(radius, centre=(0.1, 0.2, 0.3), voxel=0.4):
    centre = np.array(centre)
    corners = centre + radius * np.array([[-1], [1]])
    return LevelSet.from_function(lambda at: np.linalg.norm(at - centre, axis=1) - radius, corners, voxel)


def radii(structure, centre=(0.1, 0.2, 0.3)):
    return np.linalg.norm(structure.boundary()[0] - centre, axis=1)


def moved_by(structure, mm):
    return structure.moved(np.full(len(structure.boundary()[0]), mm))


def test_a_ball_has_its_radius_normals_curvature_and_volume():
    structure = ball(4.0)
    points, normals, _ = structure.boundary()
    assert np.abs(radii(structure) - 4).max() < 0.02
    assert (normals * (points - [0.1, 0.2, 0.3]) / 4).sum(axis=1).min() > 0.99
    assert structure.curvature().mean() == pytest.approx(0.5, rel=0.1)
    surface = structure.surface()
    assert volume(surface.vertices, surface.faces) == pytest.approx(4 / 3 * np.pi * 64, rel=0.01)
    assert len(structure.interior()) * 0.4**3 == pytest.approx(4 / 3 * np.pi * 64, rel=0.02)


def test_signed_distance_holds_on_and_off_the_band():
    points = np.random.default_rng(0).normal(0, 4, (2000, 3))
    true = np.linalg.norm(points - [0.1, 0.2, 0.3], axis=1) - 4
    errors = np.abs(ball(4.0).signed_distance(points) - true)
    assert errors.max() < 0.15 and errors[np.abs(true) < 0.2].max() < 0.04


@pytest.mark.parametrize("mm", [-2.0, -0.13, 0.07, 3.0])
def test_a_move_of_any_length_is_made_in_full(mm):
    assert radii(moved_by(ball(4.0), mm)).mean() == pytest.approx(4 + mm, abs=0.02 + 0.04 * abs(mm))


def test_reinitialising_leaves_the_boundary_alone():
    structure = ball(1.0)
    for _ in range(20):
        structure = moved_by(structure, 1e-6)
    assert np.abs(radii(structure) - radii(ball(1.0))).max() < 0.01


def test_it_merges_and_vanishes():
    centres = np.array([[-2.6, 0, 0], [2.6, 0, 0]])

    def two(at):
        return np.linalg.norm(at[:, None] - centres, axis=2).min(axis=1) - 2

    apart = LevelSet.from_function(two, np.array([[-5, -2, -2], [5, 2, 2]]), 0.4)
    for mm, count in ((0.0, 2), (1.0, 1)):
        surface = moved_by(apart, mm).surface()
        assert pieces(directed_edges(surface.faces), len(surface.vertices)).max() + 1 == count
    assert len(moved_by(apart, -3.0).boundary()[0]) == 0


def test_blending_goes_part_of_the_way_and_restriction_cuts():
    assert radii(ball(3.0).blended(ball(4.0), 0.25)).mean() == pytest.approx(3.25, abs=0.03)
    whole = ball(3.0)
    inside = whole.interior()
    half = inside[inside[:, 0] < inside[:, 0].mean()]
    assert np.array_equal(whole.restricted(half).interior(), half)


@given(st.integers(0, 10_000))
def test_any_field_gives_a_closed_outward_surface(seed):
    field = np.random.default_rng(seed).normal(size=(6, 6, 6))
    structure = LevelSet.of(Image(field, np.eye(4)))
    surface = structure.surface()
    edges = directed_edges(surface.faces)
    assert sorted(map(tuple, edges)) == sorted(map(tuple, edges[:, ::-1]))
    assert volume(surface.vertices, surface.faces) > 0
    assert np.array_equal(structure.interior(), np.argwhere(field < 0)[:, ::-1])


def test_curvature_flow_shrinks_a_ball_as_theory_says():
    model = frame.Model({"ball": ball(4.0)})
    still = frame.Offsets(*np.zeros((2, len(radii(ball(4.0))))))
    flow = frame.component("regulariser", "curvature_flow", smoothing_mm=0.8)
    found = flow.regularise(model, frame.Evidence({"ball": still}), None).structures["ball"]
    assert radii(found).mean() == pytest.approx(np.sqrt(16 - 4 * 0.8**2), abs=0.06)


class LevelSeeds(frame.Initialiser):
    def initialise(self, context):
        return frame.Model({name: ball(radius - 1.5, centre + 0.5, 0.8) for name, (centre, radius) in BALLS.items()})


@pytest.mark.parametrize("detector", [{"use": "edge"}, {"use": "region", "classes": 2, "step_mm": 1, "radius_mm": 5}])
@pytest.mark.parametrize("kind", ["surface", "level_set"])
def test_either_detector_drives_either_kind_by_config_alone(toy, detector, kind):
    settings = {"phases.0.detector": detector, "phases.0.iterations": 5}
    if kind == "level_set":
        settings["phases.0.regulariser"] = {"use": "curvature_flow"}
    pipeline = frame.Pipeline.load("toy", settings)
    result = frame.run(replace(pipeline, initialiser=LevelSeeds()) if kind == "level_set" else pipeline, balls(0).image)
    for name, (_, radius) in BALLS.items():
        assert result.model.structures[name].kind == kind
        assert result.measurements[name].value == pytest.approx(radius, abs=0.3)


def test_a_mixture_finds_air_tissue_and_blood():
    rng = np.random.default_rng(0)
    mixture = Mixture.fit(np.r_[rng.normal(-850, 50, 4000), rng.normal(30, 60, 5000), rng.normal(400, 40, 1000)], 3)
    assert mixture.means == pytest.approx([-850, 30, 400], abs=8)
    assert mixture.labelling(np.array([-400, mixture.means[1], 700]), first=1) == pytest.approx([-1, 0, 1], abs=0.01)


def test_vesselness_is_itks_objectness():
    voxels = gaussian_filter(np.random.default_rng(0).normal(0, 900, (40, 30, 35)), 1.5).astype(np.float32)
    spacing, scale = np.array([0.4, 0.5, 0.7]), 1.0
    image = sitk.GetImageFromArray(gaussian_filter(voxels, scale / spacing[::-1], mode="nearest", truncate=3.5))
    image.SetSpacing(spacing.tolist())
    theirs = sitk.GetArrayFromImage(sitk.ObjectnessMeasure(image, 0.5, 0.5, 20, False, 1, True))
    assert theirs.max() > 0.3
    assert np.abs(vesselness(voxels, spacing, [scale], 20) - theirs).mean() < 1e-4


def test_vesselness_prefers_a_tube_to_a_ball_and_a_plate():
    at = positions(affine(0.5, -8), (33, 33, 33))
    shapes = [np.exp(-(at[..., :axes] ** 2).sum(axis=-1) / 2) for axes in (1, 2, 3)]
    plate, tube, blob = (vesselness(300 * shape, 0.5, [1.0], 50)[16, 16, 16] for shape in shapes)
    assert tube > 0.7 and plate < 0.01 and blob < 0.15
