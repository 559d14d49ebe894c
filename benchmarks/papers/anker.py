"""The results of Anker et al., at a size of your choice: `python -m benchmarks.papers.anker`.

The paper's own size is about `--clusters 430 --simulations 2 3 5 8 98 --repeats 5`.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from phasewatch.analysis.clusters import ClusterFinder, ClusterSettings, load_bundle
from phasewatch.storage.files import read_pdf
from phasewatch.training.clusters import explain_catalogue, paper_recipe, train_clusters
from phasewatch.viewer import save_figure, shap_figure, shap_summary_figure

KEGGIN_FILE = Path(__file__).parents[3] / "shared/data/clusters/DanMAX_AlphaKeggin.gr"
NAMED = {"keggin": "icsd_281447_0_1.0rscale", "paratungstate": "icsd_110087_0_1.0rscale"}
PROBES = ["xray", "neutron", "electron", "xray+saxs", "xray+saxs+neutron"]


def subset(count):
    """The two clusters that the paper discusses, and others at random."""
    every = load_bundle().clusters
    shuffled = [every[n] for n in np.random.default_rng(0).permutation(len(every))]
    return sorted(shuffled, key=lambda cluster: cluster.name not in NAMED.values())[:count]


def shap_results(bundle, label, output):
    """Figures 7 and 8, and the mean over the catalogue. Returns the weightiest features."""
    explanations = {name: explain_catalogue(bundle, [NAMED[name]], 20) for name in NAMED}
    explanations["catalogue"] = explain_catalogue(bundle)
    weightiest = {}
    for name, explanation in explanations.items():
        sizes = np.abs(explanation.shap).mean(axis=0)
        weightiest[name] = [explanation.labels[n] for n in np.argsort(-sizes)[:3]]
        for kind, draw in {"shap": shap_figure, "summary": shap_summary_figure}.items():
            path = output / f"{kind}-{label}-{name}.html"
            save_figure(draw(explanation), path, title=f"{name}, {label}", overwrite=True)
    weightiest["share of Qmin, Qmax, Qdamp"] = round(float(sizes[:3].sum() / sizes.sum()), 4)
    return weightiest


def keggin_results(bundle):
    """Figure 4: the candidates for the measured α-Keggin solution."""
    finder = ClusterFinder(ClusterSettings(model=str(bundle.folder), metals=()))
    return [
        f"{c.formula} Rw {c.rw:.3f} XGBoost {c.classifier_probability:.3f}"
        for c in finder(read_pdf(KEGGIN_FILE)).candidates
    ]


def accuracy_figure(accuracy):
    """Figure 9."""
    traces = [
        {"x": list(scores), "y": [np.mean(s) for s in scores.values()], "name": label}
        | {"error_y": {"array": [np.std(s) for s in scores.values()]}}
        for label, scores in accuracy.items()
    ]
    x = {"title": {"text": "simulations a cluster"}, "type": "log"}
    return {"data": traces, "layout": {"xaxis": x, "yaxis": {"title": {"text": "first answer"}}}}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=60)
    parser.add_argument("--simulations", type=int, nargs="+", default=[2, 3, 5, 8, 98])
    parser.add_argument("--probes", nargs="+", default=PROBES)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--held-out", type=int, default=5, help="test simulations a cluster")
    parser.add_argument("--output", "-o", type=Path, default=Path("anker-results"))
    options = parser.parse_args(arguments)
    clusters, results = subset(options.clusters), {"accuracy": {}, "shap": {}}
    options.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for label in options.probes:
            for count in sorted(options.simulations):
                scores = results["accuracy"].setdefault(label, {}).setdefault(count, [])
                for seed in range(options.repeats):
                    sizes = {"simulations": count, "held_out": options.held_out}
                    recipe = paper_recipe(probes=label.split("+"), seed=seed, **sizes)
                    bundle = train_clusters(clusters, folder, recipe, overwrite=True)
                    scores.append(bundle.manifest["scores"]["first"])
                rounds = len(bundle.manifest["scores"]["validation_loss"][0])
                print(f"{label}, {count} each: {np.mean(scores):.3f} ({rounds} rounds)", flush=True)
            if "+" not in label:
                results["shap"][label] = shap_results(bundle, label, options.output)
                print(f"{label} SHAP: {results['shap'][label]}", flush=True)
            if label == "xray" and KEGGIN_FILE.exists():
                results["keggin"] = keggin_results(bundle)
                print("measured α-Keggin: " + "; ".join(results["keggin"]), flush=True)
    figure = accuracy_figure(results["accuracy"])
    save_figure(figure, options.output / "accuracy.html", title="Accuracy", overwrite=True)
    (options.output / "results.json").write_text(json.dumps(results, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()
