"""Teaching the strip network: a true wall is displaced at random, and it must find the way back."""

from collections.abc import Callable, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from frame import Image, Lesson
from frame.geometry import affine
from frame.nn import optimise
from frame_lymphatic.marked import Marked
from frame_lymphatic.network.module import StripNetwork, build
from frame_lymphatic.network.strips import unit_for, unroll
from frame_lymphatic.rings import THETA, mean_radius, normals_of

_ROWS_A_BATCH = 48


def teach(name: str, marked: Sequence[Marked], lesson: Lesson) -> None:
    torch.manual_seed(lesson.seed)
    start = lesson.start if lesson.start and lesson.start.find(name) else None
    network = deepcopy(start.load(name, build)) if start else StripNetwork()

    def loss_of(rng: np.random.Generator, forward: Callable[[Tensor], Tensor]) -> Tensor:
        rows = 12 if rng.random() < 0.3 else 8
        examples = [_example(rng, marked[at], rows) for at in rng.integers(len(marked), size=_ROWS_A_BATCH // rows)]
        features, offsets, thickness, weights = (
            torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True)
        )
        found, spread, width = forward(features).cpu().unbind(-1)
        error = (found - offsets).abs()
        # The logarithm keeps far starts, which need only come nearer, from drowning the fine ones.
        loss = 2 * torch.log1p(error) + 0.3 * ((error.detach() + 0.02) * torch.exp(-spread.clamp(-4, 5)) + spread)
        loss = loss + (width - thickness.log()).abs()
        return (weights * loss).sum() / weights.sum().clamp(min=1)

    optimise(name, network, {}, loss_of, lesson, tuning=start is not None)


def _example(rng: np.random.Generator, case: Marked, count: int) -> tuple[np.ndarray, ...]:
    rows = case.draw_rows(rng, count)
    outer = bool(rng.integers(2))
    true, other = (case.walls[name][rows] for name in (("outer", "inner") if outer else ("inner", "outer")))
    known = case.known[rows]
    if rng.random() < 0.5:
        true, other, known = (part[::-1, ::-1] for part in (true, other, known))
    if rng.random() < 0.5:
        true, other, known = (np.roll(part, 1, axis=1) for part in (true, other, known))
    radius, normals = mean_radius(true), normals_of(true)
    unit = unit_for(radius, case.image) * rng.uniform(0.85, 1.2)
    thickness = np.abs(np.einsum("rad,rad->ra", true - other, normals)).clip(0.2 * unit)

    rough = rng.random() < 0.25
    size = rng.uniform(0.2, 1) * (0.1 * radius + 2 * unit) if rough else rng.uniform(0, 1.2) * unit
    shift = size * _waves(rng, count) + rough * rng.normal(0, 0.35) * thickness.mean()
    # Were the start usually right on average, the network would read a blurred wall's thickness from it.
    shift += unit * (rng.uniform(-3.5, 3.5) + rng.uniform(-2, 2) * (normals[..., 2] ** 2 - 0.3))
    if rough and rng.random() < 0.3:
        # A start on a leaflet, or on debris.
        bump = np.exp((np.cos(rng.integers(1, 3) * THETA + rng.uniform(0, 7)) - 1) * rng.uniform(2, 10))
        shift += rng.uniform(-0.35, 0.2) * radius * bump * np.linspace(rng.random(), rng.random(), count)[:, None]
    shift = shift.clip(-0.55 * radius, 0.55 * radius)
    image = _thinner(rng, case.image) if rng.random() < 0.15 else case.image
    strips = unroll(image, true + shift[..., None] * normals, outer, unit)
    offsets = -shift / np.einsum("rad,rad->ra", strips.normals, normals).clip(0.5)
    weights = known * image.contains(true)
    return strips.features, *(part.astype(np.float32) for part in (offsets / unit, thickness / unit, weights))


def _thinner(rng: np.random.Generator, image: Image) -> Image:
    """As if the microscope had started late or stopped early."""
    first, spared = (rng.uniform(0, 0.3, 2) * len(image.array)).astype(int)
    return Image(image.array[first : len(image.array) - spared], image.affine @ affine(shift=[0, 0, first]))


def _waves(rng: np.random.Generator, rows: int) -> np.ndarray:
    orders = np.arange(9)
    sizes = rng.normal(size=9) / (1 + orders) ** rng.uniform(0.4, 1.5)
    along = np.cos(np.arange(rows)[:, None] * rng.uniform(0, 0.45, 9) + rng.uniform(0, 7, 9))
    return 1.5 * (sizes * along) @ np.cos(orders[:, None] * THETA + rng.uniform(0, 7, (9, 1)))
