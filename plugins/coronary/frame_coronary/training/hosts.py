"""Hearts without coronary arteries, into which a new tree is painted for every training example."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch.nn import functional

from frame import Image
from frame.geometry import affine
from frame.nn import resample
from frame_aortic_root.phantom.scanner import Scanner
from frame_aortic_root.phantom.tissues import Tissues
from frame_coronary.phantom.chest import Patient
from frame_coronary.phantom.chest_tree import Epicardium
from frame_coronary.phantom.chest_vessels import Vessels
from frame_coronary.phantom.disease import with_lesions
from frame_coronary.phantom.tree import Branch, Tree

FIRST_SEED = 1_000_000
_BACKGROUND_MM = 0.8


@dataclass(frozen=True, eq=False)
class Host:
    """`aorta` is a signed distance.

    In a real scan, `unknown` marks where its own arteries may be, and `decoys` are points on other things like tubes.
    """

    background: Image
    aorta: Image
    surface: Epicardium
    hu: Tissues
    trees: Sequence[Tree]
    unknown: Image | None = None
    decoys: np.ndarray | None = None

    @classmethod
    def synthetic(cls, number: int) -> Self:
        rng = np.random.default_rng(FIRST_SEED + number)
        patient = Patient.random(FIRST_SEED + number, float(np.exp(rng.uniform(np.log(190), np.log(680)))))
        trees = [patient.tree(rng) for _ in range(3)]
        points = np.vstack([branch.points for tree in trees for branch in tree.branches])
        shape = ((np.ptp(points, axis=0) + 40) / _BACKGROUND_MM).astype(int)
        background = patient.background(affine(_BACKGROUND_MM, points.min(axis=0) - 20), shape)
        if rng.random() < 0.7:
            _add_trabeculae(background, patient, rng)
        compact = Image(background.array.astype(np.int16), background.affine)
        return cls(compact, patient.aorta, patient.grooves.epicardium, patient.hu, trees)

    def vessels(self, rng: np.random.Generator) -> Vessels:
        """One of its trees with another calibre, other sections and other disease."""
        tree, size = self.trees[int(rng.integers(len(self.trees)))], rng.uniform(0.7, 1.2)
        tree = Tree(tuple(_varied(branch, size, rng) for branch in tree.branches))
        tree = with_lesions(tree, rng, int(rng.integers(2, 12)), (20, 92), at_bifurcations=0.25)
        lesions = [replace(one, length_mm=one.length_mm * rng.uniform(0.55, 1.4)) for one in tree.lesions]
        hu = replace(self.hu, fat=self.hu.fat + rng.uniform(0, 70) * (rng.random() < 0.2))
        return Vessels.random(replace(tree, lesions=tuple(lesions)), self.surface, hu, rng)

    def sampled(self, grid: np.ndarray, shape: Sequence[int]) -> np.ndarray:
        return resample(self.background, grid, tuple(int(side) for side in shape), "hounsfield").numpy()

    def scan(
        self, vessels: Vessels, scanner: Scanner, pose: np.ndarray, size_mm: np.ndarray, rng: np.random.Generator
    ) -> Image:
        """A box about the origin of the scanner's frame, which `pose` takes to the patient's."""

        def draw(grid: np.ndarray, shape: np.ndarray) -> np.ndarray:
            canvas = Image(self.sampled(pose @ grid, shape.tolist()), pose @ grid)
            vessels.paint(canvas, self.aorta)
            return canvas.array

        return scanner.scan(draw, rng, np.zeros(3), size_mm, np.zeros(3), rng.normal(0, 30, 3))


def any_scanner(rng: np.random.Generator, finest_mm: float, thick: float) -> Scanner:
    """The share `thick` of them are ungated, with slices over a millimetre."""
    if rng.random() < thick:
        pixel = rng.uniform(0.6, 0.9)
        blur, motion = rng.uniform(0.35, 0.85), 2.2 * rng.random() ** 2
        return Scanner(pixel, 1 + 1.8 * rng.random() ** 1.5, blur, rng.uniform(5, 30), 40 * rng.random() ** 3, motion)
    pixel = finest_mm + (0.8 - finest_mm) * rng.random() ** 2.5
    slices = pixel if rng.random() < 0.5 else rng.uniform(pixel, 1)
    blur = rng.uniform(0.18, 0.6)
    return Scanner(pixel, slices, blur, rng.uniform(5, 48), 40 * rng.random() ** 3, 1.1 * rng.random() ** 3)


def smooth_noise(rng: np.random.Generator, shape: Sequence[int], voxels: float | np.ndarray) -> np.ndarray:
    """Of about unit variance, with a grain of so many `voxels`."""
    knots = torch.from_numpy(rng.standard_normal((np.divide(shape, voxels) + 2).astype(int), dtype=np.float32))
    return 1.8 * functional.interpolate(knots[None, None], tuple(shape), mode="trilinear")[0, 0].numpy()


def _varied(branch: Branch, size: float, rng: np.random.Generator) -> Branch:
    ripple = gaussian_filter(rng.normal(size=len(branch.radii)), rng.uniform(4, 16))
    radii = size * branch.radii * (1 + 0.09 * rng.random() ** 2 * ripple / ripple.std())
    varied = replace(branch, radii=np.maximum(radii, 0.42), aspect=1 + 0.55 * rng.random() ** 2)
    vars(varied)["frames"] = branch.frames
    return varied


def _add_trabeculae(background: Image, patient: Patient, rng: np.random.Generator) -> None:
    """Strands of muscle along the chambers' walls leave channels of blood that look much like arteries."""
    shape = tuple(background.shape.tolist())
    depth = -resample(patient.grooves.epicardium.distance, background.affine, shape, "hounsfield").numpy()
    aorta = resample(patient.aorta, background.affine, shape, "hounsfield").numpy()
    size = background.array.shape
    strands = smooth_noise(rng, size, rng.permutation([2.5, 3, rng.uniform(4, 12)])) + smooth_noise(rng, size, 30)
    share = np.clip(2 * (strands - 0.5 - (depth - 3) / rng.uniform(3, 8)), 0, 1) * (depth > 0) * (aorta > 3)
    background.array[:] -= share * np.maximum(background.array - patient.hu.myocardium, 0)
