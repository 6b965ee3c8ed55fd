"""A contrast chest CT with an exactly known aortic root, different for each seed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from frame import Assembly, Case, Image, Model, Phantom, Surface
from frame.geometry import affine, random_rotation, rotation, tube_faces
from frame_aortic_root.anatomy import CORONARIES, RAPHE, USUAL_AXES, lower_edge
from frame_aortic_root.aorta.sizing import AortaSections, aorta_measurements
from frame_aortic_root.calcium import Deposits
from frame_aortic_root.lumen import blood
from frame_aortic_root.phantom.aorta import aorta_rings
from frame_aortic_root.phantom.heart import Heart
from frame_aortic_root.phantom.root_shape import RootShape
from frame_aortic_root.phantom.scanner import Scanner
from frame_aortic_root.phantom.scene import Scene, random_field, warp_lattice
from frame_aortic_root.phantom.thorax import Thorax
from frame_aortic_root.phantom.tissues import AIR, Tissues
from frame_aortic_root.phantom.valve import paint_root, paint_stent
from frame_aortic_root.sizing import RootSections

PaintArteries = Callable[[Scene, RootShape, Heart, Tissues], None]

OPTIONAL_LANDMARKS = frozenset(
    [RAPHE, *[f"ostium_{name}" for name in CORONARIES], *[lower_edge(name) for name in CORONARIES]]
)


def chest_phantom(
    seed: int,
    slice_mm: float | None = None,
    size_mm: ArrayLike = (200, 190, 150),
    bicuspid: bool | None = None,
    stent: bool = False,
) -> Phantom:
    """The heart and its surroundings, with slices of 0.4 to 3 mm. What is not given is left to chance."""
    rng = np.random.default_rng([seed, 1])
    scanner = Scanner.random(rng, slice_mm)
    chest = Chest.random(seed, bicuspid=bicuspid)
    if stent:
        paint_stent(chest.scene, chest.root)
    case = chest.scan(scanner, rng, size_mm, rng.normal([5, 15, 5], 6) * np.asarray(size_mm) / (200, 190, 150))
    return chest.phantom(case, scanner)


def empty_scene(rng: np.random.Generator) -> Scene:
    """A scene with the root's frame placed and bent at random, and nothing in it yet."""
    lean = rotation([0, -np.radians(rng.uniform(12, 28)) * (rng.random() < 0.1), 0])  # a horizontal aorta
    axes = lean @ USUAL_AXES @ rotation(np.radians(rng.normal(0, [8, 8, 11])))
    lattice = warp_lattice()
    curvature = rng.normal([0.003, -0.003], 0.007)
    height = lattice[..., 2:]
    bend = np.concatenate([-curvature * height**2 / 2, (lattice[..., :2] @ curvature)[..., None] * height], axis=-1)
    bend[..., :2] -= rng.normal(0, 0.07, 2) * height  # the aorta seldom stands square on its annulus
    bend *= np.exp(-(lattice**2).sum(axis=-1, keepdims=True) / (2 * 38**2))
    warp = bend + rng.uniform(0.6, 1.8) * random_field(rng, 3.5) + rng.uniform(0.05, 0.3) * random_field(rng, 0.8)
    return Scene(affine(axes, rng.normal([10, -60, -150], 40)), warp.astype(np.float32), random_field(rng, 1.3))


def placed(scene: Scene, model: Model) -> Model:
    """A model in a scene's coordinates as it appears in the image."""
    assembly = Assembly.of(model)
    landmarks = dict(zip(model.landmarks, scene.to_world(list(model.landmarks.values())), strict=True))
    return assembly.scatter(replace(model, landmarks=landmarks, pose=scene.pose), scene.to_world(assembly.vertices))


def case_of(image: Image, truth: Model) -> Case:
    return Case(image, truth, absent=OPTIONAL_LANDMARKS - set(truth.landmarks))


@dataclass(frozen=True)
class Chest:
    """One patient, who can be scanned in any way."""

    scene: Scene
    root: RootShape
    truth: Model
    vena_cava: np.ndarray
    aorta: np.ndarray

    @classmethod
    def random(
        cls,
        seed: int,
        aorta_hu: float | None = None,
        arteries: PaintArteries | None = None,
        bicuspid: bool | None = None,
    ) -> Self:
        """`arteries` paints the coronary arteries, in place of the short ones that the root comes with."""
        rng = np.random.default_rng([seed, 0])
        scene, root, hu = empty_scene(rng), RootShape.random(rng, bicuspid), Tissues.random(rng, aorta_hu)
        thorax = Thorax.random(rng, scene.pose[:3, :3].T @ random_rotation(rng, 6))
        cavity = thorax.paint(scene, rng, hu)
        heart = Heart(scene, rng, root, thorax)
        heart.paint(hu, cavity)
        thorax.paint_airways_and_bones(scene, rng, hu, heart.whole)
        model = root.model()
        paint_root(scene, rng, root, model, hu, heart.aorta, arteries and partial(arteries, scene, root, heart, hu))
        rings = scene.to_world(aorta_rings(root, heart.aorta_axis))
        return cls(scene, root, placed(scene, model), scene.to_world(heart.cava_axis), rings)

    def scan(self, scanner: Scanner, rng: np.random.Generator, size_mm: ArrayLike, offset_mm: ArrayLike = 0) -> Case:
        """A box of `size_mm` whose centre lies `offset_mm` from the middle of the root."""
        centre = self.truth.surface("root").vertices.mean(axis=0) + offset_mm
        return case_of(
            scanner.scan(self._draw, rng, centre, size_mm, self.truth.pose[:3, 3], self.vena_cava), self.truth
        )

    def phantom(self, case: Case, scanner: Scanner) -> Phantom:
        """A scan of this chest with its true measurements, and with the aorta as far as it stays in view.

        Calcium is defined by a threshold, so its truth is what this scanner shows without noise, streaks or motion.
        """
        sections, truth = RootSections.of(self.truth), self.truth
        still, wall = replace(scanner, noise_hu=0, streak_hu=0, motion_mm=0), truth.surface("root").vertices
        clean = self.scan(still, np.random.default_rng(0), np.ptp(wall, axis=0) + 10).image
        calcium = Deposits.find(clean, sections, blood(clean, sections)[0], 0).measurements()
        rings, aorta = self.aorta[np.logical_and.accumulate(case.image.contains(self.aorta).all(axis=1))], None
        if len(rings) > 3:
            surface = Surface(rings.reshape(-1, 3), tube_faces(*rings.shape[:2]))
            truth, aorta = truth.with_structures({"aorta": surface}), AortaSections.of(surface)
        return Phantom(
            case.image, truth, case.absent, measurements=sections.measurements() | calcium | aorta_measurements(aorta)
        )

    def _draw(self, grid: np.ndarray, shape: np.ndarray) -> np.ndarray:
        canvas = np.full(shape[::-1], AIR, np.float32)
        self.scene.paint(canvas, grid)
        return canvas
