"""Painting the root itself: wall, lumen, cusps, calcium and the first part of each coronary artery."""

from collections.abc import Callable

import numpy as np

from frame import Model
from frame.geometry import sample_surface, unit
from frame_aortic_root.phantom.root_shape import RootShape
from frame_aortic_root.phantom.scene import Primitive, Scene, ellipsoid, triangles, tube
from frame_aortic_root.phantom.tissues import Tissues

# Where each artery runs after leaving its sinus, in the root's frame: LAD and LCx; RCA.
_COURSES = {
    "left": ([(36, 2, 2), (42, -14, -22), (32, -30, -66)], [(28, 17, -2), (33, 32, -16), (20, 50, -30)]),
    "right": ([(-16, -33, 14), (-38, -33, 2), (-54, -14, -16)],),
}


def paint_root(
    scene: Scene,
    rng: np.random.Generator,
    root: RootShape,
    model: Model,
    hu: Tissues,
    aorta: int,
    paint_arteries: Callable[[], None] | None = None,
) -> None:
    """`paint_arteries` stands in for the short coronary arteries; it is called between the wall and the lumen."""
    arteries = scene.shape([] if paint_arteries else _coronaries(rng, root))
    scene.coat(arteries, hu.fat, grow=rng.uniform(1, 3), lumpy=0.4, mottle=10, outside=[(aorta, 1)], rounding=0)

    # Below the annulus the wall thins out behind, as the anterior mitral leaflet.
    sleeve = scene.shape(ellipsoid((0, 8, 300 - rng.uniform(10, 19)), (500, 500, 300)))
    above = scene.shape(ellipsoid((0, 0, 300 - rng.uniform(0, 8)), (500, 500, 300)))
    scene.coat(aorta, hu.myocardium, grow=rng.uniform(0.7, 1.8), inside=[(sleeve, 0)], rounding=6)
    scene.coat(aorta, hu.wall, grow=rng.uniform(0.9, 2.2), ragged=0.1, inside=[(above, 0)])
    scene.coat(arteries, hu.wall, grow=0.5)
    scene.coat(arteries, hu.aorta * rng.uniform(0.9, 1))
    if paint_arteries:
        paint_arteries()
    scene.coat(aorta, hu.aorta, shading=(0.015 + 0.06 * rng.random() ** 4) * hu.aorta)

    cusps = model.surface("cusps")
    diseased = rng.random() < 0.4
    thickness = rng.uniform(0.8, 2.2) if diseased else rng.uniform(0.25, 1.1)
    # The sheet's distance has no sign, so half of the shell's width lies on each side.
    scene.coat(scene.shape(triangles(cusps.vertices, cusps.faces)), hu.wall + 15, shell=thickness, ragged=0.05)

    deposits = []
    if diseased:
        deposits += _deposits(rng, model, "cusps", int(rng.integers(1, 22)), rng.uniform(1, 2.6))
    if rng.random() < 0.4:
        deposits += _deposits(rng, model, "root", int(rng.integers(1, 7)), rng.uniform(0.9, 2))
    if deposits:
        scene.coat(scene.shape(deposits, blend=1), max(hu.aorta, 350) + rng.uniform(250, 950), ragged=0.3, mottle=90)


def _coronaries(rng: np.random.Generator, root: RootShape) -> list[Primitive]:
    arteries = []
    for name, ostium in root.ostia.items():
        outward = np.array([np.cos(ostium.angle), np.sin(ostium.angle), 0])
        mouth = root.on_wall(ostium.angle, ostium.height)
        # A level first piece puts the ostium's lower edge exactly one radius below its centre.
        neck = mouth + 3 * outward
        fork = neck + rng.uniform(3, 8) * unit(rng.normal(outward - [0, 0, 0.15], 0.3))
        arteries += tube([mouth - 2 * outward, neck, fork], ostium.radius * np.array([1, 1, 0.92]), 1)
        for course in _COURSES[name]:
            path = rng.normal(course, 2.5) * (np.linalg.norm(mouth[:2]) / 16) ** 0.5
            arteries += tube([fork, *path], ostium.radius * np.array([0.85, 0.8, 0.7, 0.5]))
    return arteries


def _deposits(rng: np.random.Generator, model: Model, structure: str, count: int, size: float) -> list[Primitive]:
    surface = model.surface(structure)
    deposits = []
    for point, normal in zip(*sample_surface(surface.vertices, surface.faces, count, rng), strict=True):
        radius = size * rng.uniform(0.5, 1)
        start = point + normal * radius * rng.uniform(0, 0.7)
        deposits += tube([start, start + np.cross(normal, rng.normal(0, 1.6, 3))], [radius, 0.7 * radius], 1)
    return deposits


def paint_stent(scene: Scene, root: RootShape) -> None:
    """The metal frame of a transcatheter valve: two zigzags against the wall."""
    angles = np.linspace(0, 2 * np.pi, 25)
    for low, high in ((-2, 5), (5, 12)):
        zigzag = root.on_wall(angles, np.zeros(25)) + np.outer(np.resize([low, high], 25), [0, 0, 1])
        scene.coat(scene.shape(tube(zigzag, 0.55, 1)), 12_000)
