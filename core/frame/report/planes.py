"""A plane through the image, with what the page draws over it. Coordinates run from 0 to 1000, y downwards."""

from dataclasses import dataclass

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike

from frame.figures import PlaneFigure
from frame.geometry import section_segments, transform
from frame.report.page import COLOURS, photograph
from frame.result import Result
from frame.units import MM_IN

_SIDE = 1000

Label = tuple[int, int, str]


@dataclass(frozen=True)
class Drawing:
    """`contours` are (colour, SVG path), `lines` one path, and `bar` the scale bar's length and text."""

    title: str
    picture: str
    contours: list[tuple[str, str]]
    lines: str
    dots: list[tuple[int, int]]
    labels: list[Label]
    letters: list[Label]
    bar: tuple[int, str]


def draw_plane(figure: PlaneFigure, result: Result, most_pixels: int) -> Drawing:
    to_plane = np.linalg.inv(figure.plane)

    def on_page(flat: np.ndarray) -> np.ndarray:
        return np.rint(_SIDE * (0.5 + flat * [1, -1] / figure.width_mm)).astype(int)

    def projected(points: ArrayLike) -> np.ndarray:
        return on_page(transform(to_plane, points)[..., :2])

    contours = []
    for number, name in enumerate(result.model.structures):
        if figure.structures is None or name in figure.structures:
            surface = result.model.surface(name)
            segments = on_page(section_segments(surface.vertices, surface.faces, figure.plane))
            in_view = segments[np.any(np.all((segments >= 0) & (segments <= _SIDE), axis=2), axis=1)]
            contours.append((COLOURS[number % len(COLOURS)], "".join(map(_path, in_view))))
    marks = {name: projected(point) for name, point in figure.points.items()}
    labels = [(x, y + (48 if y > _SIDE / 2 else -48), name) for name, (x, y) in marks.items()]
    rulers = [(projected([start, end]), text) for start, end, text in figure.rulers]
    for (start, end), text in rulers:
        x, y = np.rint(0.78 * start + 0.22 * end).astype(int)
        labels.append((x, y, text))
    lines = [*map(projected, figure.lines), *(ends for ends, _ in rulers)]
    return Drawing(
        figure.title,
        photograph(_slice(figure, result, most_pixels)),
        contours,
        "".join(map(_path, lines)),
        [(x, y) for x, y in marks.values()],
        labels,
        [
            (500 + 455 * x, 500 - 460 * y, _direction(figure.plane[:3, :2] @ [x, y], result.length_unit == "mm"))
            for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))
        ],
        _scale_bar(figure.width_mm / MM_IN[result.length_unit], result.length_unit),
    )


def _slice(figure: PlaneFigure, result: Result, most_pixels: int) -> PIL.Image.Image:
    pixels = int(np.clip(3 * figure.width_mm / result.image.spacing.min(), 48, most_pixels))
    steps = ((np.arange(pixels) + 0.5) / pixels - 0.5) * figure.width_mm
    grid = np.stack([*np.meshgrid(steps, -steps), np.zeros((pixels, pixels))], axis=-1)
    low, high = figure.window
    values = result.image.sample(transform(figure.plane, grid), fill=low)
    return PIL.Image.fromarray((255 * np.clip((values - low) / max(high - low, 1e-12), 0, 1)).astype(np.uint8))


def _path(points: np.ndarray) -> str:
    return "M" + " ".join(map(str, points.ravel().tolist()))


def _scale_bar(width: float, unit: str) -> tuple[int, str]:
    decade = 10 ** np.floor(np.log10(0.3 * width))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= 0.3001 * width)
    return round(_SIDE * length / width), f"{length:g} {unit.replace('um', 'µm')}"


def _direction(direction: np.ndarray, patient: bool) -> str:
    """Such as "LS" for left and somewhat superior. A specimen has only the stack's axes."""
    forwards, backwards = ("LPS", "RAI") if patient else (("+x", "+y", "+z"), ("-x", "-y", "-z"))
    axes = [axis for axis in np.argsort(-np.abs(direction)) if abs(direction[axis]) > 0.45]
    return "".join((forwards if direction[axis] > 0 else backwards)[axis] for axis in axes)
