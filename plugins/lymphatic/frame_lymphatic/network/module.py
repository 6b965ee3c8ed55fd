"""A small 2D U-Net over the unrolled wall, which takes each point's profile as its channels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from frame.nn import restore_module
from frame_lymphatic.network.strips import FEATURES


class _Layer(nn.Module):
    """A convolution of (batch, rows, angles, channels), closed around the vessel."""

    def __init__(self, inputs: int, outputs: int, size: int = 1, stride: int = 1, gain: float = 1.4) -> None:
        super().__init__()
        self.size, self.stride = size, stride
        self.kernel = nn.Parameter(gain * torch.randn(outputs, inputs * size**2) * (inputs * size**2) ** -0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor) -> Tensor:
        if self.size == 1:
            return functional.linear(features, self.kernel, self.bias)
        if self.size == 3:
            features = torch.cat([features[:, :, -1:], features, features[:, :, :1]], dim=2)
        kernel = self.kernel.view(len(self.kernel), self.size, self.size, -1).permute(0, 3, 1, 2)
        padding = (int(self.size == 3), 0)
        return functional.conv2d(features.permute(0, 3, 1, 2), kernel, self.bias, self.stride, padding).permute(
            0, 2, 3, 1
        )


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix, self.back = _Layer(width, width, 3), _Layer(width, width, gain=0.3)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.back(self.mix(features).relu_())


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features.permute(0, 3, 1, 2), scale_factor=2).permute(0, 2, 3, 1)


class StripNetwork(nn.Module):
    """Takes (batch, rows, ANGLES, FEATURES), with rows a multiple of four.

    Gives at each point the offset to its wall, the logarithm of that offset's likely error, and the wall's thickness.
    """

    def __init__(self) -> None:
        super().__init__()
        self.read, self.narrow = _Layer(FEATURES, 128), _Layer(128, 48, gain=1)
        self.fine = _Block(48)
        self.down, self.middle = _Layer(48, 80, 2, 2, 1), _Block(80)
        self.deeper, self.coarse = _Layer(80, 112, 2, 2, 1), nn.Sequential(_Block(112), _Block(112))
        self.read_mean = nn.Sequential(_Layer(FEATURES, 160), nn.ReLU(), _Layer(160, 112, gain=0.7))
        self.whole = nn.Sequential(_Layer(112, 112), nn.ReLU(), _Layer(112, 112, gain=0.3))
        self.rise, self.middle_again = _Layer(112, 80, gain=0.5), _Block(80)
        self.up, self.fine_again = _Layer(80, 48, gain=0.5), _Block(48)
        self.widen, self.decide = _Layer(48, 128, gain=0.7), _Layer(128, 64)
        self.head = nn.Linear(64, 3)
        nn.init.zeros_(self.head.weight)

    def forward(self, strips: Tensor) -> Tensor:
        read = self.read(strips).relu_()
        fine = self.fine(self.narrow(read))
        middle = self.middle(self.down(fine))
        # The mean of neighbouring profiles has little noise, and shows the shape of the blur.
        means = functional.avg_pool2d(strips.permute(0, 3, 1, 2), 4).permute(0, 2, 3, 1)
        coarse = self.coarse[0](self.deeper(middle) + self.read_mean(means))
        # What the sharp sides show of the blur and the thickness holds for the blurred top and bottom too.
        coarse = self.coarse[1](coarse + self.whole(coarse.relu().mean(dim=2, keepdim=True)))
        middle = self.middle_again(middle + _doubled(self.rise(coarse)))
        fine = self.fine_again(fine + _doubled(self.up(middle)))
        decided = self.decide((self.widen(fine) + read).relu_()).relu_()
        with torch.autocast(strips.device.type, enabled=False):
            return self.head(decided.float())


def build(arrays: Any, _settings: dict[str, Any]) -> StripNetwork:
    network = StripNetwork()
    restore_module(network, arrays)
    return network.eval()


def predict(network: StripNetwork, features: np.ndarray, device: str) -> np.ndarray:
    padded = np.pad(features, ((0, -len(features) % 4), (0, 0), (0, 0)), mode="edge")
    with torch.inference_mode():
        return network.to(device)(torch.from_numpy(padded)[None].to(device))[0, : len(features)].cpu().numpy()
