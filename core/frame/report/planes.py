"""Drawing a plane through the image, with the model's contours on it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from frame.figures import PlaneFigure
from frame.geometry import section_segments, transform
from frame.image import Image
from frame.model import Model

COLOURS = ("#ff5a4d", "#35d0ff", "#7ce05c", "#e08cff", "#ffa63d")
_MARK = "#ffe14d"
_SAMPLES = 256


def draw_plane(axes: Axes, figure: PlaneFigure, image: Image, model: Model) -> None:
    half, to_plane = figure.width_mm / 2, np.linalg.inv(figure.plane)
    steps = ((np.arange(_SAMPLES) + 0.5) / _SAMPLES - 0.5) * figure.width_mm
    grid = np.stack([*np.meshgrid(steps, steps), np.zeros((_SAMPLES, _SAMPLES))], axis=-1)
    values = image.sample(transform(figure.plane, grid), fill=figure.window[0])
    axes.imshow(
        values, "gray", vmin=figure.window[0], vmax=figure.window[1], origin="lower",
        extent=(-half, half, -half, half), interpolation="bilinear",
    )  # fmt: skip
    for number, name in enumerate(model.structures):
        if figure.structures is None or name in figure.structures:
            surface = model.surface(name)
            segments = section_segments(surface.vertices, surface.faces, figure.plane)
            axes.add_collection(LineCollection(list(segments), colors=COLOURS[number % len(COLOURS)], linewidths=1))
    for ends in figure.lines:
        axes.plot(*transform(to_plane, ends)[:, :2].T, color=_MARK, linewidth=0.7)
    for name, point in figure.points.items():
        x, y, _ = transform(to_plane, point)
        axes.plot(x, y, "o", color=_MARK, markersize=4)
        _write(axes, x, y + np.copysign(0.04 * figure.width_mm, y), name, _MARK)

    for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        _write(axes, 0.92 * half * x, 0.93 * half * y, _direction_letters(figure.plane[:3, :2] @ [x, y]), "white")
    bar = 10 ** np.floor(np.log10(0.4 * figure.width_mm))
    axes.plot([-0.9 * half, bar - 0.9 * half], [-0.92 * half] * 2, color="white", linewidth=2, solid_capstyle="butt")
    _write(axes, bar / 2 - 0.9 * half, -0.85 * half, f"{bar:g} mm", "white")
    axes.set(xlim=(-half, half), ylim=(-half, half))
    axes.set_axis_off()


def _write(axes: Axes, x: float, y: float, text: str, colour: str) -> None:
    backing = {"facecolor": "black", "alpha": 0.55, "linewidth": 0, "pad": 1.5}
    axes.text(x, y, text, color=colour, ha="center", va="center", fontsize=9, bbox=backing, parse_math=False)


def _direction_letters(direction: np.ndarray) -> str:
    """Such as "LS" for left and somewhat superior."""
    axes = [axis for axis in np.argsort(-np.abs(direction)) if abs(direction[axis]) > 0.45]
    return "".join(("LPS" if direction[axis] > 0 else "RAI")[axis] for axis in axes)
