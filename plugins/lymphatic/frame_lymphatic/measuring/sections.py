"""The vessel in sections square to its own axis."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from frame import AnatomyError, Image, Measurement
from frame.geometry import arc_length
from frame_lymphatic.rings import THETA, UM, Axis, centroids, depth_in, mean_radius, normals_of, smoothed, steps

_SHELLS = 12
_DIRECTIONS = np.array([np.cos(THETA[:48]), np.sin(THETA[:48])])
NO_OUTER_WALL = "Only the lumen was given."


@dataclass(frozen=True, eq=False)
class Sections:
    """`radii` are each wall's, as (rows, ANGLES). `rows` are those whose middle and half of whose wall were imaged."""

    image: Image
    axis: Axis
    radii: dict[str, np.ndarray]
    inside: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, walls: dict[str, np.ndarray], image: Image) -> Self:
        centres = centroids(walls["inner"])
        width = 0.4 * mean_radius(walls["inner"]) * len(centres) / arc_length(centres)[-1]
        shown = image.contains(walls["inner"]).mean(axis=1)
        axis = Axis.through(smoothed(centres, width, shown**2 + 0.01), np.array([0, 1e-3, 1]))
        radii = {name: axis.radii(rings) for name, rings in walls.items()}
        inside = image.contains(axis.rings(np.mean(list(radii.values()), axis=0)))
        rows = np.flatnonzero(image.contains(axis.centres) & (inside.mean(axis=1) >= 0.5))
        if len(rows) < 3:
            raise AnatomyError(
                "Less than half of the vessel's cross-section lies in the stack, so it cannot be measured."
            )
        return cls(image, axis, radii, inside, rows)

    @cached_property
    def distances(self) -> np.ndarray:
        """Of every row along the axis, from the first that is measured."""
        return self.axis.distances - self.axis.distances[self.rows[0]]

    @cached_property
    def thickness(self) -> np.ndarray:
        """Square to the wall, at every row and angle."""
        normals = normals_of(self.axis.rings((self.radii["inner"] + self.radii["outer"]) / 2))
        return (self.radii["outer"] - self.radii["inner"]) * np.einsum("rad,rad->ra", normals, self.axis.spokes())

    @cached_property
    def profile(self) -> dict[str, np.ndarray]:
        """The columns of profile.csv, in microns."""
        radii = {name: own[self.rows] / UM for name, own in self.radii.items()}
        areas = {name: np.pi * (own**2).mean(axis=1) for name, own in radii.items()}
        outline = radii["inner"][..., None] * np.column_stack([np.cos(THETA), np.sin(THETA)])
        widths = np.ptp(outline @ _DIRECTIONS, axis=1)
        columns = {
            "distance": self.distances[self.rows] / UM,
            **dict(zip("xyz", self.axis.centres[self.rows].T / UM, strict=True)),
        }
        columns |= {f"{name}_diameter": 2 * np.sqrt(area / np.pi) for name, area in areas.items()}
        columns |= {
            "lumen_area": areas["inner"],
            "inner_width_min": widths.min(axis=1),
            "inner_width_max": widths.max(axis=1),
        }
        columns["ellipticity"] = 1 - widths.min(axis=1) / widths.max(axis=1)
        if "outer" in radii:
            lengths = np.linalg.norm(steps(self.axis.rings(self.radii["outer"]))[0], axis=2) * self.inside
            columns["wall_thickness"] = np.average(self.thickness[self.rows], 1, lengths[self.rows]) / UM
        return columns | {"share_in_stack": self.inside[self.rows].mean(axis=1)}

    def volume(self, name: str) -> float:
        """In cubic microns, of what this wall encloses within the stack."""
        total = 0.0
        for share in np.sqrt((np.arange(_SHELLS) + 0.5) / _SHELLS):
            points = self.axis.rings(share * self.radii[name])
            depth = depth_in(self.image, points)
            within = np.clip(np.maximum(depth[1:], depth[:-1]) / (np.abs(np.diff(depth, axis=0)) + 1e-30), 0, 1)
            lengths = np.einsum("rad,rd->ra", np.diff(points, axis=0), self.axis.frames[1:, :, 2])
            total += (within * lengths * (self.radii[name][1:] ** 2 + self.radii[name][:-1] ** 2) / 2).sum()
        return float(total * np.pi / len(THETA) / _SHELLS / UM**3)

    def measurements(self) -> dict[str, Measurement]:
        def of(column: str, statistic: str, unit: str = "um") -> Measurement:
            if column not in self.profile:
                return Measurement(None, unit, NO_OUTER_WALL)
            return Measurement(float(getattr(np, statistic)(self.profile[column])), unit)

        lumen = self.volume("inner")
        found = {
            f"{name}_diameter_{s}": of(f"{name}_diameter", s)
            for name in ("inner", "outer")
            for s in ("mean", "min", "max")
        }
        return found | {
            "wall_thickness_mean": of("wall_thickness", "mean"),
            "lumen_area_mean": of("lumen_area", "mean", "um2"),
            "ellipticity_mean": of("ellipticity", "mean", "1"),
            "length": of("distance", "max"),
            "lumen_volume": Measurement(lumen, "um3"),
            "wall_volume": Measurement(self.volume("outer") - lumen, "um3")
            if "outer" in self.radii
            else Measurement(None, "um3", NO_OUTER_WALL),
        }

    def table(self) -> list[dict[str, object]]:
        rows = np.column_stack(list(self.profile.values())).round(4).tolist()
        return [dict(zip(self.profile, row, strict=True)) for row in rows]
