"""The phantom's shape: a bent, flattened tube with a sinus and a valve. Lengths are in in-plane voxels."""

from dataclasses import dataclass, replace

import numpy as np

from frame.geometry import arc_length, basis, unit
from frame_lymphatic.rings import ANGLES, Axis, interpolated

FINE = 4
"""The tables hold this many angles for each of a wall's, so that their chords are exact to a hundredth of a voxel."""
_THETA = 2 * np.pi * np.arange(FINE * ANGLES) / (FINE * ANGLES)


@dataclass(frozen=True)
class Valve:
    """Two leaflets leave the wall at `root`, and end `length` further on, `gap` of the lumen's width apart.

    `turn` is the angle of the line between the commissures, and `arch` how far each leaflet follows the wall's curve.
    """

    root: float
    length: float
    gap: float
    turn: float
    arch: float
    taper: float
    thickness: float

    def free_middle(self, within: float) -> float:
        """The middle of the stretch in which the leaflets stand within this share of the lumen's radius."""
        first = 1 - ((within - self.gap) / (1 - self.gap)) ** (1 / self.taper)
        return self.root + self.length * (first + 1) / 2


@dataclass(frozen=True, eq=False)
class Vessel:
    """`inner` and `outer` are (rows, FINE x ANGLES) radii, and the rows lie `step` apart."""

    axis: Axis
    step: float
    inner: np.ndarray
    outer: np.ndarray
    valve: Valve | None

    def walls(self, every: int = 1) -> dict[str, np.ndarray]:
        axis = self.axis.rows(slice(None, None, every))
        return {"inner": axis.rings(self.inner[::every, ::FINE]), "outer": axis.rings(self.outer[::every, ::FINE])}

    def contracted(self, share: float) -> "Vessel":
        """With the lumen's diameter times `share`. The wall keeps its volume."""
        inner = share * self.inner
        return replace(self, inner=inner, outer=np.sqrt(self.outer**2 - self.inner**2 + inner**2))


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], widths: tuple[float, ...]) -> np.ndarray:
    """Periodic, with a standard deviation of one, and features about `widths` samples wide."""
    from scipy import fft, ndimage

    spectrum = ndimage.fourier_gaussian(fft.rfftn(rng.standard_normal(shape, np.float32)), widths, shape[-1])
    spectrum.flat[0] = 0
    noise = fft.irfftn(spectrum, shape)
    return noise / max(noise.std(), 1e-20)


def draw_vessel(
    rng: np.random.Generator,
    radius: float,
    thickness: float,
    direction: np.ndarray,
    seen: float,
    length: float,
    has_valve: bool,
    irregular: float,
) -> Vessel:
    """A tube of this `length` through the origin, with any valve in the middle stretch that will be `seen`.

    `radius` is the outer wall's. `irregular` scales the bends, the flattening and the sinus.
    """
    step = max(radius / 40, 0.5)
    along = np.arange(-length / 2, length / 2 + step, step)
    axis = _bent_axis(rng, along, radius, direction, seen, irregular)

    def drift(width: float) -> np.ndarray:
        return np.sin(along / (width * radius) * rng.uniform(0.6, 1.4) + rng.uniform(0, 7))[:, None]

    def relief(width: float) -> np.ndarray:
        padded = max(len(along), int(8 * width * radius / step))
        widths = (width * radius / step, min(width, 0.8) * len(_THETA) / (2 * np.pi))
        return smooth_noise(rng, (padded, len(_THETA)), widths)[: len(along)].clip(-2.5, 2.5)

    # A vessel mostly lies flat, as the cover slip presses it.
    flat = irregular * rng.uniform(0, 0.85) ** 2 * (1 + 0.2 * drift(2))
    lean = (rng.normal(0, 0.25) if rng.random() < 0.6 else rng.uniform(0, np.pi)) + rng.uniform(0, 0.25) * drift(3)
    power = 2 + rng.uniform(0, 0.7) * (rng.random() < 0.3)
    wide, narrow = np.cos(_THETA - lean) * np.exp(-flat / 2), np.sin(_THETA - lean) * np.exp(flat / 2)
    shape = (np.abs(wide) ** power + np.abs(narrow) ** power) ** (-1 / power)
    shape *= 1 + irregular * rng.uniform(0, 0.1) * drift(1.5) + rng.uniform(0, 0.025) * relief(rng.uniform(0.25, 0.7))

    valve = None
    if has_valve:
        span = rng.uniform(1, 2.6) * radius * rng.choice([-1, 1])
        root = rng.uniform(-0.25, 0.25) * seen - span * rng.uniform(0.4, 0.7)
        leaflet = max(thickness * rng.uniform(0.25, 0.9), 1.2)
        turn, gap = rng.uniform(0, np.pi), rng.uniform(0.02, 0.3)
        valve = Valve(root - along[0], span, gap, turn, rng.uniform(0, 0.5), rng.uniform(0.7, 2), leaflet)
        bulge = np.exp(-0.5 * ((along - root - rng.uniform(0.5, 0.9) * span) / (rng.uniform(0.35, 0.6) * span)) ** 2)
        lobes = 1 - rng.uniform(0, 0.6) * np.cos(_THETA - turn) ** 2
        shape *= 1 + irregular * rng.uniform(0.1, 0.5) * bulge[:, None] * lobes

    inner = (radius - thickness) * shape
    slopes = (np.gradient(inner, _THETA, axis=1) / inner) ** 2 + np.gradient(inner, step, axis=0) ** 2
    wall = thickness * np.exp(rng.uniform(0, 0.15) * relief(rng.uniform(0.3, 1.2))) * np.sqrt(1 + slopes)
    return Vessel(axis, step, inner, inner + wall, valve)


def _bent_axis(
    rng: np.random.Generator, along: np.ndarray, radius: float, direction: np.ndarray, seen: float, irregular: float
) -> Axis:
    frame = basis(direction, np.cross([0, 0, 1], direction) + 1e-3 * np.array([1, 0.3, 0]))
    wave = max(rng.uniform(1, 2.5) * seen, 9 * radius) / (2 * np.pi)
    # The tightest bend has a radius of four of the vessel's, and a vessel bends less in depth.
    swing = irregular * min(0.55, wave / (4 * radius)) * rng.random(2) * [1, 0.35]
    angles = swing * np.sin(along[:, None] / wave + rng.uniform(0, 7, 2))
    centres = np.cumsum(unit(np.column_stack([angles, np.ones(len(along))]) @ frame.T), axis=0) * (along[1] - along[0])
    centres = interpolated(along - along[0], arc_length(centres), centres)
    return Axis.through(centres - centres[np.abs(along) <= seen / 2].mean(axis=0), frame[:, 0])
