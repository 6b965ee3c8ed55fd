"""Training examples for a network, and the loss on them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from frame.cases import Case
from frame.geometry import sample_surface, scale_of, transform
from frame.image import Image
from frame.networks import heatmaps
from frame.networks.augment import View
from frame.networks.network import OUTPUT_TO_INPUT, Design
from frame.surface import Surface

_PROBES = 5000
_BAND_VOXELS = 4.0
_DISTANCE_WEIGHT = 8.0


@dataclass(frozen=True)
class Probes:
    """Points around a case's surfaces, with the number of their part and their true distance from it."""

    points: np.ndarray
    parts: np.ndarray
    distances: np.ndarray

    @classmethod
    def around(cls, case: Case, design: Design, rng: np.random.Generator) -> "Probes":
        assert case.truth is not None
        pieces = {
            channel: case.truth.surface(name).part(int(number))
            for channel, (name, _, number) in enumerate(part.rpartition("/") for part in design.parts)
            if name in case.truth.structures
        }
        shares = np.sqrt([len(piece.faces) for piece in pieces.values()])
        counts = (2 * _PROBES * shares / shares.sum()).astype(int)
        near = [_near(piece, n, 2 * design.voxel_mm, rng) for piece, n in zip(pieces.values(), counts, strict=True)]
        points, distances = zip(*near, strict=True)
        parts = np.repeat(list(pieces), counts)
        return cls(np.vstack(points).astype(np.float32), parts, np.concatenate(distances).astype(np.float32))


def _near(surface: Surface, count: int, voxel: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Most points lie close to the surface, where precision counts."""
    points, normals = sample_surface(surface.vertices, surface.faces, count, rng)
    far = rng.random(count) < 0.3
    distances = voxel * np.where(far, rng.uniform(-1, 1, count) * _BAND_VOXELS, rng.normal(0, 0.5, count))
    points += distances[:, None] * normals
    if not surface.sheet:  # a long step along a normal may come near another stretch of the surface
        distances[far] = surface.signed_distance(points[far])
    return points, distances


@dataclass(frozen=True)
class Example:
    """A crop, and its truth in the coordinates of the network's output."""

    crop: Tensor
    landmarks: Tensor
    present: Tensor
    absent: Tensor
    probes: Tensor
    parts: Tensor
    distances: Tensor

    @classmethod
    def of(
        cls,
        rng: np.random.Generator,
        design: Design,
        view: View,
        image: Image,
        landmarks: dict[str, np.ndarray | None],
        probes: Probes | None = None,
    ) -> "Example":
        """A landmark that is None is absent; one that is not listed is unknown."""
        to_output = np.linalg.inv(OUTPUT_TO_INPUT)
        last = np.array(design.shape) // 2 - 1

        def locate(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            index = transform(to_output, view.index(points))
            return index, ((index >= 0) & (index <= last)).all(axis=1) & image.contains(points)

        given = [landmarks.get(name) for name in design.landmarks]
        index, visible = locate(np.array([np.zeros(3) if point is None else point for point in given]).reshape(-1, 3))
        present = visible & np.array([point is not None for point in given], bool)
        absent = ~present & np.array([name in landmarks for name in design.landmarks], bool)
        near, parts, distances = np.zeros((0, 3)), np.zeros(0, int), np.zeros(0)
        if probes:
            chosen = rng.integers(len(probes.points), size=_PROBES)
            near, visible = locate(probes.points[chosen])
            near, chosen = 2 * near[visible] / last - 1, chosen[visible]
            parts, distances = (
                probes.parts[chosen],
                probes.distances[chosen] / scale_of(view.grid @ OUTPUT_TO_INPUT),
            )
        return cls(
            view.crop(rng, image, design.intensity),
            landmarks=torch.tensor(index.clip(0, last), dtype=torch.float32),
            present=torch.from_numpy(present),
            absent=torch.from_numpy(absent),
            probes=torch.tensor(near, dtype=torch.float32),
            parts=torch.from_numpy(parts),
            distances=torch.tensor(distances, dtype=torch.float32),
        )

    def loss(self, maps: Tensor) -> Tensor:
        count, device = len(self.landmarks), maps.device
        landmark_maps, fields = maps.split([count, maps.shape[-1] - count], dim=-1)
        total = maps.new_zeros((), dtype=torch.float32)
        if count:
            targets = (t.to(device) for t in (self.landmarks, self.present, self.absent))
            total = total + heatmaps.loss(landmark_maps, *targets)
        if len(self.parts):
            volume, at = fields.float().permute(3, 0, 1, 2)[None], self.probes.to(device).view(1, 1, 1, -1, 3)
            sampled = functional.grid_sample(volume, at, align_corners=True).view(2, -1, len(self.parts))
            predicted, log_error = sampled[:, self.parts, torch.arange(len(self.parts))]
            wanted = self.distances.to(device)
            error = (predicted - wanted).abs()
            total = total + _DISTANCE_WEIGHT * (error / (1 + 0.5 * wanted.abs())).mean()
            total = total + 0.2 * (error.detach() * (-log_error).exp() + log_error).mean()
        return total
