"""Train XGBoost on simulated G(r), and write the bundle."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xgboost
from xgboost.callback import EarlyStopping, TrainingCallback

from ...analysis import InputError, OnProgress, ignore_progress
from ...analysis.clusters import Bundle, Cluster, Explanation, explain, flatten, save_bundle
from ._recipe import Recipe
from ._simulate import simulate_features

MAX_CLUSTERS = 10_000
MAX_SIMULATIONS = 2_000_000
_GROUP = 500
"""The most clusters in one booster, whose cost is their number squared."""
_PATIENCE = 5


def train_clusters(
    clusters: Sequence[Cluster],
    folder: str | Path,
    recipe: Recipe | None = None,
    *,
    device: str = "cpu",
    overwrite: bool = False,
    credits: Sequence[str] = (),
    progress: OnProgress = ignore_progress,
) -> Bundle:
    """Simulate these clusters, train a classifier on them, and write its bundle to `folder`."""
    recipe, folder = recipe or Recipe(), Path(folder)
    _check(clusters, recipe, device)
    _claim(folder, overwrite)
    counts = recipe.simulations, recipe.held_out, recipe.held_out
    sets: tuple[list[np.ndarray], ...] = [], [], []
    for n, cluster in enumerate(clusters):
        for part, count in enumerate(counts):
            # A seed for each set, so that the test set is the same whatever the others' sizes.
            rng = np.random.default_rng([recipe.seed, n, part])
            sets[part].append(simulate_features(cluster, recipe, count, rng))
        progress("simulating", n + 1, len(clusters))
    training, validation, test = map(np.array, sets)

    groups = np.array_split(np.arange(len(clusters)), -(-len(clusters) // _GROUP))
    boosters, losses = [], []
    for n, group in enumerate(groups):
        stage = "training" if len(groups) == 1 else f"training {n + 1} of {len(groups)}"
        booster, loss = _boost(training, validation, group, recipe, device, stage, progress)
        boosters.append(booster)
        losses.append(loss)

    forest = flatten(boosters, recipe.depth)
    ranks = [
        int((p >= p[n]).sum())
        for n, rows in enumerate(test)
        for p in map(forest.probabilities, rows)
    ]
    scores = {
        "first": float(np.mean(np.equal(ranks, 1))),
        "first_five": float(np.mean(np.less_equal(ranks, 5))),
        "tested": len(ranks),
        "validation_loss": losses,
    }
    about = {"recipe": recipe.model_dump(), "scores": scores, "credits": list(credits)}
    return save_bundle(folder, clusters, boosters, forest, about)


def explain_catalogue(
    bundle: Bundle, names: Sequence[str] | None = None, count: int = 1
) -> Explanation:
    """SHAP values of `count` new simulations of each named cluster, by default of all."""
    recipe = Recipe.model_validate(bundle.manifest["recipe"])
    rng = np.random.default_rng(0)
    trained = np.flatnonzero(bundle.classes >= 0).tolist()
    indices = trained if names is None else [bundle.index(name) for name in names]
    rows = [simulate_features(bundle.clusters[n], recipe, count, rng) for n in indices]
    return explain(bundle, np.concatenate(rows), np.repeat(indices, count).tolist())


def _check(clusters: Sequence[Cluster], recipe: Recipe, device: str) -> None:
    if not 2 <= len(clusters) <= MAX_CLUSTERS:
        raise InputError(
            f"a bundle holds 2 to {MAX_CLUSTERS:,} different clusters, not {len(clusters):,}; "
            "give others, or add them to a catalogue"
        )
    if len(clusters) * recipe.simulations > MAX_SIMULATIONS:
        most = MAX_SIMULATIONS // len(clusters)
        raise InputError(
            f"too many simulations for {len(clusters):,} clusters; ask for {most} at most"
        )
    name, uses = Counter(cluster.name for cluster in clusters).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{uses} clusters are named {name!r}; rename them")
    if device.partition(":")[0] not in ("cpu", "cuda"):
        raise InputError(f"{device!r} is not a device; give cpu or cuda")
    if device != "cpu" and not xgboost.build_info()["USE_CUDA"]:
        raise InputError(
            "this XGBoost has no CUDA; replace the package xgboost-cpu with xgboost, or use the cpu"
        )


def _claim(folder: Path, overwrite: bool) -> None:
    """Find out before the long work that the bundle can be written, and harms nothing."""
    if folder.is_dir() and any(folder.iterdir()):
        if not (folder / "forest.npz").is_file():
            raise InputError(f"{folder} holds other files; give a new folder for the bundle")
        if not overwrite:
            raise InputError(f"{folder} holds a bundle already; give --overwrite, or a new folder")
    folder.mkdir(parents=True, exist_ok=True)


def _boost(
    training: np.ndarray,
    validation: np.ndarray,
    group: np.ndarray,
    recipe: Recipe,
    device: str,
    stage: str,
    progress: OnProgress,
) -> tuple[xgboost.Booster, list[float]]:
    """A booster for one group of clusters, in which all other clusters are one more class."""
    outside = np.setdiff1d(np.arange(len(training)), group)
    rng = np.random.default_rng(recipe.seed)

    def labelled(features: np.ndarray) -> xgboost.DMatrix:
        count = features.shape[1]
        rows, labels = np.concatenate(features[group]), np.repeat(np.arange(len(group)), count)
        if len(outside):
            n = len(rows) // 3 + 1
            rows = np.vstack([rows, features[rng.choice(outside, n), rng.integers(count, size=n)]])
            labels = np.append(labels, [len(group)] * n)
        return xgboost.DMatrix(rows, labels)

    class Report(TrainingCallback):
        def after_iteration(self, model: object, epoch: int, evals_log: object) -> bool:
            progress(stage, epoch + 1, recipe.rounds)
            return False

    history = {}
    booster = xgboost.train(
        {
            "objective": "multi:softprob",
            "num_class": len(group) + bool(len(outside)),
            "eta": recipe.learning_rate,
            "max_depth": recipe.depth,
            "colsample_bytree": recipe.feature_share,
            "max_bin": recipe.bins,
            "min_child_weight": recipe.least_child_weight,
            "max_delta_step": recipe.largest_step,
            "seed": recipe.seed,
            "device": device,
        },
        labelled(training),
        num_boost_round=recipe.rounds,
        evals=[(labelled(validation), "validation")],
        evals_result=history,
        callbacks=[Report(), EarlyStopping(rounds=_PATIENCE, save_best=True)],
        verbose_eval=False,
    )
    return booster, [round(loss, 4) for loss in history["validation"]["mlogloss"]]
