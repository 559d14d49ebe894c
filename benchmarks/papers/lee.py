"""The tables of Lee et al. (2020), on the `sr-li-al-o` library, at a size of your choosing.

    python -m benchmarks.papers.lee --mixtures 600942 --tests 100000 --batch 1024 --device cuda

Accuracy is counted per constituent, as in the paper: of the n phases in a mixture, how many are
among the n highest outputs (and, for fractions, at the right level).
"""

import argparse
import itertools
import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from phasewatch.analysis import Pattern
from phasewatch.analysis.phases import (
    ARCHITECTURES,
    PhaseFinder,
    PhaseSettings,
    build_network,
    load_library,
    torch_device,
)
from phasewatch.training.phases import LeeMixtures, learn, predict, targets
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

OUTSIDERS = Path(__file__).parents[3] / "shared" / "data" / "structures" / "outsiders"
# Architecture, data set, levels of height fraction, and the paper's accuracy in percent.
NETWORKS = {
    "ours": [
        ("fractions", "fixed", 3, 98.13),
        ("fractions", "fixed", 5, 95.90),
        ("fractions", "random", 3, None),
        ("fractions", "random", 5, None),
    ],
    "identification": [
        ("cnn_2", "fixed", 1, 99.60),
        ("cnn_3", "fixed", 1, 100),
        ("cnn_3", "random", 1, 100),
        ("cnn_3", "small-random", 1, 99.76),
    ],
    "three-levels": [
        (f"cnn_{depth}f", "fixed", 3, paper)
        for depth, paper in enumerate((94.39, 97.19, 97.64, 98.08, 98.13), start=2)
    ],
    "finer-levels": [
        *[(name, "fixed", 4, None) for name in ("cnn_2f", "cnn_3f", "cnn_6f")],
        ("cnn_2f", "fixed", 5, 77.65),
        ("cnn_3f", "fixed", 5, 92.44),
        ("cnn_6f", "fixed", 5, 94.76),
        ("cnn_3i", "fixed", 5, None),
        ("cnn_6i", "fixed", 5, 95.90),
    ],
}
TABLES = ("phasewatch", *NETWORKS, "novelty", "baselines")
PARTS = ("training", "validation", "test")
PIECE = 1000


def per_constituent(outputs, wanted):
    ranks = np.argsort(np.argsort(-outputs, axis=1), axis=1)
    return 100 * np.mean((ranks < wanted.sum(axis=1, keepdims=True))[wanted > 0])


def scaled(patterns):
    """To a greatest height of 10, at which these networks start to learn soonest."""
    return (10 * patterns / patterns.max(axis=1, keepdims=True)).astype(np.float32)


def novelty_index(outputs, constituents=3):
    """The least cross-entropy that any labelling of so many phases could give.

    That labelling is always the highest outputs', so none of the others need be tried.
    """
    ordered = np.sort(np.clip(outputs.astype(float), 1e-12, 1 - 1e-12), axis=1)
    absent, present = np.split(ordered, [-constituents], axis=1)
    return -(np.log(present).sum(axis=1) + np.log1p(-absent).sum(axis=1)) / outputs.shape[1]


@cache
def source_of(dataset):
    return LeeMixtures(load_library("sr-li-al-o"), dataset)


def piece(dataset, seed, count):
    patterns, heights = source_of(dataset)(count, np.random.default_rng(seed))
    return scaled(patterns).astype(np.float16), heights


def data_set(dataset, part, count, store):
    """Scaled patterns and their height fractions, simulated on all cores and kept in `store`."""
    patterns_file, heights_file = (store / f"{dataset}-{part}-{count}-{x}.npy" for x in "xy")
    if not heights_file.exists():
        starts = range(0, count, PIECE)
        seeds = [[PARTS.index(part), start] for start in starts]
        sizes = [min(PIECE, count - start) for start in starts]
        patterns = np.lib.format.open_memmap(patterns_file, "w+", np.float16, (count, 4501))
        heights = []
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            pieces = pool.map(partial(piece, dataset), seeds, sizes)
            for start, (some, their_heights) in zip(starts, pieces, strict=True):
                patterns[start : start + PIECE] = some
                heights.append(their_heights)
        np.save(heights_file, np.concatenate(heights))
    return np.load(patterns_file, "c"), np.load(heights_file)


def accuracy(network, patterns, heights, levels):
    return per_constituent(predict(network, patterns), targets(heights, levels))


