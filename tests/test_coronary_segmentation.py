from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import frame
from frame import Image, LevelSet
from frame.geometry import affine, arc_length, rotation_minimising_frames
from frame_coronary.phantom.chest import coronary_case
from frame_coronary.phantom.kissing import kissing_vessels
from frame_coronary.phantom.paint import grid_around, mask, partial_volume, signed_distance
from frame_coronary.phantom.tree import Branch, Lesion, Tree
from frame_coronary.segmentation.tracing import trace
from frame_coronary.segmentation.tubes import Tube, tube_distance
from frame_coronary.segmentation.veins import arterial_length
from frame_coronary.segmentation.wall_network import WallNetwork
from frame_coronary.segmentation.wide_tubes import wide_tubes

PIPELINES = ["coronary", "coronary_levelset"]


@pytest.fixture(scope="module")
def heart():
    return frame.phantom("coronary", 501, voxel_mm=0.8)


def dice(model, case):
    found, true = (frame.label_image(own, case.image).array > 0 for own in (model, case.truth))
    return 2 * (found & true).sum() / (found.sum() + true.sum())


def test_the_phantoms_arteries_lie_on_the_heart_and_narrow_at_each_branch():
    patient, vessels = coronary_case(501)
    tree = vessels.tree
    assert [branch.name for branch in tree.branches[:3]] == ["LAD", "RCA", "LCx"]
    for number, branch in enumerate(tree.branches):
        heights = patient.grooves.epicardium.distance.sample(branch.points)
        assert -1.5 < np.nanmedian(heights) < 6 and (np.diff(branch.radii) <= 0).all()
        if branch.parent is not None:
            parent = tree.branches[branch.parent]
            before, after = np.interp(tree.origin_mm(number) + np.array([-3, 6]), parent.along, parent.radii)
            assert before**3 > after**3 + 0.8 * branch.radii[0] ** 3


