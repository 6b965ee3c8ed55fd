"""Painting a coronary tree into a scan, with its fat, wall, plaque and the veins beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import cKDTree

from frame import Image
from frame.geometry import unit
from frame_aortic_root.phantom.tissues import BLOOD, Tissues
from frame_coronary.phantom.chest_tree import Epicardium
from frame_coronary.phantom.paint import signed_distance
from frame_coronary.phantom.tree import STEP_MM, Branch, Lesion, Tree


@dataclass(frozen=True, eq=False)
class Layer:
    """Tubes with a value in HU for each, or for each of their points."""

    tubes: Sequence[Branch]
    values: Sequence[float | np.ndarray]

    @cached_property
    def _lookup(self) -> tuple[cKDTree, np.ndarray]:
        values = [
            np.broadcast_to(own, len(tube.points))[::4] for tube, own in zip(self.tubes, self.values, strict=True)
        ]
        return cKDTree(np.vstack([tube.points[::4] for tube in self.tubes])), np.concatenate(values)

    def at(self, points: np.ndarray) -> np.ndarray:
        tree, values = self._lookup
        return values[tree.query(points, eps=0.5)[1]]


@dataclass(frozen=True, eq=False)
class Vessels:
    """All that runs on the heart's surface. `bed` is the room that it takes from the lung and the chambers."""

    tree: Tree
    veins: Layer
    bed: Sequence[Branch]
    layers: Sequence[Layer]
    hu: Tissues

    @classmethod
    def random(cls, tree: Tree, surface: Epicardium, hu: Tissues, rng: np.random.Generator) -> Self:
        veins = _veins(tree, surface, hu, rng)
        walls, calcium = _walls(tree, hu, rng)
        bed = [_widened(tube, rng.uniform(0.5, 2.5)) for tube in (*walls.tubes, *veins.tubes)]
        return cls(tree, veins, bed, [veins, walls, calcium, Layer(tree.lumen, _fading(tree, hu, rng))], hu)

    def paint(self, canvas: Image, aorta: Image) -> None:
        """Over float32 voxels, but for those inside the `aorta`, which is given as a signed distance."""
        voxels = canvas.array.reshape(-1)
        where, points, share = _cover(self.bed, canvas)
        share *= np.clip(_height(aorta, points) - 0.7, 0, 1)
        voxels[where] += share * (voxels[where].clip(self.hu.fat, self.hu.myocardium) - voxels[where])
        for layer in self.layers:
            where, points, share = _cover(layer.tubes, canvas)
            if len(where):
                margin = -1.5 if layer is self.layers[-1] else 0.0
                share *= np.clip(2 * (_height(aorta, points) - margin), 0, 1)
                voxels[where] += share * (layer.at(points) - voxels[where])


def within(tubes: Sequence[Branch], image: Image, reach_mm: float = 7.0) -> list[Branch]:
    """The tubes that may reach into an image."""
    low, high = image.corners.min(axis=0) - reach_mm, image.corners.max(axis=0) + reach_mm
    return [tube for tube in tubes if ((tube.points[::8] > low) & (tube.points[::8] < high)).all(axis=1).any()]


def _height(field: Image, points: np.ndarray) -> np.ndarray:
    return map_coordinates(field.array, field.index(points).T[::-1], order=1, mode="nearest")


