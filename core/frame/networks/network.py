"""A trained U-Net together with the crop that it looks at and the meaning of its outputs."""

from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from frame.geometry import affine, centred_grid, transform
from frame.image import Image
from frame.networks import heatmaps
from frame.networks.crops import Intensity, normalise, resample
from frame.networks.saving import restore_module, save_module
from frame.networks.unet import UNet
from frame.weights import Arrays, Weights

# Output voxel i covers input voxels 2i and 2i + 1.
OUTPUT_TO_INPUT = affine(2.0, 0.5)


def part_name(structure: str, number: int) -> str:
    return f"{structure}/{number}"


@dataclass(frozen=True)
class Design:
    """The outputs are a map for each of `landmarks`, a signed distance for each of `parts`, then the
    logarithm of each distance's expected error. Distances are in output voxels. `places` may give each
    landmark's mean x, y and z in the crop's frame, one landmark after another."""

    voxel_mm: float
    shape: tuple[int, ...]
    widths: tuple[int, ...]
    positional: bool
    intensity: Intensity
    landmarks: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    places: tuple[float, ...] = ()


@dataclass(frozen=True)
class Sighting:
    """Where a landmark is, the probability that it is near there, and that it is in the crop at all."""

    position: np.ndarray
    confidence: float
    presence: float


@dataclass(frozen=True)
class Output:
    """`maps` is (z, y, x, channels), and `grid` takes its (x, y, z) indices to LPS."""

    design: Design
    maps: Tensor
    grid: np.ndarray

    def sightings(self) -> dict[str, Sighting]:
        names = self.design.landmarks
        if not names:
            return {}
        usual = None
        if self.design.places:
            to_index = np.linalg.inv(centred_grid(self.design.voxel_mm, self.design.shape) @ OUTPUT_TO_INPUT)
            usual = torch.from_numpy(transform(to_index, np.reshape(self.design.places, (-1, 3)))).float()
        index, confidence, presence = (t.numpy() for t in heatmaps.decode(self.maps[..., : len(names)], usual))
        found = zip(names, transform(self.grid, index), confidence, presence, strict=True)
        return {name: Sighting(position, float(near), float(anywhere)) for name, position, near, anywhere in found}

    def distance(self, part: str) -> tuple[Image, Image]:
        """A part's signed distance, and the logarithm of its expected error."""
        channel = len(self.design.landmarks) + self.design.parts.index(part)
        maps = self.maps.numpy()
        return Image(maps[..., channel], self.grid), Image(maps[..., channel + len(self.design.parts)], self.grid)


class Network:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.module = UNet(len(design.landmarks) + 2 * len(design.parts), design.widths, design.positional).eval()

    def look(self, image: Image, pose: np.ndarray, device: str, shape: tuple[int, ...] | None = None) -> Output:
        """Run on the crop that `pose` places. Always in float32, so that every processor gives the same."""
        design = self.design
        grid = pose @ centred_grid(design.voxel_mm, shape or design.shape)
        with torch.no_grad():
            crop = normalise(resample(image, grid, shape or design.shape, design.intensity), design.intensity)
            maps = self.module.to(device)(crop[None].to(device))[0].cpu()
        return Output(design, maps, grid @ OUTPUT_TO_INPUT)

    def copy(self) -> "Network":
        """Loaded networks are shared, so training starts from a copy."""
        return deepcopy(self)

    def save(self, weights: Weights, name: str) -> None:
        save_module(weights, name, self.module, asdict(self.design))

    @staticmethod
    def load(weights: Weights, name: str) -> "Network":
        return weights.load(name, _unpack)


def _unpack(arrays: Arrays, settings: dict[str, Any]) -> Network:
    fields: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in settings.items()}
    with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
        network = Network(Design(**fields))
    restore_module(network.module, arrays)
    return network
