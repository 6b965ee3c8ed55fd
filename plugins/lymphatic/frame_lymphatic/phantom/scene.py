"""A vessel placed in a stack, under a microscope."""

from dataclasses import dataclass, replace

import numpy as np

from frame import Image
from frame.geometry import affine, unit
from frame_lymphatic.phantom.microscope import Microscope
from frame_lymphatic.phantom.stain import Stain
from frame_lymphatic.phantom.vessel import Vessel, draw_vessel
from frame_lymphatic.rings import UM, row_spacing


@dataclass(frozen=True, eq=False)
class Scene:
    """The vessel's lengths are in-plane voxels from the first voxel; `voxel` is one of them in millimetres."""

    vessel: Vessel
    stain: Stain
    microscope: Microscope
    shape: np.ndarray
    voxel: float
    seed: int

    def image(self, frame: int = 0, empty: bool = False) -> Image:
        """Only the noise changes with the `frame`."""
        rng, scope = np.random.default_rng([self.seed, 1]), self.microscope
        if empty:
            stack = np.zeros(self.shape[::-1], np.float32)
        else:
            stack = scope.blurred(lambda *grid: self.stain.paint(self.vessel, *grid), self.shape)
        wall = self.vessel.walls(4)["outer"].reshape(-1, 3)
        inside = ((wall > 0) & (wall < self.shape * [1, 1, scope.z_ratio])).all(axis=1)
        scope.add_debris(rng, stack, wall[inside], float(self.vessel.outer.mean()))
        counts = scope.expose(
            np.random.default_rng([self.seed, 2]), stack, np.random.default_rng([self.seed, 3, frame])
        )
        return Image(counts, affine(self.voxel * np.array([1, 1, scope.z_ratio])))

    def walls(self, fineness: float = 1) -> dict[str, np.ndarray]:
        """In millimetres, with `fineness` times the rows that a pipeline would use."""
        every = max(round(row_spacing(float(self.vessel.outer.mean()), 1) / self.vessel.step / fineness), 1)
        return {name: self.voxel * rings for name, rings in self.vessel.walls(every).items()}


def draw_scene(
    seed: int,
    *,
    radius_voxels: float | None = None,
    diameter_um: float | None = None,
    wall_radii: float | None = None,
    z_ratio: float | None = None,
    along_z: bool | None = None,
    length_radii: float | None = None,
    max_turn: float = 180,
    irregular: float = 1,
    valve: bool | None = None,
    shape: tuple[int, int, int] | None = None,
) -> Scene:
    """What is not given is drawn by the seed. `max_turn` is the most degrees between the vessel and x or z."""
    rng = np.random.default_rng([seed, 0])

    def between(low: float, high: float, given: float | None = None) -> float:
        drawn = float(np.exp(rng.uniform(np.log(low), np.log(high))))
        return drawn if given is None else given

    radius, diameter = between(14, 56, radius_voxels), between(20, 300, diameter_um)
    coarseness = float(np.clip(rng.uniform(0.6, 5.4), 1, np.clip(radius / 5, 1.5, 5)))
    z_ratio = z_ratio or coarseness
    blur = between(0.55, 1.1 + radius / 120)
    z_blur = max(min(blur * rng.uniform(1.8, 4), 0.14 * radius), 1.2 * blur, z_ratio * rng.uniform(0.35, 0.7))
    fades = rng.uniform(0.15, 0.8), rng.uniform(0.2, 0.9)
    microscope = Microscope(z_ratio, blur, z_blur, between(12, 300), *fades, rng.uniform(0.005, 0.1))
    thickness = max(radius * between(0.05, 0.3, wall_radii), rng.uniform(2.5, 3.5))

    upright, has_valve = rng.random() < 0.25, rng.random() < 0.8
    upright, has_valve = upright if along_z is None else along_z, has_valve if valve is None else valve
    turn = np.radians(max_turn) * rng.uniform(-1, 1)
    if upright:
        direction = unit([*rng.uniform(-1, 1, 2) * np.tan(np.radians(min(max_turn, 15))), 1])
    else:
        direction = unit([np.cos(turn), np.sin(turn), rng.uniform(-1, 1) * np.radians(min(max_turn, 14))])
    seen = radius * between(4, 8, length_radii)
    extent = None if shape is None else np.array(shape) * [1, 1, z_ratio]
    if extent is not None:
        seen = float((extent / np.maximum(np.abs(direction), 1e-9)).min())
    vessel = draw_vessel(rng, radius, thickness, direction, seen, 1.8 * seen + 7 * radius, has_valve, irregular)

    # The stack holds the middle stretch with a margin, and the vessel runs out of it at both ends.
    middle = np.abs(vessel.axis.distances - vessel.axis.distances[-1] / 2) <= seen / 2
    points = vessel.walls()["outer"][middle].reshape(-1, 3)
    low, high = points.min(axis=0), points.max(axis=0)
    low, high = low - rng.uniform(0.05, 0.5, 3) * radius - 3, high + rng.uniform(0.05, 0.5, 3) * radius + 3
    main = int(np.abs(direction).argmax())
    low[main], high[main] = np.sort(vessel.axis.centres[middle][[0, -1], main])
    if extent is not None:
        low, high = (low + high - extent) / 2, (low + high + extent) / 2
    vessel = replace(vessel, axis=replace(vessel.axis, centres=vessel.axis.centres - low))
    counts = np.rint((high - low) / [1, 1, z_ratio]).astype(int)
    return Scene(vessel, Stain(rng, vessel), microscope, counts, diameter * UM / (2 * radius), seed)
