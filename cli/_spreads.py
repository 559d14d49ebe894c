"""The arguments that `map` and `explore` share."""

from pathlib import Path
from typing import Annotated

import typer

Source = Annotated[
    str,
    typer.Argument(
        metavar="SPREAD",
        help="An .npz, a table of patterns, a folder of patterns, or a store's folder or URL.",
    ),
]
PointTable = Annotated[
    Path | None,
    typer.Argument(metavar="[POINTS]", help="The table of points, if the spread does not hold it."),
]
Regions = Annotated[int | None, typer.Option(help="How many; by default as the patterns show.")]
Measure = Annotated[
    str | None,
    typer.Option(
        help="l1, l2, cosine, pearson, spearman, jensen-shannon, emd, dtw or nc-dtw; "
        "by default cosine or nc-dtw, whichever gives the more distinct regions."
    ),
]
Window = Annotated[
    float | None, typer.Option(help="NC-DTW's, in the spread's unit; by default estimated.")
]
Range = Annotated[
    tuple[float, float] | None,
    typer.Option("--range", metavar="LOW HIGH", help="The part to use, in the spread's unit."),
]
Run = Annotated[str, typer.Option(help="Which run of a store: a uid, scan_id or sample's name.")]
