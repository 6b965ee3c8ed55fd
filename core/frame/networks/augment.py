"""Random changes of shape and intensity, so that a few scans teach as many would."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import map_coordinates
from torch import Tensor

from frame.geometry import affine, centred_grid, random_rotation, transform
from frame.image import Image
from frame.networks.crops import Intensity, enlarge, normalise, resample

_SOFT_TISSUE_HU = 60.0


@dataclass(frozen=True)
class Jitter:
    """How far a crop strays from the true pose. `shift` and `elastic` are fractions of the crop's size."""

    degrees: float
    shift: float
    scale: float
    elastic: float


@dataclass(frozen=True)
class View:
    """A warped grid: its voxel at index i shows the image at grid(i + shift(i))."""

    grid: np.ndarray
    shape: tuple[int, ...]
    shift: np.ndarray

    @classmethod
    def random(
        cls, rng: np.random.Generator, pose: np.ndarray, voxel: float, shape: tuple[int, ...], jitter: Jitter
    ) -> "View":
        stretch = random_rotation(rng, 180)
        stretch = stretch * np.exp(rng.normal(0, jitter.scale / 2, 3) + rng.normal(0, jitter.scale)) @ stretch.T
        stray = affine(
            random_rotation(rng, jitter.degrees) @ stretch,
            rng.uniform(-1, 1, 3) * jitter.shift * voxel * np.array(shape),
        )
        shift = rng.normal(0, jitter.elastic * min(shape) * rng.random(), (3, 6, 6, 6))
        return cls(pose @ stray @ centred_grid(voxel, shape), shape, shift.astype(np.float32))

    def index(self, points: np.ndarray) -> np.ndarray:
        """Where points of the image appear, by fixed-point inversion of the warp."""
        target = index = transform(np.linalg.inv(self.grid), points)
        to_lattice = (np.array(self.shift.shape[:0:-1]) - 1) / (np.array(self.shape) - 1)
        for _ in range(5):
            at = (index * to_lattice).T[::-1]
            index = target - np.column_stack([map_coordinates(s, at, order=1, mode="nearest") for s in self.shift])
        return index

    def crop(self, rng: np.random.Generator, image: Image, intensity: Intensity) -> Tensor:
        values = resample(image, self.grid, self.shape, intensity, torch.from_numpy(self.shift))

        def smooth_field(knots: int) -> Tensor:
            return enlarge(torch.from_numpy(rng.standard_normal((knots,) * 3, dtype=np.float32)), self.shape)

        if intensity == "hounsfield":
            # The bolus differs from chamber to chamber; fat and muscle hardly change.
            gain = (smooth_field(4) * rng.uniform(0, 0.3) + rng.normal(0.05, 0.25)).exp_()
            values += (values - _SOFT_TISSUE_HU).clamp_(min=0) * gain.sub_(1) + rng.normal(0, 12)
            grain = 30.0
        else:
            values *= (smooth_field(3) * rng.uniform(0, 0.12) + rng.normal(0, 0.12)).exp_()
            values += smooth_field(3) * rng.uniform(0, 0.15) + rng.normal(0, 0.12)
            grain = 0.15
        if rng.random() < 0.5:
            values += smooth_field(int(min(self.shape) / rng.uniform(1.3, 3))) * (grain * rng.random())
        return normalise(values, intensity)


def cut_short(rng: np.random.Generator, image: Image) -> Image:
    """The image as a scan with a smaller field of view would show it."""
    cuts = rng.uniform(0, 0.45, (2, 3)) * (rng.random((2, 3)) < [0.3, 0.3, 0.7])
    return image.around(transform(image.affine, np.array([cuts[0], 1 - cuts[1]]) * (image.shape - 1)), 0)
