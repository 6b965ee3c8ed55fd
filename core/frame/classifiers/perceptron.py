"""A multilayer perceptron with sigmoid nodes (Palmer 2016, eq. 4.14)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch

from frame.weights import Arrays

_BATCH = 512


@dataclass(frozen=True)
class Perceptron:
    """Each layer is a matrix whose last row holds the biases."""

    layers: tuple[np.ndarray, ...]

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        labels: np.ndarray,
        hidden: Sequence[int],
        steps: int,
        seed: int,
        spent: Callable[[], float],
    ) -> Self:
        """By Adam, with half of each batch from either class. The thesis's Levenberg-Marquardt took hours."""
        torch.manual_seed(seed)
        mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-6
        inputs = torch.from_numpy((features - mean) / deviation).float()
        classes = [torch.from_numpy(np.flatnonzero(labels == value)) for value in (False, True)]
        wanted = torch.arange(2.0).repeat_interleave(_BATCH // 2)
        linears = [torch.nn.Linear(*sizes) for sizes in pairwise([features.shape[1], *hidden, 1])]
        network = torch.nn.Sequential(*[part for linear in linears for part in (linear, torch.nn.Sigmoid())][:-1])
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.01)
        before = min(spent(), 0.9)
        for step in range(steps):
            done = max(step / steps, (spent() - before) / (1 - before))
            if done >= 1 and step >= steps // 20:
                break
            batch = torch.cat([rows[torch.randint(len(rows), (_BATCH // 2,))] for rows in classes])
            torch.nn.functional.binary_cross_entropy_with_logits(network(inputs[batch])[:, 0], wanted).backward()
            optimiser.param_groups[0]["lr"] = 0.01 * max(1 - done, 0.02)
            optimiser.step()
            optimiser.zero_grad()
        layers = [torch.vstack([linear.weight.T, linear.bias]).detach().numpy() for linear in linears]
        layers[0][:-1] /= deviation[:, None]
        layers[0][-1] -= mean @ layers[0][:-1]
        return cls(tuple(layers))

    def predict(self, features: np.ndarray) -> np.ndarray:
        for layer in self.layers:
            features = 0.5 + 0.5 * np.tanh(0.5 * (features @ layer[:-1] + layer[-1]))
        return features[:, 0]

    def arrays(self) -> Arrays:
        return {f"layer{number}": layer for number, layer in enumerate(self.layers)}
