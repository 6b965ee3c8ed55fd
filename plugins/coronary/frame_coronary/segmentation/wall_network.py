"""A network that reads a vessel's centre and wall from rays around a rough axis, to a fraction of a voxel.

It is trained on true sizes, so it allows for blur, and for the calcium and veins that lie against the lumen.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy.ndimage import map_coordinates
from torch import Tensor, nn
from torch.nn import functional

from frame import Image, Weights
from frame.nn import restore_module

NAME = "coronary_wall"
STEP_MM = 0.4
ANGLES = np.arange(16) * np.pi / 8
_DEPTHS_MM = np.r_[np.arange(0, 2.5, 0.2), np.arange(2.7, 5.2, 0.3)]
_SOFT_TISSUE_HU = 40.0
# A section is five numbers: its mean radius, its centre's shift along two axes, and two for its ovalness.
HARMONICS = np.array([np.ones(16), np.cos(ANGLES), np.sin(ANGLES), np.cos(2 * ANGLES), np.sin(2 * ANGLES)])
TO_HARMONICS = np.linalg.pinv(HARMONICS)


def spokes(frames: np.ndarray) -> np.ndarray:
    """The (sections, angles, 3) directions of the rays."""
    return (frames[:, :, :2] @ HARMONICS[1:3]).transpose(0, 2, 1)


def rays(image: Image, points: np.ndarray, frames: np.ndarray, blood_hu: float) -> np.ndarray:
    """The network's (sections, angles, channels) input: values along each ray, and how coarse the scan is."""
    to_index = np.linalg.inv(image.affine[:3, :3])
    directions = spokes(frames)
    index = image.index(points).T[..., None, None] + np.moveaxis(directions @ to_index.T, -1, 0)[..., None] * _DEPTHS_MM
    values = map_coordinates(image.array, index[::-1], np.float32, order=1, mode="nearest")
    values = np.clip((values - _SOFT_TISSUE_HU) / (blood_hu - _SOFT_TISSUE_HU), -1.5, 3.5) * 2 - 0.8
    across = np.linalg.norm(directions @ image.affine[:3, :3], axis=-1)
    lengthwise = np.broadcast_to(np.linalg.norm(frames[:, None, :, 2] @ image.affine[:3, :3], axis=-1), across.shape)
    coarseness = np.log(np.clip([across, lengthwise], 0.3, 2.5) / 0.6)
    return np.concatenate([values, np.moveaxis(coarseness, 0, -1)], axis=-1, dtype=np.float32)


class _Ring(nn.Module):
    """A convolution along the vessel and round it, which also sees each section's mean."""

    def __init__(self, width: int, dilation: int, turn: int) -> None:
        super().__init__()
        self.dilation = dilation, turn
        self.kernel = nn.Parameter(torch.randn(width, 9 * width) * 0.5 * (9 * width) ** -0.5)
        self.mean = nn.Linear(width, width)

    def forward(self, features: Tensor) -> Tensor:
        active, turn = functional.silu(features), self.dilation[1]
        wrapped = torch.cat([active[:, :, -turn:], active, active[:, :, :turn]], dim=2).permute(0, 3, 1, 2)
        kernel = self.kernel.view(len(self.kernel), 3, 3, -1).permute(0, 3, 1, 2)
        change = functional.conv2d(wrapped, kernel, None, 1, (self.dilation[0], 0), self.dilation)
        return features + change.permute(0, 2, 3, 1) + self.mean(active.mean(dim=2, keepdim=True))


class WallNetwork(nn.Module):
    """Gives each section's five harmonics in mm, and the logarithm of the error that it expects in the first."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.settings = {"width": width}
        self.stem = nn.Linear(len(_DEPTHS_MM) + 2, width)
        self.rings = nn.Sequential(*(_Ring(width, *step) for step in ((1, 1), (2, 2), (4, 4), (8, 1), (1, 2), (2, 1))))
        self.head = nn.Linear(width, 2)
        nn.init.zeros_(self.head.weight)

    def forward(self, values: Tensor) -> Tensor:
        features = functional.silu(self.rings(self.stem(values).float()))
        with torch.autocast(values.device.type, enabled=False):
            reach, doubt = self.head(features).unbind(-1)
            harmonics = (1 + 0.3 * reach) @ reach.new_tensor(TO_HARMONICS)
            return torch.cat([harmonics, 0.3 * doubt.mean(dim=-1, keepdim=True) - 2], dim=-1)

    @staticmethod
    def load(weights: Weights) -> "WallNetwork":
        return weights.load(NAME, _build)

    def read(self, values: np.ndarray, device: str) -> np.ndarray:
        """The mean of two readings, one from each end of the vessel."""
        forwards = torch.from_numpy(values).to(device)
        with torch.inference_mode():
            there, back = self.to(device)(torch.stack([forwards, forwards.flip(0)]))
        return ((there + back.flip(0)) / 2).cpu().numpy().astype(float)


def _build(arrays: Mapping[str, np.ndarray], settings: dict[str, Any]) -> WallNetwork:
    network = WallNetwork(settings["width"])
    restore_module(network, arrays)
    return network.eval()
