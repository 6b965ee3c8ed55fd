"""The five stage contracts, and what passes between the stages."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from frame.cases import Lesson
from frame.findings import Findings
from frame.image import Image
from frame.model import Boundary, Model
from frame.surface import Surface
from frame.weights import Weights

T = TypeVar("T")
_PLACED_WEIGHT = 10.0


@dataclass
class Context:
    """What every stage gets: the image, the weights, and a cache that lasts for one run.

    `evidence` and `targets` hold what detectors last saw of each structure and landmark, by which a
    quantifier can judge the fit. `landmarks` are the user's, which the engine keeps exactly. In `frame measure`,
    `segmentation` is the user's mask (of 0 and 1) or surface; if no scan came with it, `has_scan` is false and
    `image` is only a grid. `model` is the model so far, for a phase's initialiser. `segment` runs the
    pipeline's initialiser and phases on another image, such as a later frame.
    """

    image: Image
    weights: Weights = field(default_factory=lambda: Weights([]))
    device: str = "cpu"
    cache: dict[Hashable, Any] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    evidence: dict[str, "Offsets"] = field(default_factory=dict)
    targets: dict[str, "Target"] = field(default_factory=dict)
    landmarks: Mapping[str, np.ndarray] = field(default_factory=dict)
    segmentation: Image | Surface | None = None
    has_scan: bool = True
    model: Model | None = None
    segment: Callable[[Image], Model] | None = None

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self.cache:
            self.cache[key] = compute()
        return self.cache[key]

    def flag(self, reason: str) -> None:
        """Give the result the status `review`, for this reason."""
        if reason not in self.flags:
            self.flags.append(reason)


@dataclass(frozen=True)
class Offsets:
    """For each boundary point, how far along its normal the boundary seems to be, and a confidence from 0 to 1."""

    distances: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True)
class Target:
    """Where a landmark seems to be, and a confidence from 0 to 1. One that the user `placed` is certain."""

    position: np.ndarray
    confidence: float
    placed: bool = False

    @property
    def weight(self) -> float:
        """How hard it pulls in a fit."""
        return _PLACED_WEIGHT if self.placed else self.confidence


@dataclass(frozen=True)
class Evidence:
    """What a detector saw: offsets for the structures that are to move, and targets for anchored landmarks."""

    offsets: Mapping[str, Offsets]
    targets: Mapping[str, Target] = field(default_factory=dict)


class Component(BaseModel, ABC):
    """One interchangeable part of a pipeline. Its fields are its parameters."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    stage: ClassVar[str]
    kinds: ClassVar[tuple[str, ...] | None] = None
    """The kinds of structure that it works on, or that an initialiser makes. None stands for any."""
    needs: ClassVar[tuple[str, ...]] = ()
    """The weights that it loads, so that a pipeline without them fails before it reads the image."""
    effort: ClassVar[float] = 0.0
    """Its share of a pipeline's training time, against the other components'. Zero if it learns nothing."""

    def warm_up(self, weights: Weights) -> None:
        """Import and load what it will need. This is called while the image is still being read."""

    def fit(self, lesson: Lesson) -> None:
        """Learn from the lesson's cases and save to its weights what `needs` names, but for the template."""


class Initialiser(Component):
    stage = "initialiser"
    labels: ClassVar[Mapping[str, int] | None] = None
    """The label values of the structures that it makes, if it needs no template. `frame train` then builds none."""

    @abstractmethod
    def initialise(self, context: Context) -> Model:
        """A first model, or in a phase `context.model` with more structures.

        Raises `AnatomyError` if the anatomy is not in the image.
        """


class BoundaryDetector(Component):
    stage = "detector"

    @abstractmethod
    def detect(self, boundary: Boundary, context: Context) -> Offsets:
        """Look along the normals of one structure."""

    def locate(self, pose: np.ndarray, context: Context) -> Mapping[str, Target]:
        """The landmarks that it sees; most detectors see none."""
        return {}


class Regulariser(Component):
    stage = "regulariser"

    @abstractmethod
    def regularise(self, model: Model, evidence: Evidence, context: Context) -> Model:
        """Move the structures in `evidence.offsets`, and those attached to them, staying smooth."""


class ShapeConstraint(Component):
    stage = "constraint"

    weight: float = Field(1.0, ge=0, le=1, description="How far to pull towards the plausible shape.")

    @abstractmethod
    def plausible(self, model: Model, context: Context) -> Model:
        """The nearest plausible model. The engine moves `weight` of the way there."""


class Quantifier(Component):
    stage = "quantifier"

    @abstractmethod
    def quantify(self, model: Model, context: Context) -> Findings:
        """Raises `AnatomyError` if nothing can be measured."""


STAGES: dict[str, type[Component]] = {
    contract.stage: contract for contract in (Initialiser, BoundaryDetector, Regulariser, ShapeConstraint, Quantifier)
}
