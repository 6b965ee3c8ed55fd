"""C-arm angles, in degrees. RAO is a negative LAO, and caudal a negative cranial."""

from collections.abc import Mapping

import numpy as np

from frame.geometry import unit


def angles_along(direction: np.ndarray) -> tuple[float, float]:
    """LAO a and cranial b put the detector along (sin a cos b, -cos a cos b, sin b), in front of the patient."""
    x, y, z = unit(-direction if direction[1] > 0 else direction)
    return float(np.degrees(np.arctan2(x, -y))), float(np.degrees(np.arcsin(z)))


def named_views(landmarks: Mapping[str, np.ndarray]) -> dict[str, tuple[float, float]]:
    """The view in which the left and right hinges overlap, and the one with the right hinge between the others."""
    left, non, right = (landmarks[f"hinge_{cusp}"] for cusp in ("left", "non", "right"))
    return {"cusp_overlap": angles_along(left - right), "three_cusp": angles_along(right - (left + non) / 2)}


def s_curve(normal: np.ndarray, lao: np.ndarray) -> np.ndarray:
    """For each LAO angle, the cranial angle at which the annular plane is seen edge on."""
    x, y, z = -normal if normal[2] < 0 else normal
    return np.degrees(np.arctan2(y * np.cos(np.radians(lao)) - x * np.sin(np.radians(lao)), z))
