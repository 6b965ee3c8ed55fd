"""A labelled stack as the detectors learn from it."""

from dataclasses import dataclass

import numpy as np

from frame import Image


@dataclass(frozen=True, eq=False)
class Marked:
    """Both walls' rings. `known` is true at the (row, angle) points that lie on a label."""

    image: Image
    walls: dict[str, np.ndarray]
    known: np.ndarray

    def draw_rows(self, rng: np.random.Generator, count: int) -> slice:
        """Neighbouring rows, of which one or more are labelled."""
        shares = self.known.sum(axis=1)
        row = rng.choice(len(shares), p=shares / shares.sum())
        first = int(np.clip(row - rng.integers(count), 0, len(shares) - count))
        return slice(first, first + count)
