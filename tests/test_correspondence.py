import csv

import numpy as np
import pytest
import pyvista

import frame
from frame import geometry as g
from frame.correspondence.fiducials import Paths
from frame.correspondence.reference import reference_of
from frame.evaluation import surface_errors
from frame.files.meshes import write_mesh
from frame.files.segmentations import Segmentation
from frame.geometry import shape_statistics
from shapes import sphere, tube


def egg(length=1.6, subdivisions=3):
    ball = sphere(10, subdivisions=subdivisions)
    x, y, z = ball.vertices.T
    return ball.with_vertices(np.column_stack([length * x, y * (1 + 0.03 * x), 0.7 * z + 0.02 * x**2 + 0.02 * y**2]))


def reference(model):
    return reference_of([Segmentation(model, meshed=True)])


@pytest.mark.parametrize("degrees", [10, 170])
def test_a_closed_mesh_without_landmarks(degrees):
    pose = g.affine(1.2 * g.rotation(np.radians(degrees) * g.unit([1, 2, 3])), [40, 0, -9])
    source, fine = reference(frame.Model({"a": egg()})), egg(subdivisions=4)
    fit = frame.correspond(source, frame.Model({"a": fine.with_vertices(g.transform(pose, fine.vertices))})).surface(
        "a"
    )
    assert np.linalg.norm(fit.vertices - g.transform(pose, source.surface("a").vertices), axis=1).mean() < 0.6


def test_an_open_mesh_follows_its_landmarks_and_keeps_its_ends():
    def marked(wall, radius, half, turn):
        angles = turn + np.arange(3) * 2 * np.pi / 3
        points = [(radius * np.cos(a), radius * np.sin(a), z) for a in angles for z in (-half, half)]
        return frame.Model({"wall": wall}, {f"p{n}": np.array(point) for n, point in enumerate(points)})

    source = reference(marked(tube(10, 10, 30, 48, 21), 10, 15, 0))
    target = marked(tube(13, 13, 24, 70, 30), 13, 12, 1.0)
    fit = frame.correspond(source, target).surface("wall")
    expected = source.surface("wall").vertices * [1.3, 1.3, 0.8] @ g.rotation([0, 0, 1.0]).T
    assert np.linalg.norm(fit.vertices - expected, axis=1).mean() < 0.6
    assert surface_errors(fit, target.surface("wall"))["hausdorff_mm"] < 0.2
    assert ((g.face_normals(fit.vertices, fit.faces) * fit.vertices[fit.faces[:, 0]] * [1, 1, 0]).sum(axis=1) > 0).all()


def test_fiducials_are_evenly_spaced_along_the_shortest_path():
    paths = Paths(tube(10, 10, 24, along=25), {"a": np.array([10.0, 0, -12]), "b": np.array([10.0, 0, 12])})
    assert paths.fiducials(0, 1) == pytest.approx(np.array([[10, 0, z] for z in (8, 4, 0, -4, -8)]))


def test_the_statistics_of_shapes_with_two_true_modes():
    rng = np.random.default_rng(0)
    shapes = np.einsum("sm,mvd->svd", rng.normal(size=(30, 2)) * [3, 1], rng.normal(size=(2, 50, 3)))
    assert 0.7 < shape_statistics.compactness(shapes)[0] < shape_statistics.compactness(shapes)[1] == pytest.approx(1)
    errors = shape_statistics.generalisation(shapes, 2)
    assert errors[0] > 0.5 and errors[1] < 1e-6
    assert shape_statistics.specificity(shapes, 2)[1] < 0.5 * np.linalg.norm(shapes, axis=2).mean()


def test_the_shape_model_command(cli, tmp_path):
    paths = [tmp_path / str(number) / "egg.stl" for number in range(5)]
    for number, path in enumerate(paths):
        path.parent.mkdir()
        write_mesh(path, egg(1.3 + 0.15 * number, 3 + number % 2))
    out = tmp_path / "out"
    assert cli("shape-model", *paths, "-o", out).status == 0
    mean, meshes = pyvista.read(out / "mean.structure.vtp"), [pyvista.read(p) for p in out.glob("shape.*.vtp")]
    assert len(meshes) == 5
    assert all((mesh.faces == mean.faces).all() for mesh in meshes)
    assert np.linalg.norm(mean["mode_1"]) > 3 * np.linalg.norm(mean["mode_2"])
    with (out / "fits.csv").open() as file:
        assert max(float(row["surface_mean_mm"]) for row in csv.DictReader(file)) < 0.1
    assert all(
        word in (out / "shape_model.html").read_text() for word in ("Compactness", "Generalisation", "Specificity")
    )
    assert cli("shape-model", *paths[:2], "-o", tmp_path / "few").status == 2
