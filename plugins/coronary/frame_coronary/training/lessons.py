"""The examples and the loss of each network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torch.nn import functional

from frame import Image
from frame.geometry import (
    affine,
    arc_length,
    centred_grid,
    interpolate,
    nearest_on,
    random_rotation,
    rotation,
    rotation_minimising_frames,
)
from frame.nn import resample
from frame_coronary.phantom.chest_vessels import Vessels, within
from frame_coronary.phantom.paint import signed_distance
from frame_coronary.phantom.tree import Branch
from frame_coronary.segmentation import finder, wall_network
from frame_coronary.training.blends import blend
from frame_coronary.training.hosts import Host, any_scanner, smooth_noise

Forward = Callable[[Tensor], Tensor]
_SIDE, _SECTIONS = 56, 48
_AXIS_MM = 0.8


@dataclass
class Supply:
    """Hosts with vessels, which cost too much to draw anew for every example."""

    hosts: Sequence[Host]
    drawn: dict[int, Vessels] = field(default_factory=dict)

    def draw(self, rng: np.random.Generator) -> tuple[Host, Vessels]:
        number = int(rng.integers(len(self.hosts)))
        if number not in self.drawn or rng.random() < 0.15:
            self.drawn[number] = self.hosts[number].vessels(rng)
        return self.hosts[number], self.drawn[number]


@dataclass
class FinderLesson:
    synthetic: Supply
    real: Supply
    pool: list[Tensor] = field(default_factory=list)

    def loss(self, rng: np.random.Generator, forward: Forward) -> Tensor:
        """Of one new example, and two recent ones turned another way."""
        self.pool = [*self.pool[-400:], self.example(rng)]
        chosen = [self.pool[-1], *(self.pool[at] for at in rng.integers(len(self.pool), size=2))]
        turned = [one.flip([axis for axis in (1, 2, 3) if rng.random() < 0.5]) for one in chosen]
        values, heat, weight = torch.stack([one.transpose(2, int(rng.integers(2, 4))) for one in turned], dim=1).float()
        entropy = torch.special.entr(heat) + torch.special.entr(1 - heat)
        errors = functional.binary_cross_entropy_with_logits(forward(values), heat, reduction="none") - entropy
        return 100 * (errors * weight).mean()

    def example(self, rng: np.random.Generator) -> Tensor:
        """Values, the heat wanted, and each voxel's weight."""
        host, vessels = (self.real if rng.random() < 0.5 else self.synthetic).draw(rng)
        axes = vessels.tree.lumen
        turn = rotation([0, 0, rng.uniform(0, 7)]) @ random_rotation(rng, 15 if host.unknown else 60)
        pose = affine(turn * (rng.uniform(0.9, 1.35) if host.unknown else 1), _somewhere(host, axes, rng))
        crop, shape = centred_grid(finder.VOXEL_MM, [_SIDE] * 3), (_SIDE,) * 3
        like = Image(np.empty(shape, np.uint8), pose @ crop)
        if host.unknown:
            values = blend(host, vessels, like.affine, _SIDE, rng)
            values += smooth_noise(rng, shape, rng.uniform(1, 2)) * 14 * rng.random() ** 2
        else:
            size = np.full(3, _SIDE * finder.VOXEL_MM + 3)
            scan = host.scan(vessels, any_scanner(rng, 0.55, thick=0.4), pose, size, rng)
            values = resample(scan, crop, shape, "hounsfield").numpy()
        # The bolus differs from chamber to chamber, and a real scan's may be made denser.
        gain = rng.uniform(1, 2.2) if host.unknown and rng.random() < 0.5 else 1.0
        values += np.maximum(values - 70, 0) * (gain * np.exp(smooth_noise(rng, shape, 30) * 0.2 * rng.random()) - 1)
        blood = 70 + (host.hu.aorta - 70) * gain * rng.uniform(0.9, 1.12)

        lines = [replace(axis, radii=0 * axis.radii, aspect=1.0) for axis in within(axes, like)]
        distance = signed_distance(lines, like, 3.0).array
        heat = np.exp(-0.5 * (distance / _AXIS_MM) ** 2) * (distance < 3)
        weight = np.where(distance < 3, 1, 1.5).astype(np.float32)
        if host.unknown:
            unknown = resample(host.unknown, like.affine, shape, "hounsfield").numpy()
            weight *= (unknown < 0.3) | (distance < 2.5)
            heat *= values > -500  # a painted vessel may run on beyond the scan
        squeezed = finder.squeezed(torch.from_numpy(values), blood)
        return torch.stack([squeezed, torch.from_numpy(heat), torch.from_numpy(weight)]).half()


