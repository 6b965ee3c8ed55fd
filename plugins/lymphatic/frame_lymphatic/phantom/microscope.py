"""What a confocal microscope makes of the dye: blur, fading, debris, haze and noise. Lengths are in-plane voxels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_SLAB_VOXELS = 1 << 24
Paint = Callable[[np.ndarray, tuple[int, int, int], float], np.ndarray]


@dataclass(frozen=True)
class Microscope:
    """`blur` and `z_blur` are standard deviations, and `photons` the count in a voxel of unfaded wall.

    `glow` is the share of light in the blur's long tails, and the fades are what is left at the stack's far faces.
    """

    z_ratio: float
    blur: float
    z_blur: float
    photons: float
    depth_fade: float
    side_fade: float
    haze: float
    glow: float = 0

    def blurred(self, paint: Paint, shape: np.ndarray) -> np.ndarray:
        """The dye on a stack of (x, y, z) `shape`. It is painted on slices at most one voxel apart."""
        from scipy.ndimage import gaussian_filter

        z_step = self.z_ratio / np.ceil(self.z_ratio - 1e-9)
        reach = z_step * np.ceil((6 if self.glow else 3) * self.z_blur / z_step)
        fine = np.arange(-reach, (shape[2] - 1) * self.z_ratio + reach + z_step / 2, z_step)
        weights = np.exp(-0.5 * ((fine - self.z_ratio * np.arange(shape[2])[:, None]) / self.z_blur) ** 2)
        weights = (1 - self.glow) * weights + self.glow / 2.5 * weights ** (1 / 2.5**2)
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        weights[weights < 1e-6] = 0
        stack = np.empty(shape[::-1], np.float32)
        lines = max(_SLAB_VOXELS // (len(fine) * shape[0]), 1)
        for first in range(0, shape[1], lines):
            slab = stack[:, first : first + lines]
            dye = paint(np.array([0, first, -reach]), (len(fine), slab.shape[1], slab.shape[2]), z_step)
            slab[:] = (weights @ dye.reshape(len(fine), -1)).reshape(slab.shape)
        return gaussian_filter(stack, (0, self.blur, self.blur), mode="nearest", truncate=3, output=stack)

    def add_debris(self, rng: np.random.Generator, stack: np.ndarray, wall: np.ndarray, radius: float) -> None:
        """Bright specks anywhere, some of them on the `wall`, and now and then a loose fibre."""
        extent, size = np.array(stack.shape[::-1]) * [1, 1, self.z_ratio], max(0.035 * radius, 1)
        count = rng.poisson(rng.uniform(0.1, 1) * min(3 + 0.3 * extent.prod() / radius**3, 60))
        for _ in range(count):
            near = len(wall) and rng.random() < 0.35
            centre = rng.choice(wall) + rng.normal(0, 0.15 * radius, 3) if near else rng.random(3) * extent
            self._add_blob(stack, centre, size * rng.uniform(0.4, 1.8), rng.uniform(0.7, 5))
        for _ in range(rng.poisson(0.4)):
            start, heading = rng.random(3) * extent, rng.normal(size=3) * [1, 1, 0.3]
            width, brightness = size * rng.uniform(0.4, 0.8), rng.uniform(0.2, 0.7)
            for distance in np.arange(0, rng.uniform(1, 3) * radius, 1.5 * width):
                self._add_blob(stack, start + distance * heading / np.linalg.norm(heading), width, brightness)

    def _add_blob(self, stack: np.ndarray, centre: np.ndarray, size: float, brightness: float) -> None:
        box, bells = [], []
        for at, count, voxel, blur in zip(
            centre[::-1], stack.shape, (self.z_ratio, 1, 1), (self.z_blur, self.blur, self.blur), strict=True
        ):
            width = np.hypot(size, blur)
            low, high = np.clip([(at - 3.5 * width) / voxel, (at + 3.5 * width) / voxel + 1], 0, count).astype(int)
            box.append(slice(low, high))
            bells.append(size / width * np.exp(-0.5 * ((np.arange(low, high) * voxel - at) / width) ** 2))
        stack[tuple(box)] += brightness * np.einsum("z,y,x->zyx", *bells)

    def expose(self, rng: np.random.Generator, stack: np.ndarray, noise: np.random.Generator) -> np.ndarray:
        """Faded with depth and to one side, counted in photons, and stored in 8 or 16 bits."""
        depth, y, x = (np.linspace(0, 1, count, dtype=np.float32) for count in stack.shape)
        side = rng.uniform(0, 2 * np.pi)
        ramp = np.cos(side) * x + np.sin(side) * y[:, None]
        sideways = (self.side_fade ** ((ramp - ramp.min()) / np.ptp(ramp))).astype(np.float32)
        fading = self.depth_fade**depth
        waves = np.sin(rng.uniform(1, 7) * x + rng.uniform(0, 7)) * np.sin(rng.uniform(1, 7) * y + 1)[:, None]
        haze = self.haze * (1 + rng.uniform(0, 0.5) * waves)
        dark, read_noise = rng.uniform(0, 0.02) * self.photons, rng.uniform(0, 1.2)
        top = rng.choice([255, 4095])
        gain, offset = top / (self.photons * rng.uniform(1.1, 3.5)), top * rng.uniform(0, 0.04)
        counts = np.empty(stack.shape, np.min_scalar_type(top))
        for number, plane in enumerate(stack):
            photons = noise.poisson((plane + haze) * sideways * (self.photons * fading[number]) + dark)
            signal = photons + read_noise * noise.standard_normal(plane.shape, np.float32)
            counts[number] = np.clip(gain * signal + offset + 0.5, 0, top)
        return counts
