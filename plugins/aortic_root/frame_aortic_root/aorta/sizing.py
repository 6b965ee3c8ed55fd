"""The aorta's diameters, perpendicular to its centreline, and its tortuosity."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from frame import Context, Curve, Figure, Findings, Measurement, Mesh, Model, PlotFigure, Quantifier, Surface
from frame.geometry import Contour, affine, arc_length, basis, tangents
from frame_aortic_root.aorta.rings import AROUND, smoothed
from frame_aortic_root.figures import cross_section, window_for

PARTS = ("ascending", "arch", "descending")
# The arch is where the centreline is within this of its highest point, if it has levelled out after rising steeply.
_ARCH_MM, _LEVEL = 20.0, math.sin(math.radians(20))
_SHORTEST_PART_MM = 12.0
# The least diameter of a sound aorta, as a share of the greatest.
_FLATTEST = 0.68


@dataclass(frozen=True)
class AortaSections:
    """`along` is each contour's distance from the first, and `parts` its number in `PARTS`."""

    contours: list[Contour]
    centres: np.ndarray
    along: np.ndarray
    parts: np.ndarray

    @classmethod
    def of(cls, aorta: Surface) -> Self:
        rings = aorta.vertices.reshape(-1, AROUND, 3)
        centres = smoothed(rings.mean(axis=1), 2.0)
        contours = []
        for ring, centre, forward in zip(rings, centres, tangents(centres), strict=True):
            axes = basis(forward, towards=[1, 0, 0] if abs(forward[0]) < 0.8 else [0, 1, 0])
            contours.append(Contour((ring - centre) @ axes[:, :2], affine(axes, centre)))
        heights, parts = centres[:, 2], np.zeros(len(centres), int)
        top = int(heights.argmax())
        rise = tangents(centres)[:, 2]
        if rise[top:].min() < _LEVEL < rise[: top + 1].max() / 2:
            arch = np.flatnonzero(heights > heights[top] - _ARCH_MM)
            parts[arch[0] :] += 1
            parts[arch[-1] + 1 :] += 1
        return cls(contours, centres, arc_length(centres), parts)

    def widest(self) -> dict[str, int]:
        """For each part of which enough is seen, the number of its contour with the greatest diameter."""
        greatest, found = np.array([contour.diameters()[1] for contour in self.contours]), {}
        for number, part in enumerate(PARTS):
            index = np.flatnonzero(self.parts == number)
            if len(index) and np.ptp(self.along[index]) >= _SHORTEST_PART_MM:
                found[part] = int(index[greatest[index].argmax()])
        return found

    def tortuosity(self, stretch: np.ndarray | slice) -> float:
        return float(np.ptp(self.along[stretch]) / math.dist(*self.centres[stretch][[0, -1]]))


def aorta_measurements(sections: AortaSections | None) -> dict[str, Measurement]:
    lost, widest = "The aorta could not be followed from the root.", sections.widest() if sections else {}
    found = {
        "aorta_length": Measurement(float(sections.along[-1]), "mm") if sections else Measurement(None, "mm", lost),
        "aorta_tortuosity": Measurement(sections.tortuosity(slice(None)), "1")
        if sections
        else Measurement(None, "1", lost),
    }
    for number, part in enumerate(PARTS):
        diameter = tortuosity = reason = None
        if sections and part in widest:
            diameter = sections.contours[widest[part]].diameters()[1]
            tortuosity = sections.tortuosity(sections.parts == number)
        else:
            reason = "The aorta was not followed so far." if sections else lost
        found[f"aorta_{part}_diameter_max"] = Measurement(diameter, "mm", reason)
        found[f"aorta_{part}_tortuosity"] = Measurement(tortuosity, "1", reason)
    return found


class AortaDiameters(Quantifier):
    """The greatest diameter and the tortuosity of the ascending aorta, the arch and the descending aorta."""

    kinds = ("surface",)

    def quantify(self, model: Model, context: Context) -> Findings:
        if "aorta" not in model.structures:
            return Findings(aorta_measurements(None))
        sections = AortaSections.of(model.surface("aorta"))
        least, greatest = np.array([contour.diameters() for contour in sections.contours]).T
        if (least / greatest).min() < _FLATTEST:
            context.flag("The aorta's lumen is flattened, as in a dissection. Its diameters are those of one lumen.")
        numbers = {
            "distance": sections.along, **dict(zip("xyz", sections.centres.T, strict=True)), "diameter_min": least,
            "diameter_max": greatest, "area": np.array([contour.area for contour in sections.contours]),
        }  # fmt: skip
        rows = [
            {"part": PARTS[part]} | {name: round(float(column[row]), 2) for name, column in numbers.items()}
            for row, part in enumerate(sections.parts)
        ]

        def figures() -> list[Figure]:
            lumen = float(np.median(context.image.sample(sections.centres, 0))) if context.has_scan else None
            widest = sections.widest()
            return [
                *(
                    cross_section(
                        f"Aorta, {part}", sections.contours[at], 2 * greatest[at], window_for(lumen), "at its widest"
                    )
                    for part, at in widest.items()
                ),
                PlotFigure(
                    "Aortic diameters", "Along the centreline from the root, mm", "mm",
                    [Curve("greatest", sections.along, greatest), Curve("least", sections.along, least, "dashed")],
                    {part: (sections.along[at], greatest[at]) for part, at in widest.items()},
                    caption="of the lumen, perpendicular to its centreline",
                ),
            ]  # fmt: skip

        last = PARTS[sections.parts[-1]].replace("ing", "ing aorta")
        line = Mesh(sections.centres, lines=[np.arange(len(least))], point_data={"radius": (least + greatest) / 4})
        return Findings(
            aorta_measurements(sections), {"aorta": rows}, figures, ["aorta_ascending_diameter_max"],
            {"aorta_centreline": line},
            notes=[f"The aorta's figures cover the {sections.along[-1]:.0f} mm that were followed, into the {last}."],
        )  # fmt: skip
