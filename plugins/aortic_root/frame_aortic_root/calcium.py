"""Calcium and metal in and around the valve."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from frame import Image, Measurement
from frame_aortic_root.anatomy import COMMISSURES, CUSPS
from frame_aortic_root.sizing import RootSections

ABOVE_LUMEN_HU = 100.0
PLACES = (*CUSPS, "lvot")
_OUTFLOW_MM = 5.0
# A deposit counts as far as this from its peaks and outside the wall; a peak may lie outside by the second figure.
_REACH_MM, _PEAK_REACH_MM = 2.0, 0.8
# Noise crosses the threshold too, but its peaks stay under so many standard deviations.
_NOISE_PEAK = 5.0
# Denser than any calcium.
_METAL_HU, _LEAST_METAL_MM3 = 2200, 3.0


def places_of(points: np.ndarray, sections: RootSections) -> tuple[np.ndarray, np.ndarray]:
    """For each point its number in `PLACES`, or -1 if it is in none; and how far outside the wall it lies."""
    from scipy.spatial import cKDTree

    vertices, normals, _ = sections.model.surface("root").boundary()
    nearest = cKDTree(vertices).query(points, eps=0.2)[1]
    outside = ((points - vertices[nearest]) * normals[nearest]).sum(axis=1)
    local, commissures = sections.local(points), sections.local([sections.model.landmarks[n] for n in COMMISSURES])
    turn, borders = (np.arctan2(*(at[:, :2] - sections.sinus.centroid).T[::-1]) for at in (local, commissures))
    cusp = ((turn[:, None] - borders) % (2 * np.pi)).argmin(axis=1)
    within = (outside < _REACH_MM) & (local[:, 2] > -_OUTFLOW_MM) & (local[:, 2] < commissures[:, 2].mean())
    return np.where(within, np.where(local[:, 2] < 0, len(CUSPS), cusp), -1), outside


@dataclass(frozen=True)
class Deposits:
    """The voxels above `threshold`, with their numbers in `PLACES`."""

    threshold: float
    points: np.ndarray
    places: np.ndarray
    voxel_mm3: float
    metal: bool

    @classmethod
    def find(cls, image: Image, sections: RootSections, lumen_hu: float, noise_hu: float) -> Self:
        from scipy.spatial import cKDTree

        box = image.upright().around(sections.model.surface("root").vertices, _REACH_MM / image.upright().spacing)
        threshold, voxel = lumen_hu + ABOVE_LUMEN_HU, float(abs(np.linalg.det(image.affine)))
        bright = box.array > threshold
        points, values = box.position(np.argwhere(bright)[:, ::-1]), box.array[bright]
        places, outside = places_of(points, sections)
        peaks = (values > lumen_hu + max(_NOISE_PEAK * noise_hu, 1.5 * ABOVE_LUMEN_HU)) & (outside < _PEAK_REACH_MM)
        to_peak = cKDTree(points[peaks]).query(points, distance_upper_bound=_REACH_MM)[0]
        kept = np.isfinite(to_peak) & (places >= 0)
        metal = voxel * np.count_nonzero((values > _METAL_HU) & (places >= 0)) >= _LEAST_METAL_MM3
        return cls(threshold, points[kept], places[kept], voxel, bool(metal))

    def measurements(self) -> dict[str, Measurement]:
        volumes = self.voxel_mm3 * np.bincount(self.places, minlength=len(PLACES))
        found = {"calcium_volume": volumes[: len(CUSPS)].sum()}
        found |= {f"calcium_volume_{place}": volume for place, volume in zip(PLACES, volumes, strict=True)}
        reason = "Metal cannot be told from calcium." if self.metal else None
        return {name: Measurement(None if reason else float(v), "mm3", reason) for name, v in found.items()} | {
            "calcium_threshold": Measurement(self.threshold, "HU")
        }
