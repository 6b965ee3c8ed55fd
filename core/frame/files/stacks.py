"""What every microscope's file comes down to: named stacks of channels and time points."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

_MM_IN = {
    **dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "micrometer", "micrometre"), 1e-3),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-6),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("m", "meter", "metre"), 1e3),
    "cm": 10.0,
    "å": 1e-7,
}
_SECONDS_IN = {"s": 1.0, "sec": 1.0, "second": 1.0, "ms": 1e-3, "msec": 1e-3, "min": 60.0, "h": 3600.0, "hr": 3600.0}
# Programs write such sizes where they know none.
_LEAST_MM = 1e-8


@dataclass(frozen=True)
class Stack:
    """`sizes` has the counts along X, Y, Z, C and T that the file names, and under other keys any further axes.

    `voxel_mm` is (x, y, z), with None for what the file does not state. `read(time, channel)` opens the file anew,
    and gives a [z, y, x] array.
    """

    name: str
    sizes: Mapping[str, int]
    voxel_mm: Sequence[float | None]
    read: Callable[[int, int], np.ndarray]
    channel_names: Sequence[str] = ()
    frame_seconds: float | None = None

    def count(self, axis: str) -> int:
        return int(self.sizes.get(axis, 1))

    @property
    def shape(self) -> list[int]:
        return [self.count(axis) for axis in "XYZ"]


def millimetres(value: object, unit: object) -> float | None:
    """None for a unit that is no length, such as `pixel`, and for `inch`, which is a printer's setting."""
    length = _scaled(value, unit, _MM_IN)
    return length if length and length > _LEAST_MM else None


def seconds(value: object, unit: object) -> float | None:
    return _scaled(value, unit, _SECONDS_IN)


def _scaled(value: object, unit: object, factors: Mapping[str, float]) -> float | None:
    name = str(unit).strip().lower()
    factor = factors.get(name) or factors.get(name.removesuffix("s"))
    if value is None or factor is None:
        return None
    scaled = abs(float(str(value))) * factor
    return scaled if 0 < scaled < math.inf else None


def volume_of(array: np.ndarray, axes: Sequence[str], at: Mapping[str, int]) -> np.ndarray:
    """The [z, y, x] part of an array with these named `axes`, at the first place along those that `at` leaves out."""
    kept = [axis for axis in axes if axis in ("Z", "Y", "X")]
    part = array[tuple(slice(None) if axis in kept else at.get(axis, 0) for axis in axes)]
    return np.array(part.transpose([kept.index(axis) for axis in "ZYX"]), part.dtype.newbyteorder("="), order="C")
