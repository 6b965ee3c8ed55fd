"""The Muon optimiser (Jordan 2024). torch's own always works in bfloat16, which many processors only emulate."""

import torch
from torch import Tensor

_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_MOMENTUM, _WEIGHT_DECAY = 0.9, 0.05


class Muon:
    """Steps each matrix along its orthogonalised momentum, by as much as AdamW would at the same rate."""

    def __init__(self, matrices: list[torch.nn.Parameter], precision: torch.dtype) -> None:
        self.precision = precision
        self.momenta = {matrix: torch.zeros_like(matrix) for matrix in matrices}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in self.momenta.items():
            if matrix.grad is not None:
                direction = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
                matrix.mul_(1 - rate * _WEIGHT_DECAY)
                matrix.sub_(_orthogonalised(direction.to(self.precision)), alpha=rate * 0.2 * max(matrix.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """With every singular value brought near one by Newton-Schulz iterations."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if tall else matrix) / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = wide @ wide.T
        wide = wide.addmm(gram.addmm(gram, gram, beta=_QUINTIC[1], alpha=_QUINTIC[2]), wide, beta=_QUINTIC[0])
    return wide.T if tall else wide
