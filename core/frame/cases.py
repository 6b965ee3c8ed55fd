"""What components learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from frame.image import Image
from frame.model import Model
from frame.progress import Progress, silent
from frame.template import Template
from frame.weights import Weights


@dataclass(frozen=True, eq=False)
class Case:
    """An image with its true model, or with None where the anatomy is not in it.

    A landmark in `absent` is known not to be there. One that is merely missing from `truth` is
    unlabelled, and teaches nothing.
    """

    image: Image
    truth: Model | None
    absent: frozenset[str] = frozenset()

    def known_landmarks(self) -> dict[str, np.ndarray | None]:
        return {**dict.fromkeys(self.absent), **(self.truth.landmarks if self.truth else {})}


@dataclass(frozen=True)
class Lesson:
    """What a component's `fit` is given. Cases are drawn evenly, so list one again to weigh it more."""

    cases: Sequence[Case]
    template: Template
    weights: Weights
    steps: int
    hounsfield: bool
    seed: int = 0
    device: str = "cpu"
    progress: Progress = silent

    @property
    def intensity(self) -> Literal["hounsfield", "relative"]:
        return "hounsfield" if self.hounsfield else "relative"

    def draw(self, rng: np.random.Generator) -> Case:
        return self.cases[int(rng.integers(len(self.cases)))]
