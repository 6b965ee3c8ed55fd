"""The planes, contours and sizes of a root, from its mesh and landmarks alone."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from frame import AnatomyError, Measurement, Model, Surface
from frame.geometry import Contour, affine, angle_between, arc_length, basis, section, transform
from frame_aortic_root.anatomy import COMMISSURES, CORONARIES, CUSPS, HINGES, JUNCTION, lower_edge
from frame_aortic_root.carm import named_views

OUTFLOW_DEPTH_MM = 4.0
_CONTOUR_UNITS = {
    "area": "mm2", "perimeter": "mm", "diameter_min": "mm", "diameter_max": "mm", "diameter_from_area": "mm",
    "diameter_from_perimeter": "mm", "eccentricity": "1",
}  # fmt: skip
_SINUS_LEVELS = np.linspace(0.25, 0.8, 12)


@dataclass(frozen=True)
class RootSections:
    """Each contour's plane has its z axis towards the aorta and the right hinge along -y."""

    model: Model
    outflow: Contour | None
    annulus: Contour
    sinus: Contour
    junction: Contour

    @classmethod
    def of(cls, model: Model) -> Self:
        wall = model.surface("root")
        annulus = _cut(wall, _plane_through(model, HINGES), "annulus")
        junction = _cut(wall, _plane_through(model, JUNCTION), "sinotubular junction")

        def level(height: float) -> Contour:
            return _cut(wall, annulus.plane @ affine(shift=[0, 0, height]), "sinuses")

        # The parabola through the widest levels moves smoothly with the mesh; the widest one alone would jump.
        heights = _SINUS_LEVELS * _height(annulus, junction.centre)
        areas = np.array([level(height).area for height in heights])
        widest = int(np.clip(areas.argmax(), 1, len(heights) - 2))
        near = slice(widest - 1, widest + 2)
        curvature, slope, _ = np.polyfit(heights[near], areas[near], 2)
        peak = -slope / (2 * curvature) if curvature < 0 else heights[areas.argmax()]
        sinus = level(float(np.clip(peak, heights[0], heights[-1])))
        below = annulus.plane @ affine(shift=[0, 0, -OUTFLOW_DEPTH_MM])
        return cls(model, section(wall.vertices, wall.faces, below), annulus, sinus, junction)

    @property
    def normal(self) -> np.ndarray:
        return self.annulus.plane[:3, 2]

    def local(self, points: ArrayLike) -> np.ndarray:
        """In the annular plane's frame, where z is the height above it."""
        return transform(np.linalg.inv(self.annulus.plane), points)

    def sinus_chords(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each cusp, from the middle of its sinus to the opposite commissure, in LPS."""
        sinus = self.sinus
        angles = np.array([sinus.angle_of(self.model.landmarks[name]) for name in COMMISSURES])
        middles = angles + (np.roll(angles, -1) - angles) % (2 * np.pi) / 2
        return {
            cusp: (sinus.in_space(sinus.point_at(middle)), sinus.in_space(sinus.point_at(opposite)))
            for cusp, middle, opposite in zip(CUSPS, middles, np.roll(angles, 1), strict=True)
        }

    def cusp_midline(self, cusp: str) -> np.ndarray:
        """From the hinge to the free edge. The template numbers these vertices one after another."""
        vertices = self.model.surface("cusps").vertices
        hinge = np.linalg.norm(vertices - self.model.landmarks[f"hinge_{cusp}"], axis=1).argmin()
        return vertices[hinge : self.model.anchors[f"_nodule_{cusp}"][1] + 1]

    def coronary_height(self, side: str, edge: np.ndarray | None) -> Measurement:
        if edge is None:
            return Measurement(None, "mm", f"The {side} coronary ostium is not clearly seen.")
        return Measurement(_height(self.annulus, edge), "mm")

    def measurements(self) -> dict[str, Measurement]:
        chords = {cusp: math.dist(*ends) for cusp, ends in self.sinus_chords().items()}
        least, greatest = self.junction.diameters()
        lengths = {
            "sinus_diameter": np.mean(list(chords.values())),
            **{f"sinus_diameter_{cusp}": length for cusp, length in chords.items()},
            "stj_diameter": (least + greatest) / 2,
            "stj_diameter_min": least,
            "stj_diameter_max": greatest,
            "stj_height": _height(self.annulus, self.junction.centre),
            **{f"cusp_length_{cusp}": arc_length(self.cusp_midline(cusp))[-1] for cusp in CUSPS},
        }
        found = _contour_sizes("annulus", self.annulus) | _contour_sizes("lvot", self.outflow)
        found |= {name: Measurement(float(length), "mm") for name, length in lengths.items()}
        for side in CORONARIES:
            found[f"coronary_height_{side}"] = self.coronary_height(side, self.model.landmarks.get(lower_edge(side)))
        tilt = angle_between(self.normal, [0, 0, 1])
        found["root_angle"] = Measurement(min(tilt, 180 - tilt), "deg")
        for view, (lao, cranial) in named_views(self.model.landmarks).items():
            found |= {f"carm_{view}_lao": Measurement(lao, "deg"), f"carm_{view}_cranial": Measurement(cranial, "deg")}
        return found


def _contour_sizes(place: str, contour: Contour | None) -> dict[str, Measurement]:
    if contour is None:
        reason = "The fitted wall has no closed contour there."
        return {f"{place}_{size}": Measurement(None, unit, reason) for size, unit in _CONTOUR_UNITS.items()}
    area, perimeter, (least, greatest) = contour.area, contour.perimeter, contour.diameters()
    values = (
        area,
        perimeter,
        least,
        greatest,
        2 * math.sqrt(area / math.pi),
        perimeter / math.pi,
        1 - least / greatest,
    )
    return {
        f"{place}_{size}": Measurement(value, unit)
        for (size, unit), value in zip(_CONTOUR_UNITS.items(), values, strict=True)
    }


def _plane_through(model: Model, names: tuple[str, ...]) -> np.ndarray:
    left, non, right = (model.landmarks[name] for name in names)
    centre, normal = (left + non + right) / 3, np.cross(non - left, right - left)
    return affine(basis(normal, towards=np.cross(centre - right, normal)), centre)


def _cut(wall: Surface, plane: np.ndarray, what: str) -> Contour:
    contour = section(wall.vertices, wall.faces, plane)
    if contour is None:
        raise AnatomyError(f"The fitted root is too distorted to measure: it has no closed contour at the {what}.")
    return contour


def _height(annulus: Contour, point: np.ndarray) -> float:
    return float(transform(np.linalg.inv(annulus.plane), point)[2])
