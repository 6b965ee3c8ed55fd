"""A mixture of Gaussians fitted to a histogram by expectation maximisation."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Mixture:
    """Its classes are in the order of their means."""

    weights: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, classes: int) -> Self:
        counts, edges = np.histogram(values, 256, tuple(np.quantile(values, [0, 0.999])))
        levels, width = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
        means = np.linspace(np.quantile(values, 0.02), np.quantile(values, 0.98), classes)
        if classes > 2:
            # Starting from the quantiles of what is not the lowest class parts tissue from blood.
            upper = values[values >= (means[0] + means[1]) / 2]
            means[1:] = np.quantile(upper, np.linspace(0.3, 0.95, classes - 1))
        mixture = cls(np.full(classes, 1 / classes), means, np.full(classes, 256 * width / classes / 6))
        for _ in range(60):
            shares = mixture.posteriors(levels) * counts + 1e-12
            totals = shares.sum(axis=1)
            means = shares @ levels / totals
            spread = np.sqrt((shares * (levels - means[:, None]) ** 2).sum(axis=1) / totals + width**2)
            order = means.argsort()
            mixture = cls(totals[order] / totals.sum(), means[order], spread[order])
        return mixture

    def posteriors(self, values: np.ndarray) -> np.ndarray:
        """(classes, n) probabilities. Beyond the outermost means they stay as they are there."""
        scores = (values.clip(self.means[0], self.means[-1]) - self.means[:, None]) / self.deviations[:, None]
        logs = np.log(self.weights / self.deviations)[:, None] - scores**2 / 2
        shares = np.exp(logs - logs.max(axis=0))
        return shares / shares.sum(axis=0)

    def labelling(self, values: np.ndarray, first: int) -> np.ndarray:
        """Wang's eq. 3.6: the cumulative distribution of the classes from `first`, from -1 to 1 and 0 at its mean."""
        from scipy.special import ndtr

        scores = (np.r_[self.means[first], values] - self.means[first:, None]) / self.deviations[first:, None]
        peak, *rest = self.weights[first:] @ ndtr(scores) / self.weights[first:].sum()
        return np.interp(rest, [0, peak, 1], [-1, 0, 1])
