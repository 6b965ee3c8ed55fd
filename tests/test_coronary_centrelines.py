"""Centrelines of masks and meshes with known axes, and the shapes that other tools break on."""

import numpy as np
import pytest
import pyvista
from hypothesis import given, settings
from hypothesis import strategies as st

import frame
from frame.geometry import affine, border_edges, random_rotation, rotation_minimising_frames, volume
from frame_coronary.phantom.tree import Tree
from frame_coronary.quantification.mask_surface import mask_surface
from frame_coronary.quantification.wall import Wall
from vessels import TILT, centrelines, fork, mask_of, measure, off_axis, open_tube, place, tube, value, vessel

PARENT = vessel([[-25, 0, 0], [0, 0, 0]], 2.0)


def test_an_unbranched_tube_has_its_axis_length_and_radius():
    result = measure(tube(1.5, 50))
    mesh = centrelines(result)
    assert off_axis(result, tube()).mean() < 0.04
    assert value(result, "total_length") == pytest.approx(50, abs=0.5)
    assert value(result, "bifurcation_count") == 0
    assert mesh.point_data["radius"] == pytest.approx(1.5, abs=0.05)
    assert mesh.point_data["area"].mean() == pytest.approx(np.pi * 1.5**2, rel=0.015)
    assert np.linalg.norm(np.diff(mesh.points, axis=0), axis=1).max() <= 0.5


@settings(max_examples=6)
@given(st.integers(0, 1000), st.floats(5, 45), st.floats(30, 85), st.floats(0.8, 1.5))
def test_a_fork_is_found_in_any_pose(seed, main, side, radius):
    turn, tree = random_rotation(np.random.default_rng(seed), 180), fork((main, -side), (1.9, 1.6, radius), length=20)
    tree = Tree(tuple(vessel(one.points @ turn, one.radii, one.parent) for one in tree.branches))
    result = measure(tree)
    (row,) = result.tables["bifurcations"]
    assert off_axis(result, tree).mean() < 0.05
    assert np.linalg.norm(place(row)) < 0.5
    assert row["angle"] == pytest.approx(main + side, abs=4)
    assert np.linalg.norm(centrelines(result).points[0] - tree.branches[0].points[0]) < 0.6


def test_a_trifurcation_is_one_junction_with_two_side_branches():
    result = measure(fork((0, 50, -50), (2.1, 1.5, 1.3, 1.3)))
    assert [row["junction"] for row in result.tables["bifurcations"]] == [1, 1]
    assert centrelines(result).cell_data["parent"].tolist() == [-1, 0, 0, 0]


@pytest.mark.parametrize("step", [(1, 0, 0), (1, 1, 0), (1, 1, 1)])
def test_a_lumen_one_voxel_wide_is_followed_but_not_graded(step):
    mask = np.zeros((50, 50, 50), np.uint8)
    mask[tuple((3 + np.outer(np.arange(44), step)).T)] = 1
    result = measure(frame.Image(mask, affine(0.4)))
    assert value(result, "total_length") == pytest.approx(43 * 0.4 * np.linalg.norm(step), abs=0.8)
    assert np.median(centrelines(result).point_data["radius"]) == pytest.approx(0.22, abs=0.05)
    assert (value(result, "tree_count"), value(result, "cad_rads"), value(result, "ffr_min")) == (1, None, None)


def cut(width):
    mask = mask_of(fork(length=40))
    x, y, _ = np.moveaxis(mask.position(np.stack(np.indices(mask.array.shape)[::-1], axis=-1)) @ TILT, -1, 0)
    mask.array[(np.abs(x - 16) < width / 2) & (y > 0)] = 0
    return measure(mask)


def test_a_short_gap_is_bridged_and_flagged_but_is_no_stenosis():
    result = cut(3)
    assert value(result, "tree_count") == 1
    assert value(result, "total_length") == pytest.approx(105, abs=1)
    assert any("gap" in flag for flag in result.flags)
    assert (value(result, "max_diameter_stenosis"), value(result, "ffr_min")) == (0, None)


def test_pieces_that_lie_far_apart_are_all_measured_and_flagged():
    result = cut(11)
    assert value(result, "tree_count") == 2
    assert any("2 pieces" in flag for flag in result.flags)


