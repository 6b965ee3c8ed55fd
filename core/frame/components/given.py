"""Starting from, or fitting to, the segmentation that the user brought."""

import numpy as np
from pydantic import Field

from frame.errors import AnatomyError, InputError
from frame.geometry import without_unused
from frame.masks import model_of_labels
from frame.model import Boundary, Model
from frame.stages import BoundaryDetector, Context, Initialiser, Offsets
from frame.surface import Surface


class Given(Initialiser):
    """The surface of the mask or mesh that `frame measure` was given."""

    kinds = ("surface",)

    structure: str = Field("structure", pattern=r"^\w+$", description="What results call it.")

    def initialise(self, context: Context) -> Model:
        return Model({self.structure: given_surface(context)})


class GivenDetector(BoundaryDetector):
    """Finds the boundary of the mask or mesh that `frame measure` was given.

    Where none is near and faces the same way, as at a cut end, the boundary stays where the scan put it.
    """

    search_mm: float = Field(4.0, gt=0, le=500, description="How far to look to either side of the boundary.")
    most_degrees: float = Field(40.0, gt=0, le=90, description="How far the two normals may differ.")

    def detect(self, boundary: Boundary, context: Context) -> Offsets:
        from frame.correspondence.matching import Matcher

        def matcher() -> Matcher:
            given, low, high = given_surface(context), boundary.points.min(axis=0), boundary.points.max(axis=0)
            size = float((high - low).max())
            near = ((given.vertices > low - size / 3) & (given.vertices < high + size / 3)).all(axis=1)
            if not near[given.faces].any():
                raise AnatomyError(f"The segmentation does not reach the {boundary.structure}. Is --label right?")
            return Matcher(Surface(*without_unused(given.vertices, given.faces[near[given.faces].any(axis=1)])), size)

        goals, facing = context.cached(("given", boundary.structure), matcher).match(boundary.points, boundary.normals)
        gaps, agreement = goals - boundary.points, (facing * boundary.normals).sum(axis=1)
        offsets = (gaps * facing).sum(axis=1) / np.maximum(agreement, 0.1)
        found = (agreement > np.cos(np.radians(self.most_degrees))) & (np.linalg.norm(gaps, axis=1) < self.search_mm)
        return Offsets(np.where(found, offsets, 0), np.where(found, 1, 0.2 * context.has_scan))


def given_surface(context: Context) -> Surface:
    """The user's mesh, or their mask's smoothed surface."""
    given = context.segmentation
    if given is None:
        raise InputError("This pipeline works on your own segmentation. Use `frame measure`.")
    if isinstance(given, Surface):
        return given
    whole = int(given.shape.max())
    return context.cached("given surface", lambda: model_of_labels(given, {"given": 1}, whole).surface("given"))
