"""Real scans as hosts: synthetic trees are grown on their hearts, and their own arteries are left out of the loss."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

import frame
from frame import Context, Image
from frame.geometry import affine, transform, unit, vesselness
from frame.nn import resample
from frame_aortic_root.phantom.tissues import Tissues
from frame_coronary.phantom.chest_tree import Epicardium, with_side_branches
from frame_coronary.phantom.chest_vessels import Vessels
from frame_coronary.phantom.free_tree import winding
from frame_coronary.phantom.tree import Tree
from frame_coronary.root import find_root
from frame_coronary.segmentation.origin import Origin
from frame_coronary.training.hosts import FIRST_SEED, Host

SCANS = ("lidc-0004", "r01-001.nii.gz", "lidc-0001.nii.gz", "lidc-0003.nii.gz")
# The middle of the heart from the annulus, and the half sides of a box that holds it, in LPS mm.
_HEART_AT, _HEART_MM = np.array([12, -2, -14]), np.array([95, 85, 80])
_FAT_HU, _LUNG_HU = -25, -450


def real_host(data: Path, scan: str) -> Host:
    rng = np.random.default_rng(2 * FIRST_SEED + SCANS.index(scan))
    image = frame.read_image(data / "chest-ct" / scan)
    origin = Origin.of(find_root(Context(image)), image)
    middle = origin.root.annulus_centre + _HEART_AT
    box = image.upright().around([middle - _HEART_MM, middle + _HEART_MM])
    box = Image(np.ascontiguousarray(box.array), box.affine)
    grid = affine(1.0, middle - _HEART_MM)
    values = ndimage.gaussian_filter(resample(box, grid, tuple(2 * _HEART_MM), "hounsfield").numpy(), 0.7)
    points = transform(grid, np.moveaxis(np.indices(values.shape)[::-1], 0, -1))
    near = np.linalg.norm((points - middle) / _HEART_MM, axis=-1) < 1

    bulk = _grown(~_grown(values < 10, 5), 5)
    height = ndimage.distance_transform_edt(~bulk) - ndimage.distance_transform_edt(bulk)
    surface = Epicardium(Image(ndimage.gaussian_filter(height, 1.5).astype(np.float32), grid))
    lung = ~_grown(~_grown(values < _LUNG_HU, 6), 7)
    fat = (values < _FAT_HU) & ~_grown(lung, 2)
    close = np.linalg.norm((points - middle) / _HEART_MM, axis=-1) < 0.75
    pools = ~_grown(~close | (values < 0.6 * origin.blood_hu), 5)
    heart = _grown(pools, 21) | (np.linalg.norm(points - origin.root.annulus_centre, axis=-1) < 58)
    heart &= near & ~_grown(_bones(values, origin.blood_hu), 5)
    tubular = vesselness(values.clip(-110, origin.blood_hu), 1.0, (1.0, 1.7), contrast=25)
    pools = _grown(pools, 5)
    unknown = _grown((tubular > 0.14) & heart & _grown(values < _FAT_HU, 4) & ~lung & ~pools, 2) & ~lung & ~pools
    decoys = points[(tubular > 0.25) & ~unknown & (values > 60)][::3]

    aorta = Image(origin.height(points[::2, ::2, ::2]).astype(np.float32), grid @ affine(2.0))
    habitat = fat & close & heart & (np.abs(height - 2) < 2.5)
    hu = replace(Tissues.random(rng, origin.blood_hu), fat=float(np.median(values[fat & near])))
    trees = [_tree(surface, Image(habitat.view(np.uint8), grid), rng) for _ in range(12)]
    return Host(box, aorta, surface, hu, trees, Image(unknown.view(np.uint8), grid), decoys)


def blend(host: Host, vessels: Vessels, grid: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """The vessels are as blurred as the scan around them, and take on its noise."""
    real = host.sampled(grid, [side] * 3)
    calm = ndimage.uniform_filter(real, 3)
    painted = Image(calm.copy(), grid)
    vessels.paint(painted, host.aorta)
    pixel, _, slices = host.background.spacing
    blur = np.hypot([0.45 * slices, 0.6 * pixel, 0.6 * pixel], 0.7 * rng.random(3) ** 2)
    return real + ndimage.gaussian_filter(painted.array - calm, blur / painted.spacing[::-1], truncate=2.5)


def _grown(mask: np.ndarray, mm: float) -> np.ndarray:
    return ndimage.distance_transform_edt(~mask) <= mm


def _bones(values: np.ndarray, blood_hu: float) -> np.ndarray:
    """With all else that is much denser than blood and larger than a plaque."""
    pieces = ndimage.label(values > blood_hu + 90)[0]
    return (np.bincount(pieces.ravel()) > 300)[pieces] & (pieces > 0)


def _tree(surface: Epicardium, habitat: Image, rng: np.random.Generator) -> Tree:
    """Of several random courses, each artery takes the one that keeps best to the fat around the heart."""
    starts = habitat.position(np.argwhere(habitat.array)[:, ::-1])

    def course(start: np.ndarray | None = None) -> np.ndarray:
        tried = []
        for at in rng.choice(starts, 12) if start is None else [start] * 6:
            heading = unit(np.cross(surface.at(at)[1], rng.normal(size=3)))
            tried.append(surface.wander(at, heading, rng.uniform(60, 100), rng))
        return winding(max(tried, key=lambda marks: habitat.sample(marks, 0).mean()), rng)

    first = course()
    return with_side_branches(surface, [first, course(), course(first[40])], [None, None, 0], [0, 0, 40], rng)
