"""The measured tree: named branches, with the lumen's size at every point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from frame.geometry import arc_length
from frame_coronary.quantification.branches import Branch, children_of, lineage, split
from frame_coronary.quantification.calibre import Calibre
from frame_coronary.quantification.names import Names


@dataclass(frozen=True, eq=False)
class MeasuredTree:
    """Points are numbered through all branches in order, so a junction has a number in each of its branches.

    `resolution` is the size of the voxels that the lumen came from, as far as that is known.
    """

    branches: list[Branch]
    calibre: Calibre
    names: Names
    resolution: float

    @cached_property
    def points(self) -> np.ndarray:
        return np.vstack([branch.points for branch in self.branches])

    @cached_property
    def children(self) -> list[list[int]]:
        return children_of(self.branches)

    @cached_property
    def numbers(self) -> list[np.ndarray]:
        """Of each branch's points."""
        return split(np.arange(len(self.points)), self.branches)

    @cached_property
    def branch_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.branches)), list(map(len, self.numbers)))

    @cached_property
    def from_root(self) -> np.ndarray:
        """How far each point lies from its root, along the centrelines."""
        reached: list[np.ndarray] = []
        for branch in self.branches:
            reached.append(branch.along + (0 if branch.parent is None else reached[branch.parent][-1]))
        return np.concatenate(reached)

    @cached_property
    def courses(self) -> list[list[int]]:
        """Each vessel from its origin to its tip, parents first. The left main runs on into the LAD."""
        firsts = [number for number in range(len(self.branches)) if number not in self.names.onward]
        return [self.onward_from(first) for first in firsts]

    @cached_property
    def arteries(self) -> dict[str, list[int]]:
        """The branches of each name."""
        named: dict[str, list[int]] = {}
        for number in (number for course in self.courses for number in course):
            named.setdefault(self.names.arteries[number], []).append(number)
        return named

    @property
    def roots(self) -> list[int]:
        return [number for number, branch in enumerate(self.branches) if branch.parent is None]

    @property
    def tips(self) -> list[int]:
        return [number for number, children in enumerate(self.children) if not children]

    def onward_from(self, number: int) -> list[int]:
        course = [number]
        while (following := self.names.onward[course[-1]]) is not None:
            course.append(following)
        return course

    def along(self, route: list[int]) -> np.ndarray:
        """The numbers of the points along branches that follow each other, with each junction once."""
        return np.concatenate([self.numbers[route[0]], *(self.numbers[number][1:] for number in route[1:])])

    def through(self, number: int) -> np.ndarray:
        """The numbers of the points from the root, through a branch, to the tip of its course."""
        return self.along(lineage(self.branches, number)[:-1] + self.onward_from(number))

    def length(self, route: list[int]) -> float:
        return float(arc_length(self.points[self.along(route)])[-1])

    def artery_at(self, point: int) -> str:
        return self.names.arteries[self.branch_of[point]]

    def place(self, point: int) -> str:
        """In words, for a message."""
        name = self.artery_at(point)
        return f"{name}, {self.from_root[point] - self.from_root[self.numbers[self.arteries[name][0]][0]]:.0f} mm along"
