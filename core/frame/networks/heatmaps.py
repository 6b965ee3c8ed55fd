"""Landmarks as probability maps.

Each landmark's logits share one softmax with a fixed logit for "not here", so a network can say that
it sees no such point. Maps are (z, y, x, landmarks); positions are (x, y, z) indices into them.
"""

import numpy as np
import torch
from torch import Tensor

_SIGMA = 0.75
_REACH = 2
_PRIOR_REACH = 6.0
# The gain lets logits span their range quickly. At the start, about 1e5 voxels equal "not here".
_GAIN, _NOT_HERE = 4.0, 11.0


def _window(maps: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    """The positions and logits around one centre a landmark; beyond the map the logit is very low."""
    steps = torch.arange(-_REACH, _REACH + 1, device=maps.device)
    index = centres.round().long()[:, None] + torch.cartesian_prod(steps, steps, steps)
    inside = index.clamp(min=0).minimum(torch.tensor(maps.shape[2::-1], device=maps.device) - 1)
    channel = torch.arange(len(centres), device=maps.device)[:, None]
    logits = _GAIN * maps[inside[..., 2], inside[..., 1], inside[..., 0], channel].float()
    return index.float(), logits.masked_fill((index != inside).any(dim=-1), -50)


def _log_total(maps: Tensor) -> Tensor:
    total = (_GAIN * maps.flatten(0, 2).float()).logsumexp(dim=0)
    return torch.logaddexp(total, torch.full_like(total, _NOT_HERE))


def loss(maps: Tensor, targets: Tensor, present: Tensor, absent: Tensor) -> Tensor:
    """Cross-entropy against a small Gaussian, plus the distance by which `decode` would miss."""
    index, logits = _window(maps, targets)
    wanted = (-((index - targets[:, None]) ** 2).sum(dim=-1) / (2 * _SIGMA**2)).masked_fill(logits == -50, -1e4)
    total = _log_total(maps)
    entropy = total - (wanted.softmax(dim=1) * logits).sum(dim=1)
    miss = ((logits.softmax(dim=1)[..., None] * index).sum(dim=1) - targets).norm(dim=1)
    return ((entropy + miss) * present + (total - _NOT_HERE) * absent).mean()


def _peaks(maps: Tensor, usual: Tensor | None) -> Tensor:
    """Of two peaks about as high, the one nearer the landmark's `usual` place, by a long-tailed prior."""
    if usual is not None:
        x, y, z = ((torch.arange(maps.shape[2 - axis])[:, None] - usual[:, axis]) ** 2 for axis in range(3))
        maps = _GAIN * maps - 4 * torch.log1p((z[:, None, None] + y[:, None] + x) / _PRIOR_REACH**2)
    # numpy's unravel_index, because torch's imports sympy.
    index = np.unravel_index(maps.flatten(0, 2).argmax(dim=0).numpy(), maps.shape[:3])
    return torch.from_numpy(np.column_stack(index[::-1])).float()


def decode(maps: Tensor, usual: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """Each landmark's position, the probability that it is near there, and that it is anywhere."""
    positions = _peaks(maps, usual)
    for _ in range(2):
        index, logits = _window(maps, positions)
        positions = (logits.softmax(dim=1)[..., None] * index).sum(dim=1)
    total = _log_total(maps)
    return positions, (logits.logsumexp(dim=1) - total).exp(), 1 - (_NOT_HERE - total).exp()


def candidates(single: Tensor, count: int, apart: int) -> Tensor:
    """The `count` highest places of one (z, y, x, 1) map, at least `apart` voxels from each other."""
    single, found = single.clone(), []
    for _ in range(count):
        found.append(decode(single)[0][0])
        x, y, z = (slice(max(int(i) - apart, 0), int(i) + apart + 1) for i in found[-1].round())
        single[z, y, x] = -50
    return torch.stack(found)
