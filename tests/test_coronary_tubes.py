"""Tubes through a bifurcation: Wang's parts one by one, and the three fits."""

import itertools

import numpy as np
import pytest

from frame.geometry import nearest_on
from frame_coronary.phantom.tree import Lesion
from frame_coronary.quantification.ellipses import AXIS_CHANGE, Ellipses, directional_weights
from frame_coronary.quantification.tube_fit import best_path
from vessels import centrelines, fork, measure, off_axis


def ellipses(count, long, short, tilt=0.0):
    return Ellipses.of_axes(np.zeros((count, 2)), np.tile([long, short], (count, 1)), np.full(count, tilt))


def test_an_ellipse_is_recovered_from_its_outline():
    outlines = ellipses(7, 1.7, 1.3, 0.5).outlines() + np.array([0.1, -0.05])
    fitted = ellipses(7, 1.6, 1.4, 0.4).fitted(outlines, np.ones(32))
    assert fitted.axes[3] == pytest.approx([1.7, 1.3], abs=0.01)
    assert fitted.tilt[3] == pytest.approx(0.5, abs=0.02)
    assert fitted.centres[3] == pytest.approx([0.1, -0.05], abs=0.01)


def test_directional_weights_ignore_the_side_that_opens_into_the_other_branch():
    outlines = ellipses(7, 1.5, 1.5).outlines()
    outlines[outlines[..., 0] < -0.7] *= 1.15
    fits = [ellipses(7, 1.5, 1.5).fitted(outlines, own) for own in (directional_weights(), np.full(32, 1 / 32))]
    wanted = outlines[3, :, 0] > 0
    misfits = [np.abs(np.linalg.norm(fit.outlines()[3] + fit.centres[3], axis=1) - 1.5)[wanted].mean() for fit in fits]
    assert misfits[0] < misfits[1]
    assert abs(fits[0].centres[3, 0]) < abs(fits[1].centres[3, 0])


def test_axes_change_by_at_most_a_fifth_between_sections():
    axes = np.sort(np.random.default_rng(0).uniform(0.5, 3, (20, 2)))[:, ::-1].copy()
    axes[[0, -1]] = 1.5
    limited = Ellipses.of_axes(np.zeros((20, 2)), axes, np.zeros(20)).constrained().axes
    assert np.abs(limited[1:] / limited[:-1] - 1).max() == pytest.approx(AXIS_CHANGE)
    assert limited[[0, -1]] == pytest.approx(1.5)


def test_dynamic_programming_finds_what_trying_every_path_finds():
    rng = np.random.default_rng(1)
    places, external = rng.normal(size=(5, 3, 3)) + np.arange(5)[:, None, None], rng.random((5, 3))
    spacing = ((places[1:, None] - places[:-1, :, None]) ** 2).sum(axis=-1).mean()

    def energy(choice):
        path = places[range(5), choice]
        squared = (np.diff(path, axis=0) ** 2).sum(axis=1)
        internal = 0.2 * squared.sum() + 0.2 * (np.diff(path, 2, axis=0) ** 2).sum()
        return internal + external[range(5), choice].sum() + 0.15 * ((squared - spacing) ** 2).sum()

    best = min(itertools.product(range(3), repeat=5), key=energy)
    path, per_node = best_path(places, external)
    assert path == pytest.approx(places[range(5), best])
    assert 5 * per_node == pytest.approx(energy(best))


@pytest.mark.parametrize(("fit", "limit"), [("segments", 0.05), ("ellipses", 0.2), ("circles", 0.25)])
def test_each_fit_follows_the_axes_and_gives_the_three_diameters(fit, limit):
    result = measure(fork(), tube_fit=fit)
    (row,) = result.tables["bifurcations"]
    assert off_axis(result, fork())[np.linalg.norm(centrelines(result).points, axis=1) < 4].mean() < limit
    diameters = [row[f"{limb}_diameter"] for limb in ("proximal", "distal", "side")]
    assert diameters == pytest.approx([3.8, 3.2, 2.6], abs=0.1)
    angles = [row["angle"], row["angle_proximal_distal"], row["angle_proximal_side"]]
    assert angles == pytest.approx([70, 155, 135], abs=3 if fit == "segments" else 15)


def test_the_reference_surface_is_the_healthy_wall_over_a_lesion():
    tree = fork(lesions=[Lesion(1, 4, 7, 60)])
    mesh = measure(tree).findings.meshes["reference_surfaces"]
    assert len(set(mesh.cell_data["branch"])) == 2
    distance, along = nearest_on(tree.branches[1].points, mesh.points)
    over = (along > 3) & (distance < 2)
    assert over.sum() > 30
    assert np.median(distance[over]) == pytest.approx(1.6, abs=0.12)
