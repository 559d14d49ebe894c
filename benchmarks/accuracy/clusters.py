"""How often clusters are identified: `python -m benchmarks.accuracy.clusters [--published]`."""

import argparse
from pathlib import Path

import numpy as np
from phasewatch.analysis import PDF
from phasewatch.analysis.clusters import ClusterFinder, ClusterSettings
from phasewatch.storage.files import read_pdf
from scipy.optimize import least_squares

from benchmarks.accuracy.clusters_data import (
    JUDGED,
    Likeness,
    Q,
    R,
    clean,
    f_at_rest,
    in_situ,
    to_g,
    unit,
)
from benchmarks.papers.anker_published import published

SHARED = Path(__file__).parents[3] / "shared" / "data"


class Trial:
    """The shipped bundle, with no word of the sample's metals."""

    def __init__(self, seed):
        self.finder = ClusterFinder(ClusterSettings(metals=()))
        self.clusters, self.index = self.finder.bundle.clusters, self.finder.bundle.index
        self.likeness, self.rng = Likeness(self.clusters), np.random.default_rng(seed)

    def singles(self, simulate, repeats, twins=True, peer=False):
        """Shares of right first answers, of mixtures and of unknowns, over the whole catalogue."""
        truths = np.tile(np.arange(len(self.clusters)), repeats)
        pdfs = [simulate(self.clusters[n]) for n in truths]
        right = [
            self.likeness.twins(n, p.qmax) if twins else {n}
            for n, p in zip(truths, pdfs, strict=True)
        ]

        def score(names):
            return np.mean([self.index(name) in ok for name, ok in zip(names, right, strict=True)])

        results = [self.finder(pdf) for pdf in pdfs]
        scores = {
            "first": score(result.candidates[0].name for result in results),
            "called mixtures": np.mean([len(result.mixture) > 1 for result in results]),
            "called unknown": np.mean([result.unknown_cluster for result in results]),
        }
        return scores | ({"published first": score(published(pdfs)[0])} if peer else {})

    def mixtures(self, size, noise, count, deformed):
        """Random clusters that correlate below 0.9, each with a quarter of the signal or more."""
        found, errors = [], []
        while len(found) < count:
            chosen = self.rng.choice(len(self.clusters), size, replace=False)
            shares = 0.25 + (1 - 0.25 * size) * self.rng.dirichlet([1] * size)
            pdf = in_situ([self.clusters[n] for n in chosen], shares, noise, self.rng, deformed)
            if (self.likeness.at(pdf.qmax)[np.ix_(chosen, chosen)] - np.eye(size)).max() >= 0.9:
                continue
            mixture = self.finder(pdf).mixture
            said = [
                sum(c.signal_share for c in mixture if self.index(c.name) in twins)
                for twins in (self.likeness.twins(n, pdf.qmax) for n in chosen)
            ]
            found.append(all(said))
            errors.append(np.abs(said - shares).mean())
        return {
            "all found": np.mean(found),
            "share error if found": np.mean(errors, where=found),
            "share error of all": np.mean(errors),
        }

    def taken_out(self, count):
        """Clusters that are excluded together with their twins."""
        unknown, likeness = [], []
        for n in self.rng.choice(len(self.clusters), count, replace=False):
            pdf = in_situ([self.clusters[n]], [1], 0.1, self.rng)
            names = tuple(self.clusters[twin].name for twin in self.likeness.twins(n, pdf.qmax))
            result = ClusterFinder(ClusterSettings(exclude=names))(pdf)
            unknown.append(result.unknown_cluster)
            if len(result.mixture) == 1:
                likeness.append(self.likeness.at(pdf.qmax)[n, self.index(result.mixture[0].name)])
        return {
            "called unknown": np.mean(unknown),
            "called one other": len(likeness) / count,
            "its median correlation": np.median(likeness),
        }

    def noise(self, count):
        hiss = (to_g(self.rng.normal(size=len(Q)) * Q ** (n % 3), 0.7, 18) for n in range(count))
        return {
            "called unknown": np.mean(
                [self.finder(PDF(R, g, 0.7, 18)).unknown_cluster for g in hiss]
            )
        }

    def with_solvent(self, cluster):
        """Noise 0.1, and the damped ripples of a restructured solvent at 0.25 of the signal."""
        pdf = in_situ([cluster], [1], 0.1, self.rng)
        ripples = np.sin(self.rng.uniform(1.3, 3) * R + self.rng.uniform(0, 6.3)) * np.exp(-R / 6)
        return PDF(R, pdf.g + 0.25 * unit(ripples), pdf.qmin, pdf.qmax)


def plain_rw(cluster, pdf):
    """Rw over 1 to 20 Å by DebyeCalculator, with only scale, expansion and one B free."""
    g = np.interp(R, pdf.r, pdf.g)[JUDGED]

    def residual(p):
        f = f_at_rest(cluster, cluster.xyz * (1 + p[0]))
        model = to_g(f, pdf.qmin, pdf.qmax, 0, p[1])[JUDGED].astype(float)
        return (g - model * (g @ model) / (model @ model)) / np.linalg.norm(g)

    return np.linalg.norm(least_squares(residual, [0.001, 0.7], diff_step=0.03).fun)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--published", action="store_true", help="also run the published model")
    parser.add_argument("--size", type=int, default=2, help="simulations a cluster")
    parser.add_argument("--seed", type=int, default=2024)
    options = parser.parse_args()
    trial, size, peer = Trial(options.seed), options.size, options.published

    def show(title, scores):
        print(f"{title}: " + ", ".join(f"{k} {v:.3f}" for k, v in scores.items()), flush=True)

    show("the paper's protocol", trial.singles(lambda c: clean(c, trial.rng), size, False, peer))
    for noise in 0.25, 0.5:
        scores = trial.singles(lambda c, n=noise: in_situ([c], [1], n, trial.rng), size, peer=peer)
        show(f"deformed, noise {noise}", scores)
    show("deformed, with solvent", trial.singles(trial.with_solvent, 1, peer=peer))
    for deformed in False, True:
        for noise in 0.1, 0.25:
            kind = "deformed" if deformed else "expanded"
            show(f"two, {kind}, noise {noise}", trial.mixtures(2, noise, 300 * size, deformed))
    show("three, deformed, noise 0.1", trial.mixtures(3, 0.1, 100 * size, True))
    show("taken out of the catalogue", trial.taken_out(min(50 * size, 443)))
    show("pure noise", trial.noise(150 * size))
    for path in sorted([*SHARED.glob("clusters/*.gr"), *SHARED.glob("pdfgetx3/**/*.gr")]):
        result = trial.finder(pdf := read_pdf(path))
        named = " + ".join(f"{c.formula} ({c.name})" for c in result.mixture) or "unknown"
        scores = {"Rw": result.rw}
        if result.mixture:
            scores["plain Rw"] = plain_rw(trial.finder.structure(result.mixture[0].name), pdf)
        show(f"{path.name}, {named}", scores)


if __name__ == "__main__":
    main()
