"""The report of one run."""

import json

from matplotlib.figure import Figure

from frame.report.page import fill, picture
from frame.report.planes import COLOURS, draw_plane
from frame.result import Result


def render(result: Result) -> str:
    pictures = []
    for figure in result.findings.all_figures():
        drawing = Figure(figsize=(5, 5), dpi=104)
        draw_plane(drawing.add_axes((0, 0, 1, 1)), figure, result.image, result.model)
        pictures.append(picture(drawing))
    return fill(
        "report",
        f"Frame report: {result.provenance['pipeline']}",
        result=result,
        figures=zip(result.findings.all_figures(), pictures, strict=True),
        legend=[(name, COLOURS[number % len(COLOURS)]) for number, name in enumerate(result.model.structures)],
        provenance=json.dumps(result.provenance, indent=2),
    )
