"""How far a segmentation is from the truth (Palmer 2016, appendix A, with its misprints mended)."""

from pathlib import Path
from typing import Any

import numpy as np

from frame.errors import InputError
from frame.files.microscopy import describe_microscopy, is_microscopy
from frame.files.segmentations import Segmentation, labelled_slices, read_segmentation
from frame.geometry import affine, sample_surface
from frame.image import Image
from frame.labels import label_image
from frame.model import Model
from frame.result import Result
from frame.surface import Surface
from frame.units import MM_IN, LengthUnit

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
    prediction: str | Path | Result | Model | Segmentation,
    truth: str | Path | Result | Model | Segmentation,
    *,
    unit: LengthUnit | None = None,
) -> dict[str, Any]:
    """Scores for each of the truth's `structures`, and the error of each of its `landmarks`.

    Each side is a mask, a mesh, a folder of results, a `Result` or a `Model`. Structures are paired by
    name, else by label value. What the prediction lacks has a Dice of 0 and distances of None. Lengths are in
    `unit`, which their names end in; by default microns if either side is from a microscope.

    A nested structure's overlap is of all that it encloses. A truth with labels on only some slices is compared
    on those. Against a mask of either kind, distances go one way: from the labels' edges to the predicted surface.
    """
    found = _segmentation(prediction)
    true = _segmentation(truth, found)
    if not true.names:
        raise InputError("The truth is empty, so there is nothing to compare with.")
    if found.slices:
        raise InputError("The prediction has labels on only some slices. Give it as the truth.")
    unit = unit or ("um" if "um" in (found.unit, true.unit) else "mm")
    nested = found.model.nested or true.model.nested
    grid = true.labels or found.labels or _grid_around(found.model, true.model)
    masks = [_mask_on(grid, side) for side in (found, true)]
    slices = labelled_slices(grid.upright()) if true.slices else None
    structures = {}
    for name in true.names:
        partner = _partner(name, true, found)
        there = _region(masks[1], true.model, name, nested)
        claimed = _region(masks[0], found.model, partner, nested) if partner else np.zeros_like(there)
        scores: Scores = dict.fromkeys(DISTANCES)
        if partner and (not true.model.structures or (nested and not true.meshed and not true.model.nested)):
            scores = _edge_errors(found.model.surface(partner), Image(there, grid.upright().affine), slices)
        elif partner and nested and not found.meshed and not found.model.nested:
            scores = _edge_errors(true.model.surface(name), Image(claimed, grid.upright().affine), None)
        elif partner:
            scores = surface_errors(found.model.surface(partner), true.model.surface(name))
        if slices:
            claimed, there = (np.take(mask, slices[1], slices[0]) for mask in (claimed, there))
        lengths = {f"{key.removesuffix('mm')}{unit}": mm and mm / MM_IN[unit] for key, mm in scores.items()}
        structures[name] = lengths | overlap(claimed, there)
        if not (true.labels or found.labels):  # it would only tell how large a box was drawn
            structures[name]["specificity"] = None
    seen = found.model.landmarks
    landmarks = {
        name: float(np.linalg.norm(seen[name] - point)) / MM_IN[unit] if name in seen else None
        for name, point in true.model.named_landmarks().items()
    }
    return {"structures": structures, "landmarks": landmarks, "length_unit": unit}


def _region(mask: np.ndarray, model: Model, name: str, nested: bool) -> np.ndarray:
    value = model.label(name)
    return (mask > 0) & (mask <= value) if nested else mask == value


def _edge_errors(surface: Surface, region: Image, slices: tuple[int, np.ndarray] | None) -> Scores:
    """From the faces between a region's voxels and their neighbours, which a mask places to half a voxel."""
    axes = [axis for axis in range(3) if not slices or axis != slices[0]]
    index = np.vstack([np.argwhere(np.diff(region.array, axis=axis)) + 0.5 * np.eye(3)[axis] for axis in axes])
    if not len(index):
        return dict.fromkeys(DISTANCES)
    chosen = np.random.default_rng(0).permutation(len(index))[: 4 * _SAMPLES]
    gaps = np.abs(surface.signed_distance(region.position(index[chosen, ::-1])))
    return dict(zip(DISTANCES, map(float, (gaps.mean(), gaps.max(), np.quantile(gaps, 0.95))), strict=True))


def _segmentation(
    source: str | Path | Result | Model | Segmentation, other: Segmentation | None = None
) -> Segmentation:
    """A mask that was drawn on the `other` side's grid need not state its voxel size."""
    if isinstance(source, Result):
        return Segmentation(source.model, source.labels, unit=source.length_unit)
    if isinstance(source, Model):
        return Segmentation(source)
    if isinstance(source, Segmentation):
        return source
    path, spacing = Path(source), None
    if other and other.labels and path.exists() and is_microscopy(path):
        first = describe_microscopy(path)[0]
        if None in first["spacing_um"] and first["size"] == other.labels.shape.tolist():
            spacing = other.labels.spacing
    return read_segmentation(path, spacing=spacing, unit=other.unit if other else "mm")


def _partner(name: str, true: Segmentation, found: Segmentation) -> str | None:
    if name in found.names:
        return name
    if len(true.names) == len(found.names) == 1:
        return found.names[0]
    value = true.model.label(name)
    return next((one for one in found.names if one not in true.names and found.model.label(one) == value), None)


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
