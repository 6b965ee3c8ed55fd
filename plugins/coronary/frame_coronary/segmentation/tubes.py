"""Arteries as tubes with oval sections: the prior that keeps the lumen from leaking or breaking."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from frame import Image, jit
from frame.geometry import resampled, rotation_minimising_frames, unit

if TYPE_CHECKING:
    from frame_coronary.segmentation.wall_network import WallNetwork

_MARGIN = 10
_TIP_MM = 0.38
# Of a tube's radius: no section is flatter than about two to one.
_MOST_OVAL = 0.33


@dataclass(frozen=True, eq=False)
class Tube:
    """Section i reaches radii[i] + ovals[i] . (cos 2a, sin 2a) at the angle a in its frame.

    `errors` is how far off each radius is expected to be.
    """

    points: np.ndarray
    frames: np.ndarray
    radii: np.ndarray
    ovals: np.ndarray
    errors: np.ndarray

    @classmethod
    def read(cls, axis: np.ndarray, image: Image, blood_hu: float, network: "WallNetwork", device: str) -> Self:
        """The tube that the network sees around a rough `axis`."""
        from frame_coronary.segmentation.wall_network import STEP_MM, rays

        axis = resampled(axis, STEP_MM)
        inner = min(6, len(axis) - 1)
        beyond = STEP_MM * np.arange(1, _MARGIN + 1)[:, None, None] * unit(axis[[0, -1]] - axis[[inner, -1 - inner]])
        points = gaussian_filter1d(np.vstack([axis[0] + beyond[::-1, 0], axis, axis[-1] + beyond[:, 1]]), 2, axis=0)
        frames = rotation_minimising_frames(points)
        seen = network.read(rays(image, points, frames, blood_hu), device)
        points = points + np.einsum("ndk,nk->nd", frames[..., :2], seen[:, 1:3])
        own = slice(_MARGIN, -_MARGIN)
        return cls(points[own], frames[own], seen[own, 0], seen[own, 3:5], np.exp(seen[own, 5]))

    def trimmed(self) -> Self:
        """Without the end over which the lumen fades away."""
        end = len(self.radii)
        while end > 2 and self.radii[end - 1] < max(_TIP_MM, 0.85 * np.median(self.radii[max(end - 10, 0) : end])):
            end -= 1
        return self.up_to(end)

    def up_to(self, end: int) -> Self:
        return replace(self, **{name: values[:end] for name, values in vars(self).items()})


def tube_distance(tubes: Sequence[Tube], points: np.ndarray, least_radius: float) -> np.ndarray:
    """About the signed distance to their union. It is quickest where neighbours in `points` lie close."""
    rows = []
    for tube in tubes:
        radii = np.maximum(tube.radii, least_radius)
        room = np.minimum(_MOST_OVAL * radii, radii - least_radius)
        ovals = tube.ovals * np.minimum(room / (np.linalg.norm(tube.ovals, axis=1) + 1e-9), 1)[:, None]
        start = np.column_stack([tube.points, radii])
        rows.append(
            np.column_stack(
                [start[:-1], np.diff(start, axis=0), *tube.frames[:-1].T[:2].transpose(0, 2, 1), ovals[:-1]]
            )
        )
    distances = np.empty(len(points))
    _distances(np.ascontiguousarray(np.vstack(rows).T), np.ascontiguousarray(points, float), distances)
    return distances


@jit(fastmath=True, error_model="numpy")
def _distances(steps: np.ndarray, points: np.ndarray, distances: np.ndarray) -> None:
    """The rows of `steps`: a start and its radius, their changes, two directions across, and the oval's terms."""
    count, near = 0, np.empty(steps.shape[1], np.int64)
    rough, anchor = np.empty(steps.shape[1]), -1
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        if anchor < 0 or (x - points[anchor, 0]) ** 2 + (y - points[anchor, 1]) ** 2 + (z - points[anchor, 2]) ** 2 > 1:
            count, anchor, least = 0, n, 1e9
            for s in range(len(rough)):
                rough[s] = (
                    np.sqrt((x - steps[0, s]) ** 2 + (y - steps[1, s]) ** 2 + (z - steps[2, s]) ** 2) - steps[3, s]
                )
            for s in range(len(rough)):
                least = min(least, rough[s])
            for s in range(len(rough)):
                if rough[s] < least + 2.5:
                    near[count] = s
                    count += 1
        least = 1e9
        for at in range(count):
            s = near[at]
            u, v, w = x - steps[0, s], y - steps[1, s], z - steps[2, s]
            a, b, c = steps[4, s], steps[5, s], steps[6, s]
            t = min(max((u * a + v * b + w * c) / (a * a + b * b + c * c + 1e-12), 0.0), 1.0)
            u, v, w = u - t * a, v - t * b, w - t * c
            square = u * u + v * v + w * w + 1e-12
            a = u * steps[8, s] + v * steps[9, s] + w * steps[10, s]
            b = u * steps[11, s] + v * steps[12, s] + w * steps[13, s]
            oval = (steps[14, s] * (a * a - b * b) + 2 * steps[15, s] * a * b) / square
            least = min(least, np.sqrt(square) - steps[3, s] - t * steps[7, s] - oval)
        distances[n] = least
