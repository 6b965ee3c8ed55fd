"""A small 3D U-Net whose output has half the resolution of its input."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


class Convolution(nn.Module):
    """Convolution, batch normalisation and ReLU.

    The kernel is kept as a matrix: the Muon optimiser takes nothing else, and it is channels-last as it lies.
    """

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.size, self.stride = size, stride
        self.kernel = nn.Parameter(torch.randn(outputs, inputs * size**3) * (inputs * size**3) ** -0.5)
        self.norm = nn.BatchNorm3d(outputs, momentum=0.03)

    def forward(self, features: Tensor) -> Tensor:
        kernel: Tensor = self.kernel
        norm, bias = self.norm, None
        if not norm.training:
            assert norm.running_mean is not None and norm.running_var is not None
            gain = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
            kernel, bias = kernel * gain[:, None], norm.bias - gain * norm.running_mean
        kernel = kernel.view(len(kernel), *[self.size] * 3, -1).permute(0, 4, 1, 2, 3)
        features = functional.conv3d(features, kernel, bias, self.stride, (self.size - 1) // 2)
        return (norm(features) if norm.training else features).relu_()


class UNet(nn.Module):
    """Takes (batch, z, y, x) intensities and gives (batch, z / 2, y / 2, x / 2, outputs).

    With `positional`, it also sees where in the crop each voxel lies, which suits a crop in the
    template's frame. Each side must be a multiple of `2 ** len(widths)`.
    """

    def __init__(self, outputs: int, widths: Sequence[int], positional: bool) -> None:
        super().__init__()
        self.positional = positional
        self.stem = nn.Sequential(Convolution(12 if positional else 8, widths[0]), Convolution(widths[0], widths[0]))
        self.down = nn.ModuleList(
            nn.Sequential(Convolution(fine, coarse, 2, 2), Convolution(coarse, coarse), Convolution(coarse, coarse))
            for fine, coarse in pairwise(widths)
        )
        self.narrow = nn.ModuleList(Convolution(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(Convolution(fine, fine) for fine in widths[:-1])
        self.head = nn.Linear(widths[0], outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, volumes: Tensor) -> Tensor:
        batch, *shape = volumes.shape
        z, y, x = (size // 2 for size in shape)
        features = volumes.view(batch, z, 2, y, 2, x, 2).permute(0, 1, 3, 5, 2, 4, 6).reshape(batch, z, y, x, 8)
        if self.positional:
            axes = [torch.linspace(-1.5, 1.5, size, device=volumes.device) for size in (z, y, x)]
            position = torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)
            position = torch.cat([position, position.norm(dim=-1, keepdim=True) - 1.5], dim=-1)
            features = torch.cat([features, position.expand(batch, -1, -1, -1, -1)], dim=-1)
        levels = [self.stem(features.permute(0, 4, 1, 2, 3))]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            features = up(levels.pop() + functional.interpolate(narrow(features), scale_factor=2))
        return self.head(features.permute(0, 2, 3, 4, 1))