class Study:
    def __init__(self, mixtures, epochs, batch, tests, device, store):
        self.mixtures, self.epochs, self.batch, self.tests = mixtures, epochs, batch, tests
        self.device, self.store = torch_device(device), store
        self.library = load_library("sr-li-al-o")
        self.cnn_3 = None

    def data(self, dataset, part):
        fewer = 183_521 / 800_942 if dataset == "small-random" else 1
        counts = round(self.mixtures * fewer), min(self.tests, 5000), self.tests
        return data_set(dataset, part, counts[PARTS.index(part)], self.store)

    def train(self, name, dataset, levels):
        """The trained network, its validation accuracy after each epoch, and its seconds."""
        torch.manual_seed(0)
        architecture = ARCHITECTURES[name].model_copy(update={"levels": levels})
        network = build_network(architecture, len(self.library.classes)).to(self.device)
        patterns, heights = self.data(dataset, "training")
        patterns = torch.from_numpy(patterns).to(self.device)
        validation, curve = self.data(dataset, "validation"), []
        epochs = self.epochs or (2 if levels == 1 else 10)
        shuffle = np.random.default_rng(0).permutation
        order = itertools.chain.from_iterable(shuffle(len(heights)) for _ in itertools.count())

        def source(count, _):
            chosen = np.fromiter(order, int, count)
            return patterns[chosen], heights[chosen]

        def validate(_, done, total):
            if done >= (len(curve) + 1) * len(heights):
                curve.append(accuracy(network, *validation, levels))

        start = time.perf_counter()
        how = {"rate": 2e-2 if architecture.fractions else 5e-4, "batch": self.batch}
        learn(network, source, epochs * len(heights), levels, progress=validate, **how)
        if (name, dataset) == ("cnn_3", "fixed"):
            self.cnn_3 = network
        return network, curve, time.perf_counter() - start

    def networks(self, table, only):
        for name, dataset, levels, paper in NETWORKS[table]:
            if only and name not in only:
                continue
            network, curve, seconds = self.train(name, dataset, levels)
            score = accuracy(network, *self.data(dataset, "test"), levels)
            by_epoch = " ".join(f"{value:.1f}" for value in curve)
            yield f"{name}, {dataset}, {levels} level(s)", score, paper
            yield f"  by epoch: {by_epoch}; seconds", seconds, None

    def phasewatch(self):
        """The shipped bundle with its fit, which is not told how many phases there are."""
        finder, names = PhaseFinder(PhaseSettings(model="sr-li-al-o")), self.library.names
        patterns, true = source_of("fixed")(self.tests, np.random.default_rng(2020))
        found = []
        for y in patterns:
            result = finder(Pattern(source_of("fixed").q, y, None, 1.54059, None, "reflection"))
            shares = {phase.name: phase.height_fraction for phase in result.phases}
            found.append([shares.get(name, 0) for name in names])
        found = np.array(found)
        for levels, paper in ((1, 100), (3, 98.13), (4, None), (5, 95.90)):
            # Of the phases named, only as many count as there are constituents.
            outputs = targets(found, levels) * (1 + np.repeat(found, levels, axis=1))
            wanted = targets(true, levels)
            ranks = np.argsort(np.argsort(-outputs, axis=1), axis=1)
            right = (ranks < wanted.sum(axis=1, keepdims=True)) & (outputs > 0)
            yield f"network and fit, {levels} level(s)", 100 * right[wanted > 0].mean(), paper
        yield "network and fit, exact sets", 100 * np.mean(((found > 0) == (true > 0)).all(1)), None

    def novelty(self):
        network = self.cnn_3 or self.train("cnn_3", "fixed", 1)[0]
        with tempfile.TemporaryDirectory() as folder:
            for path in OUTSIDERS.glob("[BC]aO_*.cif"):
                shutil.copy(path, folder)
            wider = load_library("sr-li-al-o", Path(folder))
        source, rng = LeeMixtures(wider, "random"), np.random.default_rng(0)
        finder = PhaseFinder(PhaseSettings(model="sr-li-al-o"))
        for pair, paper in (
            ("Li2O SrO", "1e-6"),
            ("BaO SrO", "1e-3 to 0.1"),
            ("BaO CaO", "higher"),
        ):
            phases = [wider.index(name) for name in (*pair.split(), "Al2O3_corundum")]
            heights = 0.1 + 0.7 * rng.dirichlet(np.ones(3), 10)
            patterns = np.array(
                [source.mix(dict(zip(phases, h, strict=True)), rng) for h in heights]
            )
            index = np.median(novelty_index(predict(network, scaled(patterns))))
            yield f"{pair} Al2O3: median novelty index", index, paper
            results = [
                finder(Pattern(source.q, y, None, 1.54059, None, "reflection")) for y in patterns
            ]
            yield f"{pair} Al2O3: unknown phase, of 10", sum(r.unknown_phase for r in results), None

    def baselines(self):
        """One output a phase. The paper's one class a combination needs far more data."""
        count = min(self.mixtures * 183_521 // 800_942, 20_000)
        x, heights = source_of("small-random")(count, np.random.default_rng(1))
        tests, truth = source_of("small-random")(min(self.tests, 5000), np.random.default_rng(2020))
        x, tests, present = scaled(x), scaled(tests), heights > 0
        for name, model, paper in (
            ("KNN, 5 neighbours", KNeighborsClassifier(5, weights="distance"), None),
            ("random forest, 100 trees", RandomForestClassifier(100, random_state=0), 87.63),
        ):
            outputs = np.array([p[:, -1] for p in model.fit(x, present).predict_proba(tests)]).T
            yield name, per_constituent(outputs, truth > 0), paper
        gamma = 1 / (x.shape[1] * x.var())
        among, between = rbf_kernel(x, gamma=gamma), rbf_kernel(tests, x, gamma=gamma)
        machines = (SVC(C=10, kernel="precomputed").fit(among, column) for column in present.T)
        outputs = np.array([machine.decision_function(between) for machine in machines]).T
        yield "SVM, radial kernel", per_constituent(outputs, truth > 0), None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mixtures", type=int, default=20_000, help="to train each network on")
    parser.add_argument("--epochs", type=int, help="by default the paper's: 2, or 10 for fractions")
    parser.add_argument("--batch", type=int, default=128, help="a power of 2, up to 2,048")
    parser.add_argument("--tests", type=int, default=1000, help="held-out mixtures")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--only", nargs="+", choices=ARCHITECTURES, help="of the tables' networks")
    parser.add_argument("--store", type=Path, help="a folder that keeps the data sets between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        store = options.store or Path(temporary)
        store.mkdir(parents=True, exist_ok=True)
        sizes = options.mixtures, options.epochs, options.batch, options.tests
        study = Study(*sizes, options.device, store)
        for table in options.tables:
            print(f"\n{table:46} {'here':>8}  paper")
            ours = study.networks(table, options.only) if table in NETWORKS else None
            for what, value, paper in ours or getattr(study, table)():
                print(f"{what:46} {value:8.4g}  {paper or ''}", flush=True)


if __name__ == "__main__":
    main()
