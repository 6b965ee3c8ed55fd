"""Smooth walls through noisy radii: waves around the vessel and a spline along it, in one linear system."""

from collections.abc import Sequence

import numpy as np

from frame_lymphatic.rings import ANGLES, THETA, difference_band, smoothed

_MIDDLE_ORDER, _THICKNESS_ORDER = 14, 8


def waves(order: int) -> tuple[np.ndarray, np.ndarray]:
    """Cosines and sines as (ANGLES, 2 x order + 1) columns, and the order of each."""
    orders = np.repeat(np.arange(order + 1), 2)[1:]
    columns = np.cos(THETA[:, None] * orders - np.pi / 2 * (np.arange(len(orders)) % 2))
    return columns * np.where(orders, np.sqrt(2), 1), orders


def smooth_walls(
    radii: Sequence[np.ndarray], weights: Sequence[np.ndarray], row_step: float, smoothing: float, evenness: float
) -> list[np.ndarray]:
    """The (rows, ANGLES) radii of one wall, or of an inner and an outer, that fit those given.

    Two walls are fitted as a middle surface and a thickness, so that each stands in for the other where only one
    was seen. `smoothing` and `evenness` are the lengths over which those two are smoothed; like `row_step`, they
    are in radii.
    """
    scale = sum(own.sum() for own in weights) / max(sum(np.count_nonzero(own) for own in weights), 1)
    weights = [own / max(scale, 1e-30) + 1e-6 for own in weights]
    middle, orders = waves(_MIDDLE_ORDER)
    designs, lengths = [middle], np.full(len(orders), smoothing)
    if len(radii) == 2:
        thickness, thickness_orders = waves(_THICKNESS_ORDER)
        designs = [np.hstack([middle, side * thickness]) for side in (-1, 1)]
        orders, lengths = np.append(orders, thickness_orders), np.append(lengths, [evenness] * len(thickness_orders))
    # The penalty is on the departure from ellipses, so that a gap in a flattened wall is not rounded off.
    base = _ellipses(np.mean(radii, axis=0), np.sum(weights, axis=0), 0.3 / row_step)
    is_middle = np.arange(len(orders)) < middle.shape[1]
    around = (lengths * np.where(is_middle & (orders <= 2), 0, orders)) ** 2
    along = (lengths / row_step) ** 2
    # Curvature is penalised, and slope a little: beyond the stack a wall must run on straight.
    slope = np.where(is_middle, 0.01, 0.5)
    penalties = [around**2 + slope * around, (2 * around + slope) * along, along**2]
    fitted = [base] * len(radii)
    trust = weights
    for _ in range(3):
        coefficients = _solve(designs, [own - base for own in radii], trust, penalties)
        fitted = [base + coefficients @ design.T for design in designs]
        errors = [np.sqrt(own) * np.abs(a - b) for own, a, b in zip(weights, radii, fitted, strict=True)]
        usual = np.median(np.concatenate([e[own > 1e-3] for e, own in zip(errors, weights, strict=True)] + [[0]]))
        trust = [
            own / (1 + (e / (6 * usual + 1e-3 * base.mean())) ** 2) for own, e in zip(weights, errors, strict=True)
        ]
    return [np.maximum(own, 0.05 * base) for own in fitted]


def _ellipses(radii: np.ndarray, weights: np.ndarray, rows: float) -> np.ndarray:
    """In polar form an ellipse about the origin is a wave of order two in 1 / r²."""
    design = waves(2)[0][:, [0, 3, 4]]
    weights = weights + 0.02 * weights.mean()
    normal = np.einsum("ra,ai,aj->rij", weights, design, design)
    fits = np.linalg.solve(normal, ((weights * radii**-2.0) @ design)[..., None])[..., 0]
    shapes = smoothed(fits / fits[:, :1], max(rows, 1), weights.mean(axis=1))
    ellipses = (shapes @ design.T).clip(0.15) ** -0.5
    return ellipses * np.average(radii / ellipses, weights=weights)


def _solve(
    designs: list[np.ndarray], targets: list[np.ndarray], weights: Sequence[np.ndarray], penalties: list[np.ndarray]
) -> np.ndarray:
    """`penalties` weigh each coefficient's square, and those of its first and second differences between rows."""
    from scipy.linalg import solveh_banded

    rows, size = len(targets[0]), designs[0].shape[1]
    blocks = sum(design.T * own[:, None] @ design for design, own in zip(designs, weights, strict=True))
    right = sum((own * target) @ design for design, own, target in zip(designs, weights, targets, strict=True))
    band = np.zeros((2 * size + 1, rows, size))
    for below in range(size):
        band[below, :, : size - below] = np.diagonal(blocks, -below, 1, 2)
    for order, penalty in enumerate(penalties):
        band[::size] += ANGLES * difference_band(rows, order)[..., None] * (penalty + 1e-7)
    return solveh_banded(band.reshape(len(band), -1), np.ravel(right), lower=True).reshape(rows, size)
