import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ellipe

from frame import InputError
from frame import geometry as g
from shapes import sphere, tube

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def similarity(rng, scale=1.0):
    return g.affine(scale * g.random_rotation(rng, 180), rng.normal(0, 50, 3))


@given(rngs, st.floats(0.2, 5))
def test_a_similarity_is_recovered_and_never_mirrors(rng, scale):
    points, truth = rng.normal(size=(6, 3)), similarity(rng, scale)
    assert g.fit_similarity(points, g.transform(truth, points)) == pytest.approx(truth, abs=1e-8)
    assert np.linalg.det(g.fit_similarity(points, -points)) > 0


@given(rngs)
def test_a_thin_plate_warp_meets_its_targets_and_keeps_affine_maps(rng):
    source, target, others = rng.normal(0, 20, (3, 12, 3))
    assert g.thin_plate_warp(source, target, source) == pytest.approx(target, abs=1e-3)
    linear = g.affine(rng.normal(size=(3, 3)), rng.normal(size=3))
    assert g.thin_plate_warp(source, g.transform(linear, source), others) == pytest.approx(
        g.transform(linear, others), abs=1e-3
    )


@given(rngs)
def test_a_bspline_ignores_points_without_weight_and_carries_them_along(rng):
    points, shift = sphere(15).vertices, rng.normal(size=3)
    trusted = rng.random(len(points)) < 0.5
    shifts = np.where(trusted[:, None], shift, rng.normal(0, 50, points.shape))
    moved = g.bspline_displacement(points, shifts, trusted * 1.0, spacing=8)
    assert moved == pytest.approx(np.broadcast_to(shift, points.shape), abs=1e-3)


def test_a_bspline_is_the_weighted_least_squares_fit():
    points = np.tile(sphere(10, subdivisions=2).vertices, (2, 1))
    shifts = np.repeat([[0.0, 0, 0], [4, 0, 0]], len(points) // 2, axis=0)
    weights = np.repeat([3.0, 1.0], len(points) // 2)
    assert g.bspline_displacement(points, shifts, weights, 10)[:, 0] == pytest.approx(1, abs=1e-3)


def test_more_bspline_levels_follow_finer_detail():
    points = sphere(15, subdivisions=4).vertices
    shifts, weights = np.sin(points / 3), np.ones(len(points))
    errors = [np.abs(g.bspline_displacement(points, shifts, weights, 16, n) - shifts).mean() for n in (1, 2, 3)]
    assert errors[0] > 2 * errors[1] > 4 * errors[2]


def test_a_bspline_too_fine_to_solve_is_refused():
    points = sphere(100, subdivisions=5).vertices
    with pytest.raises(InputError, match="too fine"):
        g.bspline_displacement(points, points, np.ones(len(points)), 0.5)


@given(rngs, st.floats(8, 12), st.floats(12, 18))
def test_a_section_of_an_elliptic_tube_has_the_ellipses_sizes(rng, b, a):
    wall, pose = tube(a, b, 20), similarity(rng)
    contour = g.section(g.transform(pose, wall.vertices), wall.faces, pose)
    assert contour.area == pytest.approx(np.pi * a * b, rel=1e-3)
    assert contour.perimeter == pytest.approx(4 * a * ellipe(1 - (b / a) ** 2), rel=1e-3)
    assert contour.diameters() == pytest.approx((2 * b, 2 * a), rel=1e-3)
    assert contour.centre == pytest.approx(pose[:3, 3], abs=1e-6)
    assert contour.point_at(np.pi / 2) == pytest.approx([0, b], abs=0.02)


def test_a_plane_that_leaves_through_an_open_end_gives_no_contour():
    wall = tube(10, 10, 6)
    assert g.section(wall.vertices, wall.faces, g.affine(g.rotation([0.8, 0, 0]))) is None
    assert g.section(wall.vertices, wall.faces, g.affine(shift=[0, 0, 9])) is None


def test_taubin_smoothing_removes_noise_without_shrinking():
    ball = sphere(10)
    noisy = ball.moved(np.random.default_rng(0).normal(0, 0.2, len(ball.vertices)))
    radii = np.linalg.norm(g.taubin_smooth(noisy.vertices, ball.faces, 10, np.array([], int)), axis=1)
    assert radii.std() < 0.1
    assert radii.mean() == pytest.approx(10, abs=0.08)


@pytest.mark.parametrize(("gap", "crossing"), [(0.2, False), (-0.6, True)])
def test_intersections_are_found_between_coarse_and_fine_triangles(gap, crossing):
    fine, coarse = sphere(10), sphere(10, (20 + gap, 0, 0), subdivisions=1)
    vertices, faces = np.r_[fine.vertices, coarse.vertices], np.r_[fine.faces, coarse.faces + len(fine.vertices)]
    assert bool(len(g.intersecting_faces(vertices, faces))) == crossing


def test_a_fold_within_one_surface_is_an_intersection():
    ball = sphere(10)
    vertices = ball.vertices.copy()
    vertices[0] *= -1.3
    assert len(g.intersecting_faces(vertices, ball.faces))
