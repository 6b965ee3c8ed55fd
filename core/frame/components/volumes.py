"""A quantifier for any anatomy."""

import numpy as np
from pydantic import Field

from frame.figures import PlaneFigure
from frame.findings import Findings, Measurement
from frame.geometry import affine, area, volume
from frame.model import Model
from frame.stages import Context, Quantifier

# The columns are the picture's right, its up, and towards the viewer, as radiologists show them.
_VIEWS = {
    "Axial": np.array([[1, 0, 0], [0, -1, 0], [0, 0, -1]]).T,
    "Coronal": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]).T,
    "Sagittal": np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]]).T,
}


class Volumes(Quantifier):
    """Gives NAME_volume and NAME_area for each structure. One that the image cuts off gets null."""

    review_below_confidence: float = Field(0.3, ge=0, le=1, description="The detector's least mean confidence.")

    def quantify(self, model: Model, context: Context) -> Findings:
        measurements: dict[str, Measurement] = {}
        figures = []
        for name in model.structures:
            surface = model.surface(name)
            sizes = {"area": (area(surface.vertices, surface.faces), "mm2")}
            if not surface.sheet:
                sizes = {"volume": (volume(surface.vertices, surface.faces), "mm3"), **sizes}
            reason = None
            if context.image.contains(surface.vertices).mean() < 0.97:
                reason = f"{name} is not wholly in view."
            elif min(value for value, _ in sizes.values()) <= 0:
                reason = f"The surface of {name} has collapsed."
            if reason:
                context.flag(reason)
            elif name in context.evidence and context.evidence[name].confidence.mean() < self.review_below_confidence:
                context.flag(f"The boundary of {name} is hard to see. Check the contours.")
            measurements |= {
                f"{name}_{size}": Measurement(None if reason else value, unit, reason)
                for size, (value, unit) in sizes.items()
            }
            low, high = np.quantile(context.image.around(surface.vertices, 5).thumbnail, [0.01, 0.99])
            width, centre = 1.8 * np.ptp(surface.vertices, axis=0).max(), surface.vertices.mean(axis=0)
            figures += [
                PlaneFigure(view, affine(axes, centre), width, (low, high), caption=f"through {name}")
                for view, axes in _VIEWS.items()
            ]
        return Findings(measurements, figures=figures)
