"""The layout of a pipeline file, and validation that speaks to its author."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from frame.errors import InputError, unknown
from frame.units import LengthUnit

M = TypeVar("M", bound=BaseModel)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Schedule(_Table):
    """A parameter that changes with each iteration of its phase."""

    start: float
    decay: float = Field(gt=0, le=1)
    floor: float | None = None

    def at(self, iteration: int) -> float:
        value = self.start * self.decay**iteration
        return value if self.floor is None else max(value, self.floor)


class PhaseTable(_Table):
    iterations: int = Field(1, ge=0, le=10_000)
    until_mm: float | None = Field(None, gt=0)
    structures: list[str] | None = Field(None, min_length=1)
    constraint_first: bool = False
    needs_scan: bool = False
    initialiser: dict[str, Any] | None = None
    detector: dict[str, Any] | None = None
    regulariser: dict[str, Any] | None = None
    constraint: dict[str, Any] | None = None


class MeasureTable(_Table):
    """What stands in for the pipeline's initialiser and phases when the user brings a segmentation."""

    initialiser: dict[str, Any] = {"use": "given"}
    phases: list[dict[str, Any]] = Field([], max_length=100)


class PipelineFile(_Table):
    format: Literal[1] = 1
    description: str = ""
    demo: str | None = None
    length_unit: LengthUnit = "mm"
    landmarks: list[str] | None = None
    initialiser: dict[str, Any]
    phases: list[dict[str, Any]] = Field([], max_length=100)
    quantifiers: list[dict[str, Any]] = Field([], max_length=100)
    measure: dict[str, Any] | None = None


def validate(model: type[M], table: dict[str, Any], where: str) -> M:
    """`where` is the table's dotted key, which each message starts with."""
    prefix = f"{where}: " if where else ""
    for key in table:
        if key not in model.model_fields:
            raise InputError(f"{prefix}{unknown('key', key, model.model_fields)}")
    try:
        return model.model_validate(table)
    except ValidationError as error:
        faults = [
            ".".join(str(part) for part in (where, *fault["loc"]) if part != "")
            + f": {fault['msg']}"
            + ("." if fault["type"] == "missing" else f", but got {str(fault['input'])[:60]!r}.")
            for fault in error.errors()
        ]
        raise InputError(" ".join(faults)) from error
