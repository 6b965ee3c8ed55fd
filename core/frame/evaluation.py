"""How far a segmentation is from the truth (Palmer 2016, appendix A, with its misprints mended)."""

from pathlib import Path
from typing import Any

import numpy as np

from frame.errors import InputError
from frame.files.segmentations import Segmentation, read_segmentation
from frame.geometry import affine, sample_surface
from frame.image import Image
from frame.labels import label_image
from frame.model import Model
from frame.result import Result
from frame.surface import Surface

DISTANCES = ("surface_mean_mm", "hausdorff_mm", "hd95_mm")
OVERLAPS = ("dice", "area_overlap", "sensitivity", "specificity")
_SAMPLES = 5000
_VOXELS_ACROSS = 200
Scores = dict[str, float | None]


def surface_errors(found: Surface, true: Surface) -> Scores:
    """From points spread evenly over each surface to the other surface, both ways pooled."""
    rng, spread, farthest = np.random.default_rng(0), [], 0.0
    for one, other in ((found, true), (true, found)):
        points = np.vstack([sample_surface(one.vertices, one.faces, _SAMPLES, rng)[0], one.vertices])
        distances = np.abs(other.signed_distance(points))
        spread.append(distances[:_SAMPLES])
        farthest = max(farthest, float(distances.max()))
    return dict(zip(DISTANCES, (float(np.mean(spread)), farthest, float(np.quantile(spread, 0.95))), strict=True))


def overlap(found: np.ndarray, true: np.ndarray) -> Scores:
    """Of two boolean arrays, as fractions; None where the denominator is empty."""
    hits, claimed, there = (int(np.count_nonzero(mask)) for mask in (found & true, found, true))
    union = claimed + there - hits
    ratios = ((2 * hits, claimed + there), (hits, union), (hits, there), (true.size - union, true.size - there))
    return {name: part / whole if whole else None for name, (part, whole) in zip(OVERLAPS, ratios, strict=True)}


def evaluate(
    prediction: str | Path | Result | Model | Segmentation, truth: str | Path | Result | Model | Segmentation
) -> dict[str, Any]:
    """Scores for each of the truth's `structures`, and the error in mm of each of its `landmarks`.

    Each side is a mask, a mesh, a folder of results, a `Result` or a `Model`. Structures are paired by
    name, else by label value. What the prediction lacks has a Dice of 0 and distances of None.
    """
    found, true = _segmentation(prediction), _segmentation(truth)
    if not true.model.structures:
        raise InputError("The truth is empty, so there is nothing to compare with.")
    grid = true.labels or found.labels or _grid_around(found.model, true.model)
    found_mask, true_mask = _mask_on(grid, found), _mask_on(grid, true)
    structures = {}
    for name in true.model.structures:
        partner = _partner(name, true.model, found.model)
        scores: Scores = dict.fromkeys(DISTANCES)
        claimed = np.zeros(true_mask.shape, bool)
        if partner:
            scores = surface_errors(found.model.surface(partner), true.model.surface(name))
            claimed = found_mask == found.model.label(partner)
        structures[name] = scores | overlap(claimed, true_mask == true.model.label(name))
        if not (true.labels or found.labels):  # it would only tell how large a box was drawn
            structures[name]["specificity"] = None
    seen = found.model.landmarks
    landmarks = {
        name: float(np.linalg.norm(seen[name] - point)) if name in seen else None
        for name, point in true.model.named_landmarks().items()
    }
    return {"structures": structures, "landmarks": landmarks}


def _segmentation(source: str | Path | Result | Model | Segmentation) -> Segmentation:
    if isinstance(source, Result):
        return Segmentation(source.model, source.labels)
    if isinstance(source, Model):
        return Segmentation(source)
    return source if isinstance(source, Segmentation) else read_segmentation(Path(source))


def _partner(name: str, true: Model, found: Model) -> str | None:
    if name in found.structures:
        return name
    if len(true.structures) == len(found.structures) == 1:
        return next(iter(found.structures))
    unclaimed = (other for other in found.structures if other not in true.structures)
    return next((other for other in unclaimed if found.label(other) == true.label(name)), None)


def _mask_on(grid: Image, segmentation: Segmentation) -> np.ndarray:
    """Upright, so that masks stored in different orders line up."""
    if segmentation.labels and segmentation.labels.same_grid(grid):
        return segmentation.labels.upright().array
    if not segmentation.model.structures:
        return np.zeros(grid.upright().array.shape, np.uint8)
    return label_image(segmentation.model, grid.upright()).array


def _grid_around(*models: Model) -> Image:
    points = np.vstack([model.surface(name).vertices for model in models for name in model.structures])
    voxel = np.ptp(points, axis=0).max() / _VOXELS_ACROSS
    shape = (np.ptp(points, axis=0) / voxel).astype(int) + 3
    return Image(np.zeros(shape[::-1], np.uint8), affine(voxel, points.min(axis=0) - 0.6 * voxel))
