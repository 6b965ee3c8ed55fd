"""Palmer's initial segmentation (section 5.3.1): a Haar filter down each column of each polar section.

His stacks were cut square to a vessel of one size. Here the tracker gives the axis, and his lengths in pixels are
scaled to the vessel's radius.
"""

import numpy as np
from pydantic import Field

from frame import Context, Image, Initialiser, Model
from frame_lymphatic.palmer.ellipses import ellipse_radii
from frame_lymphatic.rings import LABELS, THETA, vessel_model
from frame_lymphatic.sampling import profiles
from frame_lymphatic.tracking.tracker import course_of, stack_of, wall_edges

_RADIUS_IN_PIXELS = 160
_RECTANGLE = 10


def pixel_for(radius: float, image: Image) -> float:
    """What stands for one of the thesis's pixels. His vessels' radius follows from his errors and overlaps."""
    in_plane = min(image.spacing[:2].max(), 2 * np.median(image.spacing))
    return max(radius / _RADIUS_IN_PIXELS, 0.3 * float(in_plane))


class PolarHaar(Initialiser):
    """The strongest step from dark to bright is the inner wall, and from bright to dark the outer."""

    kinds = ("surface",)
    labels = LABELS

    ellipses: bool = Field(True, description="Fit each contour with an ellipse. Without, this is his baseline.")
    leeway_radii: float = Field(0.1, gt=0, description="How far a wall may move from one section to the next.")
    reach_radii: float = Field(0.1, gt=0, description="How far a wall may lie from where the tracker expects it.")

    def initialise(self, context: Context) -> Model:
        course, image = course_of(context), stack_of(context)
        axis, radius = course.axis, float(course.radii.mean())
        pixel = pixel_for(radius, image)
        depths = np.arange(0.25 * radius, 1.25 * course.radii.max() + _RECTANGLE * pixel, pixel)
        along = np.gradient(axis.centres, axis=0)[:, None, None] * np.linspace(-1 / 3, 1 / 3, 3)[:, None]
        polar = profiles(image, axis.centres[:, None], axis.spokes(), np.tile(depths, (3, 1)), along)
        rectangles = np.lib.stride_tricks.sliding_window_view(polar, _RECTANGLE, axis=2).sum(axis=3)
        rise = rectangles[..., _RECTANGLE + 1 :] - rectangles[..., : -_RECTANGLE - 1]
        depths = depths[_RECTANGLE:-_RECTANGLE]
        walls, offsets = {}, wall_edges(image, axis.rings(course.radii))
        for name, response, offset in zip(("inner", "outer"), (rise, -rise), offsets, strict=True):
            walls[name] = axis.rings(self._wall(response, course.radii + offset, depths, radius))
        return vessel_model(walls)

    def _wall(self, response: np.ndarray, expected: np.ndarray, depths: np.ndarray, radius: float) -> np.ndarray:
        """From the section whose contour is most like an ellipse, since his first had no valve in it."""
        response = np.where(np.isnan(response), -np.inf, response)
        # Small steps add up: unchecked, a contour walks down a valve's leaflet to the middle of the lumen.
        reach = self.reach_radii * radius
        limited = np.where(np.abs(depths - expected[..., None]) <= reach, response, -np.inf)
        free = depths[limited.argmax(axis=2)]
        whole = np.isfinite(
            np.take_along_axis(
                response, np.searchsorted(depths, free + 0.1 * radius).clip(max=len(depths) - 1)[..., None], 2
            )
        )[..., 0]
        fits = [ellipse_radii(radii, THETA, seen) for radii, seen in zip(free, whole, strict=True)]
        misfits = [
            np.inf if fit is None else np.where(seen, np.abs(fit / radii - 1), 0.3).mean()
            for fit, radii, seen in zip(fits, free, whole, strict=True)
        ]
        first, wall = int(np.argmin(misfits)), np.empty_like(free)
        start = fits[first]
        for rows in (range(first, len(wall)), range(first, -1, -1)):
            before = expected[first] if start is None else start
            for row in rows:
                allowed = np.where(
                    np.abs(depths - before[:, None]) <= self.leeway_radii * radius, limited[row], -np.inf
                )
                seen = np.isfinite(allowed.max(axis=1))
                contour = np.where(seen, depths[allowed.argmax(axis=1)], expected[row])
                ellipse = ellipse_radii(contour, THETA, np.where(seen, 1, 0.5)) if self.ellipses else contour
                wall[row] = before = expected[row] + np.clip(
                    (contour if ellipse is None else ellipse) - expected[row], -reach, reach
                )
        return wall
