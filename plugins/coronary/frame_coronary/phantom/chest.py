"""A CT angiogram of the heart with exactly known coronary trees, different for each seed."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from frame import Image, LevelSet, Model, Phantom
from frame.geometry import affine, centred_grid, unit
from frame_aortic_root.anatomy import CORONARIES
from frame_aortic_root.phantom.chest import Chest
from frame_aortic_root.phantom.heart import Heart
from frame_aortic_root.phantom.root_shape import Ostium, RootShape
from frame_aortic_root.phantom.scanner import Scanner
from frame_aortic_root.phantom.tissues import AIR, Tissues
from frame_coronary.phantom.chest_tree import Grooves, heart_tree
from frame_coronary.phantom.chest_vessels import Vessels
from frame_coronary.phantom.disease import with_lesions
from frame_coronary.phantom.paint import grid_around, signed_distance
from frame_coronary.phantom.tree import Tree

_FIELD_MM, _FIELD_VOXELS = 2.0, 88
_TRUTH_MM = 0.25


@dataclass(frozen=True, eq=False)
class Patient:
    """A chest without coronary arteries, and what is needed to grow them on its heart."""

    chest: Chest
    hu: Tissues
    grooves: Grooves
    necks: np.ndarray
    apex: np.ndarray

    @classmethod
    def random(cls, seed: int, aorta_hu: float) -> Self:
        handed: list[Any] = []
        chest = Chest.random(seed, aorta_hu, lambda *parts: handed.extend(parts))
        scene, root, heart, hu = handed
        apex = scene.to_world(heart.ventricle_centre + (44 + heart.muscle_mm) * heart.long_axis)
        necks = scene.to_world([_neck(root, side) for side in CORONARIES])
        middle = 0.65 * scene.pose[:3, 3] + 0.35 * apex
        grid = affine(shift=middle) @ centred_grid(_FIELD_MM, (_FIELD_VOXELS,) * 3)
        fields = {
            name: Image(scene.distances(shape, grid, (_FIELD_VOXELS,) * 3) - np.float32(wall), grid)
            for name, (shape, wall) in _chambers(heart).items()
        }
        # The ventricle's muscle ends at the plane of the valves.
        x, y, z = (np.linalg.inv(scene.pose) @ grid)[2, :3, None] * np.arange(_FIELD_VOXELS)
        level = (np.linalg.inv(scene.pose) @ grid)[2, 3] + z[:, None, None] + y[:, None] + x
        np.maximum(fields["left ventricle"].array, level, out=fields["left ventricle"].array)
        return cls(chest, hu, Grooves(fields), necks, apex)

    @property
    def aorta(self) -> Image:
        return self.grooves.chambers["aorta"]

    def tree(self, rng: np.random.Generator) -> Tree:
        """Grown again if its circumflex soon runs into another artery."""
        for _ in range(4):
            tree = heart_tree(self.grooves, self.necks, self.apex, rng)
            if tree.branches[2].along[-1] > 30:
                break
        return tree

    def background(self, grid: np.ndarray, shape: np.ndarray) -> Image:
        canvas = np.full(shape[::-1], AIR, np.float32)
        self.chest.scene.paint(canvas, grid)
        return Image(canvas, grid)

    def scan(self, vessels: Vessels, scanner: Scanner, rng: np.random.Generator, size_mm: Any = None) -> Image:
        """Of the trees and the root with some room around them, unless `size_mm` is given."""

        def draw(grid: np.ndarray, shape: np.ndarray) -> np.ndarray:
            canvas = self.background(grid, shape)
            vessels.paint(canvas, self.aorta)
            return canvas.array

        root = self.chest.truth.surface("root").vertices
        points = np.vstack([root, *(branch.points for branch in vessels.tree.branches)])
        centre = (points.min(axis=0) + points.max(axis=0)) / 2 + [0, 0, 6]
        size = np.ptp(points, axis=0) + np.array([40, 40, 32]) if size_mm is None else size_mm
        return scanner.scan(draw, rng, centre, size, self.chest.truth.pose[:3, 3], self.chest.vena_cava)

    def truth(self, tree: Tree) -> Model:
        """The lumen ends at the aorta's wall."""
        field = signed_distance(tree.lumen, grid_around(tree.lumen, _TRUTH_MM), 4 * _TRUTH_MM)
        for ostium in self.necks[:, 0]:
            box = field.around(ostium, 7 / _TRUTH_MM)
            points = box.position(np.moveaxis(np.indices(box.array.shape)[::-1], 0, -1))
            np.maximum(box.array, -self.aorta.sample(points, fill=9), out=box.array)
        ostia = {f"ostium_{side}": neck[0] for side, neck in zip(CORONARIES, self.necks, strict=True)}
        return Model({"lumen": LevelSet.of(field).surface()}, ostia)


def angiography(rng: np.random.Generator, voxel_mm: float = 0.4) -> Scanner:
    """A gated scan with cubic voxels."""
    blur = rng.uniform(0.25, 0.45) * (voxel_mm / 0.4) ** 0.5
    return Scanner(voxel_mm, voxel_mm, blur, rng.uniform(15, 40), 25 * rng.random() ** 3, 0.8 * rng.random() ** 2)


def coronary_case(seed: int) -> tuple[Patient, Vessels]:
    rng = np.random.default_rng([seed, 2])
    patient = Patient.random(seed, rng.uniform(300, 560))
    tree = with_lesions(patient.tree(rng), rng, int(rng.integers(1, 6)), (30, 85), at_bifurcations=0.25)
    return patient, Vessels.random(tree, patient.grooves.epicardium, patient.hu, rng)


def coronary_phantom(seed: int, voxel_mm: float = 0.4, slice_mm: float | None = None, size_mm: Any = None) -> Phantom:
    """The heart with one to five lesions, in voxels of `voxel_mm`, or in thicker slices if `slice_mm` is given."""
    rng = np.random.default_rng([seed, 3])
    patient, vessels = coronary_case(seed)
    scanner, tree = replace(angiography(rng, voxel_mm), slice_mm=slice_mm or voxel_mm), vessels.tree
    return Phantom(
        patient.scan(vessels, scanner, rng, size_mm),
        patient.truth(tree),
        measurements=tree.measurements(),
        meshes={"centrelines": tree.centrelines()},
        tables={"lesions": tree.lesion_rows()},
    )


def _neck(root: RootShape, side: str) -> np.ndarray:
    """The ostium, and a point 4 mm out of it."""
    usual = Ostium(root.knot_angles[1 if side == "left" else 5], 0.75 * root.junction_height, 2.0)
    ostium = root.ostia.get(side, usual)
    mouth = root.on_wall(ostium.angle, ostium.height)
    return np.array([mouth, mouth + 4 * unit(mouth * [1, 1, 0])])


def _chambers(heart: Heart) -> dict[str, tuple[int, float]]:
    """Each one's shape, and the thickness of its wall."""
    return {
        "aorta": (heart.aorta, 0.0),
        "left ventricle": (heart.left_ventricle, heart.muscle_mm),
        "right ventricle": (heart.right_ventricle, 2.5),
        "left atrium": (heart.left_atrium, 1.0),
        "right atrium": (heart.right_atrium, 1.0),
        "trunk": (heart.trunk, 1.0),
    }
