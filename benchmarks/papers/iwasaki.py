"""Iwasaki, Kusne and Takeuchi (2017): accuracy against cost, and the maps of Fe-Co-Ni.

python -m benchmarks.papers.iwasaki [SPREADS_FOLDER [OUTPUT_FOLDER]]
"""

import sys
import time
from pathlib import Path
from typing import get_args

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from phasewatch.analysis import dissimilarity_matrix
from phasewatch.analysis.regions import (
    Linkage,
    MapSettings,
    Measure,
    embed,
    f_measure,
    fowlkes_mallows,
    group_patterns,
    instability,
    map_spread,
)
from phasewatch.storage.spreads import read_spread

MEASURES, LINKAGES = get_args(Measure), get_args(Linkage)
WINDOW = 0.6  # degrees, as in the paper
# The compositions of the paper's figure 5, as Fe, Co and Ni.
FOUR = {
    "fcc": (5.9, 7.7, 86.5),
    "bcc": (85.3, 6.5, 8.2),
    "bcc, second": (89.8, 4.3, 5.9),
    "hcp": (1.3, 77.4, 21.3),
}


def matrices(spread):
    """Each measure's matrix, and the processor seconds that it took."""
    found = {}
    for measure in MEASURES:
        options = {"x": spread.x, "window": WINDOW if measure == "nc-dtw" else None}
        dissimilarity_matrix(spread.intensity[:2], measure, **options)
        start = time.process_time()
        found[measure] = (
            dissimilarity_matrix(spread.intensity, measure, **options),
            time.process_time() - start,
        )
    return found


def accuracy_against_cost(spread, folder):
    """The paper's figure 4 and supplementary figure S3."""
    rows = []
    for measure, (matrix, seconds) in matrices(spread).items():
        for linkage in LINKAGES:
            for count in range(2, 11):
                regions = group_patterns(matrix, count, linkage)
                scores = f_measure(spread.labels, regions), fowlkes_mallows(spread.labels, regions)
                rows.append((measure, seconds, linkage, count, *scores))
    table = pd.DataFrame(rows, columns=["measure", "seconds", "linkage", "regions", "F", "FM"])
    table.to_csv(folder / "fe-ga-pd-all.csv", index=False)
    summary = table.groupby("measure", sort=False).agg(
        seconds=("seconds", "first"), F=("F", "mean"), sd=("F", "std")
    )
    five = table.query("linkage == 'average' and regions == 5").set_index("measure")
    summary[["F, average, 5", "FM, average, 5"]] = five[["F", "FM"]]
    summary.to_csv(folder / "fe-ga-pd.csv")
    print(
        "Fe-Ga-Pd, 37-48°: F-measure over 7 groupings and 2 to 10 regions",
        summary.round(3),
        sep="\n",
    )
    ours = map_spread(spread, MapSettings(regions=5)).regions
    print(f"The default map with 5 regions: F {f_measure(spread.labels, ours):.3f}")

    figure, axes = plt.subplots(layout="constrained")
    for measure, row in summary.iterrows():
        axes.errorbar(row["seconds"], row["F"], row["sd"], fmt="o", capsize=3, label=measure)
    axes.set(
        xscale="log",
        xlabel="processor seconds for the matrix",
        ylabel="F-measure",
        title="Fe-Ga-Pd",
    )
    figure.legend(loc="outside right center")
    figure.savefig(folder / "accuracy-against-cost.png")


def ternary(axes, spread, regions, title):
    corners = np.array([[0, 0], [1, 0], [0.5, 0.866]])
    by_size = np.argsort(np.argsort(-np.bincount(regions)))[regions]
    axes.scatter(
        *(spread.points.composition @ corners).T, c=by_size, cmap="tab10", vmin=0, vmax=9, s=12
    )
    axes.fill(*corners.T, fill=False)
    for name, corner in zip(spread.points.elements, corners, strict=True):
        axes.text(*(1.12 * corner - [0.06, 0.04]), name, ha="center", va="center")
    axes.set_title(title, pad=18)
    axes.set_aspect(1)
    axes.axis("off")


def fe_co_ni(spread, folder):
    """The paper's figures 2, 5 and 6."""
    found = {measure: matrix for measure, (matrix, _) in matrices(spread).items()}
    maps = {measure: group_patterns(matrix, 5) for measure, matrix in found.items()}
    unstable = instability(found["jensen-shannon"])
    best = min(unstable, key=unstable.get)
    maps[f"jensen-shannon, {best} regions"] = group_patterns(found["jensen-shannon"], best)
    maps["default map"] = map_spread(spread).regions
    pd.DataFrame(maps).to_csv(folder / "fe-co-ni.csv", index_label="point")
    print("\nFe-Co-Ni: points in each region, average linkage")
    for name, regions in maps.items():
        print(f"  {name:28}", sorted(np.bincount(regions).tolist(), reverse=True))
    print("Instability:", {count: round(value, 3) for count, value in unstable.items()})
    print(f"Estimated window: {map_spread(spread, MapSettings(measure='nc-dtw')).window:.2f}°")

    figure, grid = plt.subplots(3, 4, figsize=(14, 10), layout="constrained")
    for axes, (name, regions) in zip(grid.flat, maps.items(), strict=False):
        ternary(axes, spread, regions, name)
    grid[-1, -1].plot(list(unstable), list(unstable.values()), "o-")
    grid[-1, -1].set(xlabel="regions", ylabel="instability", title="jensen-shannon")
    figure.savefig(folder / "fe-co-ni-maps.png")

    gaps = np.abs(100 * spread.points.composition[:, None] - np.array(list(FOUR.values())))
    four = gaps.sum(axis=2).argmin(axis=0)
    figure, grid = plt.subplots(2, 5, figsize=(15, 6), layout="constrained")
    grid[0, 0].plot(spread.x, spread.intensity[four].T, label=list(FOUR))
    grid[0, 0].set(xlabel="2θ (°)", title="the nearest measured points")
    grid[0, 0].legend()
    for axes, (measure, matrix) in zip(grid.flat[1:], found.items(), strict=True):
        axes.scatter(
            *embed(matrix[np.ix_(four, four)]).T, c=[f"C{i}" for i in range(4)], s=70, alpha=0.8
        )
        axes.set(title=measure, xticks=[], yticks=[])
        axes.axis("equal")
    figure.savefig(folder / "fe-co-ni-mds.png")


if __name__ == "__main__":
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data/spreads")
    output = Path(sys.argv[2] if len(sys.argv) > 2 else "benchmark-output/iwasaki")
    output.mkdir(parents=True, exist_ok=True)
    accuracy_against_cost(read_spread(data / "fe-ga-pd.npz").within(37, 48), output)
    fe_co_ni(read_spread(data / "fe-co-ni.npz"), output)
    print(f"\nTables and figures are in {output}")
