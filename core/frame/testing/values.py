"""Looking into the inputs and outputs of a stage, whatever they are made of."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from frame.findings import Findings, Measurement
from frame.model import Model
from frame.stages import Offsets
from frame.units import MM_IN

_POINTS_COMPARED = 500


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every array, number and text in `value`, with the way to it. Private fields are caches, and are left out."""
    if is_dataclass(value):
        for own in fields(value):
            if not own.name.startswith("_"):
                yield from leaves(getattr(value, own.name), f"{path}.{own.name}".lstrip("."))
    elif isinstance(value, Mapping | list | tuple):
        for key, own in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(own, f"{path}[{key!r}]")
    elif isinstance(value, np.ndarray | np.generic | int | float | str | None):
        yield path, value


def first_difference(one: Any, other: Any) -> str | None:
    """The way to the first thing in which the two differ at all."""
    own, theirs = dict(leaves(one)), dict(leaves(other))
    for path in own | theirs:
        floats = np.asarray(own.get(path)).dtype.kind == np.asarray(theirs.get(path)).dtype.kind == "f"
        if path not in own or path not in theirs or not np.array_equal(own[path], theirs[path], equal_nan=floats):
            return path or "the value"
    return None


def disagreement(one: Any, other: Any, voxel_mm: float, voxels: float, share: float) -> str | None:
    """How two outputs of a stage differ, if by more than `voxels` in a position or `share` of a quantity."""
    if isinstance(one, Offsets):
        weights = np.maximum(one.confidence * other.confidence, 0) + 1e-9
        gap = np.average(np.abs(one.distances - other.distances), weights=weights)
        allowed = max(voxels * voxel_mm / 2, 2 * share * np.average(np.abs(one.distances), weights=weights))
        return f"offsets differ by {gap:.3g} mm on average, where {allowed:.3g} is allowed" if gap > allowed else None
    if isinstance(one, Findings):
        if set(one.measurements) != set(other.measurements):
            return f"only one of the two measures {min(set(one.measurements) ^ set(other.measurements))}"
        changes = [
            f"{name} goes from {own.rounded()} to {other.measurements[name].rounded()} {own.unit}"
            for name, own in one.measurements.items()
            if not _alike(own, other.measurements[name], voxel_mm, voxels, share)
        ]
        return "; ".join(changes[:4]) or None
    return _model_disagreement(one, other, voxels * voxel_mm)


def _alike(one: Measurement, other: Measurement, voxel_mm: float, voxels: float, share: float) -> bool:
    """A value near zero has no meaningful share, so each unit has a least step too."""
    if one.value is None or other.value is None:
        return one.value is other.value
    length, power = one.unit.rstrip("23"), int(one.unit[-1]) if one.unit.endswith(("2", "3")) else 1
    step = (voxel_mm / MM_IN[length]) ** power if length in MM_IN else {"deg": 5, "%": 5}.get(one.unit, 0)
    return abs(one.value - other.value) <= max(share * abs(one.value), voxels * step, 1e-9)


def _model_disagreement(one: Model, other: Model, allowed_mm: float) -> str | None:
    if set(one.structures) != set(other.structures) or set(one.landmarks) != set(other.landmarks):
        return "the two have different structures or landmarks"
    for name in one.structures:
        gaps = []
        for own, theirs in ((one, other), (other, one)):
            points = own.surface(name).vertices
            gaps += np.abs(
                theirs.surface(name).signed_distance(points[:: len(points) // _POINTS_COMPARED + 1])
            ).tolist()
        if gaps and np.mean(gaps) > allowed_mm:
            return f"'{name}' moves by {np.mean(gaps):.3g} mm on average, where {allowed_mm:.3g} is allowed"
    moves = [float(np.linalg.norm(point - other.landmarks[name])) for name, point in one.landmarks.items()]
    if moves and np.mean(moves) > 3 * allowed_mm:
        return f"the landmarks move by {np.mean(moves):.3g} mm on average, where {3 * allowed_mm:.3g} is allowed"
    return None
