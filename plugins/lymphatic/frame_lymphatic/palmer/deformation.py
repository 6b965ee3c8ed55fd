"""Palmer's B-spline regularisation (section 5.3.3), with its spacing set by the vessel's size."""

from pydantic import Field

from frame import Context, Evidence, Model, Regulariser, component
from frame_lymphatic.rings import mean_radius, walls_of


class WallBSpline(Regulariser):
    """The regulariser `bspline`, on each wall by itself."""

    kinds = ("surface",)

    spacing_radii: float = Field(1.0, ge=0.1, description="Between control points, as a share of the vessel's radius.")

    def regularise(self, model: Model, evidence: Evidence, context: Context) -> Model:
        radius = max(mean_radius(rings) for rings in walls_of(model).values())
        bspline = component("regulariser", "bspline", spacing_mm=self.spacing_radii * radius)
        assert isinstance(bspline, Regulariser)
        return bspline.regularise(model, evidence, context)
