"""Marginal space learning with a forest or a perceptron (Palmer 2016, sections 4.4.1, 4.5.1 and 4.6.1).

One classifier scores positions, and a second scores orientations at the best of them. The scale is
the training set's mean. The best hypotheses are averaged, as in Zheng 2008.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from frame.cases import Lesson
from frame.components.pose_search import PoseSearch, anywhere, cube_for, require_intensity, whole_image
from frame.geometry import affine, centred_grid, fit_similarity, nearest_rotation, rotation, transform, unit
from frame.stages import Context
from frame.template import Template

if TYPE_CHECKING:
    from frame.classifiers.bundle import Bundle, Classifier
    from frame.classifiers.pose_features import FeatureMap, Features

# Voxels across the template, and along a crop, when scoring positions and when scoring orientations.
_ACROSS = {"position": 10, "orientation": 16}
_CROP = {"position": 56, "orientation": 56}
_ANGLE_STEP = np.radians(10)
_VIEWS, _POSITIVES = 900, 8
_POSITIONS_KEPT = 24
_ROWS_AT_ONCE = 20_000


def _steps(reach: float) -> np.ndarray:
    """The whole-numbered points of a ball."""
    points = np.indices((2 * int(reach) + 1,) * 3).reshape(3, -1).T - int(reach)
    return points[np.linalg.norm(points, axis=1) <= reach]


class ClassifierMsl(PoseSearch):
    effort = 2.0
    negatives: ClassVar[dict[str, int]]
    """How many wrong hypotheses are learned for each right one."""

    search_degrees: float = Field(35, ge=10, le=90, description="How far from the usual orientation to search.")
    average: int = Field(40, ge=1, le=1000, description="How many of the best hypotheses are averaged.")

    @abstractmethod
    def features(self, space: str) -> "Features": ...

    @abstractmethod
    def learn(
        self, space: str, rows: np.ndarray, labels: np.ndarray, seed: int, spent: Callable[[], float]
    ) -> "Classifier": ...

    def search(self, template: Template, context: Context) -> tuple[np.ndarray, float]:
        from frame.classifiers.bundle import Bundle

        bundle = Bundle.load(context.weights, self.needs[1])
        require_intensity(context.image, bundle.intensity)
        tried = []
        for near, likely in self._positions(bundle, context):
            pose, confidence = self._orient(bundle, template, near, context)
            tried.append((pose, float(np.sqrt(likely * confidence))))
        return max(tried, key=lambda attempt: attempt[1])

    def _scorer(
        self, space: str, bundle: "Bundle", grid: np.ndarray, shape: tuple[int, ...], context: Context
    ) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        from frame.networks.crops import normalise, resample

        volume = normalise(resample(context.image, grid, shape, bundle.intensity), bundle.intensity).numpy()
        features, classifier = self.features(space).on(volume, _ACROSS[space]), bundle.classifiers[space]

        def score(positions: np.ndarray, rotations: np.ndarray) -> np.ndarray:
            rotations = np.broadcast_to(rotations, (len(positions), 3, 3))
            blocks = [slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(positions), _ROWS_AT_ONCE)]
            return np.concatenate([classifier.predict(features.at(positions[b], rotations[b])) for b in blocks])

        return score

    def _positions(self, bundle: "Bundle", context: Context) -> list[tuple[np.ndarray, float]]:
        """For each candidate, the best positions around it and their mean score."""
        voxel = bundle.step_mm / _ACROSS["position"]
        centre, shape = whole_image(context.image, voxel, 2)
        grid = centre @ centred_grid(voxel, shape)
        score = self._scorer("position", bundle, grid, shape, context)
        index = np.mgrid[tuple(slice(0, side, 2) for side in shape)].reshape(3, -1).T
        scores = score(index, np.eye(3)) * context.image.contains(transform(grid, index))
        found = []
        for _ in range(self.candidates):
            best = index[scores.argmax()]
            scores[np.linalg.norm(index - best, axis=1) < _ACROSS["position"] / 2] = -1
            near = best + 0.6 * _steps(4)
            finer = score(near, np.eye(3))
            kept = np.argsort(-finer)[:_POSITIONS_KEPT]
            found.append((transform(grid, near[kept]), float(finer[kept].mean())))
        return found

    def _orient(
        self, bundle: "Bundle", template: Template, near: np.ndarray, context: Context
    ) -> tuple[np.ndarray, float]:
        shape, frame = (_CROP["orientation"],) * 3, affine(shift=near.mean(axis=0)) @ template.usual_pose
        grid = frame @ centred_grid(bundle.step_mm / _ACROSS["orientation"], shape)
        score = self._scorer("orientation", bundle, grid, shape, context)
        positions, turn = transform(np.linalg.inv(grid), near), np.eye(3)
        # After the whole range, twice more around the best so far.
        for reach in (np.radians(self.search_degrees) / _ANGLE_STEP, 1.8, 1.5):
            turns = np.array([rotation(_ANGLE_STEP * step) @ turn for step in _steps(reach)])
            which, how = np.indices((len(positions), len(turns))).reshape(2, -1)
            scores = score(positions[which], turns[how])
            best = np.argsort(-scores)[: self.average]
            position, turn = positions[which[best]].mean(axis=0), nearest_rotation(turns[how[best]].sum(axis=0))
            positions = position + _steps(2)
        return affine(frame[:3, :3] @ turn, transform(grid, position)), float(scores[best].mean())

    def fit(self, lesson: Lesson) -> None:
        from frame.classifiers.bundle import Bundle

        classifiers = {}
        for space in _ACROSS:
            spent, rng = lesson.share(0.5).clock(), np.random.default_rng(lesson.seed)
            examples: list[tuple[np.ndarray, np.ndarray]] = []
            shape = cube_for([c.image for c in lesson.cases], lesson.template.size_mm / _ACROSS[space], _CROP[space])
            with lesson.progress(f"{self.needs[1]} {space}", _VIEWS + 1) as report:
                while len(examples) < _VIEWS and (spent() < 0.4 or len(examples) < 10):
                    examples.append(self._examples(space, shape, lesson, rng))
                    report(len(examples), "features")
                report(_VIEWS, "learning")
                rows, labels = (np.concatenate(column) for column in zip(*examples, strict=True))
                classifiers[space] = self.learn(space, rows, labels, lesson.seed, spent)
        Bundle(classifiers, lesson.template.size_mm, lesson.intensity).save(lesson.weights, self.needs[1])

    def _examples(
        self, space: str, shape: tuple[int, ...], lesson: Lesson, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Right and wrong hypotheses in one warped crop. A right one is within a search step of the truth (eq. 4.3)."""
        from frame.networks.augment import Jitter, View

        template, case, turning = lesson.template, lesson.draw(rng), space == "orientation"
        pose = lesson.pose_of(case) if case.truth else anywhere(rng, case.image)
        at = affine(shift=pose[:3, 3]) @ (template.usual_pose if turning else np.eye(4))
        jitter = Jitter(15, 0.04 if turning else 0.12, 0.04, 0.02)
        view = View.random(rng, at, template.size_mm / _ACROSS[space], shape, jitter)
        features: FeatureMap = self.features(space).on(
            view.crop(rng, case.image, lesson.intensity).numpy(), _ACROSS[space]
        )
        vertices = template.assembly.vertices[::20]
        truth = fit_similarity(vertices, view.index(transform(pose, vertices)))

        wrong = _POSITIVES * self.negatives[space]
        shifts, angles = rng.uniform(-1, 1, (2, _POSITIVES + wrong, 3))
        shifts[_POSITIVES:] *= 2.0 if turning else 6.0
        angles[_POSITIVES:] = unit(angles[_POSITIVES:]) * rng.uniform(0, 5.5, (wrong, 1))
        shifts[_POSITIVES::4] *= 3 if turning else 1
        far = slice(-wrong // (8 if turning else 2), None)
        shifts[far] = rng.random(shifts[far].shape) * shape - truth[:3, 3]
        error = np.abs(np.c_[shifts, angles * turning]).max(axis=1)
        right = (error <= 1) & (case.truth is not None)
        clear = right | (error > 1.7)
        base = nearest_rotation(truth[:3, :3])
        turns = [rotation(_ANGLE_STEP * angle) @ base if turning else np.eye(3) for angle in angles[clear]]
        return features.at(truth[:3, 3] + shifts[clear], np.array(turns)), right[clear]


class ForestMsl(ClassifierMsl):
    """Finds the pose with two random forests, on 358 and 63 Haar and spherical HOG features."""

    needs = ("template", "forest_msl")
    negatives: ClassVar[dict[str, int]] = {"position": 5, "orientation": 5}

    def features(self, space: str) -> "Features":
        from frame.classifiers.pose_features import Features

        features, around = Features(), np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
        if space == "orientation":
            return features.haar(0.4, centred=False).spherical_hog(0.4, list(0.4 * around[[0, 3, 6]]))
        for box in (0.125, 0.25, 0.5, 0.75, 1.0):
            features.haar(box)
        for box in (0.3, 0.5, 1.0):
            features.spherical_hog(box, list(box * around))
        return features

    def learn(
        self, space: str, rows: np.ndarray, labels: np.ndarray, seed: int, spent: Callable[[], float]
    ) -> "Classifier":
        from frame.classifiers.trees import Trees

        return Trees.forest(rows, labels, 200, 800, seed, spent)


class MlpMsl(ClassifierMsl):
    """Finds the pose with two perceptrons, on intensities pooled ever more coarsely away from the centre."""

    needs = ("template", "mlp_msl")
    negatives: ClassVar[dict[str, int]] = {"position": 50, "orientation": 25}

    def features(self, space: str) -> "Features":
        from frame.classifiers.pose_features import Features

        if space == "orientation":
            return Features().pooled(0.15, 7).pooled(0.5, 5).pooled(1.2, 3, hollow=1)
        return Features().pooled(0.15, 6).pooled(0.5, 5).pooled(0.7, 4, hollow=1)

    def learn(
        self, space: str, rows: np.ndarray, labels: np.ndarray, seed: int, spent: Callable[[], float]
    ) -> "Classifier":
        from frame.classifiers.perceptron import Perceptron

        return Perceptron.fit(rows, labels, (50, 25, 10) if space == "position" else (50, 25), 8000, seed, spent)
