"""What components learn from."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any, Literal, NoReturn, Self, cast

import numpy as np

from frame.errors import InputError
from frame.image import Image
from frame.model import Model
from frame.progress import Progress, silent
from frame.template import Template
from frame.weights import Weights


@dataclass(frozen=True, eq=False)
class Case:
    """An image with its true model, or with None where the anatomy is not in it.

    A landmark in `absent` is known not to be there. A landmark or structure that is merely missing
    from `truth` is unlabelled, and teaches nothing. `pose` places the template on the anatomy, for a
    truth that lacks some of the template's anchors.

    For a pipeline without a template, a mask comes as `labels`, and `truth` then has no structures. Where only
    some slices are labelled, `slices` is their array axis and their numbers.
    """

    image: Image
    truth: Model | None
    absent: frozenset[str] = frozenset()
    pose: np.ndarray | None = None
    labels: Image | None = None
    slices: tuple[int, np.ndarray] | None = None
    name: str = ""

    def known_landmarks(self) -> dict[str, np.ndarray | None]:
        return {**dict.fromkeys(self.absent), **(self.truth.landmarks if self.truth else {})}


class _NoTemplate:
    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise InputError("A component of this pipeline learns from a template, but its initialiser uses none.")


NO_TEMPLATE = cast(Template, _NoTemplate())


@dataclass(frozen=True)
class Lesson:
    """What a component's `fit` is given. It saves to `weights`, and may go on from the weights in `start`.

    Cases are drawn evenly, so list one again to weigh it more. Training ends after `seconds`, or for a
    network after `steps`, whichever comes first.
    """

    cases: Sequence[Case]
    template: Template
    weights: Weights
    hounsfield: bool
    steps: float = math.inf
    seconds: float = math.inf
    start: Weights | None = None
    seed: int = 0
    device: str = "cpu"
    progress: Progress = silent

    @property
    def intensity(self) -> Literal["hounsfield", "relative"]:
        return "hounsfield" if self.hounsfield else "relative"

    @classmethod
    def without_template(cls, cases: Sequence[Case], weights: Weights, **rest: Any) -> Self:
        return cls(cases, NO_TEMPLATE, weights, hounsfield=False, **rest)

    def draw(self, rng: np.random.Generator, labelled: bool = False) -> Case:
        while True:
            case = self.cases[int(rng.integers(len(self.cases)))]
            if case.truth or not labelled:
                return case

    def pose_of(self, case: Case) -> np.ndarray:
        assert case.truth is not None
        return self.template.pose_of(case.truth.landmarks) if case.pose is None else case.pose

    def share(self, fraction: float) -> Self:
        """The lesson with this fraction of its time and steps."""
        return replace(self, seconds=fraction * self.seconds, steps=fraction * self.steps)

    def clock(self) -> Callable[[], float]:
        """A function that gives the fraction of `seconds` that has passed since this call."""
        start = monotonic()
        return lambda: (monotonic() - start) / max(self.seconds, 1e-9)
