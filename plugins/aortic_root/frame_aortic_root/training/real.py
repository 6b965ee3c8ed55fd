"""The real training scans, with roots fitted to their model-labelled points."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

import frame
from frame import Case, Model, Template
from frame.geometry import bspline_displacement, fit_similarity, transform, vertex_normals

NO_CONTRAST = "lidc-0002-noncontrast.nii.gz"
_LANDMARK_MM, _WALL_MM = 0.7, 0.7


@cache
def labelled_points() -> dict[str, dict]:
    """For each scan in chest-ct/, `landmarks` and points on the `wall`, in LPS mm."""
    return json.loads((Path(__file__).parent / "model_labelled_points.json").read_text("utf-8"))


def real_case(data: Path, scan: str, template: Template) -> Case:
    image = frame.read_image(data / "chest-ct" / scan)
    points = labelled_points()[scan]
    landmarks = {name: np.array(point) for name, point in points["landmarks"].items()}
    return Case(image, root_through(template, landmarks, np.reshape(points["wall"], (-1, 3))))


def root_through(template: Template, landmarks: dict[str, np.ndarray], wall: np.ndarray) -> Model:
    """The most likely root with these landmarks whose wall passes through these points."""
    assembly = template.assembly
    anchored = [name for name in landmarks if name in template.anchors]
    anchors = np.array([template.anchors[name] for name in anchored])
    positions = np.array([landmarks[name] for name in anchored])
    pose = fit_similarity(assembly.vertices[anchors], positions)
    positions, wall = (transform(np.linalg.inv(pose), points) for points in (positions, wall))

    vertices, members = assembly.vertices, assembly.members["root"]
    for _ in range(8):
        nearest = cKDTree(vertices[members]).query(wall)[1]
        normals = vertex_normals(vertices[members], template.mean.surface("root").faces)[nearest]
        vertices = template.most_likely(
            np.r_[np.repeat(anchors, 3), members[nearest]],
            np.vstack([np.tile(np.eye(3), (len(anchors), 1)), normals]),
            np.vstack([np.repeat(positions, 3, axis=0), wall]),
            np.r_[np.full(3 * len(anchors), _LANDMARK_MM**-2), np.full(len(wall), _WALL_MM**-2)],
        )
    shifts, weights = np.zeros_like(vertices), np.zeros(len(vertices))
    shifts[members[nearest]] = normals * ((wall - vertices[members[nearest]]) * normals).sum(axis=1, keepdims=True)
    weights[members[nearest]] = 1
    vertices = vertices + bspline_displacement(vertices, shifts, weights, spacing=8)
    model = template.instance(pose, vertices)
    return replace(model, landmarks={**landmarks, **model.landmarks})