def _somewhere(host: Host, axes: Sequence[Branch], rng: np.random.Generator) -> np.ndarray:
    """On something that could be taken for an artery, on an artery, or anywhere."""
    if host.decoys is not None and rng.random() < 0.45:
        return rng.choice(host.decoys) + rng.normal(0, 4, 3)
    if rng.random() < 0.12:
        return host.background.position(rng.uniform(0.15, 0.85, 3) * host.background.shape)
    points = np.vstack([axis.points for axis in axes])
    return (axes[int(rng.integers(2))].points[0] if rng.random() < 0.1 else rng.choice(points)) + rng.normal(0, 6, 3)


@dataclass
class WallLesson:
    supply: Supply
    pool: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)

    def loss(self, rng: np.random.Generator, forward: Forward) -> Tensor:
        if not self.pool or rng.random() < 0.5:
            self.pool = [*self.pool[-3000:], *self.examples(rng)]
        chosen = [self.pool[at] for at in rng.integers(len(self.pool), size=12)]
        values, wanted = (torch.from_numpy(np.stack(part)).float() for part in zip(*chosen, strict=True))
        found = forward(values)
        errors = (found[..., :5] - wanted[..., :5]).abs()
        size, shape = wanted[..., 5], wanted[..., 6]
        doubt = found[..., 5] + errors[..., 0].detach() * torch.exp(-found[..., 5])
        return (size * (10 * errors[..., 0] + 0.05 * doubt) + 3 * shape * errors[..., 1:].sum(dim=-1)).mean()

    def examples(self, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
        """One piece of an artery, scanned once and read along three rough axes."""
        host, vessels = self.supply.draw(rng)
        tree = vessels.tree
        lengths = np.array([branch.along[-1] for branch in tree.branches])
        number = int(rng.choice(len(lengths), p=lengths / lengths.sum()))
        at = rng.uniform(0, lengths[number])
        if tree.lesions and rng.random() < 0.35:
            lesion = tree.lesions[rng.integers(len(tree.lesions))]
            number, at = lesion.branch, lesion.at_mm + rng.normal(0, 3)
        healthy, lumen = tree.branches[number], tree.lumen[number]
        along = at + (np.arange(_SECTIONS) - _SECTIONS / 2) * wall_network.STEP_MM
        centres = _extended(lumen.points, healthy.along, along)
        turn = random_rotation(rng, 180)
        local = (centres - centres[0]) @ turn
        pose = affine(turn, centres[0] + turn @ (local.min(axis=0) + local.max(axis=0)) / 2)
        scan = host.scan(vessels, any_scanner(rng, 0.33, thick=0.22), pose, np.ptp(local, axis=0) + 12, rng)
        scan = Image(scan.array, pose @ scan.affine)

        examples = []
        for _ in range(3):
            base = _extended(healthy.points, healthy.along, along) if rng.random() < 0.2 else centres
            stray = gaussian_filter1d(rng.normal(size=(3 * _SECTIONS, 3)), rng.uniform(4, 12), axis=0)
            points = gaussian_filter1d(base - np.linspace(base[0], base[-1], _SECTIONS), 1.5, axis=0, mode="nearest")
            points += np.linspace(base[0], base[-1], _SECTIONS)
            points += stray[_SECTIONS:-_SECTIONS] / stray.std() * (0.02 + 0.45 * rng.random() ** 2.5)
            points = points[:: rng.choice([-1, 1])]
            frames = rotation_minimising_frames(points, rng.normal(size=3))
            values = wall_network.rays(scan, points, frames, host.hu.aorta * rng.uniform(0.96, 1.04))
            examples.append((values.astype(np.float16), _sections(lumen, points, frames)))
        return examples


def _extended(points: np.ndarray, along: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Points of a line that runs straight on beyond its ends."""
    ends = points[[0, -1]] + 40 * (points[[0, -1]] - points[[4, -5]])
    return interpolate(at, np.r_[-40, along, along[-1] + 40], np.vstack([ends[0], points, ends[1]]))


def _sections(lumen: Branch, points: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Each section's true harmonics, and the weights of its size and of its shape. Past the tip the size is 0."""
    along = arc_length(lumen.points)
    at = nearest_on(lumen.points, points)[1]
    own = lumen.frames[np.searchsorted(along, at).clip(max=len(along) - 1)]
    offset, radii = interpolate(at, along, lumen.points) - points, np.interp(at, along, lumen.radii)
    directions = wall_network.spokes(frames)
    long = np.einsum("nad,nd->na", directions, own[..., 0]) ** 2
    reach = radii[:, None] / np.sqrt(long / lumen.aspect + (1 - long) * lumen.aspect)
    harmonics = (reach + np.einsum("nad,nd->na", directions, offset)) @ wall_network.TO_HARMONICS
    beyond = -np.einsum("nd,nd->n", offset, own[..., 2])
    harmonics[:, 0] *= np.clip(1.3 - beyond / radii, 0, 1)
    seen = (at > 0) * np.minimum(1, 0.3 + np.minimum(np.arange(len(at)), np.arange(len(at))[::-1]) / 8)
    return np.column_stack([harmonics, seen / np.sqrt(np.maximum(radii, 0.5)), seen * (beyond < 0.3)]).astype(
        np.float32
    )
