"""Naming the arteries by where they run in the patient. Directions are in LPS."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from frame.geometry import angle_between, arc_length, interpolate, unit
from frame_coronary.quantification.branches import Branch, children_of, lineage

# The usual way from the base of the heart to its apex.
_APEX = unit([0.62, -0.58, -0.53])
# The anterior interventricular groove ends further forward and lower than any diagonal branch.
_DOWN_THE_FRONT = unit([0.2, -0.68, -0.7])
_RIGHT_TO_LEFT_OSTIUM = unit([0.6, 0.7, 0.4])
# In the choice of a route: the millimetres that it costs to turn by a radian, or to narrow by a factor e.
_FORK_MM = 80.0
# What a millimetre counts for the LAD, and against an artery in the groove if it runs along the heart's axis.
_LONGER, _LEAVING = 0.3, 0.8
_LONGEST_LEFT_MAIN_MM = 35.0
_OSTIA_APART_MM = (8.0, 65.0)
# A tree that nothing else marks as coronary must span this much, and start no wider.
_LEAST_SPAN_MM, _WIDEST_RADIUS_MM = 45.0, 4.0


@dataclass(frozen=True)
class Names:
    """For each branch its artery and the child that it runs on into; and the first branch at each ostium."""

    arteries: list[str]
    onward: list[int | None]
    roots: dict[str, int]


def name_arteries(branches: Sequence[Branch], known_roots: Mapping[str, int]) -> Names:
    """A tree that does not run as a coronary does gets only a number: V1, V2, ..."""
    namer = _Namer(branches)
    roots = namer.sides(dict(known_roots))
    if "ostium_left" in roots:
        namer.left(roots["ostium_left"])
    if "ostium_right" in roots:
        namer.right(roots["ostium_right"])
    for number, branch in enumerate(branches):
        if number not in namer.names:
            namer.side_branch(number, "V" if branch.parent is None else f"{namer.names[branch.parent]}.")
    return Names([namer.names[number] for number in range(len(branches))], namer.onward, roots)


class _Namer:
    def __init__(self, branches: Sequence[Branch]) -> None:
        self.branches, self.children = branches, children_of(branches)
        self.names: dict[int, str] = {}
        self.onward: list[int | None] = [None] * len(branches)
        self.counts: Counter[str] = Counter()
        self.preference = [self.fork_preference(number) for number in range(len(branches))]
        self.lineages = [lineage(branches, number) for number, own in enumerate(self.children) if not own]

    def routes(self, first: int) -> list[list[int]]:
        return [route[route.index(first) :] for route in self.lineages if first in route]

    def points(self, route: Sequence[int]) -> np.ndarray:
        return np.vstack([self.branches[number].points for number in route])

    def heading(self, route: Sequence[int], over_mm: float) -> np.ndarray:
        points = self.points(route)
        return unit(interpolate(over_mm, arc_length(points), points) - points[0])

    def bulk(self, route: Sequence[int]) -> float:
        return sum(self.branches[number].length * float(self.branches[number].radii.mean()) for number in route)

    def mainness(self, route: Sequence[int]) -> float:
        """In millimetres: a main vessel takes the wider and straighter way at each fork."""
        return _FORK_MM * sum(self.preference[number] for number in route[1:])

    def fork_preference(self, number: int) -> float:
        if (parent := self.branches[number].parent) is None:
            return 0.0
        calibres = {child: np.percentile(self.branches[child].radii[:60], 70) for child in self.children[parent]}
        arriving = self.branches[parent].points[-1] - self.branches[parent].at(self.branches[parent].length - 6)
        turns = {child: np.radians(angle_between(arriving, self.heading([child], 8))) for child in calibres}
        return float(np.log(calibres[number] / max(calibres.values())) - turns[number] + min(turns.values()))

    def in_groove(self, route: Sequence[int]) -> float:
        """High for a long route that circles the base of the heart, where side branches head for the apex."""
        steps = np.diff(self.points(route), axis=0)
        around = np.linalg.norm(steps, axis=1) - _LEAVING * np.abs(steps @ _APEX)
        return float(np.concatenate([self.branches[number].radii for number in route])[1:] @ around) + self.mainness(
            route
        )

    def down_the_front(self, route: Sequence[int]) -> float:
        points = self.points(route)
        reach = float(((points - points[0]) @ _DOWN_THE_FRONT).max())
        # At the left main's fork either way may be the wider and straighter.
        past = np.cumsum([self.branches[number].length for number in route]) > _LONGEST_LEFT_MAIN_MM / 2
        return reach + _LONGER * self.bulk(route) + self.mainness(route[int(past.argmax()) :])

    def best(self, first: int, score: Callable[[Sequence[int]], float]) -> list[int]:
        return max(self.routes(first), key=score)

    def give(self, route: Sequence[int], name: str) -> None:
        self.names |= dict.fromkeys(route, name)
        for number, following in pairwise(route):
            self.onward[number] = following

    def side_branch(self, first: int, prefix: str) -> None:
        self.counts[prefix] += 1
        self.give(self.best(first, self.bulk), f"{prefix}{self.counts[prefix]}")

    def offshoots(self, route: Sequence[int]) -> list[tuple[int, float]]:
        """The branches that leave a route and have no name yet, and how far along it they do."""
        reached = np.cumsum([self.branches[number].length for number in route]).tolist()
        return [
            (child, at)
            for number, at in zip(route, reached, strict=True)
            for child in self.children[number]
            if child not in route and child not in self.names
        ]

    def sides(self, known: dict[str, int]) -> dict[str, int]:
        """Among the trees that no landmark names, those that lie and run as the missing ones would."""
        free = [at for at, one in enumerate(self.branches) if one.parent is None and at not in known.values()]
        free = [first for first in free if np.median(self.branches[first].radii) < _WIDEST_RADIUS_MM]
        tests = {"ostium_left": self.runs_as_left, "ostium_right": self.runs_as_right}
        options = [
            [known[name]] if name in known else [first for first in free if test(first)] for name, test in tests.items()
        ]
        # One that runs as it should vouches for a long partner that starts where it should.
        long = [first for first in free if self.span(first) > _LEAST_SPAN_MM]
        partners = [[] if name in known else long for name in tests]
        for left, right in (*product(*options), *product(options[0], partners[1]), *product(partners[0], options[1])):
            apart = self.branches[left].points[0] - self.branches[right].points[0]
            if _OSTIA_APART_MM[0] < np.linalg.norm(apart) < _OSTIA_APART_MM[1] and apart @ _RIGHT_TO_LEFT_OSTIUM > 0:
                return {"ostium_left": left, "ostium_right": right}
        if known:
            return known
        # With no partner to confirm it, a tree must show more of the usual pattern.
        for first in long:
            if first in options[0] and self.forks_as_left(first):
                return {"ostium_left": first}
            if first in options[1] and self.rounds_the_margin(self.best(first, self.in_groove)):
                return {"ostium_right": first}
        return {}

    def span(self, first: int) -> float:
        return float(np.linalg.norm(np.ptp(self.points(self.best(first, self.bulk)), axis=0)))

    def runs_as_left(self, first: int) -> bool:
        route = self.best(first, self.down_the_front)
        return bool(self.heading(route, 25)[0] > 0.2 and self.heading(route, 200)[2] < 0.35)

    def forks_as_left(self, first: int) -> bool:
        front, circumflex = self.left_routes(first)
        return bool(front and circumflex and self.heading(front, 200) @ _DOWN_THE_FRONT > 0.45)

    def runs_as_right(self, first: int) -> bool:
        route = self.best(first, self.in_groove)
        return bool(self.heading(route, 25) @ _RIGHT_TO_LEFT_OSTIUM < -0.1 and self.heading(route, 200)[2] < 0.35)

    def rounds_the_margin(self, route: Sequence[int]) -> bool:
        points = self.points(route)
        return bool(points[0, 2] - points[:, 2].min() > 25 and points[-1, 1] - points[:, 1].min() > 15)

    def left_routes(self, first: int) -> tuple[list[int], list[int]]:
        """From the ostium to the end of the LAD, and from its own origin to the end of the LCx; empty if not seen."""
        front = self.best(first, self.down_the_front)
        if self.heading(front, 200)[1] > 0.35:
            return [], self.best(first, self.in_groove)
        rivals = [self.best(child, self.in_groove) for child, at in self.offshoots(front) if at < _LONGEST_LEFT_MAIN_MM]
        rivals = [one for one in rivals if self.heading(one, 40) @ _APEX < 0.6 and self.heading(one, 40)[1] > -0.15]
        return front, max(rivals, key=self.bulk, default=[])

    def left(self, first: int) -> None:
        front, circumflex = self.left_routes(first)
        self.give(front, "LAD")
        self.give(circumflex, "LCx")
        fork_mm = 0.0
        if front and circumflex:
            trunk = lineage(self.branches, circumflex[0])[:-1]
            self.names |= dict.fromkeys(trunk, "LM")
            fork_mm = sum(self.branches[number].length for number in trunk)
            beside = [child for child, at in self.offshoots(front) if abs(at - fork_mm) < 3.5]
            beside += [child for child, at in self.offshoots(circumflex) if at < 3.5]
            lateral = [self.best(child, self.bulk) for child in beside if self.heading([child], 15)[0] > 0.3]
            if lateral:
                self.give(max(lateral, key=self.bulk), "ramus")
        for child, at in self.offshoots(front):
            if at > fork_mm:
                # Diagonals run over the left ventricle's free wall; the rest enter the septum or go right.
                route = self.best(child, self.bulk)
                course = self.heading(front[front.index(self.branches[child].parent or first) :], 40)
                away = self.heading(route, 20) - course * (self.heading(route, 20) @ course)
                self.side_branch(child, "D" if away @ [0.75, 0.65, 0.1] > 0 else "LAD.")
        for child, _ in self.offshoots(circumflex):
            self.side_branch(child, "OM" if self.heading(self.best(child, self.bulk), 30) @ _APEX > 0.1 else "LCx.")

    def right(self, first: int) -> None:
        route = self.best(first, self.in_groove)
        self.give(route, "RCA")
        descending = []
        for child, _ in self.offshoots(route):
            own = self.best(child, self.bulk)
            if self.rounds_the_margin(lineage(self.branches, child)[:-1]) and self.heading(own, 40) @ _APEX > 0.55:
                descending.append(own)
        if descending:
            # Posterolateral branches head the same way, but leave later.
            posterior = next(own for own in descending if self.bulk(own) > 0.4 * max(map(self.bulk, descending)))
            self.give(posterior, "PDA")
            self.names |= dict.fromkeys(route[len(lineage(self.branches, posterior[0])) - 1 :], "PLB")
