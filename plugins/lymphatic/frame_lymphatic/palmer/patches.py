"""Palmer's boundary detector (section 5.3.2): a perceptron on a max-pooled patch that is turned to the normal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from frame import Boundary, BoundaryDetector, Context, Image, Lesson, Offsets, Weights
from frame.geometry import peak_positions, unit
from frame_lymphatic.marked import Marked
from frame_lymphatic.palmer.polar import pixel_for
from frame_lymphatic.rings import LABELS, as_rings, mean_radius, normals_of, steps
from frame_lymphatic.sampling import profiles
from frame_lymphatic.tracking.tracker import stack_of

if TYPE_CHECKING:
    from frame.nn import Perceptron

NAME = "wall_mlp"
_LONG, _WIDE, _POOL = 40, 20, 4
_HIDDEN = (40,)
_SAMPLES, _TRAINING_PATH, _STEPS = 50_000, 30, 12_000


class WallMlp(BoundaryDetector):
    """One network for each wall: 40 x 20 pixels pooled to 10 x 5, and 40 hidden nodes."""

    kinds = ("surface",)
    needs = (NAME,)
    effort = 0.2

    search_radii: float = Field(0.125, gt=0, le=1, description="To each side, as a share of the wall's radius.")

    def warm_up(self, weights: Weights) -> None:
        weights.load(NAME, _build)

    def detect(self, boundary: Boundary, context: Context) -> Offsets:
        image, rings = stack_of(context), as_rings(boundary.points)
        radius = mean_radius(rings)
        pixel = pixel_for(radius, image)
        reach = max(round(self.search_radii * radius / pixel), 2)
        network = context.weights.load(NAME, _build)["outer" if boundary.structure == "outer" else "inner"]
        lines = _lines(rings)
        chances = []
        for first in range(0, len(boundary.points), 1024):
            features = patches(image, lines[:, first : first + 1024], pixel, reach)
            chances.append(network.predict(features.reshape(-1, features.shape[2])).reshape(features.shape[:2]))
        chance = np.concatenate(chances).astype(float)
        return Offsets(pixel * (peak_positions(chance) - reach), chance.max(axis=1) * image.contains(boundary.points))

    def fit(self, lesson: Lesson) -> None:
        from frame_lymphatic.labelled import marked_cases

        teach(*marked_cases(lesson))


def _build(arrays: Any, _settings: dict[str, Any]) -> dict[str, "Perceptron"]:
    from frame.nn import Perceptron

    return {wall: Perceptron(tuple(arrays[f"{wall}.layer{n}"] for n in range(len(_HIDDEN) + 1))) for wall in LABELS}


def _lines(rings: np.ndarray) -> np.ndarray:
    """The points, their normals, and the directions around the vessel and along it."""
    return np.stack([rings, normals_of(rings), *unit(steps(rings))]).reshape(4, -1, 3)


def patches(image: Image, lines: np.ndarray, pixel: float, reach: int) -> np.ndarray:
    """(points, 2 x reach + 1, 50) features, for each pixel of each search path.

    Each is scaled by its own patch's range, since stacks differ in brightness far more than his six did.
    """
    from scipy.ndimage import gaussian_filter1d

    points, normals, around, along = lines
    depths = pixel * (np.arange(2 * reach + _LONG) - reach - (_LONG - 1) / 2)
    # The stack is smoothed, so every other line of the patch tells as much as all of them.
    sideways = pixel * np.arange(1 - _WIDE / 2, _WIDE / 2, 2)[:, None]
    spread = pixel * np.array([[-1.5], [1.5]]) * along[:, None, None]
    origins = points[:, None] + sideways * around[:, None]
    strip = profiles(image, origins, normals[:, None], np.tile(depths, (2, 1)), spread)
    strip = np.where(np.isnan(strip), np.fmin.reduce(strip, axis=(1, 2), keepdims=True), strip)
    strip = gaussian_filter1d(np.nan_to_num(strip), 1.2, mode="nearest")
    strip = np.maximum(strip[:, ::2], strip[:, 1::2])
    pooled = np.maximum.reduce([strip[..., at : strip.shape[2] - _POOL + 1 + at] for at in range(_POOL)])
    windows = np.lib.stride_tricks.sliding_window_view(pooled, _LONG - _POOL + 1, axis=2)[..., ::_POOL]
    features = windows.swapaxes(1, 2).reshape(len(points), 2 * reach + 1, -1)
    features = features - features.min(axis=2, keepdims=True)
    spans = features.max(axis=2, keepdims=True)
    return features / (spans + 0.2 * spans.max(axis=1, keepdims=True) + np.float32(1e-30))


def teach(marked: Sequence[Marked], lesson: Lesson) -> None:
    """Half of the samples lie on the wall, and half elsewhere on its search paths."""
    from frame.nn import Perceptron

    rng = np.random.default_rng(lesson.seed)
    arrays: dict[str, np.ndarray] = {}
    for wall in LABELS:
        spent, samples = lesson.share(0.5).clock(), []
        for case in marked:
            rings = case.walls[wall]
            chosen = rng.choice(np.flatnonzero(case.known), -(-_SAMPLES // (2 * len(marked))))
            lines = _lines(rings)[:, chosen]
            paths = patches(case.image, lines, pixel_for(mean_radius(rings), case.image), _TRAINING_PATH)
            off = _TRAINING_PATH + rng.choice([-1, 1], len(chosen)) * rng.integers(1, _TRAINING_PATH + 1, len(chosen))
            samples.append(np.stack([paths[np.arange(len(chosen)), off], paths[:, _TRAINING_PATH]], axis=1))
        features = np.concatenate(samples)
        labels = np.tile([False, True], len(features))
        network = Perceptron.fit(features.reshape(len(labels), -1), labels, _HIDDEN, _STEPS, lesson.seed, spent)
        arrays |= {f"{wall}.{key}": layer for key, layer in network.arrays().items()}
    lesson.weights.save(NAME, arrays, {})
