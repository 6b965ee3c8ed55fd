"""Cutting a network's input out of an image."""

from functools import reduce
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from frame.geometry import affine, grid_corners, scale_of, transform
from frame.image import Image

Intensity = Literal["hounsfield", "relative"]
_AIR_HU = -1000.0
_RANGE = {"hounsfield": (_AIR_HU, 2000.0), "relative": (-4.0, 6.0)}


def resample(
    image: Image, grid: np.ndarray, shape: tuple[int, ...], intensity: Intensity, shift: Tensor | None = None
) -> Tensor:
    """The image on a `grid` of (x, y, z) `shape`, in Hounsfield units or in its own standard deviations.

    Voxels much finer than the grid are averaged first. Beyond the image lies the lowest value.
    `shift` is a coarse (3, z, y, x) displacement of the grid, in its own voxels.
    """
    step = scale_of(grid)
    reach = 1 + (1 + (0 if shift is None else float(shift.norm(dim=0).max()))) * step / image.upright().spacing
    box = _pooled(image.upright().around(transform(grid, grid_corners(shape)), reach), step)
    low = _RANGE[intensity][0]
    volume = standardise(torch.from_numpy(box.array), image, intensity).sub_(low)

    to_unit = affine(2 / box.shape, 1 / box.shape - 1) @ np.linalg.inv(box.affine) @ grid
    matrix = torch.tensor(to_unit[:3].T, dtype=torch.float32)
    x, y, z = (torch.arange(size)[:, None] * matrix[axis] for axis, size in enumerate(shape))
    positions = (z + matrix[3])[:, None, None] + y[:, None] + x
    if shift is not None:
        positions += _enlarged(shift.permute(1, 2, 3, 0) @ matrix[:3], shape)
    # grid_sample runs the items of a batch in parallel, and nothing else.
    slabs = int(np.gcd(shape[2], torch.get_num_threads()))
    positions = positions.view(slabs, -1, *positions.shape[1:])
    values = functional.grid_sample(volume.expand(slabs, 1, -1, -1, -1), positions, align_corners=False)
    return values.view(shape[::-1]).add_(low)


def standardise(values: Tensor, image: Image, intensity: Intensity) -> Tensor:
    """Values taken from `image`, in the units and the range that `intensity` names. Works in place."""
    if intensity == "relative":
        values = values.sub_(float(image.thumbnail.mean())).div_(max(float(image.thumbnail.std()), 1e-12))
    return values.clamp_(*_RANGE[intensity])


def normalise(values: Tensor, intensity: Intensity) -> Tensor:
    """Hounsfield units are squeezed so that soft tissue and blood take most of the range."""
    return torch.asinh((values - 100) / 120) if intensity == "hounsfield" else values


def enlarge(coarse: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A coarse (z, y, x) field stretched over a grid of (x, y, z) `shape`."""
    return _enlarged(coarse[..., None], shape)[..., 0]


def _enlarged(coarse: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Trilinear, as three small matrix products, which is several times faster than `interpolate`."""
    z, y, x = (
        (1 - (torch.linspace(0, old - 1, new)[:, None] - torch.arange(old)).abs()).clamp(min=0)
        for old, new in zip(coarse.shape, shape[::-1], strict=False)
    )
    planes = y @ (x @ coarse).flatten(2)
    return (z @ planes.flatten(1)).view(*shape[::-1], -1)


def _pooled(image: Image, step: float) -> Image:
    """A float32 copy with voxels of at most `step`, each the mean of up to three samples an axis."""
    factor = np.clip((step / image.spacing + 0.01).astype(int), 1, image.shape)
    stride = np.maximum(factor // 2, 1)
    window = factor // stride
    array = np.array(image.array[:: stride[2], :: stride[1], :: stride[0]], np.float32, order="C")
    for axis, size in enumerate(window[::-1]):
        if size > 1:
            along = np.moveaxis(array, axis, 0)
            whole = len(along) // size * size
            total = reduce(np.add, (along[first:whole:size] for first in range(size)))
            array = np.moveaxis(total / np.float32(size), 0, axis)
    return Image(np.ascontiguousarray(array), image.affine @ affine(stride * window, stride * (window - 1) / 2))
