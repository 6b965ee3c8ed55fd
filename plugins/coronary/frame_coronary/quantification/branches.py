"""The branches of a centreline tree, and smoothing along them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solveh_banded

from frame.geometry import arc_length, even_steps, interpolate

STEP_MM = 0.4


@dataclass(frozen=True, eq=False)
class Branch:
    """From a root or a junction to the next junction or a tip. It starts at its `parent`'s last point."""

    points: np.ndarray
    radii: np.ndarray
    parent: int | None = None

    @cached_property
    def along(self) -> np.ndarray:
        return arc_length(self.points)

    @property
    def length(self) -> float:
        return float(self.along[-1])

    def at(self, along: np.ndarray | float) -> np.ndarray:
        return interpolate(along, self.along, self.points)

    def evened(self) -> "Branch":
        """With at least three points, evenly spaced and at most `STEP_MM` apart."""
        steps = even_steps(self.length, min(STEP_MM, max(self.length / 2, 1e-9) * 1.001))
        steps = steps if len(steps) > 2 else np.linspace(0, self.length, 3)
        return replace(self, points=self.at(steps), radii=np.interp(steps, self.along, self.radii))

    def started_at(self, start: np.ndarray) -> "Branch":
        """With its first few radii bent towards another first point."""
        pull = np.clip(1 - self.along / max(min(3 * self.radii[0], self.length), 1e-9), 0, 1)
        return replace(self, points=self.points + np.outer(pull, start - self.points[0]))

    def reversed(self) -> "Branch":
        return replace(self, points=self.points[::-1], radii=self.radii[::-1])


def children_of(branches: Sequence[Branch]) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in branches]
    for number, branch in enumerate(branches):
        if branch.parent is not None:
            children[branch.parent].append(number)
    return children


def lineage(branches: Sequence[Branch], number: int) -> list[int]:
    """From the root to this branch."""
    numbers = [number]
    while (parent := branches[numbers[-1]].parent) is not None:
        numbers.append(parent)
    return numbers[::-1]


def split(values: np.ndarray, branches: Sequence[Branch]) -> list[np.ndarray]:
    """Values for all points, as an array for each branch."""
    return np.split(values, np.cumsum([len(branch.points) for branch in branches])[:-1])


def smoothed(values: np.ndarray, weights: np.ndarray, reach: np.ndarray | float, order: int = 2) -> np.ndarray:
    """Whittaker's smoother, over about `reach` samples. It fills in where the weights are zero."""
    count = len(values)
    if count <= order:
        return values
    stencil = np.diff(np.eye(order + 1), order)[:, 0]
    stiffness = np.broadcast_to(reach, count)[order // 2 :][: count - order] ** (2.0 * order)
    weights = np.maximum(weights, 1e-7)
    bands = np.zeros((order + 1, count))
    bands[0] = weights
    for first in range(order + 1):
        for second in range(first, order + 1):
            bands[second - first, first : first + count - order] += stiffness * stencil[first] * stencil[second]
    return solveh_banded(bands, (weights * values.T).T, lower=True, check_finite=False)
