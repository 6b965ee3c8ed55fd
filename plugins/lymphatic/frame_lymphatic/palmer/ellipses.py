"""Ellipses through a wall's rings (Palmer 2016, eq. 5.3), and the repair of points that stray from them."""

import numpy as np
from pydantic import Field

from frame import Context, Model, ShapeConstraint
from frame.geometry import unit
from frame_lymphatic.rings import mean_radius, walls_of
from frame_lymphatic.walls import with_rings


def ellipse_radii(radii: np.ndarray, angles: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """Where each ray meets the least-squares conic through the polar points, if that is an ellipse around them."""
    scale = radii.mean()
    cos, sin = np.cos(angles), np.sin(angles)
    squares, lines = np.column_stack([cos**2, cos * sin, sin**2]), np.column_stack([cos, sin])
    design = np.hstack([squares * (radii[:, None] / scale) ** 2, lines * radii[:, None] / scale])
    # The origin is never on the conic, so its constant can be fixed at -1.
    conic = np.linalg.lstsq(design * weights[:, None], weights.astype(float))[0]
    a, b = squares @ conic[:3], lines @ conic[3:]
    if weights.sum() < 0.3 * len(radii) or a.min() < 0.08 * a.max():
        return None
    return scale * (np.sqrt(b**2 + 4 * a) - b) / (2 * a)


class EllipseOutliers(ShapeConstraint):
    """A point far from its ring's ellipse, as on a valve's leaflet, goes to its place on that ellipse."""

    kinds = ("surface",)

    distance_radii: float = Field(25 / 160, gt=0, description="How far is too far, as a share of the wall's radius.")

    def plausible(self, model: Model, context: Context) -> Model:
        walls = {name: rings.copy() for name, rings in walls_of(model).items()}
        for rings in walls.values():
            limit = self.distance_radii * mean_radius(rings)
            for ring in rings:
                centre = ring.mean(axis=0)
                plane = np.linalg.svd(ring - centre, full_matrices=False)[2][:2]
                flat = (ring - centre) @ plane.T
                radii = ellipse_radii(np.hypot(*flat.T), np.arctan2(flat[:, 1], flat[:, 0]), np.ones(len(ring)))
                if radii is not None:
                    ellipse = radii[:, None] * unit(flat)
                    stray = np.linalg.norm(flat[:, None] - ellipse, axis=2).min(axis=1) > limit
                    ring[stray] += (ellipse - flat)[stray] @ plane
        return with_rings(model, walls)
