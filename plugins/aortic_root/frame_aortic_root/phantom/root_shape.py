"""One random aortic root in its own frame: the wall as a radius function, the cusps and the ostia."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from frame import Model
from frame.geometry import unit
from frame_aortic_root.anatomy import RAPHE, lower_edge
from frame_aortic_root.phantom.root_mesh import AORTA_MM, OUTFLOW_MM, crown_profile, root_mesh


def _ease(x: np.ndarray) -> np.ndarray:
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


@dataclass(frozen=True)
class Ostium:
    angle: float
    height: float
    radius: float


@dataclass(frozen=True)
class RootShape:
    """Lengths in mm, angles in radians. Arrays of three hold one value a cusp or commissure."""

    annulus_radius: float
    annulus_flattening: float
    long_axis_angle: float
    annulus_corners: np.ndarray  # the third harmonic, which makes the outflow tract a rounded triangle
    knot_angles: np.ndarray  # commissure, hinge, commissure, ... once round
    commissure_heights: np.ndarray
    crown_roundness: float
    junction_height: float
    junction_tilt: np.ndarray
    junction_radius: float
    aorta_flare: float
    outflow_flare: float
    outflow_drift: np.ndarray
    waist_bulge: float
    sinus_depths: np.ndarray
    sinus_onset: float
    sinus_taper: float
    sinus_fullness: float
    opening: np.ndarray
    coaptation: np.ndarray  # where the closed cusps meet
    belly_height: float
    fused: int | None  # the commissure that is a raphe, in a bicuspid valve
    ostia: dict[str, Ostium]

    @classmethod
    def random(cls, rng: np.random.Generator, bicuspid: bool | None = None) -> Self:
        def normal(mean: float | list[float], sd: float, size: int | None = None) -> np.ndarray:
            return np.asarray(mean) + sd * np.clip(rng.normal(size=size), -2.5, 2.5)

        radius = float(normal(12.2, 1.35))
        size = (radius / 12.2) ** 0.6
        dilation = rng.uniform(1.1, 1.35) if rng.random() < 0.12 else 1.0
        heights = normal([18.5, 17.9, 20.4], 0.8, 3) * normal(1, 0.08) * size * dilation**0.5
        commissures = normal([-30.0, 90.0, 210.0], 4.5, 3)
        tilt = normal([-0.8, -0.5], 0.6, 2)
        clearance = heights - tilt @ [np.cos(np.radians(commissures)), np.sin(np.radians(commissures))]
        junction_height = clearance.max() + rng.uniform(1.5, 3.5)
        depths = normal([2.6, 3.0, 2.7], 0.55, 3) * rng.uniform(0.65, 1.85) * size
        opening = np.zeros(3) if rng.random() < 0.5 else np.clip(rng.uniform(0.2, 1.1) + normal(0, 0.08, 3), 0, 1)
        by_chance = rng.random() < 0.1
        fused = int(rng.choice([0, 0, 0, 2])) if (by_chance if bicuspid is None else bicuspid) else None
        if fused is not None:
            squeeze = rng.uniform(8, 24)
            commissures[(fused + 1) % 3] -= squeeze
            commissures[fused - 1] += squeeze
            heights[fused] *= rng.uniform(0.65, 0.85)
        hinges = (commissures + np.r_[commissures[1:], commissures[0] + 360]) / 2 + normal(0, 2.5, 3)
        knots = np.radians(np.r_[np.column_stack([commissures, hinges]).ravel(), commissures[0] + 360])
        ostia = {}
        for name, hinge, edge_height, calibre in (("left", 0, 14.4, 2.2), ("right", 2, 17.0, 1.8)):
            wide = float(normal(calibre, 0.3))
            height = normal(edge_height * junction_height / 23, 2.3) + wide
            if rng.random() > 0.04:
                ostia[name] = Ostium(np.radians(hinges[hinge] + normal(0, 10)), min(height, junction_height + 2), wide)
        return cls(
            annulus_radius=radius,
            annulus_flattening=rng.uniform(0.03, 0.16),
            long_axis_angle=float(normal(0, 0.35)),
            annulus_corners=normal([0.0, 0.2], 0.35, 2),
            knot_angles=knots,
            commissure_heights=heights,
            crown_roundness=rng.uniform(0.45, 0.8),
            junction_height=junction_height,
            junction_tilt=tilt,
            junction_radius=float(normal(13.9, 1.15) * size * dilation),
            aorta_flare=rng.uniform(0.02, 0.24),
            outflow_flare=rng.uniform(-0.25, 0.25),
            outflow_drift=normal([0.05, 0.05], 0.16, 2),
            waist_bulge=rng.uniform(0.3, 2.2) * dilation**3,
            sinus_depths=depths,
            sinus_onset=rng.uniform(0.6, 1.1),
            sinus_taper=rng.uniform(1.05, 1.8),
            sinus_fullness=rng.uniform(0.45, 1.0),
            opening=opening,
            coaptation=np.r_[normal(0, 0.7, 2), heights.mean() * rng.uniform(0.36, 0.64)],
            belly_height=rng.uniform(-1.5, 3.0),
            fused=fused,
            ostia=ostia,
        )

    def junction(self, angle: np.ndarray) -> np.ndarray:
        return self.junction_height + self.junction_tilt[0] * np.cos(angle) + self.junction_tilt[1] * np.sin(angle)

    def crown(self, turn: np.ndarray) -> np.ndarray:
        nearest = np.rint(turn).astype(int) % 3
        return crown_profile(turn, self.crown_roundness) * self.commissure_heights[nearest]

    def radius(self, angle: np.ndarray, z: np.ndarray) -> np.ndarray:
        """The lumen's radius, also beyond the two rims."""
        first = self.knot_angles[0]
        turn = np.interp((angle - first) % (2 * np.pi) + first, self.knot_angles, np.arange(7) / 2) % 3
        junction, crown = self.junction(angle), self.crown(turn)
        rise, depth, beyond = np.clip(z / junction, 0, 1), np.maximum(-z, 0), np.maximum(z - junction, 0)
        flattening = self.annulus_flattening * (1 - 0.85 * _ease(rise * 1.3) + 0.5 * _ease(depth / 8))
        size = self.annulus_radius + (self.junction_radius - self.annulus_radius) * _ease(rise * 1.25)
        size = size + self.aorta_flare * beyond**2 / (beyond + 3) + self.outflow_flare * depth**2 / (depth + 2)
        size = size - 0.04 * np.maximum(depth - 2 * OUTFLOW_MM, 0) ** 2 + self.waist_bulge * np.sin(np.pi * rise) ** 2
        off_axis = angle - self.long_axis_angle
        oval = size / np.hypot(np.cos(off_axis) / (1 + flattening), np.sin(off_axis) * (1 + flattening))
        drift = depth * (self.outflow_drift[0] * np.cos(angle) + self.outflow_drift[1] * np.sin(angle))
        corners = self.annulus_corners[0] * np.cos(3 * angle) + self.annulus_corners[1] * np.sin(3 * angle)

        up = np.clip((z - crown) / (junction - crown), 0, 1)
        onset, taper = self.sinus_onset, self.sinus_taper
        peak = onset / (onset + taper)
        # Softened at its foot, where an onset under one would be infinitely steep.
        profile = up * (up + 0.06) ** (onset - 1) * (1 - up) ** taper / (peak**onset * (1 - peak) ** taper)
        across = np.abs(np.sin(np.pi * turn)) ** self.sinus_fullness * (junction - crown) / junction
        return oval + drift + corners * (1 - _ease(2 * rise)) + self.sinus_depths[turn.astype(int)] * across * profile

    def on_wall(self, angle: np.ndarray | float, z: np.ndarray | float) -> np.ndarray:
        angle, z = np.asarray(angle), np.asarray(z)
        radius = self.radius(angle, z)
        return np.stack([radius * np.cos(angle), radius * np.sin(angle), z], axis=-1)

    def model(self) -> Model:
        mesh = root_mesh()
        angle = np.interp(mesh.turn, np.arange(7) / 2, self.knot_angles)
        junction = self.junction(angle)
        levels = np.array([np.full_like(angle, -OUTFLOW_MM), self.crown(mesh.turn), junction, junction + AORTA_MM])
        shares = np.maximum(1 - np.abs(mesh.level - np.arange(4)[:, None]), 0)
        wall = self.on_wall(angle, (levels * shares).sum(axis=0))
        cusps = np.vstack([self._cusp(k, wall[attachment]) for k, attachment in enumerate(mesh.attachments)])
        free = {}
        for name, ostium in self.ostia.items():
            free[f"ostium_{name}"] = self.on_wall(ostium.angle, ostium.height)
            free[lower_edge(name)] = self.on_wall(ostium.angle, ostium.height - ostium.radius)
        if self.fused is not None:
            free[RAPHE] = wall[mesh.attachments[self.fused, 0]]
        return mesh.model(wall, cusps, free)

    def _cusp(self, k: int, attachment: np.ndarray) -> np.ndarray:
        """Each column is a parabola from the wall to the free edge, between a closed and an open one."""
        mesh = root_mesh()
        along = np.linspace(0, 1, len(attachment))[:, None]
        start, end, hinge = attachment[0], attachment[-1], attachment[len(attachment) // 2]
        outward = unit(hinge * [1, 1, 0])
        inward = 1 - np.abs(2 * along - 1)
        nearest_end = np.where(along < 0.5, start, end)
        closed = nearest_end + inward * (self.coaptation + 0.4 * outward - nearest_end)
        closed[:, 2:] = nearest_end[:, 2:] + (1 - (1 - inward) ** 1.25) * (self.coaptation[2] - nearest_end[:, 2:])

        chord = start + along * (end - start)
        tip = 0.86 * hinge + [0, 0, 0.8 * (start[2] + end[2]) / 2]
        opened = chord + np.sin(np.pi * along) * (tip - (start + end) / 2)
        opening = np.full_like(along, self.opening[k])
        if self.fused in (k, (k + 1) % 3):
            from_raphe = along if self.fused == k else 1 - along
            opening *= 0.75 * _ease((from_raphe - 0.15) / 0.7)
        edge = closed + opening * (opened - closed)

        sagging = attachment + 0.92 * (edge - attachment)
        sagging[:, 2:] = attachment[:, 2:] + self.belly_height * inward**2
        belly = sagging + np.sqrt(opening) * 0.85 * (0.45 * attachment + 0.55 * edge - sagging)
        rise = mesh.rise[:, None]
        foot, belly, edge = attachment[mesh.column], belly[mesh.column], edge[mesh.column]
        return foot + 2 * rise * (1 - rise) * (belly - foot) + rise**2 * (edge - foot)
