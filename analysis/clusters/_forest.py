"""XGBoost's trees as flat arrays, walked without importing XGBoost or waking its threads."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit


@dataclass(frozen=True, eq=False)
class Forest:
    """Complete binary trees, in which node n has the children 2n + 1 and 2n + 2.

    A large catalogue is split among several boosters. Each then has one more class, last, for
    the clusters of the others.
    """

    feature: np.ndarray
    threshold: np.ndarray
    leaf: np.ndarray
    tree_class: np.ndarray
    base: np.ndarray
    """Each class's margin before any tree."""
    starts: np.ndarray
    """Each booster's first class, and the number of classes."""

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """Each cluster's probability, for one row of features."""
        margins = self.base.astype(float)
        row = features.astype(np.float32)
        _add_leaves(row, self.feature, self.threshold, self.leaf, self.tree_class, margins)
        groups = []
        for first, last in zip(self.starts[:-1], self.starts[1:], strict=True):
            odds = np.exp(margins[first:last] - margins[first:last].max())
            groups.append(odds / odds.sum())
        if len(groups) == 1:
            return groups[0]
        joined = np.concatenate([group[:-1] for group in groups])
        return joined / joined.sum()


@njit(cache=True, nogil=True)
def _add_leaves(
    row: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    leaf: np.ndarray,
    tree_class: np.ndarray,
    margins: np.ndarray,
) -> None:
    splits = feature.shape[1]
    # Many trees a level at a time, so that their memory reads overlap.
    nodes = np.empty(64, np.uint32)
    for first in range(0, len(feature), 64):
        count, level = min(64, len(feature) - first), 0
        nodes[:] = 0
        while level < splits:
            for i in range(count):
                tree, node = np.uint32(first + i), nodes[i]
                nodes[i] = 2 * node + 1 + (row[feature[tree, node]] >= threshold[tree, node])
            level = 2 * level + 1
        for i in range(count):
            margins[tree_class[first + i]] += leaf[first + i, np.uint32(nodes[i] - splits)]


def flatten(boosters: Sequence[Any], depth: int) -> Forest:
    """The forest of these XGBoost boosters, whose trees are at most `depth` deep."""
    trees, classes, base, starts = [], [], [], [0]
    for booster in boosters:
        learner = json.loads(booster.save_raw("json"))["learner"]
        model, sizes = learner["gradient_booster"]["model"], learner["learner_model_param"]
        trees += model["trees"]
        classes += [starts[-1] + index for index in model["tree_info"]]
        base += np.broadcast_to(json.loads(sizes["base_score"]), int(sizes["num_class"])).tolist()
        starts.append(len(base))
    splits = 2**depth - 1
    feature = np.zeros((len(trees), splits), np.uint16)
    threshold = np.full((len(trees), splits), np.inf, np.float32)
    leaf = np.zeros((len(trees), splits + 1), np.float32)
    for index, tree in enumerate(trees):
        pending = [(0, 0)]
        while pending:
            theirs, ours = pending.pop()
            if tree["left_children"][theirs] < 0:
                while ours < splits:  # an infinite threshold sends every row to the left
                    ours = 2 * ours + 1
                leaf[index, ours - splits] = tree["split_conditions"][theirs]
                continue
            feature[index, ours] = tree["split_indices"][theirs]
            threshold[index, ours] = tree["split_conditions"][theirs]
            pending.append((tree["left_children"][theirs], 2 * ours + 1))
            pending.append((tree["right_children"][theirs], 2 * ours + 2))
    return Forest(
        feature, threshold, leaf, np.array(classes, np.uint32), np.array(base), np.array(starts)
    )
