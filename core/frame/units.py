"""Units of length. Inside Frame every length is in millimetres."""

from typing import Literal

LengthUnit = Literal["mm", "um"]
"""The units in which a pipeline can give its results."""

MM_IN = {"um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1000.0}
