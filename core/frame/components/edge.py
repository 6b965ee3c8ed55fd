"""Boundary detection on the image's own edges, with nothing learned."""

from typing import Literal

import numpy as np
from pydantic import Field

from frame.geometry import peak_positions
from frame.model import Boundary
from frame.stages import BoundaryDetector, Context, Offsets

_MAX_SAMPLES = 200


class EdgeDetector(BoundaryDetector):
    """Finds the steepest change of intensity along each normal, to a fraction of a voxel."""

    search_mm: float = Field(2.0, gt=0, le=500, description="How far to look to either side of the boundary.")
    inside: Literal["bright", "dark"] = Field("bright", description="How the structure differs from what is around it.")

    def detect(self, boundary: Boundary, context: Context) -> Offsets:
        from scipy.ndimage import gaussian_filter1d

        voxel = float(context.image.spacing.min())
        step = max(voxel / 3, self.search_mm / _MAX_SAMPLES)
        # The margin lets the filter see beyond the ends of the search.
        sigma, reach = max(0.6 * voxel / step, 1), int(np.ceil(self.search_mm / step))
        margin = int(np.ceil(3 * sigma))
        steps = np.arange(-reach - margin, reach + margin + 1) * step
        profiles = context.image.sample(boundary.points[:, None] + steps[:, None] * boundary.normals[:, None])
        slope = gaussian_filter1d(profiles, sigma, order=1, radius=margin)[:, margin:-margin]
        slope = np.nan_to_num(-slope if self.inside == "bright" else slope)

        peaks, strength = peak_positions(slope) - reach, np.maximum(slope.max(axis=1), 0)
        typical = max(float(np.quantile(strength, 0.75)), 1e-12)
        confidence = np.minimum(strength / typical, 1) ** 2 * np.where(np.abs(peaks) < reach, 1, 0.25)
        return Offsets(np.clip(peaks * step, -self.search_mm, self.search_mm), confidence)
