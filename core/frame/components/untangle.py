"""Removing self-intersections by easing the mesh back towards the template where it crosses itself."""

import numpy as np
from pydantic import Field

from frame.geometry import farthest_points, intersecting_faces, thin_plate_warp
from frame.model import Model
from frame.stages import Context, ShapeConstraint
from frame.template import Template

_FIDUCIALS = 60


class Untangle(ShapeConstraint):
    """Leaves a mesh that does not cross itself as it is, and flags one that it cannot repair."""

    kinds = ("surface",)
    needs = ("template",)

    attempts: int = Field(25, ge=1, le=200, description="Each eases a little further, and over a wider patch.")

    def plausible(self, model: Model, context: Context) -> Model:
        from scipy.spatial import cKDTree

        template = Template.load(context.weights)
        assembly = template.assembly_for(model)
        mean, faces, vertices = assembly.vertices, assembly.faces, assembly.gather(model)
        fiducials = farthest_points(mean, _FIDUCIALS)
        # A stiff warp of the template follows the model's overall form and stays free of crossings.
        clean = thin_plate_warp(mean[fiducials], vertices[fiducials], mean, stiffness=template.size_mm)
        suspects = faces
        for attempt in range(self.attempts):
            crossed = np.unique(suspects[intersecting_faces(vertices, suspects)])
            if not len(crossed):
                return assembly.scatter(model, vertices)
            reach = template.size_mm * (0.05 + 0.004 * attempt)
            distance = cKDTree(vertices[crossed]).query(vertices, distance_upper_bound=3 * reach)[0]
            ease = min(0.05 + 0.025 * attempt, 0.5) * np.clip(1 - (distance / (2 * reach)) ** 2, 0, 1) ** 2
            vertices = vertices + ease[:, None] * (clean - vertices)
            suspects = faces[np.isfinite(distance)[faces].any(axis=1)]
        context.flag("The mesh crosses itself in places, so the fit is doubtful. Check the contours.")
        return model
