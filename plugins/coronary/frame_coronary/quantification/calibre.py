"""The lumen's size at every point of the centrelines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.spatial import KDTree

from frame.geometry import directed_edges, pieces
from frame_coronary.quantification.branches import STEP_MM, Branch, smoothed, split
from frame_coronary.quantification.centring import cross_sections, free_ends, shared_sections
from frame_coronary.quantification.wall import COMPASS, RAYS, Sections, Wall

# A section tells its branch's size if this share of its outline is the branch's own wall.
_OWN_WALL = 0.45
_OWN_MM = 0.1
_CRUMB_MM = 3.0


@dataclass(frozen=True, eq=False)
class Calibre:
    """One value for each point of each branch, in order.

    `radii` are those of circles with the sections' areas, and `widths` the sections' least widths. They are filled
    in from the neighbours where not `seen`: at free ends, inside another branch, and in a `gap` with no lumen.
    A `shared` section opens into another branch.
    """

    radii: np.ndarray
    widths: np.ndarray
    seen: np.ndarray
    gap: np.ndarray
    shared: np.ndarray
    circularity: np.ndarray


def calibre_of(wall: Wall, branches: Sequence[Branch], resolution: float) -> Calibre:
    sections, shared, ends = cross_sections(wall, branches), shared_sections(branches), free_ends(branches)
    rays = sections.rays.copy()
    rays[shared] = np.where(_foreign(sections, branches, shared), np.nan, rays[shared])
    own = np.isfinite(rays).sum(axis=1)
    seen = (own >= _OWN_WALL * RAYS) & ~ends
    gap = (np.isfinite(sections.rays).mean(axis=1) < 0.1) & ~ends
    gap = _between_pieces(wall, sections.centres, gap)
    seen &= ~gap
    measured = np.sqrt(np.nansum(rays**2, axis=1) / np.maximum(own, 1))
    radii = []
    for branch, values, known, lost in zip(
        branches, *(split(one, branches) for one in (measured, seen, gap)), strict=True
    ):
        if not known.any():
            radii.append(np.where(values > 0, np.minimum(values, branch.radii), branch.radii))
            continue
        filled = np.interp(branch.along, branch.along[known], values[known])
        # Smoothing the logarithm follows a tight throat as closely as a mild one.
        level = np.exp(smoothed(np.log(filled), np.where(lost, 0.2, 1.0), 0.9 * resolution / STEP_MM, order=3))
        # It must not ring below what was measured, as it would at an abrupt narrowing.
        radii.append(np.maximum(level, minimum_filter1d(filled, 3)))
    smooth = np.concatenate(radii)
    shadows = sections.outlines @ COMPASS[: RAYS // 2].T
    flatness = np.nan_to_num(np.ptp(shadows, axis=1).min(axis=1) / (2 * sections.radii), nan=1.0)
    return Calibre(smooth, 2 * smooth * np.where(shared, 1.0, flatness), seen, gap, shared, sections.circularity)


def _nearby(branches: Sequence[Branch], own: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far (n, m, 3) `points` lie outside every branch but that of the centreline points numbered `own`."""
    axis, radii = np.vstack([one.points for one in branches]), np.concatenate([one.radii for one in branches])
    number = np.repeat(np.arange(len(branches)), [len(branch.points) for branch in branches])
    count = min(int(np.clip(18 * np.median(radii[own]) / STEP_MM, 48, 256)), len(axis))
    near = KDTree(axis).query(axis[own], k=count)[1].reshape(len(own), -1)
    spokes, others = points - axis[own, None], axis[near] - axis[own, None]
    squared = (
        (spokes**2).sum(axis=-1)[..., None] + (others**2).sum(axis=-1)[:, None] - 2 * spokes @ others.swapaxes(1, 2)
    )
    reach = np.where(number[near] == number[own, None], -np.inf, radii[near])
    return (np.sqrt(np.abs(squared)) - reach[:, None]).min(axis=-1)


def _foreign(sections: Sections, branches: Sequence[Branch], shared: np.ndarray) -> np.ndarray:
    """The rays of the shared sections that leave their own tube and end on another."""
    if not shared.any():
        return np.empty((0, RAYS), bool)
    radii = np.concatenate([branch.radii for branch in branches])[shared, None]
    beyond = sections.rays[shared] - radii
    elsewhere = _nearby(branches, np.flatnonzero(shared), sections.hits[shared]) < beyond - _OWN_MM / 2
    return (beyond > _OWN_MM) & elsewhere | (beyond > 0.6 * radii + _OWN_MM)


def _between_pieces(wall: Wall, centres: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Sections also miss a thread of lumen, or the walls of a wide confluence. Crumbs in a gap belong to it."""
    gap = np.zeros(len(lost), bool)
    if not lost.any():
        return gap
    piece, near = pieces(directed_edges(wall.faces), len(wall.vertices)), KDTree(wall.vertices, balanced_tree=False)
    at = np.flatnonzero(lost)
    apart = np.linalg.norm(np.diff(centres[at], axis=0), axis=1)
    for run in np.split(at, np.flatnonzero((np.diff(at) > _CRUMB_MM / STEP_MM) | (apart > _CRUMB_MM)) + 1):
        around = centres[max(run[0] - 3, 0) : run[-1] + 4]
        around = around[np.linalg.norm(around - centres[run].mean(axis=0), axis=1) < STEP_MM * (np.ptp(run) + 4)]
        gap[run[0] : run[-1] + 1] = np.ptp(piece[near.query(around)[1]]) > 0
    return gap
