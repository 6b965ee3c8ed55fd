"""The phantom's aorta, from the root through the arch and down."""

import numpy as np

from frame.geometry import arc_length, even_steps, interpolate, rotation_minimising_frames, unit
from frame_aortic_root.aorta.rings import ANGLES, SPOKES, smoothed
from frame_aortic_root.phantom.root_mesh import AORTA_MM
from frame_aortic_root.phantom.root_shape import RootShape
from frame_aortic_root.phantom.scene import Scene, tube
from frame_aortic_root.phantom.thorax import Thorax


def aorta(scene: Scene, rng: np.random.Generator, root: RootShape, thorax: Thorax) -> tuple[int, np.ndarray]:
    """The lumen from the outflow tract to the abdomen, and its axis above the root as (x, y, z, radius)."""
    # The tube starts far enough above the upper rim to leave the root's exact wall alone.
    start = root.junction_height + AORTA_MM + 9
    radius = float(root.radius(np.linspace(0, 6, 12), np.full(12, start)).mean())
    up = thorax.at([0, 0, 1])
    first = np.array([0, 0, start])
    second = first + 14 * unit(unit([0, -0.1, 1]) + rng.uniform(0.3, 0.8) * up)
    third = second + 22 * unit(np.array([0, 0, rng.uniform(0, 0.4)]) + up)
    top = third @ up + rng.uniform(18, 38)
    back = np.array([thorax.midline + rng.uniform(20, 36), thorax.spine - rng.uniform(8, 24)])
    crest = [(thorax.midline + 8, 15, top), (back[0], back[1] - 18, top - 3), (*back, top - 40), (*back, -20)]
    below = [(thorax.midline + 12, thorax.spine - 30, z) for z in (-130, -450)]
    calibre = rng.uniform(10.5, 14.5)
    wide = radius * rng.uniform(1, 1.14)
    radii = [radius, wide, wide, 1.15 * calibre, 1.05 * calibre, calibre, calibre, 0.85 * calibre, 8]
    arch = tube([first, second, third, *thorax.at(crest), *thorax.at(below)], radii)
    axis = np.array([[*row[:3], row[6]] for _, row in arch])
    for x, y, size in ((-6, 0, 6.5), (8, 14, 4), (18, 32, 5)):
        origin = np.array([thorax.midline + x, y, top])
        arch += tube(thorax.at([origin, origin + [1.5 * x - 8, 6, 110]]), size, 1)  # noqa: RUF005
    return scene.shape(scene.radial(root.radius, start), arch), axis


def aorta_rings(root: RootShape, axis: np.ndarray) -> np.ndarray:
    """The wall as (rings, AROUND, 3) points, from the root's upper rim along the `axis` that `aorta` gave."""
    heights = np.linspace(root.junction(ANGLES) + AORTA_MM, axis[0, 2], 3, endpoint=False)
    near_root = root.on_wall(np.tile(ANGLES, (len(heights), 1)), heights)
    along = arc_length(axis[:, :3])
    even = interpolate(even_steps(along[-1], 3), along, axis)
    axes = rotation_minimising_frames(smoothed(even[:, :3], 2), np.array([1.0, 0, 0]))
    return np.vstack([near_root, even[:, None, :3] + even[:, None, 3:] * (SPOKES @ axes[..., :2].transpose(0, 2, 1))])
