"""The lower edge of each coronary ostium, where it can be had."""

import math

import numpy as np

from frame import Context
from frame.geometry import unit
from frame_aortic_root.anatomy import lower_edge
from frame_aortic_root.sizing import RootSections

# No ostium is so wide that its lower edge lies this far from its centre.
_WIDEST_MM = 5.0
_SURE = 0.7
# A point this near to the ostium that was seen means that ostium.
_SAME_MM = 3.0
_INTO_ARTERY_MM, _LEAST_CONTRAST_HU = 2.0, 60.0


def find_lower_edge(side: str, sections: RootSections, context: Context) -> np.ndarray | None:
    """The user's point comes first. Around a centre that they placed, the artery's width is read from the scan."""
    if (placed := context.landmarks.get(lower_edge(side).lstrip("_"))) is not None:
        return placed
    given, centre = context.landmarks.get(f"ostium_{side}"), context.targets.get(f"ostium_{side}")
    edge = context.targets.get(lower_edge(side))
    if centre and edge and centre.confidence >= _SURE and math.dist(centre.position, edge.position) < _WIDEST_MM:
        if given is None:
            return edge.position
        if math.dist(given, centre.position) < _SAME_MM:
            return given + edge.position - centre.position
    return _edge_below(given, sections, context) if given is not None and context.has_scan else None


def _edge_below(centre: np.ndarray, sections: RootSections, context: Context) -> np.ndarray | None:
    """Where the artery's contrast has fallen by half, going down from a point just outside the wall."""
    up, spoke = sections.normal, centre - sections.sinus.centre
    inside = centre + _INTO_ARTERY_MM * unit(spoke - up * (spoke @ up))
    depths = np.linspace(0, _WIDEST_MM, 51)
    profile = context.image.sample(inside - depths[:, None] * up)
    if not profile[0] - profile.min() > _LEAST_CONTRAST_HU:
        return None
    return centre - up * depths[np.argmax(profile < (profile[0] + profile.min()) / 2)]
