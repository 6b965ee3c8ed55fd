"""The root's neighbours, placed in the root's frame: chambers, great vessels and their valves."""

import numpy as np
from numpy.typing import ArrayLike

from frame.geometry import basis, random_rotation, unit
from frame_aortic_root.phantom.aorta import aorta
from frame_aortic_root.phantom.root_shape import RootShape
from frame_aortic_root.phantom.scene import Primitive, Scene, ellipsoid, tube
from frame_aortic_root.phantom.thorax import Thorax
from frame_aortic_root.phantom.tissues import BLOOD, Tissues


class Heart:
    """Shapes of the chambers around an aorta, which presses into each of them."""

    def __init__(self, scene: Scene, rng: np.random.Generator, root: RootShape, thorax: Thorax) -> None:
        self.scene, self.rng = scene, rng
        self.size = rng.uniform(0.9, 1.12) * (root.junction_radius / 14) ** 0.4
        self.aorta, self.aorta_axis = aorta(scene, rng, root, thorax)

        self.long_axis = unit(rng.normal([0.18, -0.12, -1], 0.13))
        self.mitral = self._near((2, 23, -13), 2)
        girth = rng.uniform(17, 27)
        self.ventricle_centre = self._near((3, 13, -9), 2) + 35 * self.long_axis
        left_ventricle = ellipsoid(self.ventricle_centre, (girth, girth * 1.1, 42), basis(self.long_axis, [1, 0, 0]))
        left_ventricle += tube([(0, 3, -21), self.ventricle_centre], [1.1 * root.annulus_radius, 0.8 * girth], 1)

        left_atrium = self._blob((-1, 34, 8), (30, 19, 28), 0.15)
        left_atrium += tube([self._near((0, 31, 0), 1), self.mitral + 8 * self.long_axis], rng.uniform(13, 17), 1)
        left_atrium += self._vessel([(16, 30, 12), (29, 21, 14), (36, 8, 12)], [9, 7, 4])
        for end in ((52, 34, 22), (34, 56, -6), (-28, 40, 50), (-38, 56, 18)):
            left_atrium += self._vessel([0.45 * np.array(end) + [0, 22, 5], end], [9, 6])

        junction = self._near((-20, 15, 42), 2.5)
        self.cava_axis = junction + 20 * thorax.at([0, 0, 1])
        cava = tube(
            [np.array([-28, 10, 24]), junction, junction + thorax.at(rng.normal([4, 4, 95], 4))], rng.uniform(7, 11)
        )
        right_atrium = self._blob((-35, 2, 8), (18, 27, 29), 0.15)
        right_atrium += self._vessel([(-30, -8, 22), (-22, -22, 32)], [12, 6])
        lower_cava = tube([(-42, 20, -8), np.array([-46, 28, -14]) + thorax.at([0, 8, -200])], 11, 1)

        right_ventricle = self._blob((-23, -22, -26), (21, 25, 38), 0.12)
        right_ventricle += self._vessel([(-33, -6, -4), (-24, -20, -22), (-8, -32, -58)], [16, 19, 10])
        trunk_radius = rng.uniform(11, 15.5)
        self.pulmonary_valve, fork = self._near((24, -14, 15), 2.5), self._near((29, 19, 42), 3)
        outflow = [self._near((-10, -31, -10)), self._near((10, -27, 3), 2), self.pulmonary_valve]
        right_ventricle += tube(outflow, [14, trunk_radius * rng.uniform(0.8, 1.05), trunk_radius])
        bend = self._near((30, 2, 29), 2)
        self.trunk_axis, self.trunk_radius = unit(bend - outflow[1]), trunk_radius
        trunk = tube([self.pulmonary_valve, bend, fork], trunk_radius * np.array([1.05, 1.05, 0.95]))
        trunk += tube([fork, self._near((6, 29, 50)), self._near((-22, 42, 66))], rng.uniform(8, 12))
        trunk += tube([fork, self._near((46, 42, 42)), self._near((50, 66, 22))], rng.uniform(8, 11))

        self.left_ventricle = scene.shape(left_ventricle, blend=6)
        self.left_atrium = scene.shape(left_atrium, blend=5)
        self.right_atrium = scene.shape(right_atrium, blend=6)
        self.right_ventricle = scene.shape(right_ventricle, blend=3)
        self.trunk = scene.shape(trunk, blend=1.5)
        self.cava, self.lower_cava = scene.shape(cava), scene.shape(lower_cava)
        self.whole = scene.shape(
            self._blob((-2, 0, 4), (44, 38, 42), 0.04), self._blob((0, -4, -38), (40, 42, 50), 0.04), blend=10
        )

    def _near(self, point: ArrayLike, spread: float = 3.0) -> np.ndarray:
        return self.size * self.rng.normal(np.asarray(point), spread)

    def _blob(self, centre: ArrayLike, radii: ArrayLike, spread: float) -> list[Primitive]:
        sizes = self.size * np.asarray(radii) * np.exp(self.rng.normal(0, spread, 3))
        return ellipsoid(self._near(centre, 2), sizes, random_rotation(self.rng, 20))

    def _vessel(self, path: ArrayLike, radii: ArrayLike) -> list[Primitive]:
        return tube(self._near(path), np.asarray(radii) * self.rng.uniform(0.8, 1.2), 1)

    def paint(self, hu: Tissues, cavity: int) -> None:
        scene, uniform = self.scene, self.rng.uniform
        muscle, padding = uniform(8, 15), uniform(1, 7)
        self.muscle_mm = muscle
        in_chest = [(cavity, 0.0)]
        for shape, grow in (
            (self.whole, 0),
            (self.left_ventricle, muscle),
            (self.right_ventricle, 2),
            (self.trunk, 0),
            (self.aorta, 0),
        ):
            scene.coat(shape, hu.fat, grow=grow + padding, lumpy=0.8, shading=8, mottle=12, inside=in_chest)
        if self.rng.random() < 0.4:  # fluid in the pericardial recesses
            scene.coat(self.aorta, uniform(-20, 25), grow=uniform(2, 6), lumpy=2.5, inside=[(self.whole, -10)])

        base = scene.shape(ellipsoid((0, 0, uniform(-3, 3) - 150), (250, 250, 150)))
        scene.coat(self.left_ventricle, hu.myocardium, grow=muscle, lumpy=0.7, shading=5, inside=[(base, 0)])
        septum = (self.left_ventricle, muscle * uniform(0.7, 1))
        atrial_septum = (self.left_atrium, uniform(1.5, 5))
        # shape, blood, wall in mm, unmixed, trabeculae in mm, what it keeps clear of
        chambers: list[tuple[int, float, float, float, float, list[tuple[int, float]]]] = [
            (self.lower_cava, BLOOD + 0.2 * hu.aorta, 0.8, 0, 0, [atrial_septum]),
            (
                self.right_atrium,
                hu.right_atrium,
                1.2,
                1.0,
                uniform(0.1, 0.9),
                [atrial_septum, (self.left_ventricle, 5)],
            ),
            (self.right_ventricle, hu.right_ventricle, uniform(1.5, 3.5), 0.5, uniform(0, 0.7), [septum]),
            (self.trunk, hu.pulmonary, 1.2, 0.05, 0, [(self.left_atrium, 3)]),
            (self.cava, hu.vena_cava, 0.8, 1.0, 0, [(self.trunk, 1.5), atrial_septum]),
            (self.left_atrium, hu.left_atrium, uniform(1, 2), 0, 0.1, []),
        ]
        gaps = uniform(1.2, 4.5, len(chambers))
        for (shape, _, wall, _, _, clear), gap in zip(chambers, gaps, strict=True):
            outside = [(other, mm - wall) for other, mm in [(self.aorta, gap), *clear]]
            scene.coat(shape, hu.myocardium - 20, grow=wall, lumpy=0.9, outside=outside, inside=in_chest)
        for (shape, blood, _, unmixed, ragged, clear), gap in zip(chambers, gaps, strict=True):
            swirl = (0.015 + unmixed * hu.swirl) * (blood - BLOOD)
            scene.coat(
                shape, blood, lumpy=0.9, ragged=ragged, shading=swirl, mottle=0.7 * swirl,
                outside=[(self.aorta, gap), *clear], inside=[(cavity, 2)],
            )  # fmt: skip
        scene.coat(self.left_ventricle, hu.aorta, lumpy=0.8, ragged=uniform(0.1, 0.8), shading=0.02 * hu.aorta)
        self._paint_valves(hu)

    def _paint_valves(self, hu: Tissues) -> None:
        scene, uniform = self.scene, self.rng.uniform
        papillaries = [
            tube([start, start + 25 * self.long_axis], [2.5, 6], 1)
            for start in self.ventricle_centre + self.rng.normal([[13, 8, 2], [-9, 13, 2]], 2.5)
        ]
        scene.coat(scene.shape(*papillaries), hu.myocardium, ragged=0.7)
        leaflets = scene.shape(ellipsoid(self.mitral - 8 * self.long_axis, (19, 15, uniform(12, 22))))
        scene.coat(leaflets, hu.wall, shell=uniform(0.3, 1.3), lumpy=1, inside=[(self.left_ventricle, 2)])
        if self.rng.random() < 0.15:  # a calcified mitral annulus
            ring = self.mitral + self.rng.normal([[-13, 10, -2], [0, 17, -4], [14, 10, -2]], 2)
            scene.coat(scene.shape(tube(ring, uniform(1.5, 4))), uniform(700, 1300), ragged=1)

        # Three touching bowls pass for the pulmonary valve.
        axes, radius = basis(self.trunk_axis), self.trunk_radius
        below = scene.shape(ellipsoid(self.pulmonary_valve - 8 * self.trunk_axis, (30, 30, 10), axes))
        thickness, spread = uniform(0, 0.7), uniform(0.6, 1.1)
        for angle in uniform(0, 2) + np.arange(3) * 2 * np.pi / 3:
            centre = self.pulmonary_valve + spread * radius * axes @ [np.cos(angle), np.sin(angle), 0]
            bowl = scene.shape(ellipsoid(centre, (0.62 * radius, 0.62 * radius, 11), axes))
            scene.coat(bowl, hu.wall, shell=thickness + 0.01, inside=[(self.trunk, 0), (below, 0)], rounding=0)
        if self.rng.random() < 0.12:  # a catheter or pacing lead
            lead = [
                self.cava_axis,
                self._near((-27, 10, 26)),
                self._near((-33, -4, 0)),
                self._near((-18, -28, -45)),
            ]
            scene.coat(scene.shape(tube(lead, 1.1)), 2800)