@pytest.mark.parametrize(("pipeline", "least"), [("coronary", 0.85), ("coronary_levelset", 0.65)])
def test_a_phantom_is_segmented_and_measured(heart, pipeline, least):
    result = frame.run(pipeline, heart.image)
    assert result.model.structures["lumen"].kind == "level_set"
    assert dice(result.model, heart) > least
    for name, at in heart.truth.landmarks.items():
        assert np.linalg.norm(result.landmarks[name] - at) < 5
    assert result.measurements["total_length"].value == pytest.approx(
        heart.measurements["total_length"].value, rel=0.35
    )


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_no_contrast_and_no_heart_are_refused(heart, pipeline):
    plain = np.where(heart.image.array > 60, 60 + (heart.image.array - 60) // 12, heart.image.array)
    lung = np.random.default_rng(0).normal(-800, 60, (60, 60, 60))
    lung[:10] = 30
    for array in (plain, lung):
        with pytest.raises(frame.AnatomyError):
            frame.run(pipeline, replace(heart.image, array=array))


def test_thick_slices_give_lengths_but_no_stenosis(data):
    result = frame.run("coronary", data / "chest-ct" / "lidc-0004")
    assert sum(row["length"] for row in result.tables["branches"] if row["artery"] in ("LM", "LAD")) > 50
    stenosis = result.measurements["max_diameter_stenosis"]
    assert stenosis.value is None and "thick" in stenosis.reason


@pytest.mark.parametrize("stenosis", [0, 50, 75])
@pytest.mark.parametrize("calcium", [False, True])
def test_the_wall_is_read_through_blur_and_beside_calcium(stenosis, calcium):
    ends = np.array([[-14, -5, -3], [14, 5, 3.0]])
    tree = Tree((Branch.through(ends, 1.6),), (Lesion(0, 15.2, 10, stenosis),))
    grid = grid_around(tree.branches, 0.4, 6)
    values = -80 + 120 * partial_volume([Branch.through(ends, 1.9)], grid).array
    if calcium:
        across = tree.branches[0].frames[0, :, 0] * (1.6 * (1 - stenosis / 100) + 0.8)
        values += partial_volume([Branch.through(0.12 * ends + across, 0.8)], grid).array * (950 - values)
    values += partial_volume(tree.lumen, grid).array * (420 - values)
    noise = gaussian_filter(np.random.default_rng(0).normal(0, 90, values.shape), 0.8)
    image = Image(gaussian_filter(values, 0.9) + noise, grid.affine)
    network, axis = WallNetwork.load(frame.Pipeline.load("coronary").weights()), 0.7 * ends + 0.3
    for _ in range(2):
        axis = (tube := Tube.read(axis, image, 420, network, "cpu")).points
    assert tube.radii[np.linalg.norm(axis, axis=1).argmin()] == pytest.approx(1.6 * (1 - stenosis / 100), abs=0.17)
    assert tube.radii[:5].mean() == pytest.approx(1.6, abs=0.1)
    assert tube_distance([tube], axis, 0.2).max() < 0


class FlatWall:
    """An aorta that fills all below z = 0."""

    def height(self, points):
        return points[..., 2]

    def on_wall(self, point):
        return point * [1, 1, 0]


def traced(*lines):
    axes = [Branch.through(line, 0.0) for line in lines]
    distance = signed_distance(axes, grid_around(axes, 0.7, 4), 3.0)
    heat = Image(0.9 * np.exp(-(distance.array**2) / 1.3), distance.affine)
    paths = trace(heat, FlatWall(), {"ostium_left": (np.zeros(3), 4.0)}, gap_mm=5, least_mm=2.5)
    return [arc_length(path.points)[-1] for path in paths]


def test_a_gap_is_bridged_only_if_it_is_short_and_in_line():
    first = [[0, 0, 0], [0, 0, 30]]
    assert traced(first, [[0, 0, 35], [0, 0, 60]]) == pytest.approx([60], abs=3)
    assert traced(first, [[0, 0, 42], [0, 0, 60]]) == pytest.approx([30], abs=3)
    assert traced(first, [[5, -20, 15], [5, 20, 15]]) == pytest.approx([30], abs=3)
    assert traced(first, [[0, 0, 15], [15, 0, 22]]) == pytest.approx([31, 16], abs=3)


@pytest.mark.parametrize("filling", [0.5, 1.0])
def test_a_kissing_vein_goes_and_a_branch_that_runs_upwards_stays(filling):
    image, arteries, vein = kissing_vessels(1, filling)
    lumen = LevelSet.of(signed_distance([*arteries, vein], image))
    model = frame.Model({"lumen": lumen}, {"ostium_left": arteries[0].points[0]})
    cleaned = frame.component("constraint", "kissing_vessels").plausible(model, frame.Context(image))
    found, truth = frame.label_image(cleaned, image).array > 0, mask(arteries, image).array > 0
    assert (found & ~truth).sum() < 0.1 * truth.sum() and (found & truth).sum() > 0.95 * truth.sum()
    assert (cleaned.structures["lumen"].signed_distance(arteries[1].points) < 0).mean() > 0.97


@pytest.mark.parametrize(("jog_mm", "beyond_hu", "kept"), [(0, 400, 150), (3, 220, 75)])
def test_a_throat_is_cut_only_where_the_path_turns_into_a_darker_vessel(jog_mm, beyond_hu, kept):
    along = 0.4 * np.arange(150)
    points = np.column_stack([along, jog_mm / (1 + np.exp(2 * (30 - along))), 0 * along]) + 5
    radii = 1 - 0.65 * np.exp(-(((along - 30) / 1.5) ** 2))
    tube = Tube(points, rotation_minimising_frames(points), radii, np.zeros((150, 2)), np.zeros(150))
    image = Image(np.broadcast_to(np.where(np.arange(180) < 88, 400.0, beyond_hu), (30, 30, 180)), affine(0.4))
    assert arterial_length(tube, None, image, 400, np.inf) == pytest.approx(kept, abs=2)


def test_a_wide_tube_is_marked_on_its_axis_only_if_it_runs_on_from_an_artery():
    z, y, _ = 0.7 * np.indices((40, 80, 60))
    joined, apart, pool = np.hypot(z - 14, y - 7) < 2.2, np.hypot(z - 14, y - 21) < 2.2, y > 35
    box = Image(np.where(joined | apart | pool, 400, -80).astype(np.float32), affine(0.7))
    origin = SimpleNamespace(blood_hu=400, height=lambda points: np.full(len(points), 20))
    index, heat = wide_tubes(box, np.array([[2.0, 7, 14], [2, 45, 14]]), origin)
    hot = 0.7 * index[heat > 0.3]
    assert np.abs(hot[:, :2] - [14, 7]).max() < 1 and np.ptp(hot[:, 2]) > 38
