"""Boundary detectors that classify a small patch at each step along the normal.

Palmer 2016: the forest of section 4.5.2, the perceptron of 4.6.2, and the boosted baseline of 4.7.
A patch is indexed [along the normal, across, across].
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from frame.cases import Lesson
from frame.components.pose_search import require_intensity
from frame.errors import unknown
from frame.geometry import peak_positions, sample_surface, unit
from frame.image import Image
from frame.model import Boundary
from frame.stages import BoundaryDetector, Context, Offsets

if TYPE_CHECKING:
    from frame.classifiers.bundle import Classifier
    from frame.networks.crops import Intensity

_STEPS_ACROSS_TEMPLATE = 50
_TRAINING_REACH_STEPS = 10
_POINTS_A_DRAW = 250
_ACROSS = np.array([-1.0, 0, 1])


class PatchDetector(BoundaryDetector):
    effort = 1.0
    depth: ClassVar[int] = 3
    samples: ClassVar[int]

    search_mm: float = Field(4.0, gt=0, le=500, description="How far to look to either side of the boundary.")

    @abstractmethod
    def features(self, patches: np.ndarray) -> np.ndarray:
        """One row for each of (n, depth, 3, 3) patches."""

    @abstractmethod
    def learn(self, rows: np.ndarray, labels: np.ndarray, seed: int, spent: Callable[[], float]) -> "Classifier": ...

    def detect(self, boundary: Boundary, context: Context) -> Offsets:
        from frame.classifiers.bundle import Bundle

        bundle = Bundle.load(context.weights, self.needs[0])
        if boundary.structure not in bundle.classifiers:
            raise unknown(f"structure for the {self.needs[0]} weights", boundary.structure, bundle.classifiers)
        require_intensity(context.image, bundle.intensity)
        reach = int(np.ceil(self.search_mm / bundle.step_mm))
        prisms = _prisms(
            context.image, boundary.points, boundary.normals, boundary.pose, 2 * reach + self.depth, bundle.step_mm
        )
        patches = np.moveaxis(
            sliding_window_view(_scaled(prisms, context.image, bundle.intensity), self.depth, 1), -1, 2
        )
        rows = self.features(patches.reshape(-1, self.depth, 3, 3))
        scores = bundle.classifiers[boundary.structure].predict(np.nan_to_num(rows)) * np.isfinite(rows).all(axis=1)
        scores = scores.reshape(len(prisms), -1)
        offsets = (peak_positions(scores) - reach) * bundle.step_mm
        return Offsets(np.clip(offsets, -self.search_mm, self.search_mm), np.clip(scores.max(axis=1), 0, 1) ** 2)

    def fit(self, lesson: Lesson) -> None:
        from frame.classifiers.bundle import Bundle

        labelled = {name for case in lesson.cases if case.truth for name in case.truth.structures}
        step, classifiers = lesson.template.size_mm / _STEPS_ACROSS_TEMPLATE, {}
        if lesson.start and lesson.start.find(self.needs[0]):
            earlier = Bundle.load(lesson.start, self.needs[0])
            step, classifiers = earlier.step_mm, dict(earlier.classifiers)
        with lesson.progress(self.needs[0], len(labelled)) as report:
            for number, name in enumerate(sorted(labelled)):
                report(number, name)
                spent = lesson.share(1 / len(labelled)).clock()
                classifiers[name] = self.learn(*self._examples(name, step, lesson, spent), lesson.seed, spent)
        Bundle(classifiers, step, lesson.intensity).save(lesson.weights, self.needs[0])

    def _examples(
        self, name: str, step: float, lesson: Lesson, spent: Callable[[], float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """As many patches on the boundary as off it, with normals as wrong as a first model's."""
        rng, blocks = np.random.default_rng(lesson.seed), list[np.ndarray]()
        on = np.arange(_POINTS_A_DRAW) % 2 == 0
        while len(blocks) * _POINTS_A_DRAW < self.samples and (spent() < 0.3 or len(blocks) < 10):
            case = lesson.draw(rng, labelled=True)
            if case.truth and name in case.truth.structures:
                surface = case.truth.surface(name)
                points, normals = sample_surface(surface.vertices, surface.faces, _POINTS_A_DRAW, rng)
                off = rng.choice([-1, 1], len(on)) * (1 + (_TRAINING_REACH_STEPS - 1) * rng.random(len(on)) ** 2)
                points += step * np.where(on, rng.uniform(-0.4, 0.4, len(on)), off)[:, None] * normals
                patches = _prisms(
                    case.image, points, unit(rng.normal(normals, 0.15)), lesson.pose_of(case), self.depth, step
                )
                blocks.append(self.features(_scaled(patches, case.image, lesson.intensity)))
        rows = np.concatenate(blocks)
        seen = np.isfinite(rows).all(axis=1)
        return rows[seen], np.tile(on, len(blocks))[seen]


