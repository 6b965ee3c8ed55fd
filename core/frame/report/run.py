"""The report of one run, from the parts that its quantifiers supply."""

import json
from typing import Any

from markupsafe import Markup

from frame.figures import Figure, PlaneFigure, PlotFigure, SceneFigure, StackFigure, TableFigure
from frame.report.page import COLOURS, fill
from frame.report.planes import draw_plane
from frame.report.scenes import draw_scene, viewer
from frame.result import Result

_PLANE_PIXELS, _STACK_PIXELS = 256, 128
_MOST_IN_A_STACK = 60
_SYMBOLS = {"mm2": "mm²", "mm3": "mm³", "um": "µm", "um2": "µm²", "um3": "µm³", "deg": "°", "1": ""}


def render(result: Result) -> str:
    parts = [
        {"title": figure.title, "caption": figure.caption, "wide": False} | _drawn(figure, result)
        for figure in result.findings.all_figures()
    ]
    return fill(
        "report",
        f"Frame report: {result.provenance['pipeline']}",
        result=result,
        parts=parts,
        symbols=_SYMBOLS,
        legend=[(name, COLOURS[number % len(COLOURS)]) for number, name in enumerate(result.model.structures)],
        viewer=viewer() if any(part["kind"] == "scene" for part in parts) else "",
        provenance=json.dumps(result.provenance, indent=2),
    )


def _drawn(figure: Figure, result: Result) -> dict[str, Any]:
    match figure:
        case PlaneFigure():
            return {"kind": "planes", "planes": [draw_plane(figure, result, _PLANE_PIXELS)], "first": 0}
        case StackFigure():
            step = len(figure.planes) // (_MOST_IN_A_STACK + 1) + 1
            planes = [draw_plane(plane, result, _STACK_PIXELS) for plane in figure.planes[figure.first % step :: step]]
            return {"kind": "planes", "planes": planes, "first": figure.first // step}
        case PlotFigure():
            from frame.report.plots import draw_plot

            return {"kind": "picture", "picture": draw_plot(figure), "wide": figure.wide}
        case SceneFigure():
            return {"kind": "scene", **draw_scene(figure, result)}
        case TableFigure():
            rows = [{column: _cell(value) for column, value in row.items()} for row in figure.rows]
            return {"kind": "table", "rows": rows, "wide": True}
    return {"kind": "html", "html": Markup(figure.html(result)), "wide": True}


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:.3g}"
    return "" if value is None else value
