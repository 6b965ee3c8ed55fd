"""Pose search with two networks, in marginal spaces (Palmer 2016, sections 4.4.1 and 6.3.1-2).

The first finds likely positions on a coarse grid. The second finds the template's anchors around
such a position, which fixes position, orientation and scale, and then looks again from that pose.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from frame.cases import Case, Lesson
from frame.components.checks import require_hounsfield
from frame.errors import AnatomyError, InputError
from frame.geometry import affine, scale_of, transform
from frame.model import Model
from frame.stages import Context, Initialiser
from frame.template import Template

if TYPE_CHECKING:
    from frame.networks.network import Network

_POSITION, _POSE = "cnn_msl.position", "cnn_msl.pose"
_MAX_COARSE_VOXELS = 2e7


class CnnMsl(Initialiser):
    """Finds the anatomy with a coarse and a fine network, and places the template on it."""

    kinds = ("surface",)
    needs = ("template", _POSITION, _POSE)

    anatomy: str = Field("the anatomy", description="What messages call the thing searched for.")
    candidates: int = Field(3, ge=1, le=20, description="How many coarse positions to try at most.")
    refinements: int = Field(2, ge=0, le=10, description="How often to look again from the pose found.")
    refuse_below: float = Field(0.35, ge=0, le=1, description="The confidence under which nothing was found.")
    review_below: float = Field(0.7, ge=0, le=1, description="The confidence under which the fit is doubtful.")

    def initialise(self, context: Context) -> Model:
        from frame.networks.network import Network

        template = Template.load(context.weights)
        coarse, fine = (Network.load(context.weights, name) for name in (_POSITION, _POSE))
        if fine.design.intensity == "hounsfield":
            require_hounsfield(context.image)
        tried = []
        for position in self._positions(coarse, context):
            tried.append(self._settle(fine, template, affine(shift=position) @ template.usual_pose, context))
            if tried[-1][0] >= self.review_below:
                break
        confidence, pose = max(tried, key=lambda attempt: attempt[0])
        if confidence < self.refuse_below:
            raise AnatomyError(
                f"Could not find {self.anatomy}: it is not in view, or looks unlike the scans that the weights "
                f"were trained on (confidence {confidence:.2f}, where {self.refuse_below} is needed)."
            )
        if confidence < self.review_below:
            context.flag(f"The pose of {self.anatomy} is doubtful (confidence {confidence:.2f}). Check the contours.")
        return template.instance(pose)

    def _positions(self, network: "Network", context: Context) -> np.ndarray:
        from frame.networks import heatmaps

        corners, design = context.image.corners, network.design
        multiple = 2 ** len(design.widths)
        shape = multiple * np.ceil(np.ptp(corners, axis=0) / design.voxel_mm / multiple + 0.5)
        if shape.prod() > _MAX_COARSE_VOXELS:
            size = " x ".join(f"{side:.0f}" for side in np.ptp(corners, axis=0))
            raise InputError(f"The image spans {size} mm, too much to search. Check its voxel size.")
        centre = affine(shift=corners.mean(axis=0))
        output = network.look(context.image, centre, context.device, tuple(int(side) for side in shape))
        return transform(output.grid, heatmaps.candidates(output.maps, self.candidates, apart=3).numpy())

    def _settle(
        self, network: "Network", template: Template, pose: np.ndarray, context: Context
    ) -> tuple[float, np.ndarray]:
        for _ in range(self.refinements + 1):
            sightings = network.look(context.image, pose, context.device).sightings()
            trust = np.array([sightings[name].confidence for name in template.anchors])
            if trust.mean() < 0.02:
                break
            found = template.pose_of({name: seen.position for name, seen in sightings.items()}, trust)
            if not 0.5 < scale_of(found) < 2:
                return 0.0, pose
            pose = found
        return float(trust.mean()), pose

    def fit(self, lesson: Lesson) -> None:
        from frame.networks.augment import Jitter, View, cut_short
        from frame.networks.lessons import Example
        from frame.networks.network import Design
        from frame.networks.training import train

        template = lesson.template
        size = template.size_mm
        coarse = Design(size / 10, (48,) * 3, (16, 32, 48), False, lesson.intensity, ("centre",))
        fine = Design(size / 22, (56,) * 3, (32, 48, 64), True, lesson.intensity, tuple(template.anchors))

        def anywhere(rng: np.random.Generator, case: Case) -> np.ndarray:
            return affine(shift=transform(case.image.affine, rng.random(3) * (case.image.shape - 1)))

        def draw_position(rng: np.random.Generator) -> Example:
            case = lesson.draw(rng)
            centre = template.pose_of(case.truth.landmarks)[:3, 3] if case.truth else None
            at = anywhere(rng, case) if centre is None or rng.random() < 0.25 else affine(shift=centre)
            view = View.random(rng, at, coarse.voxel_mm, coarse.shape, Jitter(25, 0.3, 0.09, 0.035))
            image = cut_short(rng, case.image) if rng.random() < 0.4 else case.image
            return Example.of(rng, coarse, view, image, {"centre": centre})

        def draw_pose(rng: np.random.Generator) -> Example:
            case = lesson.draw(rng)
            if case.truth is None or rng.random() < 0.12:
                at, jitter = anywhere(rng, case) @ template.usual_pose, Jitter(40, 0, 0.1, 0.02)
            else:
                at = template.pose_of(case.truth.landmarks)
                jitter = Jitter(45, 0.14, 0.11, 0.03) if rng.random() < 0.5 else Jitter(16, 0.05, 0.07, 0.03)
            view = View.random(rng, at, fine.voxel_mm, fine.shape, jitter)
            image = cut_short(rng, case.image) if rng.random() < 0.25 else case.image
            known = case.known_landmarks() if case.truth else dict.fromkeys(fine.landmarks)
            return Example.of(rng, fine, view, image, known)

        train(_POSITION, coarse, draw_position, replace(lesson, steps=lesson.steps // 2), batch=4)
        train(_POSE, fine, draw_pose, lesson, batch=4)
