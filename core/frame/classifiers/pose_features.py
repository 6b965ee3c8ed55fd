"""Features of a pose hypothesis (Palmer 2016, sections 4.5.1 and 4.6.1).

Every feature is a weighted sum of probes. A probe reads one filtered copy of the volume, at an offset
that turns with the hypothesis. Lengths are given in template sizes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numba import prange
from scipy.ndimage import uniform_filter
from scipy.sparse import csr_array

from frame.compiling import jit

_AXES = np.eye(3)
_BANDS = (1, 2, 3)
# A channel is (width of the pooling box, band), where band 0 is the intensity itself.
Channel = tuple[float, int]


@dataclass
class Features:
    _probes: dict[tuple[Channel, tuple[float, ...]], int] = field(default_factory=dict)
    _terms: list[tuple[int, int, float]] = field(default_factory=list)
    count: int = 0

    def _add(self, channel: Channel, terms: Iterable[tuple[np.ndarray, float]]) -> None:
        for offset, weight in terms:
            probe = self._probes.setdefault((channel, tuple(np.round(offset, 6) + 0.0)), len(self._probes))
            self._terms.append((probe, self.count, weight))
        self.count += 1

    def haar(self, box: float, centred: bool = True) -> "Features":
        """The 54 differences of neighbouring boxes in a 3 x 3 x 3 block, and five `centred` patterns."""
        cells, centre = _lattice(3), np.zeros(3)
        for axis in _AXES:
            for cell in cells[cells @ axis < 1]:
                self._add((box, 0), [(box * cell, -1), (box * (cell + axis), 1)])
        if centred:
            for axis in _AXES:
                self._add((box, 0), [(-box * axis, -0.5), (centre, 1), (box * axis, -0.5)])
            self._add((box, 0), [(centre, 1)])
            self._add((box, 0), [(centre, 1), *((box * cell, -1 / 27) for cell in cells)])
        return self

    def spherical_hog(self, box: float, offsets: Sequence[np.ndarray]) -> "Features":
        """The energy in three harmonic bands of the histogram of gradient directions (Liu 2014)."""
        for band in _BANDS:
            for offset in offsets:
                self._add((box, band), [(offset, 1)])
        return self

    def pooled(self, box: float, side: int, hollow: float = 0.0) -> "Features":
        """The means of a block of boxes, less those whose centres lie within `hollow` of the middle."""
        for cell in box * _lattice(side):
            if np.abs(cell).max() >= hollow:
                self._add((box, 0), [(cell, 1)])
        return self

    def on(self, volume: np.ndarray, size: float) -> "FeatureMap":
        """For a [z, y, x] volume in which the template is `size` voxels across."""
        channels = list(dict.fromkeys(channel for channel, _ in self._probes))
        harmonics = _gradient_harmonics(volume) if any(band for _, band in channels) else {}
        filtered = np.empty((len(channels), *volume.shape), np.float32)
        for own, (box, band) in zip(filtered, channels, strict=True):
            width = 2 * int(box * size / 2) + 1
            if band:
                own[:] = np.sqrt(sum(uniform_filter(term, width, mode="nearest") ** 2 for term in harmonics[band]))
            else:
                uniform_filter(volume, width, own, mode="nearest")
        probes, columns, weights = zip(*self._terms, strict=True)
        return FeatureMap(
            filtered,
            np.array([channels.index(channel) for channel, _ in self._probes]),
            size * np.array([offset for _, offset in self._probes]),
            csr_array((np.array(weights, np.float32), (columns, probes))),
        )


@dataclass(frozen=True)
class FeatureMap:
    filtered: np.ndarray
    channels: np.ndarray
    offsets: np.ndarray
    sums: csr_array

    def at(self, positions: np.ndarray, rotations: np.ndarray) -> np.ndarray:
        """One row for each (x, y, z) index with its rotation matrix."""
        sums = self.sums
        positions, rotations = np.array(positions, float, order="C"), np.array(rotations, float, order="C")
        return _read(
            self.filtered, self.channels, self.offsets, positions, rotations, sums.indptr, sums.indices, sums.data
        )


def _lattice(side: int) -> np.ndarray:
    return np.indices((side,) * 3).reshape(3, -1).T - (side - 1) / 2


def _gradient_harmonics(volume: np.ndarray) -> dict[int, list[np.ndarray]]:
    """The real spherical harmonics of each gradient's direction, weighted by its length."""
    gradient = np.array(np.gradient(volume))
    length = np.sqrt((gradient**2).sum(axis=0)) + 1e-6
    z, y, x = gradient / length
    bands = {
        1: [x, y, z],
        2: [3**0.5 * x * y, 3**0.5 * y * z, 1.5 * z * z - 0.5, 3**0.5 * x * z, 0.75**0.5 * (x * x - y * y)],
        3: [
            0.625**0.5 * y * (3 * x * x - y * y),
            15**0.5 * x * y * z,
            0.375**0.5 * y * (5 * z * z - 1),
            z * (2.5 * z * z - 1.5),
            0.375**0.5 * x * (5 * z * z - 1),
            3.75**0.5 * z * (x * x - y * y),
            0.625**0.5 * x * (x * x - 3 * y * y),
        ],
    }
    return {band: [length * term for term in terms] for band, terms in bands.items()}


@jit(parallel=True, fastmath=True)
def _read(
    filtered: np.ndarray,
    channels: np.ndarray,
    offsets: np.ndarray,
    positions: np.ndarray,
    rotations: np.ndarray,
    starts: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    rows = np.zeros((len(positions), len(starts) - 1), np.float32)
    for row in prange(len(positions)):
        probes, at = np.zeros(len(channels), np.float32), np.empty(3)
        for probe in range(len(channels)):
            for axis in range(3):
                index = positions[row, axis]
                for along in range(3):
                    index += rotations[row, axis, along] * offsets[probe, along]
                at[axis] = min(max(index, 0.0), filtered.shape[3 - axis] - 1.001)
            i, j, k = int(at[0]), int(at[1]), int(at[2])
            x, y, z = at[0] - i, at[1] - j, at[2] - k
            for dk in range(2):
                for dj in range(2):
                    c = channels[probe]
                    line = (1 - x) * filtered[c, k + dk, j + dj, i] + x * filtered[c, k + dk, j + dj, i + 1]
                    probes[probe] += (z if dk else 1 - z) * (y if dj else 1 - y) * line
        for feature in range(len(starts) - 1):
            for term in range(starts[feature], starts[feature + 1]):
                rows[row, feature] += weights[term] * probes[terms[term]]
    return rows
