"""Filling a page's template. A page loads nothing: its pictures lie inside it."""

from base64 import b64encode
from io import BytesIO

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


def fill(template: str, title: str, **values: object) -> str:
    environment = Environment(loader=PackageLoader("frame.report", "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template(f"{template}.html.jinja").render(title=title, **values)


def picture(figure: Figure) -> str:
    """As a data URL."""
    content = BytesIO()
    FigureCanvasAgg(figure).print_png(content, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + b64encode(content.getvalue()).decode()
