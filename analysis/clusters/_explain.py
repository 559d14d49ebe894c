"""SHAP values: how much each feature adds to the classifier's opinion."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._errors import InputError
from ._bundle import Bundle
from ._features import FEATURE_Q, FEATURE_R, INSTRUMENT, feature_slices


@dataclass(frozen=True, eq=False)
class Explanation:
    """The SHAP values of one or more predictions, a row each."""

    names: tuple[str, ...]
    """The cluster that each row is about."""
    probes: tuple[str, ...]
    features: np.ndarray
    shap: np.ndarray
    """Each feature's part in that cluster's margin, a log-odds."""
    base: np.ndarray
    """The margin before any feature is known."""

    @property
    def labels(self) -> list[str]:
        """What each feature is."""
        labels: list[str] = list(INSTRUMENT)
        for probe in self.probes:
            if probe == "saxs":
                labels += [f"I({q:.2f} Å⁻¹)" for q in FEATURE_Q]
            else:
                labels += [
                    f"{probe} " * (len(self.probes) > 1) + f"G({r:.1f} Å)" for r in FEATURE_R
                ]
        return labels

    def curve(self, probe: str | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One measurement's axis (r, or Q for "saxs"), its features and their SHAP values."""
        probe = probe or self.probes[0]
        part = feature_slices(self.probes)[probe]
        return (
            FEATURE_Q if probe == "saxs" else FEATURE_R,
            self.features[:, part],
            self.shap[:, part],
        )


def explain(bundle: Bundle, features: np.ndarray, indices: Sequence[int]) -> Explanation:
    """XGBoost's exact SHAP values of each row of features, for the cluster at its index."""
    import xgboost

    classes = bundle.classes[list(indices)]
    if bundle.forest is None or (classes < 0).any():
        name = bundle.clusters[indices[int(classes.argmin())]].name
        raise InputError(f"no classifier was trained on {name}; use `train clusters` to explain it")
    # With several boosters, each has a last class that is no cluster.
    firsts = bundle.forest.starts[:-1] - np.arange(len(bundle.boosters))
    groups = np.searchsorted(firsts, classes, side="right") - 1
    values = np.empty((len(features), features.shape[1] + 1))
    for group, booster in enumerate(bundle.boosters):
        members = np.flatnonzero(groups == group)
        for start in range(0, len(members), 128):  # XGBoost answers for every class at once
            rows = members[start : start + 128]
            every = booster.predict(xgboost.DMatrix(features[rows]), pred_contribs=True)
            values[rows] = every[np.arange(len(rows)), classes[rows] - firsts[group]]
    names = tuple(bundle.clusters[index].name for index in indices)
    return Explanation(names, bundle.probes, features, values[:, :-1], values[:, -1])
