"""The detector of the pipeline `lymphatic`."""

import numpy as np
from pydantic import Field

from frame import Boundary, BoundaryDetector, Context, Lesson, Offsets, Weights
from frame_lymphatic.network.strips import unit_for, unroll
from frame_lymphatic.rings import as_rings, mean_radius
from frame_lymphatic.tracking.tracker import stack_of

NAME = "wall_cnn"
# The likely error, in the network's units, at which the confidence is a half.
_HALF_SURE = 0.25


class WallCnn(BoundaryDetector):
    """Finds the inner or the outer wall on the unrolled stack, and says how sure it is at each point."""

    kinds = ("surface",)
    needs = (NAME,)
    effort = 1.0

    search_radii: float = Field(0.5, gt=0, description="The longest offset, as a share of the wall's radius.")

    def warm_up(self, weights: Weights) -> None:
        from frame_lymphatic.network.module import build

        weights.load(NAME, build)

    def detect(self, boundary: Boundary, context: Context) -> Offsets:
        from frame_lymphatic.network.module import build, predict

        image, rings = stack_of(context), as_rings(boundary.points)
        radius = mean_radius(rings)
        strips = unroll(image, rings, boundary.structure == "outer", unit_for(radius, image))
        found = predict(context.weights.load(NAME, build), strips.features, context.device)
        reach = self.search_radii * radius
        offsets = np.clip(strips.unit * found[..., 0].astype(float), -reach, reach)
        seen = image.contains(rings + offsets[..., None] * strips.normals)
        confidence = seen / (1 + (np.exp(found[..., 1].clip(-10, 10)) / _HALF_SURE) ** 2)
        return Offsets(offsets.ravel(), confidence.ravel().astype(float))

    def fit(self, lesson: Lesson) -> None:
        from frame_lymphatic.labelled import marked_cases
        from frame_lymphatic.network.lessons import teach

        teach(NAME, *marked_cases(lesson))
