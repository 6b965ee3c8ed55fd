"""The planes, contours and sizes of a root, from its mesh and landmarks alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from frame import AnatomyError, Measurement, Model, Surface
from frame.geometry import Contour, affine, angle_between, basis, section, transform
from frame_aortic_root.anatomy import COMMISSURES, CORONARIES, HINGES, JUNCTION, lower_edge

_SINUS_LEVELS = np.linspace(0.25, 0.8, 12)


@dataclass(frozen=True)
class RootSections:
    """Each contour's plane has its z axis towards the aorta and the right hinge along -y."""

    model: Model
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
        return cls(model, annulus, level(float(np.clip(peak, heights[0], heights[-1]))), junction)

    def sinus_chords(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """From each commissure to the middle of the opposite sinus, in LPS."""
        sinus = self.sinus
        angles = np.array([sinus.angle_of(self.model.landmarks[name]) for name in COMMISSURES])
        following = np.roll(angles, -1)
        opposite = following + (np.roll(angles, -2) - following) % (2 * np.pi) / 2
        return [
            (sinus.in_space(sinus.point_at(start)), sinus.in_space(sinus.point_at(end)))
            for start, end in zip(angles, opposite, strict=True)
        ]

    def measurements(self) -> dict[str, Measurement]:
        annulus, landmarks = self.annulus, self.model.landmarks
        least, greatest = annulus.diameters()
        lengths = {
            "annulus_perimeter": annulus.perimeter,
            "annulus_diameter_min": least,
            "annulus_diameter_max": greatest,
            "annulus_diameter_from_area": 2 * np.sqrt(annulus.area / np.pi),
            "annulus_diameter_from_perimeter": annulus.perimeter / np.pi,
            "sinus_diameter": np.mean([np.linalg.norm(end - start) for start, end in self.sinus_chords()]),
            "stj_diameter": np.mean(self.junction.diameters()),
            "stj_height": _height(annulus, self.junction.centre),
        }
        found = {"annulus_area": Measurement(annulus.area, "mm2")}
        found |= {name: Measurement(float(length), "mm") for name, length in lengths.items()}
        for side in CORONARIES:
            seen = f"ostium_{side}" in landmarks and lower_edge(side) in landmarks
            found[f"coronary_height_{side}"] = (
                Measurement(_height(annulus, landmarks[lower_edge(side)]), "mm")
                if seen
                else Measurement(None, "mm", f"The {side} coronary ostium was not seen.")
            )
        tilt = angle_between(annulus.plane[:3, 2], [0, 0, 1])
        return found | {"root_angle": Measurement(min(tilt, 180 - tilt), "deg")}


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
