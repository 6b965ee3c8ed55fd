"""What a quantifier hands back: measurements, tables, and descriptions of figures."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from frame.figures import Figure
from frame.mesh import Mesh


@dataclass(frozen=True)
class Measurement:
    """A finite value, or None with the `reason` why there is none. `uncertainty` is half its 95 % interval."""

    value: float | None
    unit: str
    reason: str | None = None
    uncertainty: float | None = None

    def __post_init__(self) -> None:
        if self.value is None and not self.reason:
            raise ValueError("A measurement without a value needs a reason")
        if self.value is not None and not math.isfinite(self.value):
            raise ValueError("A measurement must be finite, or None with a reason")

    def rounded(self) -> str:
        """The value as people should read it: three significant digits, or the whole number if it has more."""
        if self.value is None:
            return "none"
        return f"{self.value:.0f}" if abs(self.value) >= 99.95 or self.value % 1 == 0 else f"{self.value:#.3g}"

    def rounded_uncertainty(self) -> str:
        return "" if self.uncertainty is None else f"{float(f'{self.uncertainty:.2g}'):g}"


@dataclass(frozen=True)
class Findings:
    """Each of `tables` is a list of rows, written as NAME.csv; each of `meshes` is written as NAME.vtp.

    A table that may have no rows names its columns in `columns`. `figures` may be a function that gives them,
    which is called only for a report. `headline` names the measurements that a report shows first. `landmarks`
    are added to the model's, and None withdraws one. `notes` say what a reader should know, and ask for no review.
    """

    measurements: Mapping[str, Measurement] = field(default_factory=dict)
    tables: Mapping[str, Sequence[Mapping[str, object]]] = field(default_factory=dict)
    figures: Sequence[Figure] | Callable[[], Sequence[Figure]] = ()
    headline: Sequence[str] = ()
    meshes: Mapping[str, Mesh] = field(default_factory=dict)
    landmarks: Mapping[str, np.ndarray | None] = field(default_factory=dict)
    notes: Sequence[str] = ()
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Sequence["Findings"]) -> "Findings":
        """Where two give the same name, the later one counts."""
        return cls(
            {name: one for part in parts for name, one in part.measurements.items()},
            {name: one for part in parts for name, one in part.tables.items()},
            lambda: [figure for part in parts for figure in part.all_figures()],
            [name for part in parts for name in part.headline],
            {name: one for part in parts for name, one in part.meshes.items()},
            {name: one for part in parts for name, one in part.landmarks.items()},
            [note for part in parts for note in part.notes],
            {name: one for part in parts for name, one in part.columns.items()},
        )

    def all_figures(self) -> Sequence[Figure]:
        return self.figures() if callable(self.figures) else self.figures
