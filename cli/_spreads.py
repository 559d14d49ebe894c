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
Columns = Annotated[
    str,
    typer.Option(
        help="The table's headings, if not guessed: x=plate_x,y=plate_y,scan=no,Co,V=van."
    ),
]
Model = Annotated[
    str | None,
    typer.Option(help="A library of phases, such as inorganic. Regions are then phase fields."),
]
Elements = Annotated[
    str, typer.Option(help="The film's elements, as Cr,Fe,V, beyond those of its composition.")
]
Substrate = Annotated[
    str, typer.Option(help="The library's phases under the film; by default the usual are tried.")
]
Figure = Annotated[Path | None, typer.Option(help="Save the maps as .png, .svg, .pdf or .html.")]
Table = Annotated[Path | None, typer.Option("--table", "--csv", help="Save a CSV, a row a point.")]


def library_settings(model: str | None, elements: str, substrate: str) -> dict[str, object]:
    """The settings that the options for a library stand for."""
    lists = [[each.strip() for each in a.split(",") if each.strip()] for a in (elements, substrate)]
    return {"model": model, "elements": tuple(lists[0]), "substrate": tuple(lists[1])}
