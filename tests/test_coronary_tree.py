"""The synthetic trees: their painter is exact, and their truth is what was drawn."""

import numpy as np
import pytest

from frame import Image
from frame.geometry import affine, rotation
from frame_coronary.phantom import paint
from frame_coronary.phantom.disease import with_lesions
from frame_coronary.phantom.free_tree import free_tree
from frame_coronary.phantom.tree import Lesion, Tree
from vessels import TILT, place, tube, vessel


def test_a_tube_has_its_volume_on_a_turned_grid_of_uneven_voxels():
    tree, voxel = tube(1.2, 20), np.array([0.3, 0.35, 0.45])
    matrix = rotation([0.2, 0.1, -0.3]) * voxel
    grid = Image(np.zeros((70, 80, 100)), affine(matrix, TILT[:, 0] * 10 - matrix @ [50, 40, 35]))
    exact = np.pi * 1.2**2 * 20 + 4 / 3 * np.pi * 1.2**3
    assert paint.partial_volume(tree.lumen, grid).array.sum() * voxel.prod() == pytest.approx(exact, rel=0.02)
    assert paint.mask(tree.lumen, grid).array.sum() * voxel.prod() == pytest.approx(exact, rel=0.02)


def test_an_oval_section_has_the_area_of_its_radius():
    volumes = [
        paint.mask(own.lumen, paint.grid_around(own.lumen, 0.25)).array.sum()
        for own in (Tree((vessel([[0, 0, 0], [40, 0, 0]], 1.5, aspect=aspect),)) for aspect in (1, 1.4))
    ]
    assert volumes[1] == pytest.approx(volumes[0], rel=0.02)


def test_an_eccentric_lesion_keeps_one_wall_and_has_its_stated_width():
    tree = tube(1.5, 20, [Lesion(0, 10, 8, 60, eccentricity=1)])
    distance = paint.signed_distance(tree.lumen, paint.grid_around(tree.lumen, 0.15))
    (row,) = tree.lesion_rows()
    side = tree.branches[0].frames[40, :, 0]
    assert row["minimum_diameter"] == pytest.approx(1.2)
    assert distance.sample([place(row) + 0.6 * side, place(row) - 0.6 * side]) == pytest.approx([0, 0], abs=0.02)
    assert place(row) + 0.6 * side == pytest.approx(10 * TILT[:, 0] + 1.5 * side, abs=1e-3)


@pytest.mark.parametrize("seed", range(2))
def test_random_trees_taper_and_their_branches_start_on_their_parents(seed):
    rng = np.random.default_rng(seed)
    tree = with_lesions(free_tree(rng), rng, 4)
    assert len(tree.lesions) == 4
    for healthy, branch in zip(tree.branches, tree.lumen, strict=True):
        assert (np.diff(healthy.radii) <= 0).all()
        if branch.parent is not None:
            assert np.linalg.norm(tree.lumen[branch.parent].points - branch.points[0], axis=1).min() < 0.15