@pytest.mark.parametrize(
    "second",
    [
        [[0, 0, 0], [12, -9, 0], [30, -1.3, 0], [48, -9, 0], [60, -16, 0]],
        [[0, 0, 0], [12, -9, 0], [30, -0.7, 0], [48, -9, 0], [60, -16, 0]],
        [[0, 0, 0], [14, -10, 0], [30, 1, 1.5], [42, 20, 4]],
    ],
    ids=["graze", "kiss", "cross"],
)
def test_branches_that_touch_stay_two_branches(second):
    first = vessel([[0, 0, 0], [12, 6, 0], [30, 1.2, 0], [48, 6, 0], [60, 10, 0]], 1.6, 0)
    tree = Tree((PARENT, first, vessel(second, 1.1, 0)))
    result = measure(tree)
    assert value(result, "bifurcation_count") == 1
    assert sorted(row["length"] for row in result.tables["branches"]) == pytest.approx(
        sorted(branch.along[-1] for branch in tree.branches), abs=2
    )
    assert value(result, "max_diameter_stenosis") == 0
    assert any("loop" in flag for flag in result.flags)


def test_a_ring_is_opened():
    result = measure(pyvista.ParametricTorus(10, 1.5, u_res=60, v_res=24))
    assert value(result, "total_length") == pytest.approx(20 * np.pi, abs=2)
    assert any("loop" in flag for flag in result.flags)


@pytest.mark.parametrize(
    "mesh",
    [
        lambda: open_tube(tube(length=30).lumen[0]),
        lambda: pyvista.Cylinder(radius=1.5, height=30, resolution=32, capping=False, direction=(1, 2, 3)),
        lambda: pyvista.Cylinder(radius=1.5, height=30, resolution=32).triangulate().flip_faces(),
    ],
    ids=["open ends", "long triangles", "loose caps, inside out"],
)
def test_meshes_as_tools_write_them(mesh):
    result = measure(mesh())
    assert value(result, "total_length") == pytest.approx(30, abs=0.4)
    assert centrelines(result).point_data["radius"] == pytest.approx(1.5, abs=0.02)


def test_tubes_that_were_never_merged_give_their_union():
    tree = fork(length=15)
    result = measure(pyvista.merge([open_tube(one).to_pyvista() for one in tree.lumen], merge_points=False))
    assert (value(result, "bifurcation_count"), value(result, "max_diameter_stenosis")) == (1, 0)


def test_a_landmark_names_the_root():
    tip = fork().branches[2].points[-1]
    result = measure(fork(), landmarks={"ostium_right": tip})
    assert np.linalg.norm(centrelines(result).points[0] - tip) < 0.6
    assert centrelines(result).cell_data["name"][0] == "RCA"
    with pytest.raises(frame.InputError, match="ostium_left"):
        measure(fork(), landmarks={"ostium_left": tip + 60})


def test_the_aorta_is_left_out_and_gives_the_roots():
    aorta = vessel([[0, 0, -4], [0, 0, 6]], 12)
    result = measure(mask_of(Tree((aorta, vessel([[0, 0, 0], [45, 0, 0]], [1.2, 1.8], 0))), 0.6))
    assert value(result, "total_length") == pytest.approx(32, abs=2.5)
    assert (centrelines(result).points[0] @ TILT)[0] < 16


@pytest.mark.parametrize("radius", [0.3, 0.6, 1.5])
def test_a_masks_surface_is_closed_and_keeps_its_volume(radius):
    mask = mask_of(tube(radius, 25))
    surface = mask_surface(mask)
    assert not len(border_edges(surface.faces))
    assert volume(surface.vertices, surface.faces) == pytest.approx(mask.array.sum() * 0.4**3, rel=0.03 / radius)


def test_sections_of_a_cylinder_are_exact_from_off_centre():
    branch = tube(length=10).lumen[0]
    frames = rotation_minimising_frames(branch.points)[10:12]
    centres = branch.points[10:12] + [[0.5], [1.7]] * frames[..., 0]
    wall = Wall(open_tube(branch, 96))
    sections = wall.sections(centres, frames, np.full(2, 5.0))
    assert sections.radii[0] == pytest.approx(1.5, abs=0.003)
    assert sections.centroids[0] == pytest.approx(branch.points[10], abs=0.003)
    assert np.isnan(sections.rays[1]).all()
    assert wall.sections(centres, frames, np.full(2, 5.0), snap=0.5).closed.all()


@pytest.mark.parametrize("stem", [0.5, 2.5])
@pytest.mark.parametrize("marked", [False, True])
def test_a_left_main_too_short_to_be_a_branch_is_still_the_root(stem, marked):
    arms = [vessel([[0, 0, 0], [35, side, 0]], [radius, 0.8], 0) for side, radius in ((20, 1.9), (-30, 1.6))]
    tree = Tree((vessel([[-stem, 0, 0], [0, 0, 0]], 2.1), *arms))
    result = measure(tree, landmarks={"ostium_left": tree.branches[0].points[0]} if marked else None)
    assert np.linalg.norm(centrelines(result).points[0]) < stem + 1.5
    assert [value(result, name) for name in ("tree_count", "bifurcation_count", "max_diameter_stenosis")] == [1, 1, 0]
