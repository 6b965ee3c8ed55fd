"""Pose search with two networks, in marginal spaces (Palmer 2016, sections 4.4.1 and 6.3.1-2).

The first finds likely positions on a coarse grid. The second finds the template's anchors around
such a position, which fixes position, orientation and scale, and then looks again from that pose.
"""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from frame.cases import Lesson
from frame.components.pose_search import PoseSearch, anywhere, cube_for, require_intensity, whole_image
from frame.geometry import affine, scale_of, transform
from frame.stages import Context
from frame.template import Template
from frame.weights import Weights

if TYPE_CHECKING:
    from frame.networks.network import Network

_POSITION, _POSE = "cnn_msl.position", "cnn_msl.pose"


class CnnMsl(PoseSearch):
    """Finds the anatomy with a coarse and a fine network, and places the template on it."""

    needs = ("template", _POSITION, _POSE)
    effort = 1.0

    refinements: int = Field(2, ge=0, le=10, description="How often to look again from the pose found.")

    def warm_up(self, weights: Weights) -> None:
        from frame.networks.network import Network

        for name in (_POSITION, _POSE):
            Network.load(weights, name)

    def search(self, template: Template, context: Context) -> tuple[np.ndarray, float]:
        from frame.networks import heatmaps
        from frame.networks.network import Network

        coarse, fine = (Network.load(context.weights, name) for name in (_POSITION, _POSE))
        require_intensity(context.image, fine.design.intensity)
        centre, shape = whole_image(context.image, coarse.design.voxel_mm, 2 ** len(coarse.design.widths))
        output = coarse.look(context.image, centre, context.device, shape)
        tried = []
        for position in transform(output.grid, heatmaps.candidates(output.maps, self.candidates, apart=3).numpy()):
            tried.append(self._settle(fine, template, affine(shift=position) @ template.usual_pose, context))
            if tried[-1][1] >= self.review_below:
                break
        return max(tried, key=lambda attempt: attempt[1])

    def _settle(
        self, network: "Network", template: Template, pose: np.ndarray, context: Context
    ) -> tuple[np.ndarray, float]:
        for _ in range(self.refinements + 1):
            sightings = network.look(context.image, pose, context.device).sightings()
            trust = np.array([sightings[name].confidence for name in template.anchors])
            if trust.mean() < 0.02:
                break
            found = template.pose_of({name: seen.position for name, seen in sightings.items()}, trust)
            if not 0.5 < scale_of(found) < 2:
                return pose, 0.0
            pose = found
        return pose, float(trust.mean())

    def fit(self, lesson: Lesson) -> None:
        from frame.networks.augment import Jitter, View, cut_short
        from frame.networks.lessons import Example
        from frame.networks.network import Design
        from frame.networks.training import train

        template, images = lesson.template, [case.image for case in lesson.cases]

        def draw_position(rng: np.random.Generator, design: Design) -> Example:
            case = lesson.draw(rng)
            centre = lesson.pose_of(case)[:3, 3] if case.truth else None
            at = anywhere(rng, case.image) if centre is None or rng.random() < 0.25 else affine(shift=centre)
            view = View.random(rng, at, design.voxel_mm, design.shape, Jitter(25, 0.3, 0.09, 0.035))
            image = cut_short(rng, case.image) if rng.random() < 0.4 else case.image
            return Example.of(rng, design, view, image, {"centre": centre})

        def draw_pose(rng: np.random.Generator, design: Design) -> Example:
            case = lesson.draw(rng)
            if case.truth is None or rng.random() < 0.12:
                at, jitter = anywhere(rng, case.image) @ template.usual_pose, Jitter(40, 0, 0.1, 0.02)
            else:
                at = lesson.pose_of(case)
                jitter = Jitter(45, 0.14, 0.11, 0.03) if rng.random() < 0.5 else Jitter(16, 0.05, 0.07, 0.03)
            view = View.random(rng, at, design.voxel_mm, design.shape, jitter)
            image = cut_short(rng, case.image) if rng.random() < 0.25 else case.image
            known = case.known_landmarks() if case.truth else dict.fromkeys(design.landmarks)
            return Example.of(rng, design, view, image, known)

        voxel = template.size_mm / 10
        coarse = Design(voxel, cube_for(images, voxel, 48), (16, 32, 48), False, lesson.intensity, ("centre",))
        train(_POSITION, coarse, draw_position, lesson.share(1 / 3), batch=4)
        voxel = template.size_mm / 22
        fine = Design(voxel, cube_for(images, voxel, 56), (32, 48, 64), True, lesson.intensity, tuple(template.anchors))
        train(_POSE, fine, draw_pose, lesson.share(2 / 3), batch=4)
