"""The size that each artery would have without disease: a steady taper, with a step down at each side branch."""

import numpy as np
from scipy.ndimage import grey_closing

from frame_coronary.quantification.branches import STEP_MM
from frame_coronary.quantification.tree import MeasuredTree

_KNOT_MM = 2.0
# The usual taper, as a share of the radius a millimetre, and the lengths over which a vessel may depart from it.
_TAPER, _SLOPE_MM, _CURVE_MM = 0.004, 3.0, 9.0
# A vessel this long shows its own taper as well as the usual one does.
_OWN_TAPER_MM = 15.0
# A parent's radius to this power is about the sum of its daughters'. It counts as this many millimetres of lumen.
_BRANCHING_POWER, _LAW_MM = 2.6, 0.6
# Shares of the radius by which a healthy lumen lies under and over its reference.
_UNDER, _OVER = 0.05, 0.12
# Before an ostial lesion, a vessel is taken to be at most this share wider than anywhere that it is seen.
_UNSEEN = 0.08
_LONGEST_DIP_MM = 25.0
_ROUNDS = 7


def reference_radii(tree: MeasuredTree, diseased: np.ndarray | None = None) -> np.ndarray:
    """At every point. Narrowings have little say in it, and points known to be `diseased` none."""
    calibre = tree.calibre
    trust = np.where(calibre.seen, np.where(calibre.shared, 0.3, 1.0), 1e-3)
    trust = trust if diseased is None else np.where(diseased, 1e-3, trust)
    reference = np.empty(len(tree.points))
    for course in reversed(tree.courses):
        own = np.concatenate([tree.numbers[number] for number in course])
        forks = []
        for number in course[:-1]:
            sides = [tree.numbers[child][0] for child in tree.children[number] if child not in course]
            forks.append((tree.from_root[tree.numbers[number][-1]], (reference[sides] ** _BRANCHING_POWER).sum()))
        reference[own] = _fitted(tree.from_root[own], calibre.radii[own], trust[own], np.reshape(forks, (-1, 2)))
    return reference


def _fitted(along: np.ndarray, radii: np.ndarray, trust: np.ndarray, forks: np.ndarray) -> np.ndarray:
    """A robust fit to the logarithm. `forks` are where side branches leave, and their radii to the power."""
    knots = np.linspace(along[0], along[-1], int(np.clip((along[-1] - along[0]) / _KNOT_MM, 2, 120)) + 1)
    step, count = knots[1] - knots[0], len(knots)
    taper = np.maximum(1 - np.abs(along[:, None] - knots) / step, 0)
    ramp = np.clip((along[:, None] - forks[:, 0]) / (1.5 * np.interp(forks[:, 0], along, radii)), 0, 1)
    design = np.hstack([taper, -ramp])
    slopes, curves = (np.diff(np.eye(count, design.shape[1]), order, axis=0) / step**order for order in (1, 2))
    drops = np.eye(design.shape[1])[count:]
    values, trust = np.log(radii), trust * (along[-1] - along[0]) / len(along)

    # With its dips filled, a profile is a first guess. What is no dip, and has nothing wider after it, is healthy.
    fit = grey_closing(values, int(_LONGEST_DIP_MM / STEP_MM) | 1, mode="nearest")
    weights = _below(values - fit, 1)
    healthy = np.minimum(weights, _below(values - np.maximum.accumulate(values[::-1])[::-1], 1))
    rising, negative = np.zeros(count - 1), np.zeros(len(forks))
    usual, say = _TAPER, np.ptp(along) / (np.ptp(along) + _OWN_TAPER_MM)
    for round_ in range(_ROUNDS):
        after = np.exp(np.interp(forks[:, 0] + 5, along, fit))
        lawful = np.log1p(forks[:, 1] / after**_BRANCHING_POWER) / _BRANCHING_POWER
        terms = (
            (design, values, trust * weights + 1e-6),
            (slopes, -usual * (rising == 0), step * _SLOPE_MM**2 * (1 + 100 * rising)),
            # The logarithm of a cone's radius bends by this much.
            (curves, np.full(count - 2, -(usual**2)), np.full(count - 2, step * _CURVE_MM**4)),
            (drops, lawful * (negative == 0), _LAW_MM * (1 + 100 * negative)),
        )
        normal = sum(matrix.T @ (weight[:, None] * matrix) for matrix, _, weight in terms)
        solution = np.linalg.solve(normal, sum(matrix.T @ (weight * target) for matrix, target, weight in terms))
        fit = design @ solution
        # A healthy artery never widens downstream.
        rising, negative = np.maximum(rising, slopes @ solution > 1e-4), np.maximum(negative, drops @ solution < -0.01)
        usual = _TAPER + say * (max(-(slopes @ solution).mean(), 0) - _TAPER)
        misfit, leeway = values - fit, 1 + 2 * 0.5**round_
        weights = np.maximum(_below(misfit, leeway), healthy) / (1 + (misfit / _OVER / leeway) ** 2)
    return np.exp(np.minimum(fit, values.max() + _UNSEEN))


def _below(misfit: np.ndarray, leeway: float) -> np.ndarray:
    """A weight that falls quickly to nothing under the fit."""
    return 1 / (1 + (np.minimum(misfit, 0) / _UNDER / leeway) ** 4)
