"""Filling a page's template. A page loads nothing: its pictures lie inside it."""

from base64 import b64encode
from functools import cache
from io import BytesIO
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from PIL.Image import Image

COLOURS = ("#ff5a4d", "#35d0ff", "#7ce05c", "#e08cff", "#ffa63d")


@cache
def _environment() -> Environment:
    return Environment(loader=PackageLoader("frame.report", "."), autoescape=True, undefined=StrictUndefined)


def fill(template: str, title: str, **values: object) -> str:
    return _environment().get_template(f"{template}.html.jinja").render(title=title, **values)


def picture(figure: "Figure") -> str:
    """A matplotlib figure as a data URL."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    content = BytesIO()
    FigureCanvasAgg(figure).print_png(content, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + b64encode(content.getvalue()).decode()


def photograph(image: "Image") -> str:
    """A picture without sharp lines as a data URL."""
    content = BytesIO()
    image.save(content, "JPEG", quality=90)
    return "data:image/jpeg;base64," + b64encode(content.getvalue()).decode()
