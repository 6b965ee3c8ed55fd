"""The deformable model: named structures and landmarks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

import numpy as np

from frame.geometry import local_warp
from frame.units import MM_IN, LengthUnit

if TYPE_CHECKING:
    from frame.surface import Surface

# How far around a pinned landmark its surface gives, as a share of the surface's size.
_PIN_REACH = 0.12


@dataclass(frozen=True, eq=False)
class Boundary:
    """All that a detector knows of a structure.

    `parts` numbers the piece of a sheet that each point lies on, since sheets that touch cannot be told
    apart by position; for a solid it is all 0. `pose` places the template, so that a detector can look in its frame.
    """

    structure: str
    points: np.ndarray
    normals: np.ndarray
    parts: np.ndarray
    pose: np.ndarray
    signed_distance: Callable[[np.ndarray], np.ndarray]


class Structure(Protocol):
    """What a triangle surface and a level set both offer. No method changes the structure."""

    kind: ClassVar[str]

    def boundary(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points on the boundary, their outward unit normals, and the piece that each lies on."""

    def signed_distance(self, points: np.ndarray) -> np.ndarray:
        """Millimetres to the boundary, negative inside."""

    def moved(self, offsets: np.ndarray) -> Self:
        """With each boundary point moved by its offset along its normal."""

    def blended(self, other: Self, weight: float) -> Self:
        """The fraction `weight` of the way to `other`, a deformed copy of this structure."""

    def offsets_to(self, other: Self) -> np.ndarray:
        """How far along its normal each boundary point must move to reach `other`."""

    def surface(self) -> "Surface":
        """The boundary as triangles."""


@dataclass(frozen=True, eq=False)
class Model:
    """Structures and landmarks in LPS millimetres.

    `pose` is the similarity transform that placed the template. `anchors` names the landmarks that
    are a vertex of a surface; the others are free. A landmark whose name starts with an underscore
    guides the fit and is left out of results. Each tuple in `attached` names structures that take one
    deformation. `labels` gives the values in the label image, by default 1, 2, ... in order. If `nested`, each
    structure lies inside the next, whose label is then only the shell between them. For a structure that was cut
    off at the image's faces, `uncut` keeps the whole surface, which is what its label fills.
    """

    structures: Mapping[str, Structure]
    landmarks: Mapping[str, np.ndarray] = field(default_factory=dict)
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))
    anchors: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    attached: tuple[tuple[str, ...], ...] = ()
    labels: Mapping[str, int] = field(default_factory=dict)
    nested: bool = False
    uncut: Mapping[str, "Surface"] = field(default_factory=dict)

    def boundary(self, name: str) -> Boundary:
        return Boundary(name, *self.structures[name].boundary(), self.pose, self.structures[name].signed_distance)

    def surface(self, name: str) -> "Surface":
        return self.structures[name].surface()

    def named_landmarks(self, unit: LengthUnit = "mm") -> dict[str, list[float]]:
        """The landmarks that results show."""
        shown = sorted(name for name in self.landmarks if not name.startswith("_"))
        return {name: np.round(self.landmarks[name] / MM_IN[unit], 9).tolist() for name in shown}

    def label(self, name: str) -> int:
        return self.labels[name] if name in self.labels else list(self.structures).index(name) + 1

    def groups(self, names: "Mapping[str, object] | tuple[str, ...]") -> list[tuple[str, ...]]:
        """The sets of attached structures that hold any of `names`; a lone structure is its own."""
        group_of = {name: group for group in self.attached for name in group}
        return list(dict.fromkeys(group_of.get(name, (name,)) for name in names))

    def with_structures(self, structures: Mapping[str, Structure]) -> "Model":
        """With some structures replaced; anchored landmarks follow their vertices."""
        anchored = {
            name: structures[structure].surface().vertices[vertex]
            for name, (structure, vertex) in self.anchors.items()
            if structure in structures
        }
        uncut = {name: whole for name, whole in self.uncut.items() if name not in structures}
        landmarks = {**self.landmarks, **anchored}
        return replace(self, structures={**self.structures, **structures}, landmarks=landmarks, uncut=uncut)

    def through(self, landmarks: Mapping[str, np.ndarray]) -> "Model":
        """With these landmarks exactly; a surface bends smoothly to those that are anchored in it."""
        from frame.surface import Assembly

        model = self
        for group in self.groups(tuple(self.anchors[name][0] for name in landmarks if name in self.anchors)):
            assembly = Assembly.of(model, group)
            pinned = {at: landmarks[name] for name, at in assembly.anchors(model).items() if name in landmarks}
            source, target = assembly.vertices[list(pinned)], np.array(list(pinned.values()))
            reach = _PIN_REACH * np.ptp(assembly.vertices, axis=0).max()
            model = assembly.scatter(model, local_warp(source, target, assembly.vertices, reach))
        return replace(model, landmarks={**model.landmarks, **landmarks})

    def moved(self, offsets: Mapping[str, np.ndarray]) -> "Model":
        """With structures moved along their normals. Attached surfaces stay joined."""
        from frame.surface import Assembly

        model = self.with_structures({name: self.structures[name].moved(own) for name, own in offsets.items()})
        for group in self.groups(offsets):
            if len(group) > 1 and all(self.structures[name].kind == "surface" for name in group):
                assembly = Assembly.of(self, group)
                model = assembly.scatter(model, assembly.gather(model))
        return model
