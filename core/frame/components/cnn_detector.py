"""Boundary detection with a U-Net that predicts signed distances (after Palmer 2016, section 6.3.3)."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from frame.cases import Lesson
from frame.components.pose_search import require_intensity
from frame.errors import unknown
from frame.geometry import scale_of, transform
from frame.model import Boundary
from frame.stages import BoundaryDetector, Context, Offsets, Target
from frame.weights import Weights

if TYPE_CHECKING:
    from frame.networks.network import Output

# The expected error, in the network's output voxels, at which confidence has fallen to a half.
_HALF_CONFIDENCE_ERROR = 0.35
# How probable a landmark must be. A hidden one reaches no result, so a hint of it is passed on.
_PRESENT, _HINTED = 0.5, 0.1


class CnnDetector(BoundaryDetector):
    """Finds where a network's signed distance crosses zero. It also locates landmarks.

    The network looks once a run, at a crop in the template's frame.
    """

    needs = ("cnn",)
    effort = 6.0

    search_mm: float = Field(4.0, gt=0, le=500, description="How far to look to either side of the boundary.")
    voxels_across: int = Field(27, ge=8, le=128, description="In training: output voxels across the template.")
    margin: float = Field(0.2, ge=0, le=1, description="In training: room around the template, in template sizes.")

    def warm_up(self, weights: Weights) -> None:
        from frame.networks.network import Network

        Network.load(weights, "cnn")

    def detect(self, boundary: Boundary, context: Context) -> Offsets:
        from frame.networks.network import part_name

        output = _look(boundary.pose, context)
        voxel = scale_of(output.grid)
        steps = np.linspace(-self.search_mm, self.search_mm, 2 * int(np.ceil(self.search_mm / voxel)) + 3)
        offsets, confidence = np.zeros(len(boundary.points)), np.zeros(len(boundary.points))
        for number in np.unique(boundary.parts):
            name = part_name(boundary.structure, number)
            if name not in output.design.parts:
                raise unknown("structure for the cnn weights", name, output.design.parts)
            distance, log_error = output.distance(name)
            own = boundary.parts == number
            points, normals = boundary.points[own], boundary.normals[own]
            found, crossed = _nearest_zero(
                steps, voxel * distance.sample(points[:, None] + steps[:, None] * normals[:, None])
            )
            reached = points + found[:, None] * normals
            error = np.exp(log_error.sample(reached, fill=10))
            sure = np.where(crossed, 1, 0.3) / (1 + (error / _HALF_CONFIDENCE_ERROR) ** 2)
            offsets[own], confidence[own] = found, sure * context.image.contains(reached)
        return Offsets(offsets, confidence)

    def locate(self, pose: np.ndarray, context: Context) -> Mapping[str, Target]:
        sightings = context.cached(("cnn landmarks", pose.tobytes()), _look(pose, context).sightings)
        return {
            name: Target(seen.position, seen.confidence)
            for name, seen in sightings.items()
            if seen.presence > (_HINTED if name.startswith("_") else _PRESENT)
        }

    def fit(self, lesson: Lesson) -> None:
        from frame.networks.augment import Jitter, View, cut_short
        from frame.networks.lessons import Example, Probes
        from frame.networks.network import Design, part_name
        from frame.networks.training import train

        template, voxel = lesson.template, lesson.template.size_mm / self.voxels_across / 2
        places = usual_places(lesson)
        parts = [
            part_name(name, number)
            for name in template.mean.structures
            for number in np.unique(template.mean.boundary(name).parts)
        ]
        extent = np.ptp(template.assembly.vertices, axis=0) + 2 * self.margin * template.size_mm
        shape = tuple(16 * int(np.ceil(side / voxel / 16)) for side in extent)
        fresh = Design(
            voxel,
            shape,
            (32, 48, 64, 96),
            True,
            lesson.intensity,
            tuple(places),
            tuple(parts),
            tuple(x for place in places.values() for x in place),
        )
        probes = cache(lambda case, design: Probes.around(case, design, np.random.default_rng(lesson.seed)))

        def draw(rng: np.random.Generator, design: Design) -> Example:
            case = lesson.draw(rng, labelled=True)
            view = View.random(rng, lesson.pose_of(case), design.voxel_mm, design.shape, Jitter(14, 0.06, 0.045, 0.022))
            image = cut_short(rng, case.image) if rng.random() < 0.05 else case.image
            return Example.of(rng, design, view, image, case.known_landmarks(), probes(case, design))

        train("cnn", fresh, draw, lesson, batch=2)


def usual_places(lesson: Lesson) -> dict[str, list[float]]:
    """Each landmark's mean position in the template's frame."""
    seen = defaultdict(list)
    for case in lesson.cases:
        if case.truth:
            to_template = np.linalg.inv(lesson.pose_of(case))
            for name, point in case.truth.landmarks.items():
                seen[name].append(transform(to_template, point))
    return {name: np.mean(seen[name], axis=0).round(2).tolist() for name in sorted(seen)}


def _look(pose: np.ndarray, context: Context) -> "Output":
    from frame.networks.network import Network

    network = Network.load(context.weights, "cnn")
    require_intensity(context.image, network.design.intensity)
    return context.cached(("cnn", pose.tobytes()), lambda: network.look(context.image, pose, context.device))


def _nearest_zero(steps: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the rising zero crossing nearest the middle, and whether it has one.

    A row without one gets the step that the distance in its middle suggests.
    """
    before, after = distances[:, :-1], distances[:, 1:]
    rising = (before <= 0) & (after > 0)
    crossings = np.where(rising, steps[:-1] + np.diff(steps) * before / np.where(rising, before - after, 1), np.inf)
    nearest = np.take_along_axis(crossings, np.abs(crossings).argmin(axis=1)[:, None], axis=1)[:, 0]
    suggested = np.clip(-np.nan_to_num(distances[:, len(steps) // 2]), steps[0], steps[-1])
    crossed = np.isfinite(nearest)
    return np.where(crossed, nearest, suggested), crossed
