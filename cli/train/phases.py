import atexit
import gc
from pathlib import Path
from typing import Annotated

import typer

from .._output import AsJson, print_json, print_table, progress_bar


def command(
    structures: Annotated[Path, typer.Argument(help="A folder of CIFs; subfolders count.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The bundle's folder.")],
    extend: Annotated[
        str | None, typer.Option(help="A bundle to add them to, such as common-powders.")
    ] = None,
    mixtures: Annotated[
        int | None, typer.Option(help="How many to train on; by default 20,000 a phase.")
    ] = None,
    architecture: Annotated[
        str,
        typer.Option(
            help="Or fractions, or of Lee et al.: cnn_2, cnn_3, cnn_2f to 6f, cnn_3i, 6i."
        ),
    ] = "compact",
    levels: Annotated[
        int | None, typer.Option(help="Steps of height fraction for the network to tell apart.")
    ] = None,
    dataset: Annotated[
        str, typer.Option(help="Or of Lee et al.: fixed, random, small-random.")
    ] = "realistic",
    seed: Annotated[int, typer.Option(help="For the mixtures and the first weights.")] = 0,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a bundle.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train a phase bundle on your own CIFs. Run it again to resume after a stop."""
    from ...training.phases import Recipe, train_phases

    atexit.unregister(gc.freeze)  # or triton, which torch's optimisers load, reports leaks
    chosen = {"architecture": architecture, "levels": levels, "dataset": dataset}
    recipe = Recipe.model_validate({"extend": extend, "mixtures": mixtures, "seed": seed, **chosen})
    with progress_bar() as progress:
        library = train_phases(
            structures, output, recipe, device=device, overwrite=overwrite, progress=progress
        )
    for sentence in library.skipped:
        typer.echo(f"warning: {sentence}", err=True)
    summary = {"bundle": str(output), "phases": len(library.classes), **library.manifest["scores"]}
    summary["report"] = str(output / "report.html")
    if as_json:
        print_json(summary)
    else:
        print_table(list(summary), [list(summary.values())])
