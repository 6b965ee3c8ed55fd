"""The pictures on which a reader checks a root."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from frame import Curve, Figure, Measurement, PlaneFigure, PlotFigure, SceneFigure, StackFigure
from frame.geometry import Contour, affine, basis, unit
from frame_aortic_root.anatomy import CUSPS
from frame_aortic_root.calcium import Deposits
from frame_aortic_root.carm import named_views
from frame_aortic_root.sizing import OUTFLOW_DEPTH_MM, RootSections

Ruler = tuple[np.ndarray, np.ndarray, str]


def ruler(start: np.ndarray, end: np.ndarray) -> Ruler:
    return start, end, f"{math.dist(start, end):.1f}"


def window_for(lumen_hu: float | None) -> tuple[float, float]:
    """Without a scan, the picture is the mask."""
    return (0, 2) if lumen_hu is None else (-150, 1.5 * lumen_hu + 50)


def cross_section(title: str, contour: Contour, width: float, window: tuple[float, float], text: str) -> PlaneFigure:
    """Seen from upstream, as axial slices show the root, with the contour's least and greatest width."""
    plane = affine(contour.plane[:3, :3] * [1, -1, -1], contour.centre)
    return PlaneFigure(title, plane, width, window, caption=text, rulers=[ruler(*e) for e in contour.diameter_ends()])


@dataclass(frozen=True)
class RootFigures:
    sections: RootSections
    measurements: Mapping[str, Measurement]
    lower_edges: Mapping[str, np.ndarray | None]
    lumen_hu: float | None
    deposits: Deposits | None

    def all(self, lao: np.ndarray, cranial: np.ndarray) -> list[Figure]:
        sections, landmarks = self.sections, self.sections.model.landmarks
        shown = {name: landmarks[name] for name in sections.model.named_landmarks() if not name.startswith("ostium")}
        shown |= {
            f"ostium_{s}": landmarks.get(f"ostium_{s}", at) for s, at in self.lower_edges.items() if at is not None
        }
        views = {name.replace("_", " "): angles for name, angles in named_views(landmarks).items()}
        return [
            *self._short_axes(),
            self._stack(),
            SceneFigure("3D view", points=shown, see_through=("root",), caption="drag to turn"),
            *map(self._long_axis, CUSPS),
            self._root_angle(),
            *self._calcium(),
            PlotFigure(
                "S-curve", "RAO (-) and LAO (+), degrees", "Caudal (-) and cranial (+), degrees",
                [Curve("", lao, cranial)], views, caption="the C-arm views that show the annulus edge on",
            ),
        ]  # fmt: skip

    @cached_property
    def _width(self) -> float:
        return 1.8 * self.sections.sinus.diameters()[1]

    def _say(self, name: str, unit: str = "mm") -> str:
        one = self.measurements[name]
        return "not measured" if one.value is None else f"{one.rounded()} {unit}"

    def _across(self, title: str, contour: Contour, text: str = "") -> PlaneFigure:
        return cross_section(title, contour, self._width, window_for(self.lumen_hu), text)

    def _short_axes(self) -> list[PlaneFigure]:
        sections = self.sections
        hinges = {cusp: sections.model.landmarks[f"hinge_{cusp}"] for cusp in CUSPS}
        sizes = f"area {self._say('annulus_area', 'mm²')}, perimeter {self._say('annulus_perimeter')}"
        chords = [ruler(*ends) for ends in sections.sinus_chords().values()]
        figures = {
            "annulus_area": replace(
                self._across("Annular plane", sections.annulus, sizes), points=hinges, structures=("root",)
            ),
            "sinus_diameter": replace(
                self._across("Sinus plane", sections.sinus, "at the widest level"), rulers=chords
            ),
            "stj_diameter": self._across("Sinotubular junction", sections.junction, "in its own plane"),
        }
        if sections.outflow:
            sizes = f"{OUTFLOW_DEPTH_MM:g} mm below the annulus; area {self._say('lvot_area', 'mm²')}"
            figures["lvot_area"] = self._across("Outflow tract", sections.outflow, sizes)
        return [figure for name, figure in figures.items() if self.measurements[name].value is not None]

    def _level(self, title: str, height: float) -> PlaneFigure:
        annulus = self._across(title, self.sections.annulus)
        return replace(annulus, plane=annulus.plane @ affine(shift=[0, 0, -height]), rulers=())

    def _stack(self) -> StackFigure:
        heights = range(-8, int(self.sections.local(self.sections.junction.centre)[2]) + 8)
        planes = [self._level(f"{height:+d} mm", height) for height in heights]
        return StackFigure("Cross-sections", planes, heights.index(10), "parallel to the annulus, by height above it")

    def _along(self, title: str, towards: np.ndarray) -> PlaneFigure:
        """The plane through the root's axis and a point, with the annular plane's trace."""
        centre, up = self.sections.annulus.centre, self.sections.normal
        outward = unit(towards - centre - up * ((towards - centre) @ up))
        plane = affine(basis(np.cross(outward, up), towards=outward), centre + 0.17 * self._width * up)
        trace = (centre - 0.42 * self._width * outward, centre + 0.42 * self._width * outward)
        return PlaneFigure(title, plane, self._width, window_for(self.lumen_hu), lines=[trace])

    def _height(self, point: np.ndarray) -> Ruler:
        return ruler(point - self.sections.normal * self.sections.local(point)[2], point)

    def _long_axis(self, cusp: str) -> PlaneFigure:
        """Through the ostium where there is one, else through the hinge."""
        title, length = f"Long axis, {cusp} cusp", f"cusp length {self._say(f'cusp_length_{cusp}')}"
        hinge, edge = self.sections.model.landmarks[f"hinge_{cusp}"], self.lower_edges.get(cusp)
        if edge is not None:
            caption = f"coronary height {self._say(f'coronary_height_{cusp}')}, {length}"
            return replace(self._along(title, edge), rulers=[self._height(edge)], caption=caption)
        rulers, caption = [self._height(self.sections.junction.centre)], f"junction height {self._say('stj_height')}"
        return replace(
            self._along(title, hinge), points={"hinge": hinge}, rulers=rulers, caption=f"{caption}, {length}"
        )

    def _root_angle(self) -> PlaneFigure:
        """In the upright plane that holds the root's axis, where the angle shows at its true size."""
        centre, up = self.sections.annulus.centre, self.sections.normal
        level = basis([0, 0, 1], towards=-up + [1e-6, 0, 0])[:, 0]
        slope, reach = basis(up, towards=level)[:, 0], 0.5 * self._width
        corner = centre - 0.5 * reach * slope
        return PlaneFigure(
            "Root angle", affine(basis(np.cross(level, [0, 0, 1]), level), centre + 10 * up), 1.6 * self._width,
            window_for(self.lumen_hu), lines=[[corner + reach * level, corner, corner + 1.2 * reach * slope]],
            caption=f"{self._say('root_angle', 'degrees')} between the annular and the axial plane",
        )  # fmt: skip

    def _calcium(self) -> list[PlaneFigure]:
        if not (self.deposits and len(self.deposits.points)):
            return []
        heights, counts = np.unique(np.rint(self.sections.local(self.deposits.points)[:, 2]), return_counts=True)
        threshold = self.deposits.threshold
        caption = f"{self._say('calcium_volume', 'mm³')} in the cusps' sectors; white is over {threshold:.0f} HU"
        return [replace(self._level("Calcium", heights[counts.argmax()]), window=(-150, threshold), caption=caption)]
