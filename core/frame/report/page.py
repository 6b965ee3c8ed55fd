"""Filling the report's template."""

import json
from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from frame.report.planes import COLOURS, plane_png
from frame.result import Result


def render(result: Result) -> str:
    """One HTML page that loads nothing."""
    environment = Environment(loader=PackageLoader("frame.report", "."), autoescape=True, undefined=StrictUndefined)
    pictures = [b64encode(plane_png(figure, result.image, result.model)).decode() for figure in result.figures]
    return environment.get_template("report.html.jinja").render(
        result=result,
        figures=zip(result.figures, pictures, strict=True),
        legend=[(name, COLOURS[number % len(COLOURS)]) for number, name in enumerate(result.model.structures)],
        provenance=json.dumps(result.provenance, indent=2),
    )
