"""Synthetic roots, whose truth is exact, set into the surroundings of real ones."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import map_coordinates, zoom

from frame import Case
from frame.geometry import farthest_points, thin_plate_warp, transform
from frame_aortic_root.phantom.chest import case_of, empty_scene, placed
from frame_aortic_root.phantom.root_mesh import AORTA_MM, OUTFLOW_MM
from frame_aortic_root.phantom.root_shape import RootShape
from frame_aortic_root.phantom.scanner import Scanner
from frame_aortic_root.phantom.tissues import AIR, Tissues
from frame_aortic_root.phantom.valve import paint_root
from frame_aortic_root.sizing import RootSections
from frame_aortic_root.training.synthetic import CLOSE_MM, FIRST_SEED

_FEATHER_MM = 5.0
_KNOTS = 14


def blend(real: Case, number: int) -> Case:
    """The real scan is warped until its root lies where a random one does, which is then painted over it."""
    assert real.truth is not None
    rng = np.random.default_rng(3 * FIRST_SEED + number)
    scene, root = empty_scene(rng), RootShape.random(rng)
    model = root.model()
    truth = placed(scene, model)
    blood = real.image.sample(RootSections.of(real.truth).junction.centre + rng.uniform(-4, 4, (200, 3)))
    top = root.junction_height + AORTA_MM + 2
    aorta = scene.shape(scene.radial(root.radius, top + 2 * _FEATHER_MM))
    paint_root(scene, rng, root, model, Tissues.random(rng, float(np.median(blood))), aorta)

    wall, real_wall = truth.surface("root").vertices, real.truth.surface("root").vertices
    fiducials = farthest_points(wall, 120)

    def draw(grid: np.ndarray, shape: np.ndarray) -> np.ndarray:
        index = np.indices((_KNOTS,) * 3).reshape(3, -1).T[:, ::-1] * (shape - 1) / (_KNOTS - 1)
        knots = transform(grid, index)

        def everywhere(at_knots: np.ndarray) -> np.ndarray:
            return zoom(at_knots.reshape((_KNOTS,) * 3).astype(np.float32), shape[::-1] / _KNOTS, order=1)

        source = real.image.index(thin_plate_warp(wall[fiducials], real_wall[fiducials], knots, stiffness=1))
        where = [everywhere(axis) for axis in source.T[::-1]]
        background = map_coordinates(real.image.array, where, np.float32, order=1, cval=AIR).clip(min=AIR)
        painted = background.copy()
        scene.paint(painted, grid)
        height = everywhere(transform(np.linalg.inv(scene.pose), knots)[:, 2])
        share = np.clip(1 + np.minimum(height + OUTFLOW_MM + 2, top - height) / _FEATHER_MM, 0, 1)
        return background + share * (painted - background)

    scanner = Scanner.random(rng)
    scanner = replace(scanner, pixel_mm=max(scanner.pixel_mm, 0.6), streak_hu=0)
    centre = wall.mean(axis=0)
    return case_of(scanner.scan(draw, rng, centre, [CLOSE_MM] * 3, centre, centre), truth)
