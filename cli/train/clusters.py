from pathlib import Path
from typing import Annotated

import typer

from .._output import AsJson, print_json, print_table, progress_bar


def command(
    structures: Annotated[
        list[Path], typer.Argument(help="CIF and XYZ files, or folders of them.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The bundle's folder.")],
    extend: Annotated[
        str | None, typer.Option(help="A bundle to add them to, such as polyoxometalates.")
    ] = None,
    probe: Annotated[
        list[str] | None,
        typer.Option(
            help="xray (default), neutron or electron; repeat it, also with saxs, to join."
        ),
    ] = None,
    simulations: Annotated[int, typer.Option(help="To train on, for each cluster.")] = 100,
    paper: Annotated[
        bool, typer.Option("--paper", help="Clean simulations and the trees of Anker et al.")
    ] = False,
    oxygen_per_metal: Annotated[
        tuple[float, float], typer.Option(help="The range for clusters cut from CIFs.")
    ] = (1.0, 8.0),
    max_correlation: Annotated[
        float, typer.Option(help="Drop a cluster whose G(r) is this like an earlier one's.")
    ] = 0.99,
    seed: Annotated[int, typer.Option(help="For the simulations and the trees.")] = 0,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a bundle.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train a cluster bundle on your own CIF or XYZ files."""
    from ...analysis.clusters import load_bundle
    from ...training.clusters import (
        Recipe,
        Selection,
        build_catalogue,
        paper_recipe,
        train_clusters,
    )

    chosen = {"probes": probe or ["xray"], "simulations": simulations, "seed": seed}
    recipe = paper_recipe(**chosen) if paper else Recipe.model_validate(chosen)
    selection = Selection(oxygen_per_metal=oxygen_per_metal, max_correlation=max_correlation)
    base = load_bundle(extend) if extend else None
    with progress_bar() as progress:
        existing, credits = (base.clusters, base.manifest["credits"]) if base else ((), ())
        catalogue = build_catalogue(structures, selection, existing=existing, progress=progress)
        for sentence in catalogue.skipped:
            typer.echo(f"warning: {sentence}", err=True)
        for dropped, kept in catalogue.duplicates.items():
            typer.echo(
                f"warning: {dropped} is left out as a duplicate of {kept}; "
                "give --max-correlation 1 to keep it",
                err=True,
            )
        bundle = train_clusters(
            catalogue.clusters,
            output,
            recipe,
            device=device,
            overwrite=overwrite,
            credits=credits,
            progress=progress,
        )
    scores = bundle.manifest["scores"]
    summary = {"bundle": str(output), "clusters": len(bundle.clusters)}
    if as_json:
        print_json(
            {**summary, "duplicates": catalogue.duplicates, "skipped": catalogue.skipped, **scores}
        )
        return
    summary |= {"duplicates": len(catalogue.duplicates), "files skipped": len(catalogue.skipped)}
    summary["XGBoost alone: first"] = f"{scores['first']:.1%}"
    summary["first five"] = f"{scores['first_five']:.1%}"
    print_table(list(summary), [list(summary.values())])
