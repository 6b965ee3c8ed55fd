"""Ensembles of decision trees: grown by scikit-learn, kept as arrays, and walked by a compiled loop."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numba import prange

from frame.compiling import jit
from frame.weights import Arrays

_TREES_AT_ONCE = 10


@dataclass(frozen=True)
class Trees:
    """The score is the sum of the leaves reached from `roots`.

    A node's `value` is its threshold, or its share of the score if its `feature` is negative. Its first
    child follows it, and its second lies `skip` nodes on.
    """

    roots: np.ndarray
    feature: np.ndarray
    value: np.ndarray
    skip: np.ndarray

    def __post_init__(self) -> None:
        # The compiled loop checks no index, so a damaged file must not get that far.
        count, inner = len(self.feature), np.flatnonzero(self.feature >= 0)
        whole = self.feature.shape == self.value.shape == self.skip.shape == (count,)
        if not (whole and ((self.roots >= 0) & (self.roots < count)).all()):
            raise ValueError("the trees' arrays do not match")
        if not ((self.skip[inner] > 0) & (inner + self.skip[inner].astype(np.int64) < count)).all():
            raise ValueError("a node's child is missing")

    @classmethod
    def forest(
        cls, features: np.ndarray, labels: np.ndarray, trees: int, leaves: int, seed: int, spent: Callable[[], float]
    ) -> Self:
        """A random forest of `trees`, or of as many as there is time for."""
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            max_leaf_nodes=leaves, min_samples_leaf=3, max_samples=0.5, n_jobs=-1, warm_start=True, random_state=seed
        )
        for count in range(_TREES_AT_ONCE, trees + 1, _TREES_AT_ONCE):
            forest.set_params(n_estimators=count).fit(features, labels)
            if spent() > 1:
                break
        grown = [estimator.tree_ for estimator in forest.estimators_]
        return cls._of(grown, [tree.value[:, 0, 1] / tree.value[:, 0].sum(axis=1) / len(grown) for tree in grown])

    @classmethod
    def boosted(
        cls, features: np.ndarray, labels: np.ndarray, rounds: int, seed: int, spent: Callable[[], float]
    ) -> Self:
        """AdaBoost, whose score is the weighted share of the votes. With little time it learns from fewer samples."""
        from sklearn.ensemble import AdaBoostClassifier
        from sklearn.tree import DecisionTreeClassifier

        weak = DecisionTreeClassifier(max_depth=3, max_features="sqrt")
        before = spent()
        weak.fit(features, labels)
        stride = int(np.clip(np.ceil(rounds * (spent() - before) / max(1 - before, 0.05)), 1, len(labels) // 500 + 1))
        boost = AdaBoostClassifier(weak, n_estimators=rounds, random_state=seed).fit(
            features[::stride], labels[::stride]
        )
        grown = [estimator.tree_ for estimator in boost.estimators_]
        votes = boost.estimator_weights_ / boost.estimator_weights_.sum()
        return cls._of(
            grown, [vote * tree.value[:, 0].argmax(axis=1) for vote, tree in zip(votes, grown, strict=False)]
        )

    @classmethod
    def _of(cls, grown: Sequence[Any], scores: Sequence[np.ndarray]) -> Self:
        columns: list[tuple[np.ndarray, ...]] = []
        for tree, score in zip(grown, scores, strict=True):
            left, right, order, stack = tree.children_left, tree.children_right, [], [0]
            while stack:
                order.append(node := stack.pop())
                stack += [right[node], left[node]] if left[node] >= 0 else []
            place, leaf = np.argsort(order), left[order] < 0
            skip = np.where(leaf, 0, place[right[order]] - np.arange(len(order)))
            columns.append(
                (np.where(leaf, -1, tree.feature[order]), np.where(leaf, score[order], tree.threshold[order]), skip)
            )
        roots = np.cumsum([0, *(len(column[0]) for column in columns[:-1])])
        feature, value, skips = (np.concatenate(column) for column in zip(*columns, strict=True))
        return cls(roots.astype(np.int32), feature.astype(np.int16), value.astype(np.float32), skips.astype(np.int16))

    def predict(self, features: np.ndarray) -> np.ndarray:
        if self.feature.max() >= features.shape[1]:
            raise ValueError("the trees were grown on other features")
        return _walk(np.ascontiguousarray(features, np.float32), self.roots, self.feature, self.value, self.skip)

    def arrays(self) -> Arrays:
        return asdict(self)


@jit(parallel=True)
def _walk(
    features: np.ndarray, roots: np.ndarray, feature: np.ndarray, value: np.ndarray, skip: np.ndarray
) -> np.ndarray:
    scores = np.zeros(len(features), np.float32)
    # A block of rows goes down one tree at a time, which keeps that tree in the cache.
    for block in prange(-(-len(features) // 256)):
        rows = features[256 * block : 256 * block + 256]
        nodes, walking = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint32)
        for root in roots:
            for row in range(len(rows)):
                nodes[row], walking[row] = root, row
            count = len(rows) if feature[root] >= 0 else 0
            # All rows take a step in turn, without a branch to mispredict, so the processor overlaps their reads.
            while count:
                left = 0
                for at in range(count):
                    own = walking[at]
                    node = nodes[own]
                    nodes[own] = node + 1 + (rows[own, np.uint16(feature[node])] > value[node]) * (skip[node] - 1)
                    walking[left] = own
                    left += feature[nodes[own]] >= 0
                count = left
            for row in range(len(rows)):
                scores[256 * block + row] += value[nodes[row]]
    return scores
