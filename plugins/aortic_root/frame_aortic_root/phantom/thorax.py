"""The body around the heart: chest wall, lungs, upper abdomen, airways and bones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from frame.geometry import unit
from frame_aortic_root.phantom.scene import Primitive, Scene, ellipsoid, tube
from frame_aortic_root.phantom.tissues import AIR, Tissues


@dataclass(frozen=True)
class Thorax:
    """Positions are along the body's L, P and S axes from the annulus; `axes` turns them into the scene's."""

    axes: np.ndarray
    midline: float
    front: float
    spine: float
    half_width: float

    @classmethod
    def random(cls, rng: np.random.Generator, axes: np.ndarray) -> Self:
        return cls(axes, rng.normal(-12, 8), -rng.uniform(44, 68), rng.uniform(68, 100), rng.uniform(115, 150))

    def at(self, points: ArrayLike) -> np.ndarray:
        return np.asarray(points, float) @ self.axes.T

    def ellipsoid(self, centre: ArrayLike, radii: ArrayLike) -> list[Primitive]:
        return ellipsoid(self.at(centre), radii, self.axes)

    def paint(self, scene: Scene, rng: np.random.Generator, hu: Tissues) -> int:
        """Paint all but the heart and the bones. Returns the shape of the chest cavity."""
        middle, half_depth = (self.front + self.spine + 40) / 2, (self.spine + 40 - self.front) / 2
        halves = [(self.midline + side * 0.22 * self.half_width, middle, -60) for side in (-1, 1)]
        cavity = scene.shape(*[self.ellipsoid(c, (0.78 * self.half_width, half_depth, 420)) for c in halves], blend=12)
        wall = rng.uniform(12, 24)
        scene.coat(cavity, hu.fat - 10, grow=wall + rng.uniform(4, 32), mottle=6)
        scene.coat(cavity, hu.muscle, grow=wall, lumpy=2.5, mottle=10)
        scene.coat(cavity, hu.fat, grow=wall * 0.55, shell=2.5, lumpy=2)
        scene.coat(cavity, hu.fat, mottle=10)

        dome = rng.uniform(-65, -15)
        belly = scene.shape(
            self.ellipsoid((self.midline - 55, middle - 5, dome - 125), (110, 115, 125)),
            self.ellipsoid((self.midline + 65, middle, dome - 125 - rng.uniform(10, 35)), (105, 115, 125)),
            self.ellipsoid((self.midline, middle, dome - 420), (400, 400, 330)),
        )
        apex = rng.uniform(135, 175)
        lungs = scene.shape(
            *[self.ellipsoid((self.midline + s * 58, middle + 5, -40), (105, 150, apex + 40)) for s in (-1, 1)]
        )
        scene.coat(lungs, hu.lung, shading=15, mottle=25, inside=[(cavity, 0)], outside=[(belly, 0)])
        scene.coat(scene.shape(self._lung_vessels(rng)), 0.7 * hu.pulmonary, inside=[(cavity, 6)])
        scene.coat(belly, hu.liver, grow=-1, shading=6, inside=[(cavity, 1)])
        self._paint_abdomen(scene, rng, hu, cavity, (self.midline, middle, dome))

        column = [(self.midline + 4, y, z) for y, z in ((50, -90), (42, 0), (25, 70), (35, 200))]
        thymus = self.ellipsoid((self.midline, self.front + 25, 35), (rng.uniform(5, 40), 40, 90))
        mediastinum = scene.shape(tube(self.at(column), rng.uniform(18, 30), 1), thymus, blend=10)
        scene.coat(mediastinum, hu.fat, lumpy=2, mottle=12, inside=[(cavity, 0)])
        return cavity

    def _lung_vessels(self, rng: np.random.Generator) -> list[Primitive]:
        vessels = []
        for side in np.tile([-1, 1], 26):
            hilum = np.array([self.midline + side * 52, 45, 22]) + rng.normal(0, 9, 3)
            heading = unit(rng.normal([side * 0.7, 0.1, -0.1], 0.7))
            path = hilum + np.cumsum([np.zeros(3), *(32 * unit(rng.normal(heading, 0.25, (3, 3))))], axis=0)
            vessels += tube(self.at(path), rng.uniform(2, 5.5) * np.array([1, 0.6, 0.35, 0.15]), 1)
            vessels += tube(self.at([path[1], path[1] + 35 * unit(rng.normal(heading, 0.8))]), [1.5, 0.6], 1)
        return vessels

    def _paint_abdomen(
        self,
        scene: Scene,
        rng: np.random.Generator,
        hu: Tissues,
        cavity: int,
        top: tuple[float, float, float],
    ) -> None:
        organs = [(hu.fat, 4, 45.0), (hu.muscle, 6, 18.0), (0.7 * hu.aorta, 4, 20.0), (AIR, 3, 13.0)]
        for value, count, size in organs:
            centres = top + rng.uniform([-40, -50, -260], [100, 60, -75 - size], (count, 3))
            blobs = [self.ellipsoid(centre, size * rng.uniform(0.6, 1.5, 3)) for centre in centres]
            scene.coat(scene.shape(*blobs, blend=6), value, lumpy=2, inside=[(cavity, 3)])

    def paint_airways_and_bones(self, scene: Scene, rng: np.random.Generator, hu: Tissues, heart: int) -> None:
        carina = np.array([self.midline, min(self.spine - 36, 56), rng.uniform(58, 78)])
        branches = [[[0, 0, 0], [0, -8, 150]], [[0, 0, 0], [-32, 6, -32]], [[0, 0, 0], [48, 10, -28]]]
        airways = [tube(self.at(carina + path), r, 1) for path, r in zip(branches, (8.5, 6.5, 5.5), strict=True)]
        scene.coat(scene.shape(*airways), AIR, outside=[(heart, 2)])
        gullet = [(self.midline + x, self.spine - y, z) for x, y, z in ((20, 40, -90), (8, 25, 0), (4, 23, 180))]
        scene.coat(scene.shape(tube(self.at(gullet), 6)), hu.muscle, lumpy=1, outside=[(heart, 1)])

        pitch, phase = rng.uniform(21, 27), rng.uniform(0, 25)
        bones, discs = (
            tube(self.at([(self.midline, self.spine, z) for z in (-450, 300)]), rng.uniform(14, 19), 1),
            [],
        )
        turn = np.linspace(0.2, 2.62, 9)
        for z in np.arange(-260, 200, pitch) + phase:
            discs += self.ellipsoid((self.midline, self.spine, z), (30, 30, 2.8))
            bones += tube(self.at([(self.midline, self.spine + 32, z), (self.midline, self.spine + 52, z - 18)]), 5, 1)
            for side in (-1, 1) if -110 < z < 150 else ():
                x = self.midline + side * (self.half_width + 4) * np.sin(turn) ** 0.8
                y = self.front - 6 + (self.spine + 52 - self.front) * (1 + np.cos(turn)) / 2
                bones += tube(self.at(np.column_stack([x, y, z - 16 * turn])), 4.5, 1)
        for offset in np.linspace(-9, 9, 7):
            sternum = [(self.midline + offset, self.front - y, z) for y, z in ((8, -65), (7, 30), (-8, 115))]
            bones += tube(self.at(sternum), 5.5, 1)
        skeleton = scene.shape(bones)
        scene.coat(skeleton, rng.uniform(350, 900), shading=70, outside=[(heart, 2)])
        scene.coat(skeleton, rng.uniform(70, 260), grow=-1.5, mottle=35, outside=[(heart, 3)])
        scene.coat(scene.shape(discs), 75, inside=[(skeleton, 0)], rounding=0)
