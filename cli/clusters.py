import math
from pathlib import Path
from typing import Annotated, Any

import typer

from ._crystals import IN_FULL, crystals_record, print_crystals
from ._output import AsJson, fail, print_json, print_table, progress_bar, warnings_shown


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="GR...", help="G(r) files with r in Å, or folders of them."),
    ],
    top: Annotated[int, typer.Option(help="How many candidates to list.")] = 5,
    model: Annotated[
        str,
        typer.Option(help="An XYZ or CIF file, a folder of them, a bundle, or particles."),
    ] = "polyoxometalates",
    metals: Annotated[
        str | None,
        typer.Option(help="Such as W or V,Na, or any. By default those of the file's composition."),
    ] = None,
    qmin: Annotated[float | None, typer.Option(min=0, help="Å⁻¹, in place of the file's.")] = None,
    qmax: Annotated[float | None, typer.Option(min=1, help="Å⁻¹, in place of the file's.")] = None,
    series: Annotated[
        bool, typer.Option("--series", help="The files are one sample's frames, in order.")
    ] = False,
    crystals: Annotated[
        bool, typer.Option("--crystals", help="Look for nanocrystals too, in the same fit.")
    ] = False,
    library: Annotated[str, typer.Option(help="The phases that --crystals tries.")] = "inorganic",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A folder for the candidates as XYZ, and the fits."),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Also draw the SHAP values there, as HTML.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files there.")] = False,
    as_json: AsJson = False,
) -> None:
    """Identify the clusters in solution behind G(r) files, best first."""
    from ..analysis.clusters import ClusterSettings
    from ..analysis.crystals import CrystalSettings
    from ..storage.files import data_files
    from ..workflows.clusters import identify_files

    files = data_files(files, "G(r)", "tables")
    chosen = None if metals is None else tuple(metals.replace(",", " ").split())
    settings = ClusterSettings(model=model, top=top, metals=() if metals == "any" else chosen)
    options: dict[str, Any] = {"series": series, "explain": explain, "overwrite": overwrite}
    if crystals:
        elements = (*settings.metals, "O", "H") if settings.metals else None
        options["crystals"] = CrystalSettings(model=library, elements=elements)
    failed, rows = False, []
    with warnings_shown(), progress_bar() as progress:
        answers = identify_files(files, settings, qmin=qmin, qmax=qmax, output=output, **options)
        for done, (path, result) in enumerate(answers, 1):
            if isinstance(result, Exception):
                fail(result)
                failed = True
            elif as_json:
                print_json(_record(path, result))
            elif len(files) <= IN_FULL:
                _print_in_full(path, result)
            else:
                rw = result.clusters.rw if result.clusters else math.nan
                rows.append([path, _verdict(result), "" if math.isnan(rw) else f"{rw:.3f}"])
            progress("identifying", done, len(files))
    if rows:
        print_table(["file", "clusters", "Rw"], rows)
    raise typer.Exit(int(failed))


def _record(path: Path, whole: Any) -> dict[str, Any]:
    result = whole.clusters
    crystals = (
        {"crystals": crystals_record(path, whole.crystals)["phases"]} if whole.crystals else {}
    )
    return crystals | {
        "file": str(path),
        "candidates": [vars(candidate) for candidate in result.candidates],
        "unknown_cluster": result.unknown_cluster,
        "mixture": [vars(component) for component in result.mixture],
        "near_misses": [vars(candidate) for candidate in result.near_misses],
        "rw": result.rw,
        "qmin": result.qmin,
        "qmax": result.qmax,
        "reason": result.reason,
    }


def _verdict(whole: Any) -> str:
    result = whole.clusters
    if whole.crystals and whole.crystals.crystals:
        parts = [f"{_label(c)} ({c.metal_share:.0%} of the metal)" for c in result.mixture]
        for found in whole.crystals.crystals:
            size = f" of {found.size:.0f} Å" if found.size else ""
            share = f" ({found.metal_share:.0%} of the metal)" if found.metal_share else ""
            parts.append(f"{found.formula} crystals{size}{share}")
        return " + ".join(parts + ["something unknown"] * result.unknown_cluster)
    if result.unknown_cluster:
        return f"unknown cluster ({result.reason})"
    if len(result.mixture) > 1:
        return " + ".join(
            f"{_label(c)} ({c.signal_share:.0%} of the signal, {c.metal_share:.0%} of the metal)"
            for c in result.mixture
        )
    best, *others = result.candidates
    tied = ", ".join(dict.fromkeys(_label(c) for c in others if c.tied)) or "others"
    named = _label(best) if best.common_name else f"{best.formula} ({best.name})"
    return named + f", which cannot be told from {tied}" * best.tied


def _label(found: Any) -> str:
    size = f" of {found.diameter:.0f} Å" * found.common_name.endswith("particle")
    return f"{found.formula} {found.common_name}{size}".strip()


def _print_in_full(path: Path, whole: Any) -> None:
    result = whole.clusters
    typer.echo(f"{path}: {_verdict(whole)}" + f", Rw {result.rw:.3f}" * bool(result.mixture))
    if whole.crystals and whole.crystals.crystals:
        print_crystals(path, whole.crystals)
        return
    if not result.candidates:
        return
    typer.echo(f"The data run from Q = {result.qmin:.1f} to {result.qmax:.1f} Å⁻¹.")
    if len(result.mixture) > 1:
        print_table(["component", "name"], [[_label(c), c.name] for c in result.mixture])
    shown = result.near_misses if result.unknown_cluster else result.candidates
    if not shown:
        return
    first = {0: "near miss", 1: "candidate"}.get(len(result.mixture), "nearest alone")
    print_table(
        [first, "name", "probability", "Rw", "expansion", "U (Å²)", "XGBoost", ""],
        [
            [
                *(_label(c), c.name, f"{c.probability:.3f}", f"{c.rw:.3f}", f"{c.expansion:+.1%}"),
                *(f"{c.u_iso:.4f}", f"{c.classifier_probability:.3f}", "tied" * c.tied),
            ]
            for c in shown
        ],
    )
