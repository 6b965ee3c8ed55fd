"""Small vessel trees with known answers, as masks and meshes."""

import numpy as np

import frame
from frame.geometry import nearest_on, rotation, tube_faces
from frame_coronary.phantom import paint
from frame_coronary.phantom.tree import Branch, Tree

# No vessel here runs along the grid, unless a test means it to.
TILT = rotation([0.31, -0.23, 0.42])


def vessel(points, radii, parent=None, **more):
    return Branch.through(np.array(points, float) @ TILT.T, radii, parent, **more)


def tube(radius=1.5, length=50, lesions=()):
    return Tree((vessel([[0, 0, 0], [length, 0, 0]], radius),), tuple(lesions))


def fork(degrees=(25, -45), radii=(1.9, 1.6, 1.3), lesions=(), length=28):
    """A parent 25 mm long that ends at the origin, and a daughter at each angle."""
    ends = [[length * np.cos(angle), length * np.sin(angle), 0] for angle in np.radians(degrees)]
    daughters = [vessel([[0, 0, 0], end], radius, 0) for end, radius in zip(ends, radii[1:], strict=True)]
    return Tree((vessel([[-25, 0, 0], [0, 0, 0]], radii[0]), *daughters), tuple(lesions))


def mask_of(tree, voxel=0.4):
    return paint.mask(tree.lumen, paint.grid_around(tree.lumen, voxel))


def open_tube(branch, around=24):
    angles = 2 * np.pi * np.arange(around) / around
    rings = np.einsum("ndk,ak->nad", branch.frames[..., :2], np.column_stack([np.cos(angles), np.sin(angles)]))
    vertices = branch.points[:, None] + branch.radii[:, None, None] * rings
    return frame.Surface(vertices.reshape(-1, 3), tube_faces(len(vertices), around))


def measure(given, *, image=None, landmarks=None, unit=None, **settings):
    given = mask_of(given) if isinstance(given, Tree) else given
    settings = {f"quantifiers.0.{key}": value for key, value in settings.items()}
    return frame.measure("coronary", given, image=image, landmarks=landmarks, unit=unit, settings=settings)


def value(result, name):
    return result.measurements[name].value


def centrelines(result):
    return result.findings.meshes["centrelines"]


def off_axis(result, tree):
    return np.min([nearest_on(branch.points, centrelines(result).points)[0] for branch in tree.lumen], axis=0)


def place(row):
    return np.array([row[axis] for axis in "xyz"])
