"""The template and its statistical shape model (Cootes 1995; Palmer 2016, section 4.4.3)."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from frame.errors import InputError
from frame.geometry import affine, fit_similarity, nearest_rotation, scale_of, transform
from frame.geometry.shape_statistics import principal_modes
from frame.model import Model
from frame.surface import Assembly, Surface
from frame.weights import Arrays, Weights

MAX_MODES = 80


@dataclass(frozen=True, eq=False)
class Template:
    """The mean model in its own frame, and how training shapes vary about it.

    `modes` is (modes, vertices, 3) over the vertices of `assembly`, each scaled to one standard
    deviation. `usual_pose` is the training set's mean rotation. `steadiness` weighs each anchor by
    how little it varies, so that moving parts hardly affect a pose.
    """

    mean: Model
    modes: np.ndarray
    usual_pose: np.ndarray
    steadiness: np.ndarray

    @cached_property
    def assembly(self) -> Assembly:
        return Assembly.of(self.mean)

    @cached_property
    def anchors(self) -> dict[str, int]:
        return self.assembly.anchors(self.mean)

    @property
    def size_mm(self) -> float:
        return float(np.ptp(self.assembly.vertices, axis=0).max())

    def assembly_for(self, model: Model) -> Assembly:
        """The template's assembly, once it is clear that `model` was made from this template."""
        for name, index in self.assembly.members.items():
            if name not in model.structures or len(model.surface(name).vertices) != len(index):
                raise InputError(f"The model has no '{name}' with the vertices of the template in these weights.")
        return self.assembly

    def pose_of(self, landmarks: Mapping[str, np.ndarray], trust: np.ndarray | float = 1.0) -> np.ndarray:
        """The similarity transform that carries the template's anchors nearest to `landmarks`."""
        source = self.assembly.vertices[list(self.anchors.values())]
        return fit_similarity(source, np.array([landmarks[name] for name in self.anchors]), self.steadiness * trust)

    def instance(self, pose: np.ndarray, vertices: np.ndarray | None = None) -> Model:
        """The mean shape, or other `vertices` in the template's frame, placed by `pose`."""
        placed = transform(pose, self.assembly.vertices if vertices is None else vertices)
        return self.assembly.scatter(replace(self.mean, pose=pose), placed)

    def most_likely(
        self, index: np.ndarray, directions: np.ndarray, targets: np.ndarray, precision: np.ndarray
    ) -> np.ndarray:
        """The most probable vertices, given that each vertex in `index` lies in a plane.

        Each plane passes through a target, across a unit direction, and is trusted by a `precision`
        in 1/mm². A small affine change is allowed beside the modes. All is in the template's frame.
        """
        mean = self.assembly.vertices
        design = np.einsum("nmd,nd->nm", self._freedoms[index], directions.astype(np.float32)).astype(float)
        gaps = np.einsum("nd,nd->n", targets - mean[index], directions)
        weighted = design.T * precision
        amounts = np.linalg.solve(weighted @ design + np.eye(design.shape[1]), weighted @ gaps)
        return mean + amounts.astype(np.float32) @ self._freedoms

    @cached_property
    def _freedoms(self) -> np.ndarray:
        """(vertices, freedoms, 3): the modes, then shifts, then the entries of a linear map."""
        mean = self.assembly.vertices
        fields = np.column_stack([np.full(len(mean), 0.1 * self.size_mm), 0.05 * mean])
        linear = (fields[:, :, None, None] * np.eye(3)).reshape(len(mean), 12, 3)
        return np.concatenate([self.modes.transpose(1, 0, 2), linear], axis=1, dtype=np.float32)

    @classmethod
    def build(cls, models: Sequence[Model]) -> Self:
        """From models with the same vertices and anchors. The first one's pose gives the axes."""
        assembly = Assembly.of(models[0])
        anchors = list(assembly.anchors(models[0]).values())
        shapes = np.array([assembly.gather(model) for model in models])
        mean = transform(np.linalg.inv(models[0].pose), shapes[0])
        steadiness = np.ones(len(anchors))
        for _ in range(4):
            poses = np.array([fit_similarity(mean[anchors], shape[anchors], steadiness) for shape in shapes])
            aligned = np.array([transform(np.linalg.inv(p), s) for p, s in zip(poses, shapes, strict=True)])
            aligned *= np.mean([scale_of(pose) for pose in poses])
            middle = (aligned.mean(axis=0).min(axis=0) + aligned.mean(axis=0).max(axis=0)) / 2
            aligned -= middle
            mean = aligned.mean(axis=0)
            variance = aligned[:, anchors].var(axis=0).sum(axis=1)
            steadiness = 1 / (variance + np.median(variance) + 1e-6)
        directions, deviations = principal_modes(aligned)
        modes = (directions * deviations[:, None])[:MAX_MODES]
        usual_pose = affine(nearest_rotation(poses[:, :3, :3].sum(axis=0)))
        bare = replace(models[0], landmarks={}, pose=np.eye(4))
        return cls(assembly.scatter(bare, mean), modes.reshape(len(modes), -1, 3), usual_pose, steadiness)

    def save(self, weights: Weights) -> None:
        surfaces = {name: self.mean.surface(name) for name in self.mean.structures}
        arrays = {
            "modes": self.modes.astype(np.float32),
            "usual_pose": self.usual_pose,
            "steadiness": self.steadiness,
        }
        for name, surface in surfaces.items():
            arrays |= {f"{name}.vertices": surface.vertices, f"{name}.faces": surface.faces.astype(np.int32)}
        settings = {
            "structures": {name: {"sheet": s.sheet, "label": self.mean.label(name)} for name, s in surfaces.items()},
            "anchors": dict(self.mean.anchors),
            "attached": self.mean.attached,
        }
        weights.save("template", arrays, settings)

    @classmethod
    def load(cls, weights: Weights) -> "Template":
        return weights.load("template", _unpack)


def _unpack(arrays: Arrays, settings: dict[str, Any]) -> Template:
    structures = settings["structures"]
    if not all(re.fullmatch(r"\w+", name) for name in structures):  # they become the names of files
        raise ValueError("a structure's name is not a plain word")
    empty = Model(
        {},
        anchors={name: (structure, vertex) for name, (structure, vertex) in settings["anchors"].items()},
        attached=tuple(tuple(group) for group in settings["attached"]),
        labels={name: about["label"] for name, about in structures.items()},
    )
    surfaces = {
        name: Surface(arrays[f"{name}.vertices"], arrays[f"{name}.faces"].astype(np.int64), about["sheet"])
        for name, about in structures.items()
    }
    return Template(empty.with_structures(surfaces), arrays["modes"], arrays["usual_pose"], arrays["steadiness"])
