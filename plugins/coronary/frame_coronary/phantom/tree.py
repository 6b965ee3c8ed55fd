"""A synthetic vessel tree as plain data, and its exact truth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from frame import Measurement, Mesh
from frame.geometry import arc_length, even_steps, interpolate, nearest_on, rotation_minimising_frames

STEP_MM = 0.25


@dataclass(frozen=True, eq=False)
class Branch:
    """One vessel from its origin to its tip, when healthy. A side branch starts on its `parent`'s axis.

    Sections are ellipses with the area of a circle of that radius, `aspect` times as long as wide.
    """

    points: np.ndarray
    radii: np.ndarray
    parent: int | None = None
    name: str = ""
    aspect: float = 1.0

    @classmethod
    def through(
        cls, points: ArrayLike, radii: ArrayLike, parent: int | None = None, name: str = "", aspect: float = 1.0
    ) -> Self:
        """A smooth branch through a few points. `radii` is one radius, or one for each point."""
        from scipy.interpolate import CubicSpline

        points = np.asarray(points, float)
        knots = arc_length(points)
        fine = even_steps(knots[-1], STEP_MM / 2)
        curve = CubicSpline(knots, points, bc_type="natural")(fine)
        along = arc_length(curve)
        even = even_steps(along[-1], STEP_MM)
        widths = np.interp(np.interp(even, along, fine), knots, np.broadcast_to(np.asarray(radii, float), knots.shape))
        return cls(interpolate(even, along, curve), widths, parent, name, aspect)

    @cached_property
    def along(self) -> np.ndarray:
        return arc_length(self.points)

    @cached_property
    def frames(self) -> np.ndarray:
        return rotation_minimising_frames(self.points)


@dataclass(frozen=True)
class Lesion:
    """A narrowing by `stenosis` per cent of the diameter, `at_mm` along a branch, shaped as a raised cosine.

    With an `eccentricity` of 1 the lumen keeps to one wall, at `angle` radians in the branch's frame.
    `calcified` is the share of its plaque that is calcium, for those who paint a scan.
    """

    branch: int
    at_mm: float
    length_mm: float
    stenosis: float
    eccentricity: float = 0.0
    angle: float = 0.0
    calcified: float = 0.0
    at_bifurcation: bool = False

    def narrowing(self, along: np.ndarray) -> np.ndarray:
        """The share of the diameter that it takes at each distance along its branch."""
        return self.stenosis / 100 * np.cos(np.pi * np.clip((along - self.at_mm) / self.length_mm, -0.5, 0.5)) ** 2


@dataclass(frozen=True, eq=False)
class Tree:
    """Parents come before their children. Several branches may have no parent."""

    branches: tuple[Branch, ...]
    lesions: tuple[Lesion, ...] = ()

    def origin_mm(self, number: int) -> float:
        """How far along its parent a branch starts."""
        branch = self.branches[number]
        assert branch.parent is not None
        return float(nearest_on(self.branches[branch.parent].points, branch.points[:1])[1][0])

    @cached_property
    def lumen(self) -> tuple[Branch, ...]:
        """The branches with their lesions. One that reaches past a side branch's origin runs on into it."""
        narrowed = []
        for number, branch in enumerate(self.branches):
            kept, shift = np.ones(len(branch.points)), np.zeros_like(branch.points)
            for lesion in self.lesions:
                if lesion.branch == number:
                    taken = lesion.narrowing(branch.along)
                elif lesion.branch == branch.parent:
                    origin = self.origin_mm(number)
                    taken = lesion.narrowing(origin + np.copysign(branch.along, origin - lesion.at_mm))
                else:
                    continue
                host = self.branches[lesion.branch]
                at = int(np.abs(host.along - lesion.at_mm).argmin())
                side = host.frames[at, :, :2] @ [np.cos(lesion.angle), np.sin(lesion.angle)]
                shift += np.outer(lesion.eccentricity * taken * host.radii[at] / np.sqrt(host.aspect), side)
                kept = np.minimum(kept, 1 - taken)
            narrowed.append(
                Branch(branch.points + shift, branch.radii * kept, branch.parent, branch.name, branch.aspect)
            )
        return tuple(narrowed)

    def bifurcations(self) -> np.ndarray:
        """Where side branches start, as (n, 3) points."""
        return np.array([one.points[0] for one in self.lumen if one.parent is not None]).reshape(-1, 3)

    def lesion_rows(self) -> list[dict[str, object]]:
        """The truth of lesions.csv."""
        rows: list[dict[str, object]] = []
        for lesion in self.lesions:
            healthy, lumen = self.branches[lesion.branch], self.lumen[lesion.branch]
            x, y, z = interpolate(lesion.at_mm, healthy.along, lumen.points).tolist()
            reference = 2 * float(np.interp(lesion.at_mm, healthy.along, healthy.radii))
            rows.append(
                {"artery": healthy.name, "x": x, "y": y, "z": z, "diameter_stenosis": lesion.stenosis}
                | {"length": lesion.length_mm, "reference_diameter": reference}
                | {"minimum_diameter": reference * (1 - lesion.stenosis / 100), "at_bifurcation": lesion.at_bifurcation}
            )
        return rows

    def centrelines(self) -> Mesh:
        """The truth of centrelines.vtp: a polyline for each branch."""
        ends = np.cumsum([len(branch.points) for branch in self.lumen])
        return Mesh(
            np.vstack([branch.points for branch in self.lumen]),
            lines=np.split(np.arange(ends[-1]), ends[:-1]),
            point_data={"radius": np.concatenate([branch.radii for branch in self.lumen])},
            cell_data={"name": np.array([branch.name for branch in self.lumen])},
        )

    def measurements(self) -> dict[str, Measurement]:
        return {
            "max_diameter_stenosis": Measurement(max((one.stenosis for one in self.lesions), default=0.0), "%"),
            "bifurcation_count": Measurement(len(self.bifurcations()), ""),
            "total_length": Measurement(float(sum(branch.along[-1] for branch in self.lumen)), "mm"),
        }
