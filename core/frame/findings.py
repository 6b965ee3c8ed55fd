"""What a quantifier hands back: measurements, tables, and descriptions of figures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Measurement:
    """A finite value, or None with the `reason` why there is none."""

    value: float | None
    unit: str
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.value is None and not self.reason:
            raise ValueError("A measurement without a value needs a reason")
        if self.value is not None and not math.isfinite(self.value):
            raise ValueError("A measurement must be finite, or None with a reason")

    def rounded(self) -> str:
        """The value as people should read it: three significant digits, or the whole number if it has more."""
        if self.value is None:
            return "none"
        return f"{self.value:.0f}" if abs(self.value) >= 99.95 or isinstance(self.value, int) else f"{self.value:#.3g}"


@dataclass(frozen=True)
class PlaneFigure:
    """The image in the xy plane of the rigid transform `plane`, with the model's contours on it.

    `points` (in LPS) are marked with their names, and `lines` join pairs of points. Nothing is drawn
    unless a report is made.
    """

    title: str
    plane: np.ndarray
    width_mm: float
    window: tuple[float, float]
    points: Mapping[str, np.ndarray] = field(default_factory=dict)
    lines: Sequence[tuple[np.ndarray, np.ndarray]] = ()
    structures: tuple[str, ...] | None = None
    caption: str = ""


@dataclass(frozen=True)
class Findings:
    """Each of `tables` is a list of rows, and is written as NAME.csv."""

    measurements: Mapping[str, Measurement] = field(default_factory=dict)
    tables: Mapping[str, Sequence[Mapping[str, object]]] = field(default_factory=dict)
    figures: Sequence[PlaneFigure] = ()
