"""Dense correspondence of 36 phantom roots, each meshed on its own, with and without landmarks."""

from dataclasses import replace
from time import perf_counter

import numpy as np
import pyvista

import frame
from common import Scores
from frame import geometry as g
from frame.correspondence.reference import reference_of
from frame.evaluation import surface_errors
from frame.files.segmentations import Segmentation
from frame_aortic_root.anatomy import COMMISSURES, HINGES, JUNCTION
from frame_aortic_root.phantom.chest import empty_scene, placed
from frame_aortic_root.phantom.root_shape import RootShape

COUNT = 36


def remeshed(truth: frame.Model, rng: np.random.Generator) -> frame.Model:
    """The wall with other vertices, in another number and order, and the thesis's nine landmarks on it."""
    fine = truth.surface("root").to_pyvista().subdivide(1, "linear")
    wall = frame.Surface.from_pyvista(fine.decimate(rng.uniform(0.55, 0.8), boundary_constraints=True))
    order = rng.permutation(len(wall.vertices))
    landmarks = {name.lstrip("_"): truth.landmarks[name] for name in (*HINGES, *COMMISSURES, *JUNCTION)}
    return frame.Model({"root": frame.Surface(wall.vertices[order], np.argsort(order)[wall.faces])}, landmarks)


def nearest_faces(surface: frame.Surface, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return pyvista.PolyData(surface.to_vtk()).find_closest_cell(points, return_closest_point=True)


def main() -> None:
    rng = np.random.default_rng(3000)
    truths = [placed(empty_scene(rng), RootShape.random(rng).model()) for _ in range(COUNT)]
    with_landmarks, scores = [remeshed(truth, rng) for truth in truths], Scores()
    for title, shapes in (("with", with_landmarks), ("without", [replace(s, landmarks={}) for s in with_landmarks])):
        start = perf_counter()
        reference = reference_of([Segmentation(shape, meshed=True) for shape in shapes])
        fits = [frame.correspond(reference, shape).surface("root") for shape in shapes]
        seconds = perf_counter() - start

        # A reference vertex truly lies at the same place in the same triangle of every phantom's own mesh.
        vertices = reference.surface("root").vertices
        origin = min(truths, key=lambda truth: np.abs(truth.surface("root").signed_distance(vertices[::50])).mean())
        faces, points = nearest_faces(origin.surface("root"), vertices)
        corners = origin.surface("root").faces[faces]
        spokes = origin.surface("root").vertices[corners] - points[:, None]
        shares = np.linalg.norm(np.cross(np.roll(spokes, -1, axis=1), np.roll(spokes, -2, axis=1)), axis=2)
        shares /= shares.sum(axis=1, keepdims=True)

        errors, drift, flipped = [], [], 0
        for fit, shape, truth in zip(fits, shapes, truths, strict=True):
            wall = truth.surface("root")
            errors.append(surface_errors(fit, shape.surface("root")))
            drift.append(np.linalg.norm(fit.vertices - np.einsum("nk,nkd->nd", shares, wall.vertices[corners]), axis=1))
            beneath = g.face_normals(wall.vertices, wall.faces)[
                nearest_faces(wall, fit.vertices[fit.faces].mean(axis=1))[0]
            ]
            flipped += int(((g.face_normals(fit.vertices, fit.faces) * beneath).sum(axis=1) <= 0).sum())
        print(f"{title} landmarks")
        scores.at_most("  mean surface error", np.mean([e["surface_mean_mm"] for e in errors]), 0.2, "mm")
        scores.at_most("  Hausdorff distance, worst case", max(e["hausdorff_mm"] for e in errors), 1.8, "mm")
        scores.at_most("  time for all", seconds, 20, "s")
        scores.at_most("  flipped triangles", flipped, 0)
        scores.note("  distance from the true correspondence, mean", np.mean(drift), "mm")
        scores.note("  distance from the true correspondence, 95th percentile", np.quantile(drift, 0.95), "mm")
    scores.finish()


if __name__ == "__main__":
    main()
