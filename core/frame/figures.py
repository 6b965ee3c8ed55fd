"""The parts of a report, as data. A quantifier describes them, and nothing is drawn unless a report is made.

Points are in LPS millimetres. All text is shown as it is, never as markup.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

from frame.mesh import Mesh

if TYPE_CHECKING:
    from frame.result import Result


@dataclass(frozen=True)
class PlaneFigure:
    """The image in the xy plane of the rigid transform `plane`, with the contours of `structures` (None: all).

    `points` are marked with their names. Each of `lines` is a path through points, and each of `rulers` a
    pair of points with a text beside it.
    """

    title: str
    plane: np.ndarray
    width_mm: float
    window: tuple[float, float]
    points: Mapping[str, np.ndarray] = field(default_factory=dict)
    lines: Sequence[Sequence[np.ndarray] | np.ndarray] = ()
    structures: tuple[str, ...] | None = None
    caption: str = ""
    rulers: Sequence[tuple[np.ndarray, np.ndarray, str]] = ()


@dataclass(frozen=True)
class StackFigure:
    """Planes to step through with a slider, which starts at the number `first`. Each shows its own title."""

    title: str
    planes: Sequence[PlaneFigure]
    first: int = 0
    caption: str = ""


@dataclass(frozen=True)
class Curve:
    name: str
    x: np.ndarray
    y: np.ndarray
    style: Literal["solid", "dashed", "points"] = "solid"


@dataclass(frozen=True)
class Heatmap:
    """`values[row, column]` fills `extent` (left, right, bottom, top), with row 0 at the bottom.

    With a `label` it is drawn in colours with a key, and without one in grey, as a scan.
    """

    values: np.ndarray
    extent: tuple[float, float, float, float]
    window: tuple[float, float]
    label: str = ""


@dataclass(frozen=True)
class PlotFigure:
    """Curves and named (x, y) `marks`, perhaps over a heatmap.

    `from_zero` starts the y axis at 0, and `wide` gives it the page's whole width.
    """

    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve] = ()
    marks: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    heatmap: Heatmap | None = None
    same_scale: bool = False
    from_zero: bool = False
    wide: bool = False
    caption: str = ""


@dataclass(frozen=True)
class SceneFigure:
    """A 3D view that the reader can turn: `structures` (None: all), further `meshes`, and named `points`."""

    title: str
    structures: tuple[str, ...] | None = None
    meshes: Mapping[str, Mesh] = field(default_factory=dict)
    points: Mapping[str, np.ndarray] = field(default_factory=dict)
    see_through: tuple[str, ...] = ()
    caption: str = ""


@dataclass(frozen=True)
class TableFigure:
    title: str
    rows: Sequence[Mapping[str, object]]
    caption: str = ""


class OwnFigure(Protocol):
    """A part that draws itself. Its HTML goes into the page as it is, so it must escape any text."""

    @property
    def title(self) -> str: ...

    @property
    def caption(self) -> str: ...

    def html(self, result: "Result") -> str: ...


Figure = PlaneFigure | StackFigure | PlotFigure | SceneFigure | TableFigure | OwnFigure