def _prisms(
    image: Image, points: np.ndarray, normals: np.ndarray, pose: np.ndarray, layers: int, step: float
) -> np.ndarray:
    """(points, layers, 3, 3) samples, centred on each point; NaN beyond the image."""
    first = unit(np.cross(normals, pose[:3, :3] @ [0.01, 0.02, 1]))
    across = _ACROSS[:, None, None] * first[:, None, None] + _ACROSS[:, None] * np.cross(normals, first)[:, None, None]
    along = (np.arange(layers) - layers // 2)[:, None] * normals[:, None]
    return image.sample(points[:, None, None, None] + step * (along[:, :, None, None] + across[:, None]))


def _scaled(values: np.ndarray, image: Image, intensity: "Intensity") -> np.ndarray:
    import torch

    from frame.networks.crops import normalise, standardise

    return normalise(standardise(torch.from_numpy(values).float(), image, intensity), intensity).numpy()


class ForestDetector(PatchDetector):
    """A random forest on one two-rectangle Haar feature across the boundary, and the means of its rectangles."""

    needs = ("forest",)
    samples = 100_000

    def features(self, patches: np.ndarray) -> np.ndarray:
        # The boundary halves the middle layer, so each rectangle gets half of it.
        layers = patches.reshape(len(patches), 3, 9) @ np.full(9, 1 / 9, np.float32)
        inside, outside = (2 * layers[:, 0] + layers[:, 1]) / 3, (2 * layers[:, 2] + layers[:, 1]) / 3
        return np.column_stack([inside - outside, inside, outside])

    def learn(self, rows: np.ndarray, labels: np.ndarray, seed: int, spent: Callable[[], float]) -> "Classifier":
        from frame.classifiers.trees import Trees

        return Trees.forest(rows, labels, 200, 64, seed, spent)


class MlpDetector(PatchDetector):
    """A perceptron with ten hidden nodes, on the 27 intensities of a patch."""

    needs = ("mlp",)
    samples = 50_000

    def features(self, patches: np.ndarray) -> np.ndarray:
        return patches.reshape(len(patches), -1)

    def learn(self, rows: np.ndarray, labels: np.ndarray, seed: int, spent: Callable[[], float]) -> "Classifier":
        from frame.classifiers.perceptron import Perceptron

        return Perceptron.fit(rows, labels, (10,), 8000, seed, spent)


class SteerableDetector(PatchDetector):
    """AdaBoost on steerable features: intensities and gradients on a pattern that turns with the normal."""

    needs = ("steerable",)
    samples = 60_000
    depth = 7

    def features(self, patches: np.ndarray) -> np.ndarray:
        # Zheng also takes powers and logarithms of each, to which a tree is blind.
        along = patches[:, 2:] - patches[:, :-2]
        middle = patches[:, 1:-1]
        sideways = np.hypot(middle[:, :, 2, 1] - middle[:, :, 0, 1], middle[:, :, 1, 2] - middle[:, :, 1, 0])
        length, angle = np.hypot(along[:, :, 1, 1], sideways), np.arctan2(sideways, along[:, :, 1, 1])
        return np.hstack([part.reshape(len(patches), -1) for part in (middle, along, length, angle)])

    def learn(self, rows: np.ndarray, labels: np.ndarray, seed: int, spent: Callable[[], float]) -> "Classifier":
        from frame.classifiers.trees import Trees

        return Trees.boosted(rows, labels, 200, seed, spent)
