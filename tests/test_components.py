from dataclasses import replace

import numpy as np
import pytest

import frame
from frame import geometry as g
from frame.components.bspline import BSpline
from frame.components.edge import EdgeDetector
from frame.components.shape_fit import ShapeFit
from frame.components.shape_model import ShapeModel
from frame.components.taubin import Taubin
from frame.components.untangle import Untangle
from frame_aortic_root.phantom.root_shape import RootShape
from shapes import balls_image, sphere


@pytest.fixture
def context():
    return frame.Context(balls_image([((0, 0, 0), 9.3)]), frame.Pipeline.load("aortic_nn").weights())


@pytest.fixture
def template(context):
    return frame.Template.load(context.weights)


@pytest.fixture
def root(template):
    return template.instance(g.affine(1.1 * g.rotation([0.3, 0.5, 0.1]), [5, -40, 100]))


def vertices(model):
    return frame.Assembly.of(model).vertices


def evidence(model, names, distances):
    counts = {name: len(model.surface(name).vertices) for name in names}
    return frame.Evidence({name: frame.Offsets(distances(n), np.ones(n)) for name, n in counts.items()})


@pytest.mark.parametrize("inside", ["bright", "dark"])
def test_edges_are_found_to_a_fraction_of_a_voxel(context, inside):
    image = replace(context.image, array=context.image.array * (1 if inside == "bright" else -1))
    seen = EdgeDetector(search_mm=3, inside=inside).detect(
        frame.Model({"a": sphere(8)}).boundary("a"), frame.Context(image)
    )
    assert seen.distances == pytest.approx(1.3, abs=0.2)
    assert seen.confidence.min() > 0.6


def test_no_edge_is_seen_beyond_the_image(context):
    seen = EdgeDetector().detect(frame.Model({"a": sphere(8, (500, 0, 0))}).boundary("a"), context)
    assert not seen.confidence.any()
    assert np.isfinite(seen.distances).all()


@pytest.mark.parametrize("regulariser", [BSpline(), Taubin(), ShapeFit()], ids=lambda r: type(r).__name__)
def test_attached_structures_stay_attached_and_anchors_follow(context, root, regulariser):
    before = vertices(root)
    moved = regulariser.regularise(root, evidence(root, ["root"], lambda n: np.full(n, 0.7)), context)
    assert len(vertices(moved)) == len(before)
    assert np.median(root.surface("root").offsets_to(moved.surface("root"))) == pytest.approx(0.7, abs=0.1)
    assert (moved.landmarks["hinge_left"] == moved.surface("root").vertices[root.anchors["hinge_left"][1]]).all()
    assert (vertices(root) == before).all()


def test_a_landmark_pulls_its_vertex_along_the_surface(context, root):
    goal = root.landmarks["hinge_left"] + root.pose[:3, 2]
    seen = replace(evidence(root, ["root"], np.zeros), targets={"hinge_left": frame.Target(goal, 1.0)})
    moved = BSpline(spacing_mm=4, landmark_weight=1000).regularise(root, seen, context)
    assert moved.landmarks["hinge_left"] == pytest.approx(goal, abs=0.1)


def test_the_shape_model_keeps_a_usual_shape_and_limits_an_extreme_one(context, template, root):
    def change(deviations):
        model = template.instance(root.pose, template.assembly.vertices + deviations * template.modes[0])
        return np.linalg.norm(vertices(ShapeModel().plausible(model, context)) - vertices(model), axis=1).mean()

    one_deviation = np.linalg.norm(template.modes[0], axis=1).mean()
    assert change(1) < 0.15 * one_deviation
    assert change(9) > 3 * one_deviation


def test_untangle_parts_cusps_that_pass_through_each_other(context):
    closed = replace(RootShape.random(np.random.default_rng(1)), opening=np.zeros(3)).model()
    assert (vertices(Untangle().plausible(closed, context)) == vertices(closed)).all()
    cusps = closed.surface("cusps")
    central = np.linalg.norm(cusps.vertices[:, :2], axis=1) < 5
    crossed = closed.with_structures({"cusps": cusps.moved(-0.8 * central)})
    assembly = frame.Assembly.of(crossed)
    assert len(g.intersecting_faces(assembly.vertices, assembly.faces))
    repaired = Untangle().plausible(crossed, context)
    assert not len(g.intersecting_faces(assembly.gather(repaired), assembly.faces))
    assert np.abs(repaired.surface("root").vertices - closed.surface("root").vertices).max() < 0.3
    assert not context.flags
