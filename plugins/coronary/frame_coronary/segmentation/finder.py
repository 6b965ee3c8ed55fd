"""A U-Net that marks the axes of coronary arteries, and not those of veins, lung vessels or chambers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from frame import Image, Weights
from frame.geometry import affine
from frame.nn import UNet, resample, restore_module

NAME = "coronary_finder"
VOXEL_MM = 0.7
_SOFT_TISSUE_HU, _FAT_TO_MUSCLE_HU = 40.0, 300.0
_SLAB, _OVERLAP = 112, 16


class Finder(UNet):
    """Takes (batch, z, y, x) of `squeezed` values, and gives a logit for each voxel."""

    def __init__(self, widths: tuple[int, ...] = (24, 40, 64)) -> None:
        super().__init__(8, widths, positional=False)
        self.settings = {"widths": list(widths)}
        torch.nn.init.constant_(self.head.bias, -5)

    def forward(self, volumes: Tensor) -> Tensor:
        cells = super().forward(volumes).float().unflatten(-1, (2, 2, 2))
        return cells.permute(0, 1, 4, 2, 5, 3, 6).reshape(volumes.shape)

    @staticmethod
    def load(weights: Weights) -> "Finder":
        return weights.load(NAME, _build)

    def look(self, box: Image, blood_hu: float, device: str) -> Image:
        """Near 1 on an artery's axis and falling within a millimetre or two, in a `box` from `box_of`."""
        values = torch.from_numpy(box.array)
        heat, network = np.empty(values.shape, np.float32), self.to(device)
        with torch.inference_mode():
            for first in range(0, len(heat), _SLAB):
                start = max(first - _OVERLAP, 0)
                slab = squeezed(values[start : first + _SLAB + _OVERLAP], blood_hu)
                logits = network(slab[None].to(device))[0, first - start :][:_SLAB]
                heat[first : first + _SLAB] = logits.sigmoid_().cpu().numpy()
        return Image(heat, box.affine)


def box_of(image: Image, low: np.ndarray, high: np.ndarray) -> Image:
    shape, grid = tuple(int(side) for side in 8 * np.ceil((high - low) / VOXEL_MM / 8)), affine(VOXEL_MM, low)
    return Image(resample(image, grid, shape, "hounsfield").numpy(), grid)


def squeezed(values: Tensor, blood_hu: float) -> Tensor:
    """Enhancement counts as a share of the aorta's, by which a vein differs from an artery. Fat and lung stay."""
    above = values - _SOFT_TISSUE_HU
    above *= torch.where(above > 0, 1 / (blood_hu - _SOFT_TISSUE_HU), 1 / _FAT_TO_MUSCLE_HU)
    return above.div_(above.abs().add_(1)).mul_(4).sub_(0.5)


def _build(arrays: Mapping[str, np.ndarray], settings: dict[str, Any]) -> Finder:
    network = Finder(tuple(settings["widths"]))
    restore_module(network, arrays)
    return network.eval()
