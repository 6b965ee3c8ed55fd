"""Regularisation by fitting the statistical shape model straight to the evidence."""

import numpy as np
from pydantic import Field

from frame.geometry import scale_of, transform
from frame.model import Model
from frame.stages import Context, Evidence, Regulariser
from frame.template import Template


class ShapeFit(Regulariser):
    """Replaces the model by the most likely shape, given the offsets and landmarks.

    Vertices may slide along the boundary, and sheets that touch may part, which no smooth warp of space allows.
    """

    kinds = ("surface",)
    needs = ("template",)

    boundary_mm: float = Field(2.0, gt=0, description="The error allowed to an offset; neighbours' errors are alike.")
    landmark_mm: float = Field(0.4, gt=0, description="The error allowed to a landmark.")

    def regularise(self, model: Model, evidence: Evidence, context: Context) -> Model:
        template = Template.load(context.weights)
        assembly = template.assembly_for(model)
        rows = []
        for name, seen in evidence.offsets.items():
            boundary = model.boundary(name)
            reached = boundary.points + seen.distances[:, None] * boundary.normals
            rows.append((assembly.members[name], boundary.normals, reached, seen.confidence / self.boundary_mm**2))
        for name, target in evidence.targets.items():
            trust = np.full(3, target.weight / self.landmark_mm**2)
            rows.append((np.full(3, template.anchors[name]), np.eye(3), np.tile(target.position, (3, 1)), trust))
        index, directions, targets, precision = (np.concatenate(column) for column in zip(*rows, strict=True))
        scale = scale_of(model.pose)
        local = template.most_likely(
            index,
            directions @ model.pose[:3, :3] / scale,
            transform(np.linalg.inv(model.pose), targets),
            precision * scale**2,
        )
        fitted = assembly.scatter(model, transform(model.pose, local)).structures
        return model.with_structures({name: fitted[name] for group in model.groups(evidence.offsets) for name in group})
