"""What the report shows of a vessel."""

import numpy as np

from frame import Curve, Figure, Heatmap, PlaneFigure, PlotFigure, SceneFigure, StackFigure
from frame.geometry import affine
from frame_lymphatic.measuring.sections import Sections
from frame_lymphatic.rings import ANGLES, UM, interpolated
from frame_lymphatic.sampling import profiles

_CROSS_SECTIONS = 13
_ALONG = "Distance along the axis (µm)"


def vessel_figures(sections: Sections, valves: list[float]) -> list[Figure]:
    axis, rows, profile = sections.axis.rows(sections.rows), sections.rows, sections.profile
    outermost = list(sections.radii.values())[-1][rows]
    values = profiles(
        sections.image, axis.centres[:, None], outermost[..., None] * axis.spokes(), np.linspace(0, 1.1, 30)
    )
    low, high = np.nanquantile(values, [0.02, 0.995])
    window = (float(low), float(high if high > low else low + 1))
    shown = np.unique(np.linspace(0, len(rows) - 1, _CROSS_SECTIONS).round().astype(int))
    along = profile["distance"]
    planes = [
        PlaneFigure(
            f"{along[row]:.0f} µm along the axis",
            affine(axis.frames[row][:, [1, 0, 2]] * [-1, 1, 1], axis.centres[row]),
            2.5 * float(outermost.max()),
            window,
        )
        for row in shown
    ]
    first = int(np.abs(along[shown] - valves[0] / UM).argmin()) if valves else len(shown) // 2
    marks = {
        "valve" if len(valves) == 1 else f"valve {number}": (
            at / UM,
            float(np.interp(at / UM, along, profile["inner_diameter"])),
        )
        for number, at in enumerate(valves, start=1)
    }
    diameters = [Curve(name, along, profile[f"{name}_diameter"]) for name in sections.radii]
    figures: list[Figure] = [
        StackFigure("Cross-sections", planes, first, "Square to the vessel's axis."),
        SceneFigure("The walls", see_through=("outer",) if "outer" in sections.radii else ()),
        _lengthwise(sections, window),
        PlotFigure("Diameter", _ALONG, "Diameter of a circle of the same area (µm)", diameters, marks),
        PlotFigure("Lumen area", _ALONG, "Area (µm²)", [Curve("lumen", along, profile["lumen_area"])]),
        PlotFigure(
            "Ellipticity", _ALONG, "1 - least / greatest width", [Curve("lumen", along, profile["ellipticity"])]
        ),
    ]
    if "outer" in sections.radii:
        thickness = np.where(sections.inside, sections.thickness / UM, np.nan)[rows].T
        low, high = np.nanquantile(thickness, [0.005, 0.995])
        heatmap = Heatmap(thickness, (0, along[-1], 0, 360), (float(low), float(high) + 1e-6), "Thickness (µm)")
        figures += [
            PlotFigure("Wall thickness", _ALONG, "Mean (µm)", [Curve("wall", along, profile["wall_thickness"])]),
            PlotFigure(
                "Wall thickness, unrolled", _ALONG, "Angle around the vessel (°)", heatmap=heatmap, wide=True,
                caption="0° faces the last slice, unless the vessel runs along z. Blank parts were not imaged.",
            ),
        ]  # fmt: skip
    return figures


def _lengthwise(sections: Sections, window: tuple[float, float]) -> PlotFigure:
    rows, along = sections.rows, sections.profile["distance"]
    reach = 1.25 * float(list(sections.radii.values())[-1][rows].max())
    stations = np.linspace(0, along[-1], int(np.clip(100 * along[-1] * UM / reach, 50, 1200)))
    centres, across = (
        interpolated(stations, along, part[rows]) for part in (sections.axis.centres, sections.axis.frames[..., 1])
    )
    values = profiles(sections.image, centres, across, np.linspace(-reach, reach, 200))
    curves = [
        Curve(
            name, np.r_[along, np.nan, along], np.r_[radii[rows, ANGLES // 4], np.nan, -radii[rows, -ANGLES // 4]] / UM
        )
        for name, radii in sections.radii.items()
    ]
    heatmap = Heatmap(np.nan_to_num(values.T, nan=window[0]), (0, along[-1], -reach / UM, reach / UM), window)
    return PlotFigure("Lengthwise, straightened", _ALONG, "µm", curves, heatmap=heatmap, same_scale=True, wide=True)
