"""How often clusters are identified: `python -m benchmarks.accuracy.clusters [--published]`."""

import argparse
from pathlib import Path

import numpy as np
from phasewatch.analysis import PDF
from phasewatch.analysis.clusters import FEATURE_R, ClusterFinder, ClusterSettings, pdf_features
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
from benchmarks.papers.anker_published import USUAL_QDAMP, published

SHARED = Path(__file__).parents[3] / "shared" / "data"


class Trial:
    """The shipped bundle, with no word of the sample's metals."""

    def __init__(self, seed):
        self.finder = ClusterFinder(ClusterSettings(metals=()))
        self.clusters, self.index = self.finder.bundle.clusters, self.finder.bundle.index
        self.likeness, self.rng = Likeness(self.clusters), np.random.default_rng(seed)

    def singles(self, simulate, repeats, twins=True):
        """Shares of right first answers, of mixtures and of unknowns, over the whole catalogue."""
        pdfs, right = self._cases(simulate, self.clusters * repeats, twins)
        results = [self.finder(pdf) for pdf in pdfs]
        return {
            "first": _score([result.candidates[0].name for result in results], right),
            "called mixtures": np.mean([len(result.mixture) > 1 for result in results]),
            "called unknown": np.mean([result.unknown_cluster for result in results]),
        }

    def classifiers(self, simulate, twins=True):
        """Our classifier and the published one: alone, and with one fit of their first five.

        Both are tried on the same G(r), of the clusters that both were trained on, and answers
        that our catalogue has dropped are passed over.
        """
        bundle = self.finder.bundle
        known = [c for c, kind in zip(self.clusters, bundle.classes, strict=True) if kind >= 0]
        names = {cluster.name for cluster in known}
        pdfs, right = self._cases(simulate, known, twins)
        scores = {}
        for whose, answers in {
            "ours": map(self._ranked, pdfs),
            "theirs": published(pdfs)[0],
        }.items():
            lists = [[name for name in ranked if name in names][:5] for ranked in answers]
            scores[f"{whose} alone"] = _score([five[0] for five in lists], right)
            fitted = map(self._best_fit, pdfs, lists, strict=True)
            scores[f"{whose} and the fit"] = _score(fitted, right)
        return scores

    def _cases(self, simulate, truths, twins):
        """A G(r) of each cluster, and the names that are right for it."""
        pdfs = [simulate(cluster) for cluster in truths]
        right = [
            self._twins(cluster, pdf) if twins else {cluster.name}
            for cluster, pdf in zip(truths, pdfs, strict=True)
        ]
        return pdfs, right

    def _twins(self, cluster, pdf):
        places = self.likeness.twins(self.index(cluster.name), pdf.qmax)
        return {self.clusters[n].name for n in places}

    def _ranked(self, pdf):
        bundle = self.finder.bundle
        curve = pdf_features(np.interp(FEATURE_R, pdf.r, pdf.g))
        probabilities = bundle.forest.probabilities(np.r_[pdf.qmin, pdf.qmax, USUAL_QDAMP, curve])
        return [bundle.manifest["classes"][n] for n in np.argsort(-probabilities)]

    def _best_fit(self, pdf, names):
        others = tuple(cluster.name for cluster in self.clusters if cluster.name not in names)
        settings = ClusterSettings(metals=(), exclude=others, max_components=1)
        return ClusterFinder(settings)(pdf).candidates[0].name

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
            names = tuple(self._twins(self.clusters[n], pdf))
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


def _score(names, right):
    return np.mean([name in ok for name, ok in zip(names, right, strict=True)])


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
    parser.add_argument("--published", action="store_true", help="compare the classifiers instead")
    parser.add_argument("--size", type=int, default=1, help="simulations a cluster")
    parser.add_argument("--seed", type=int, default=2024)
    options = parser.parse_args()
    trial = Trial(options.seed)
    size = options.size

    def show(title, scores):
        print(f"{title}: " + ", ".join(f"{k} {v:.3f}" for k, v in scores.items()), flush=True)

    # How each kind of G(r) is simulated, how often, and whether a twin counts as right.
    kinds = {
        "the paper's protocol": (lambda c: clean(c, trial.rng), size, False),
        "deformed, noise 0.25": (lambda c: in_situ([c], [1], 0.25, trial.rng), size, True),
        "deformed, noise 0.5": (lambda c: in_situ([c], [1], 0.5, trial.rng), size, True),
        "deformed, with solvent": (trial.with_solvent, 1, True),
    }
    if options.published:
        for title, (simulate, _, twins) in list(kinds.items())[:2]:
            show(title, trial.classifiers(simulate, twins))
        return
    for title, (simulate, repeats, twins) in kinds.items():
        show(title, trial.singles(simulate, repeats, twins))
    for deformed in False, True:
        for noise in 0.1, 0.25:
            kind = "deformed" if deformed else "expanded"
            show(f"two, {kind}, noise {noise}", trial.mixtures(2, noise, 300 * size, deformed))
    show("three, deformed, noise 0.1", trial.mixtures(3, 0.1, 100 * size, True))
    show("taken out of the catalogue", trial.taken_out(min(200 * size, len(trial.clusters))))
    show("pure noise", trial.noise(150 * size))
    folders = "clusters", "nanoparticles", "pdfgetx3"
    for path in (path for name in folders for path in sorted((SHARED / name).rglob("*.gr"))):
        result = trial.finder(pdf := read_pdf(path))
        named = " + ".join(f"{c.formula} ({c.name})" for c in result.mixture) or "unknown"
        scores = {"Rw": result.rw}
        if result.mixture and path.parent.name == "clusters":
            pdf = PDF(pdf.r, pdf.g, result.qmin, result.qmax)
            scores["plain Rw"] = plain_rw(trial.finder.structure(result.mixture[0].name), pdf)
        show(f"{path.name}, {named}", scores)


if __name__ == "__main__":
    main()
