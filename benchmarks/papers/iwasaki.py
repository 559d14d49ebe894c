"""Iwasaki, Kusne and Takeuchi (2017): accuracy against cost, and the maps of Fe-Co-Ni.

python -m benchmarks.papers.iwasaki [SPREADS_FOLDER [OUTPUT_FOLDER]]
"""

import sys
import time
from pathlib import Path
from typing import get_args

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
from phasewatch.viewer import map_figure, save_figure
from plotly.subplots import make_subplots

MEASURES, LINKAGES = get_args(Measure), get_args(Linkage)
WINDOW = 0.6  # degrees, as in the paper
# The compositions of the paper's figure 5, as Fe, Co and Ni.
FOUR = {
    "fcc": (5.9, 7.7, 86.5),
    "bcc": (85.3, 6.5, 8.2),
    "bcc, second": (89.8, 4.3, 5.9),
    "hcp": (1.3, 77.4, 21.3),
}
COLOURS = ["#D55E00", "#0072B2", "#56B4E9", "#000000"]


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

    figure = make_subplots()
    for measure, row in summary.iterrows():
        figure.add_scatter(
            x=[row["seconds"]],
            y=[row["F"]],
            error_y={"array": [row["sd"]]},
            name=measure,
            marker_size=10,
        )
    figure.update_xaxes(type="log", title="processor seconds for the matrix")
    figure.update_yaxes(title="F-measure, mean and standard deviation")
    save(figure, folder / "accuracy-against-cost.html", "Fe-Ga-Pd: accuracy against cost")


def save(figure, path, title):
    figure.update_layout(template="simple_white", margin={"l": 50, "r": 10, "t": 30, "b": 40})
    save_figure(figure, path, title, overwrite=True)


def panel(figure, index, columns, traces):
    """Draw traces without axes, at the same scale both ways."""
    place = {"row": index // columns + 1, "col": index % columns + 1}
    figure.add_traces(traces, place["row"], place["col"])
    figure.update_xaxes(visible=False, **place)
    figure.update_yaxes(visible=False, scaleanchor=f"x{index + 1 if index else ''}", **place)


def fe_co_ni(spread, folder):
    """The paper's figures 2, 5 and 6."""
    found = {measure: matrix for measure, (matrix, _) in matrices(spread).items()}
    maps = {measure: group_patterns(matrix, 5) for measure, matrix in found.items()}
    unstable = instability(found["jensen-shannon"])
    best = min(unstable, key=unstable.get)
    maps[f"jensen-shannon, most stable: {best}"] = group_patterns(found["jensen-shannon"], best)
    maps["default map"] = map_spread(spread).regions
    pd.DataFrame(maps).to_csv(folder / "fe-co-ni.csv", index_label="point")
    print("\nFe-Co-Ni: points in each region, average linkage")
    for name, regions in maps.items():
        print(f"  {name:28}", sorted(np.bincount(regions).tolist(), reverse=True))
    print("Instability:", {count: round(value, 3) for count, value in unstable.items()})
    print(f"Estimated window: {map_spread(spread, MapSettings(measure='nc-dtw')).window:.2f}°")

    figure = make_subplots(
        3, 4, subplot_titles=[*maps, "instability"], horizontal_spacing=0.03, vertical_spacing=0.06
    )
    place = {"composition": spread.points.composition, "elements": spread.points.elements}
    for index, regions in enumerate(maps.values()):
        by_size = np.argsort(np.argsort(-np.bincount(regions)))[regions]
        panel(figure, index, 4, map_figure(by_size, **place)["data"])
    figure.update_traces(marker_size=4, showlegend=False)
    figure.add_scatter(x=list(unstable), y=list(unstable.values()), showlegend=False, row=3, col=4)
    save(figure, folder / "fe-co-ni-maps.html", "Fe-Co-Ni: maps by each measure")

    gaps = np.abs(100 * spread.points.composition[:, None] - np.array(list(FOUR.values())))
    four = gaps.sum(axis=2).argmin(axis=0)
    figure = make_subplots(2, 5, subplot_titles=["nearest measured patterns", *found])
    for name, point, colour in zip(FOUR, four, COLOURS, strict=True):
        figure.add_scatter(
            x=spread.x, y=spread.intensity[point], name=name, line_color=colour, row=1, col=1
        )
    for index, matrix in enumerate(found.values(), 1):
        x, y = embed(matrix[np.ix_(four, four)]).T
        marker = {"color": COLOURS, "size": 12, "opacity": 0.8}
        panel(
            figure,
            index,
            5,
            [{"x": x, "y": y, "mode": "markers", "marker": marker, "showlegend": False}],
        )
    save(figure, folder / "fe-co-ni-mds.html", "Fe-Co-Ni: four patterns by metric MDS")


if __name__ == "__main__":
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data/spreads")
    output = Path(sys.argv[2] if len(sys.argv) > 2 else "iwasaki-results")
    output.mkdir(parents=True, exist_ok=True)
    accuracy_against_cost(read_spread(data / "fe-ga-pd.npz").within(37, 48), output)
    fe_co_ni(read_spread(data / "fe-co-ni.npz"), output)
    print(f"\nTables and figures are in {output}")
