"""A component's classifiers and settings, as one weights file."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from frame.classifiers.perceptron import Perceptron
from frame.classifiers.trees import Trees
from frame.networks.crops import Intensity
from frame.weights import Arrays, Weights

Classifier = Trees | Perceptron


@dataclass(frozen=True)
class Bundle:
    """`step_mm` is the length that the features are measured in."""

    classifiers: dict[str, Classifier]
    step_mm: float
    intensity: Intensity

    def save(self, weights: Weights, name: str) -> None:
        arrays = {f"{role}/{key}": a for role, one in self.classifiers.items() for key, a in one.arrays().items()}
        weights.save(name, arrays, {"step_mm": self.step_mm, "intensity": self.intensity})

    @staticmethod
    def load(weights: Weights, name: str) -> "Bundle":
        return weights.load(name, _unpack)


def _unpack(arrays: Arrays, settings: dict[str, Any]) -> Bundle:
    roles: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for key, array in arrays.items():
        role, _, own = key.rpartition("/")
        roles[role][own] = array
    classifiers: dict[str, Classifier] = {
        role: Trees(**own) if "roots" in own else Perceptron(tuple(own[f"layer{n}"] for n in range(len(own))))
        for role, own in roles.items()
    }
    return Bundle(classifiers, settings["step_mm"], settings["intensity"])
