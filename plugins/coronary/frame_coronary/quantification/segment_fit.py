"""Fitting all limbs of a junction at once, each as a chain of short tubes that overlap (Wang 2011, section 5.5.2).

The limbs start at one point, and the lumen is their union. Each point of the wall belongs to the tube that it lies
deepest in, so a limb is fitted to its own wall in three dimensions, and runs on smoothly where another hides it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from frame.geometry import interpolate, unit
from frame_coronary.quantification.branches import Branch
from frame_coronary.quantification.limbs import Limb

_KNOTS = 11
_ITERATIONS = 12
# How far past its end section a limb is fitted, in radii.
_ANCHOR = 2.5
# Millimetres over which the axis keeps its direction and its curvature, and the radius its slope and its size.
# They grow with vessels whose radius is over the last.
_BEND, _TWIST, _SWELL, _TAPER = 0.25, 0.95, 0.5, 0.3
_WIDE_MM = 2.5
# In radii: the misfit that halves a point's say, the width of a seam, and the step at which the fit has settled.
_OUTLIER, _SEAM, _SETTLED = 0.12, 0.2, 0.02


def fit_segments(limbs: Sequence[Limb], others: Sequence[Branch]) -> list[tuple[Branch, float]]:
    """For each limb its new head, and how much of the old it replaces. Walls of the `others` are left alone."""
    count = len(limbs)
    calibre = np.array([limb.outward.radii[limb.end] for limb in limbs])
    scale = float(max(calibre.mean(), 0.7 * limbs[0].outward.radii[0]))
    spans = np.array([_span(limb, scale) for limb in limbs])
    steps = np.linspace(0, spans, _KNOTS).T
    knots = np.array([limb.outward.at(at) for limb, at in zip(limbs, steps, strict=True)])
    radii = np.array(
        [np.interp(at, one.outward.along, one.outward.radii) for one, at in zip(limbs, steps, strict=True)]
    )
    sideways = np.array([_sideways(limb, at) for limb, at in zip(limbs, steps, strict=True)])
    wall, weights = _wall_points(limbs, spans, others)
    if len(wall) < 20:
        return [(Branch(*own), span) for *own, span in zip(knots, radii, spans, strict=True)]

    ovals = np.zeros((count, 2))
    stiffness, unknowns = _stiffness(np.maximum(spans, 0.3 * scale) / (_KNOTS - 1), scale), _unknowns(count)
    state = np.concatenate([knots.ravel(), radii.ravel(), ovals.ravel()])
    damping = 2e-3 * unknowns.T @ unknowns
    for iteration in range(_ITERATIONS):
        slopes, misfit, margin = _linearised(wall, knots, radii, ovals, sideways)
        tolerance = _OUTLIER * scale * (1 + 3 * 0.5**iteration)
        # The seam between two limbs is often rounded, and is the wall of neither.
        trust = weights * np.clip(margin / (_SEAM * scale), 0.1, 1) / (1 + (misfit / tolerance) ** 2)
        normal = unknowns.T @ (slopes.T @ (slopes * trust[:, None]) + stiffness) @ unknowns + damping
        change = unknowns @ np.linalg.solve(normal, unknowns.T @ (slopes.T @ (trust * misfit) - stiffness @ state))
        state = state + change * min(1, 0.6 * scale / max(np.abs(change).max(), 1e-12))
        knots, radii, ovals = (part.reshape(count, -1) for part in np.split(state, [3 * radii.size, 4 * radii.size]))
        knots, radii = knots.reshape(count, _KNOTS, 3), np.maximum(radii, 0.05 * scale)
        if iteration > 2 and np.abs(change[: knots.size]).max() < _SETTLED * scale:
            break
    return [(Branch(*own), span) for *own, span in zip(knots, radii, spans, strict=True)]


def _span(limb: Limb, scale: float) -> float:
    along = limb.outward.along
    return float(min(along[limb.end] + _ANCHOR * scale, along[len(limb.sections.rays) - 1]))


def _sideways(limb: Limb, at: np.ndarray) -> np.ndarray:
    return interpolate(at, limb.outward.along[: len(limb.sections.rays)], limb.sections.frames[..., 0])


def _wall_points(limbs: Sequence[Limb], spans: np.ndarray, others: Sequence[Branch]) -> tuple[np.ndarray, np.ndarray]:
    """With weights by which a millimetre of tube counts one."""
    points, weights = [], []
    for limb, span in zip(limbs, spans, strict=True):
        within = np.flatnonzero(limb.outward.along[: len(limb.sections.rays)] <= span)
        within = within[:: -(-len(within) // 32)]
        rays = np.arange(0, limb.sections.rays.shape[1], 2) + np.arange(len(within))[:, None] % 2
        points.append(limb.sections.hits[within[:, None], rays].reshape(-1, 3))
        weights.append(np.full(rays.size, span / rays.size))
    wall, weight = np.vstack(points), np.concatenate(weights)
    kept = np.isfinite(wall).all(axis=1)
    wall, weight = wall[kept], weight[kept]
    if not len(wall):
        return wall, weight

    def outside(branches: Sequence[Branch]) -> np.ndarray:
        axis, radii = np.vstack([one.points for one in branches]), np.concatenate([one.radii for one in branches])
        near = np.linalg.norm(axis - limbs[0].outward.points[0], axis=1) < spans.max() + 4 * radii.max()
        return (cdist(wall, axis[near]) - radii[near]).min(axis=1, initial=np.inf)

    own = outside([limb.outward for limb in limbs]) < outside(others) - 0.05 if others else np.ones(len(wall), bool)
    return wall[own], weight[own]


def _linearised(
    wall: np.ndarray, knots: np.ndarray, radii: np.ndarray, ovals: np.ndarray, sideways: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far outside its tube each point lies, how each unknown would take that up, and the next tube's margin."""
    edges = np.diff(knots, axis=1).reshape(-1, 3)
    starts, squared = knots[:, :-1].reshape(-1, 3), np.maximum((edges**2).sum(axis=1), 1e-12)
    ahead = wall @ edges.T - (starts * edges).sum(axis=1)
    shares = np.clip(ahead / squared, 0, 1)
    apart = cdist(wall, starts, "sqeuclidean") - shares * (2 * ahead - shares * squared)
    rows, limbs = np.arange(len(wall))[:, None], np.arange(len(knots))
    first = apart.reshape(len(wall), len(knots), -1).argmin(axis=2)
    edge = first + limbs * (_KNOTS - 1)
    share = shares[rows, edge]
    spokes = wall[:, None] - starts[edge] - share[..., None] * edges[edge]
    distance = np.maximum(np.sqrt(np.einsum("nld,nld->nl", spokes, spokes)), 1e-9)
    spokes /= distance[..., None]
    upward = unit(np.cross(edges, sideways[:, :-1].reshape(-1, 3)))
    x, y = (np.einsum("nld,nld->nl", spokes, axis[edge]) for axis in (np.cross(upward, unit(edges)), upward))
    radius = radii[limbs, first] * (1 - share) + radii[limbs, first + 1] * share
    harmonics = radius[..., None] * np.stack([x * x - y * y, 2 * x * y], axis=-1)
    outside = distance - radius - (harmonics * ovals).sum(axis=-1)

    rows, limb = rows[:, 0], outside.argmin(axis=1)
    knot, share, spoke = limb * _KNOTS + first[rows, limb], share[rows, limb], spokes[rows, limb]
    slopes = np.zeros((len(wall), 4 * radii.size + ovals.size))
    for at, part in ((knot, 1 - share), (knot + 1, share)):
        slopes[rows[:, None], 3 * at[:, None] + np.arange(3)] = part[:, None] * spoke
        slopes[rows, knots.size + at] = part
    slopes[rows[:, None], 4 * radii.size + 2 * limb[:, None] + np.arange(2)] = harmonics[rows, limb]
    ranked = np.sort(outside, axis=1)
    return slopes, ranked[:, 0], ranked[:, 1] - ranked[:, 0]


def _stiffness(steps: np.ndarray, scale: float) -> np.ndarray:
    """What neighbouring tubes pay for differing where they overlap."""

    def roughness(order: int, reach: float, step: float) -> np.ndarray:
        difference = np.diff(np.eye(_KNOTS), order, axis=0)
        return step * (reach * max(1, scale / _WIDE_MM) / step) ** (2 * order) * difference.T @ difference

    axes = [np.kron(roughness(2, _BEND, step) + roughness(3, _TWIST, step), np.eye(3)) for step in steps]
    radii = [roughness(2, _SWELL, step) + roughness(1, _TAPER, step) for step in steps]
    return block_diag(*axes, *radii, 0.1 * scale**3 * np.eye(2 * len(steps)))


def _unknowns(count: int) -> np.ndarray:
    """From the free unknowns to all: the limbs share their first knot, and their last ones stay."""
    knots = np.eye(count * _KNOTS)
    knots[::_KNOTS, 0] = 1
    free = [0, *(at for at in range(count * _KNOTS) if at % _KNOTS not in (0, _KNOTS - 1))]
    return block_diag(np.kron(knots[:, free], np.eye(3)), np.eye(count * (_KNOTS + 2)))
