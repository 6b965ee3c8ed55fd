"""Regularisation by B-spline free-form deformation (Palmer 2016, section 4.4.2)."""

import numpy as np
from pydantic import Field

from frame.geometry import bspline_displacement, scale_of
from frame.model import Model
from frame.stages import Context, Evidence, Regulariser
from frame.surface import Assembly
from frame.weights import Weights


class BSpline(Regulariser):
    """Fits one smooth deformation to the offsets of each group of attached surfaces."""

    kinds = ("surface",)

    spacing_mm: float = Field(10.0, gt=0, description="Between control points; smaller is more flexible.")
    levels: int = Field(1, ge=1, le=6, description="Each further level halves the spacing.")
    smoothness: float = Field(0.01, gt=0, description="The penalty on differences between control points.")
    landmark_weight: float = Field(30.0, ge=0, description="As how many vertices a detected landmark counts.")

    def warm_up(self, weights: Weights) -> None:
        import scipy.linalg
        import scipy.sparse.csgraph  # noqa: F401

    def regularise(self, model: Model, evidence: Evidence, context: Context) -> Model:
        # The lattice turns with the template, so that the patient's position does not matter.
        axes = model.pose[:3, :3] / scale_of(model.pose)
        for group in model.groups(evidence.offsets):
            assembly = Assembly.of(model, group)
            pulls, weights = np.zeros_like(assembly.vertices), np.zeros(len(assembly.vertices))
            for name, index in assembly.members.items():
                if seen := evidence.offsets.get(name):
                    pulls[index] += (seen.confidence * seen.distances)[:, None] * model.boundary(name).normals
                    weights[index] += seen.confidence
            for name, vertex in assembly.anchors(model).items():
                if target := evidence.targets.get(name):
                    weight = self.landmark_weight * target.weight
                    pulls[vertex] += weight * (target.position - assembly.vertices[vertex])
                    weights[vertex] += weight
            shifts = pulls / np.maximum(weights, 1e-12)[:, None]
            displacement = bspline_displacement(
                assembly.vertices @ axes,
                shifts @ axes,
                weights,
                self.spacing_mm,
                self.levels,
                self.smoothness,
            )
            model = assembly.scatter(model, assembly.vertices + displacement @ axes.T)
        return model