def _cover(tubes: Sequence[Branch], canvas: Image) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The voxels that the tubes touch, their positions, and the share of each that they fill."""
    width = float(np.cbrt(canvas.spacing.prod()))
    distance = signed_distance(within(tubes, canvas), canvas, width).array.reshape(-1)
    where = np.flatnonzero(distance < width / 2)
    points = canvas.position(np.column_stack(np.unravel_index(where, canvas.array.shape)[::-1]))
    # The last term takes back the area that a ramp adds around a tube about a millimetre in radius.
    return where, points, np.clip(0.5 - distance[where] / width - width / 24, 0, 1)


def _widened(tube: Branch, by_mm: float | np.ndarray) -> Branch:
    wider = replace(tube, radii=tube.radii + by_mm)
    vars(wider)["frames"] = tube.frames
    return wider


def _fading(tree: Tree, hu: Tissues, rng: np.random.Generator) -> list[np.ndarray]:
    """Contrast falls with the distance from the ostium."""
    starts: list[float] = []
    for number, branch in enumerate(tree.branches):
        starts.append(0.0 if branch.parent is None else starts[branch.parent] + tree.origin_mm(number))
    boost, rate = (hu.aorta - BLOOD) * rng.uniform(0.9, 1.05), rng.uniform(0, 0.0025)
    return [BLOOD + boost * np.exp(-rate * (at + one.along)) for at, one in zip(starts, tree.branches, strict=True)]


def _walls(tree: Tree, hu: Tissues, rng: np.random.Generator) -> tuple[Layer, Layer]:
    """The wall, which plaque fills inwards and swells outwards, and the calcium in it."""
    walls, values, deposits = [], [], []
    thickness = rng.uniform(0.05, 0.3)
    for number, branch in enumerate(tree.branches):
        swelling, value = thickness * branch.radii, np.full(len(branch.points), hu.wall)
        lesions = [lesion for lesion in tree.lesions if lesion.branch == number]
        # Much plaque narrows nothing.
        for at in rng.uniform(0, 0.6 * branch.along[-1], rng.poisson(0.35 * branch.radii[0])):
            lesions.append(Lesion(number, at, rng.uniform(4, 16), 0, 1, rng.uniform(0, 7), rng.random() ** 0.5 - 0.3))
        for lesion in lesions:
            bump = replace(lesion, stenosis=100).narrowing(branch.along)
            swelling = swelling + bump * rng.uniform(0, 0.4) * branch.radii
            value[bump > 0.05] = rng.uniform(10, min(140, 0.45 * hu.aorta))
            deposits += _deposits(branch, lesion, rng)
        walls.append(_widened(branch, swelling))
        values.append(value)
    dense = max(hu.aorta, 300) + rng.uniform(150, 900, len(deposits))
    return Layer(walls, values), Layer(deposits, dense.tolist())


def _deposits(branch: Branch, lesion: Lesion, rng: np.random.Generator) -> list[Branch]:
    """Calcium lies on the side that the lumen has left. The lumen is painted over it."""
    deposits = []
    for _ in range(int(np.ceil(4 * lesion.calcified))):
        middle, reach = rng.normal(lesion.at_mm, lesion.length_mm / 8), rng.uniform(0.4, 0.3 * lesion.length_mm)
        own = np.flatnonzero(np.abs(branch.along - middle) < reach)[::2]
        if len(own) > 1:
            angle = lesion.angle + np.pi + rng.normal(0, 1.6 - lesion.eccentricity)
            side = branch.frames[own, :, :2] @ [np.cos(angle), np.sin(angle)]
            size = rng.uniform(0.35, 0.4 + 0.35 * branch.radii[own].mean())
            offset = branch.radii[own] * (1 - lesion.narrowing(branch.along[own]) / 2) + rng.uniform(0.2, 0.9) * size
            deposits.append(Branch(branch.points[own] + offset[:, None] * side, np.full(len(own), size)))
    return deposits


def _veins(tree: Tree, surface: Epicardium, hu: Tissues, rng: np.random.Generator) -> Layer:
    """Some keep an artery company and touch it on their way; the others wander, and cross the arteries."""
    veins = []
    for number, artery in enumerate(tree.branches):
        first = int(rng.uniform(25 if artery.parent is None else 8, 45) / STEP_MM)
        own = np.arange(first, min(first + int(rng.uniform(30, 100) / STEP_MM), len(artery.points)), 16)
        if len(own) > 3 and rng.random() < (0.8 if number < 3 else 0.3):
            radii = rng.uniform(0.7, 1.5) * artery.radii[own]
            gap = np.interp(own, np.linspace(own[0], own[-1], 4), rng.permutation([rng.uniform(-0.1, 0.5), 1, 3, 5]))
            outward = np.array([surface.at(point)[1] for point in artery.points[own]])
            aside = unit(np.cross(outward, artery.frames[own, :, 2])) * rng.choice([-1, 1])
            course = artery.points[own] + (artery.radii[own] + radii + gap)[:, None] * unit(aside + 0.2 * outward)
            veins.append(Branch.through(_smoothed(course), radii))
    for _ in range(rng.integers(2, 6)):
        artery = tree.branches[rng.integers(len(tree.branches))]
        start = artery.points[rng.integers(len(artery.points) // 3, len(artery.points))] + rng.normal(0, 5, 3)
        course = surface.wander(start, unit(rng.normal(size=3)), rng.uniform(30, 70), rng)[2:]
        veins.append(Branch.through(course, np.linspace(rng.uniform(0.8, 2.4), 0.6, len(course))))
    filling = rng.uniform(0.08, 0.55) if rng.random() < 0.8 else rng.uniform(0.55, 0.8)
    veins = [_clear_of(vein, tree, surface) for vein in veins]
    return Layer(veins, (BLOOD + (hu.aorta - BLOOD) * filling * rng.uniform(0.8, 1.1, len(veins))).tolist())


def _smoothed(course: np.ndarray) -> np.ndarray:
    return np.vstack([course[0], (course[:-2] + 2 * course[1:-1] + course[2:]) / 4, course[-1]])


def _clear_of(vein: Branch, tree: Tree, surface: Epicardium) -> Branch:
    """Lifted over the arteries that it would run through, until it only touches them."""
    points, radii = vein.points[::8].copy(), vein.radii[::8]
    arteries = cKDTree(np.vstack([branch.points[::2] for branch in tree.branches]))
    widths = np.concatenate([branch.radii[::2] for branch in tree.branches])
    for _ in range(6):
        distance, nearest = arteries.query(points)
        overlap = np.maximum(widths[nearest] + radii - distance - 0.1, 0)
        if not overlap.any():
            break
        away = unit(points - arteries.data[nearest]) + 0.7 * surface.at(points[overlap.argmax()])[1]
        push = overlap[:, None] * unit(away)
        points += 1.3 * _smoothed(_smoothed(push))
    return Branch.through(points, radii)
