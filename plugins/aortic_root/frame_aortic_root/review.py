"""Reasons why a reader should check a root's figures."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from frame import Context, Image, Measurement
from frame_aortic_root.anatomy import COMMISSURES, HINGES, JUNCTION, RAPHE
from frame_aortic_root.sizing import RootSections

# How far the mesh may leave a hinge from where it was seen.
_HINGE_MM = 2.0
# Probabilities that a landmark lies near where it was seen.
_SURE, _LIKELY = 0.7, 0.5
# Tricuspid valves' sinuses span 120 degrees give or take 10, and their commissures are about as high as each other.
_WIDEST_SINUS_DEGREES, _LOWEST_COMMISSURE = 147.0, 0.55
_SYSTOLE_PERCENT = (10, 45)
# Wide limits for adults, in the measurements' units. A value beyond them is more likely a bad fit.
_PLAUSIBLE = {
    "annulus_area": (220, 900),
    "sinus_diameter": (21, 55),
    "stj_diameter": (18, 50),
    "stj_height": (13, 36),
    "coronary_height_left": (4, 30),
    "coronary_height_right": (5, 32),
    "root_angle": (15, 85),
}


def doubts_of_fit(sections: RootSections, context: Context, least_confidence: float) -> Iterator[str]:
    if "root" not in context.evidence:
        yield "No boundary detector ran on the root, so these are the sizes of the placed template."
        return
    if context.segmentation is None and (confidence := context.evidence["root"].confidence.mean()) < least_confidence:
        yield f"The wall is hard to see (confidence {confidence:.2f}). Check the contours."
    unplaced = [name for name in HINGES if name not in context.landmarks]
    if not context.targets.keys() & set(HINGES):
        if unplaced:
            yield "No detector located the hinges, so the annular plane is the template's. Check the plane."
        else:
            yield "No detector located the commissures or the junction, so their places follow from the wall's shape."
        return
    for name in HINGES:
        seen = context.targets.get(name)
        gap = math.dist(seen.position, sections.model.landmarks[name]) if seen else math.inf
        sure = seen is not None and seen.confidence >= _SURE
        if name in unplaced and (not sure or gap > _HINGE_MM):
            yield f"{name} is doubtful. Check the annular plane."
        elif sure and gap > 3 * _HINGE_MM:
            yield f"{name} was placed {gap:.0f} mm from where the scan shows it. Check its name and position."
    if any(name not in context.targets or context.targets[name].confidence < _LIKELY for name in JUNCTION):
        yield "The sinotubular junction is indistinct, so its height and diameter are doubtful."


def looks_tricuspid(sections: RootSections, context: Context) -> bool:
    """No raphe was seen, and the commissures are three, evenly spread and about level."""
    points = [sections.model.landmarks[name] for name in COMMISSURES]
    angles, heights = np.degrees([sections.sinus.angle_of(point) for point in points]), sections.local(points)[:, 2]
    unseen = context.targets and any(name not in {*context.targets, *context.landmarks} for name in COMMISSURES)
    return not (
        RAPHE in context.targets
        or unseen
        or ((np.roll(angles, -1) - angles) % 360).max() > _WIDEST_SINUS_DEGREES
        or heights.min() < _LOWEST_COMMISSURE * heights.max()
    )


def doubts_of_timing(image: Image) -> Iterator[str]:
    if image.cardiac_phase is None:
        if image.gated is False:
            yield "The scan is not ECG-gated. Sizing is done in systole, when the annulus is largest."
    elif not _SYSTOLE_PERCENT[0] <= image.cardiac_phase <= _SYSTOLE_PERCENT[1]:
        yield (
            f"The scan is diastolic ({image.cardiac_phase:g} % of the cycle). "
            "Sizing is done in systole, when the annulus is largest."
        )


def doubts_of_size(measurements: Mapping[str, Measurement]) -> Iterator[str]:
    for name, (low, high) in _PLAUSIBLE.items():
        one = measurements[name]
        if one.value is not None and not low <= one.value <= high:
            yield f"{name} is outside the usual {low} to {high} {one.unit}. Check the contours."
