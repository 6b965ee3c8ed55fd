"""What a CT scanner makes of a scene: motion, blur, streaks, noise and thick slices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter, gaussian_filter1d, shift

from frame import Image
from frame.geometry import affine, centred_grid, transform

_FINEST_SLICE_MM = 0.85
_HEART_MM = 75.0


@dataclass(frozen=True)
class Scanner:
    """`blur_mm` is the standard deviation of the point spread, `motion_mm` the reach of the heart's ghost."""

    pixel_mm: float
    slice_mm: float
    blur_mm: float
    noise_hu: float
    streak_hu: float
    motion_mm: float

    @classmethod
    def random(cls, rng: np.random.Generator, slice_mm: float | None = None) -> Self:
        drawn = rng.uniform(0.4, 1.0) if rng.random() < 0.62 else rng.uniform(1.0, 3.0)
        slice_mm = drawn if slice_mm is None else slice_mm
        # Thin slices are mostly gated cardiac scans: finer, stiller and noisier.
        thin = slice_mm <= 1
        pixel = rng.uniform(0.4, 0.78) if thin else rng.uniform(0.6, 1.0 if rng.random() < 0.8 else 1.5)
        return cls(
            pixel_mm=round(pixel, 3),
            slice_mm=round(slice_mm, 3),
            blur_mm=rng.uniform(0.25, 0.6) * (pixel / 0.6) ** 0.5,
            noise_hu=rng.uniform(10, 45) if thin else rng.uniform(6, 28),
            streak_hu=60 * rng.random() ** 3,
            motion_mm=(1.0 if thin else 2.6) * rng.random() ** 2,
        )

    def scan(
        self,
        draw: Callable[[np.ndarray, np.ndarray], np.ndarray],
        rng: np.random.Generator,
        centre: np.ndarray,
        size_mm: ArrayLike,
        heart: np.ndarray,
        streak_source: np.ndarray,
    ) -> Image:
        """`draw` gives the patient's float32 attenuation on a grid, from its affine and (x, y, z) shape."""
        voxel = np.array([self.pixel_mm, self.pixel_mm, self.slice_mm])
        shape = np.maximum(np.rint(np.asarray(size_mm) / voxel).astype(int), 1)
        layers = np.array([1, 1, int(np.ceil(self.slice_mm / max(_FINEST_SLICE_MM, self.pixel_mm)))])
        canvas = draw(affine(shift=centre) @ centred_grid(voxel / layers, shape * layers), shape * layers)
        gaussian_filter(canvas, (self.blur_mm * layers / voxel)[::-1], output=canvas, truncate=3)
        canvas = canvas.reshape(shape[2], layers[2], shape[1], shape[0]).mean(axis=1)

        grid = affine(shift=centre) @ centred_grid(voxel, shape)
        self._add_ghosts(Image(canvas, grid), rng, heart)
        self._add_streaks(canvas, rng, transform(np.linalg.inv(grid), streak_source))
        self._add_noise(canvas, rng)
        return Image(np.rint(canvas.clip(-1024, 3071)).astype(np.int16), grid, modality="CT")

    def _add_ghosts(self, image: Image, rng: np.random.Generator, heart: np.ndarray) -> None:
        """A ghost to either side, which changes from beat to beat and leaves the truth in the middle."""
        box = image.around(heart, _HEART_MM / image.spacing)
        x, y, z = (
            (np.arange(n) - c) * s / _HEART_MM for n, c, s in zip(box.shape, box.index(heart), box.spacing, strict=True)
        )
        beat, direction = rng.uniform(8, 40) / _HEART_MM, rng.uniform(0, np.pi)
        for plane, height in zip(box.array, z, strict=True):
            phase = 2 * np.pi * height / beat + direction
            angle = direction + 0.6 * np.sin(phase)
            step = (
                self.motion_mm
                / self.pixel_mm
                * (0.75 + 0.25 * np.cos(phase))
                * np.array([np.sin(angle), np.cos(angle)])
            )
            if np.abs(step).max() > 0.15:
                ghost = (shift(plane, step, order=1, mode="nearest") + shift(plane, -step, order=1, mode="nearest")) / 2
                plane += np.clip(2 * (1 - x**2 - y[:, None] ** 2 - height**2), 0, 0.7) * (ghost - plane)

    def _add_streaks(self, canvas: np.ndarray, rng: np.random.Generator, source: np.ndarray) -> None:
        y, x = (np.indices(canvas.shape[1:]) - source[1::-1, None, None]) * self.pixel_mm
        ray = (np.arctan2(y, x) % np.pi / np.pi * 359.999).astype(int)
        fade = (self.streak_hu / (0.5 + np.hypot(x, y) / 22)).astype(np.float32)
        rays = gaussian_filter(
            rng.standard_normal((len(canvas), 360)), (3 / self.slice_mm, rng.uniform(2, 9)), mode="wrap"
        )
        for plane, pattern in zip(canvas, (rays / rays.std()).astype(np.float32), strict=True):
            plane += fade * pattern[ray]

    def _add_noise(self, canvas: np.ndarray, rng: np.random.Generator) -> None:
        """Grain that is longer from side to side, where the body is thickest."""
        noise = rng.standard_normal(canvas.shape, dtype=np.float32)
        grain = rng.uniform(0.7, 1.2) * self.blur_mm / self.pixel_mm
        for axis, sigma in enumerate((rng.uniform(0.1, 0.4) / self.slice_mm, grain, grain * rng.uniform(1, 1.7))):
            gaussian_filter1d(noise, sigma, axis, output=noise, truncate=3)
        noise *= self.noise_hu / noise[len(noise) // 2].std()
        canvas += noise
