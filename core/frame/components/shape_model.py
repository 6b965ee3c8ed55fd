"""The shape-model constraint with its thin-plate warp (Palmer 2016, section 4.4.3)."""

import numpy as np
from pydantic import Field

from frame.geometry import farthest_points, fit_similarity, thin_plate_warp, transform
from frame.model import Model
from frame.stages import Context, ShapeConstraint
from frame.template import Template


class ShapeModel(ShapeConstraint):
    """Limits well-spread fiducial vertices to the shapes seen in training; the others follow smoothly."""

    kinds = ("surface",)
    needs = ("template",)

    variance: float = Field(0.98, gt=0, le=1, description="The share of the training variance that is kept.")
    limit_sd: float = Field(3.0, ge=0, description="How many standard deviations each mode may reach.")
    fiducials: int = Field(70, ge=4, le=2000, description="How many vertices are constrained.")

    def plausible(self, model: Model, context: Context) -> Model:
        template = Template.load(context.weights)
        assembly = template.assembly_for(model)
        vertices = assembly.gather(model)
        index = farthest_points(assembly.vertices, self.fiducials)
        mean, fiducials = assembly.vertices[index], vertices[index]

        # The modes as these vertices alone show them, less any change of pose.
        modes = [transform(fit_similarity(mean + mode, mean), mean + mode) - mean for mode in template.modes[:, index]]
        _, deviations, axes = np.linalg.svd(np.reshape(modes, (len(modes), -1)), full_matrices=False)
        kept = np.searchsorted(np.cumsum(deviations**2), self.variance * (deviations**2).sum()) + 1
        axes, limits = axes[:kept], self.limit_sd * deviations[:kept]

        to_template = fit_similarity(fiducials, mean)
        amounts = np.clip(axes @ (transform(to_template, fiducials) - mean).ravel(), -limits, limits)
        allowed = mean + (amounts @ axes).reshape(-1, 3)
        allowed = transform(fit_similarity(allowed, fiducials), allowed)
        return assembly.scatter(model, thin_plate_warp(fiducials, allowed, vertices))
