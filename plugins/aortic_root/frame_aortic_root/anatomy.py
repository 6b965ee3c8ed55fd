"""The names and the usual orientation of the aortic root.

In the root's own frame the annulus lies in z = 0 with the aorta above it. The cusps follow each
other anticlockwise seen from the aorta, and commissure k lies between cusps k - 1 and k.
"""

import numpy as np

from frame.geometry import basis

CUSPS = ("left", "non", "right")
HINGES = tuple(f"hinge_{cusp}" for cusp in CUSPS)
COMMISSURES = ("commissure_left_right", "commissure_left_non", "commissure_right_non")
JUNCTION = tuple(f"_junction_{cusp}" for cusp in CUSPS)
CORONARIES = ("left", "right")
RAPHE = "_raphe"

# The root's frame in LPS for a mean adult: x leans left and up, and the right hinge lies along -y.
USUAL_AXES = basis([-0.72, -0.12, 0.69], towards=np.cross([-0.11, 0.96, 0.06], [-0.72, -0.12, 0.69]))


def lower_edge(coronary: str) -> str:
    """The landmark at the lower edge of an ostium, to which coronary height is measured."""
    return f"_ostium_{coronary}_lower_edge"
