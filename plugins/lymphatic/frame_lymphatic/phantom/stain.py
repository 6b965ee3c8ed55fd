"""Painting the dye of the wall and the valve into a fine grid."""

import math

import numpy as np

from frame import jit
from frame_lymphatic.phantom.vessel import Vessel, smooth_noise

_GRAIN = 48


class Stain:
    """Where the dye went: in patches, with gaps, in bands of muscle and in grains, and unevenly through the wall."""

    def __init__(self, rng: np.random.Generator, vessel: Vessel) -> None:
        rows, angles = vessel.inner.shape
        radius = float(vessel.outer.mean())

        def noise(along: float, around: float) -> np.ndarray:
            widths = (along * radius / vessel.step, around * angles / (2 * np.pi))
            return smooth_noise(rng, (max(rows, 128), angles), widths)[:rows]

        size = rng.uniform(0.06, 0.35)
        patches = np.exp(rng.uniform(0.05, 0.45) * noise(size, size * rng.uniform(0.6, 1.6)))
        if rng.random() < 0.3:
            patches *= np.exp(rng.uniform(0.1, 0.4) * noise(0.03, 0.4))
        size = rng.uniform(0.06, 0.2)
        holes = np.clip((noise(size, size) - rng.uniform(1.1, 2.4)) * rng.uniform(2, 8), 0, 1)
        self.patches = (patches * (1 - min(rng.uniform(0.7, 1.15), 1) * holes)).astype(np.float32)
        self.grain = np.exp(rng.uniform(0, 0.75) ** 2 * smooth_noise(rng, (_GRAIN,) * 3, (1.2,) * 3)).astype(np.float32)
        self.grain_scale = 1 / max(rng.uniform(0.01, 0.05) * radius, 0.8)
        uneven = rng.random() < 0.4
        self.slope, self.hollow = uneven * rng.uniform(-0.35, 0.35), uneven * rng.uniform(-0.2, 0.5)
        self.leaflets = rng.uniform(0.5, 1.4)
        self.lumen, self.tissue = (rng.uniform(0, 0.15) * (rng.random() < 0.25) for _ in range(2))

    def paint(self, vessel: Vessel, corner: np.ndarray, shape: tuple[int, int, int], z_step: float) -> np.ndarray:
        """A (z, y, x) grid that starts at `corner`, with a step of one in x and y."""
        valve = vessel.valve
        leaflets = (
            [valve.root, valve.length, valve.gap, valve.turn, valve.arch, valve.taper, valve.thickness, self.leaflets]
            if valve
            else [-1e9, 1, 0, 0, 0, 1, 0, 0]
        )
        dye = np.empty(shape, np.float32)
        looks = np.array([self.slope, self.hollow, self.lumen, self.tissue, self.grain_scale])
        bounds = np.column_stack([vessel.inner.min(axis=1) - 3, vessel.outer.max(axis=1) + 3])
        _paint(
            dye, z_step, vessel.axis.centres - corner, np.ascontiguousarray(vessel.axis.frames), vessel.step,
            np.stack([vessel.inner, vessel.outer, self.patches], axis=-1), bounds, self.grain, looks,
            np.array(leaflets, float),
        )  # fmt: skip
        return dye


@jit(fastmath=True)
def _paint(
    dye: np.ndarray, z_step: float, centres: np.ndarray, frames: np.ndarray, step: float, tables: np.ndarray,
    bounds: np.ndarray, grain: np.ndarray, looks: np.ndarray, valve: np.ndarray,
) -> None:  # fmt: skip
    slope, hollow, lumen, tissue, grain_scale = looks[0], looks[1], looks[2], looks[3], looks[4]
    last, angles, row = len(centres) - 2, tables.shape[1], len(centres) // 2

    def local(row: int, column: int, x: float, y: float, z: float) -> float:
        frame, centre = frames[row], centres[row]
        return (
            (x - centre[0]) * frame[0, column] + (y - centre[1]) * frame[1, column] + (z - centre[2]) * frame[2, column]
        )

    for k in range(dye.shape[0]):
        z = k * z_step
        for y in range(dye.shape[1]):
            for count in range(dye.shape[2]):
                # Lines run to and fro, so that the nearest row is always near the last voxel's.
                x = count if y % 2 else dye.shape[2] - 1 - count
                while row < last and local(row + 1, 2, x, y, z) > 0:
                    row += 1
                while row > 0 and local(row, 2, x, y, z) < 0:
                    row -= 1
                u, v = local(row, 0, x, y, z), local(row, 1, x, y, z)
                rho = math.sqrt(u * u + v * v)
                phase = (row * step - valve[0]) / valve[1]
                if rho > bounds[row, 1] or (rho < bounds[row, 0] and not -0.1 < phase < 1.1):
                    dye[k, y, x] = tissue if rho > bounds[row, 1] else lumen
                    continue
                before = local(row, 2, x, y, z)
                s = min(max(before / (before - local(row + 1, 2, x, y, z)), 0.0), 1.0)
                u += s * (local(row + 1, 0, x, y, z) - u)
                v += s * (local(row + 1, 1, x, y, z) - v)
                rho, theta = math.sqrt(u * u + v * v), math.atan2(v, u)
                place = (theta / (2 * math.pi) + 1) * angles
                a, b, t = int(place) % angles, (int(place) + 1) % angles, place - int(place)
                w0, w1, w2, w3 = (1 - s) * (1 - t), (1 - s) * t, s * (1 - t), s * t
                p, q = tables[row], tables[row + 1]
                inner = w0 * p[a, 0] + w1 * p[b, 0] + w2 * q[a, 0] + w3 * q[b, 0]
                outer = w0 * p[a, 1] + w1 * p[b, 1] + w2 * q[a, 1] + w3 * q[b, 1]
                within, beyond = min(max(inner - rho + 0.5, 0.0), 1.0), min(max(rho - outer + 0.5, 0.0), 1.0)
                depth = min(max(2 * (rho - inner) / (outer - inner) - 1, -1.0), 1.0)
                value = (1 - within - beyond) * p[a, 2] * (1 + slope * depth - hollow * (1 - depth * depth))
                phase += s * step / valve[1]
                if within > 0 and 0 < phase < 1:
                    across, off = rho * math.cos(theta - valve[3]) / inner, abs(rho * math.sin(theta - valve[3]))
                    height = valve[2] + (1 - valve[2]) * (1 - phase) ** valve[5]
                    gap = abs(off - inner * height * max(1 - across * across, 1e-6) ** valve[4])
                    gap /= math.sqrt(1 + (inner / valve[1]) ** 2)
                    value += within * valve[7] * min(max(valve[6] / 2 - gap + 0.5, 0.0), 1.0)
                speck = grain[
                    int(z * grain_scale) % _GRAIN, int(y * grain_scale) % _GRAIN, int(x * grain_scale) % _GRAIN
                ]
                dye[k, y, x] = value * speck + within * lumen + beyond * tissue
