"""`phasewatch integrate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ._output import AsJson, fail, print_json, print_table, progress_bar


def command(
    frames: Annotated[
        list[Path],
        typer.Argument(help="Images, stacks or folders; a.h5::/path picks a dataset."),
    ],
    poni: Annotated[Path, typer.Option(help="The calibration, from pyFAI.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="A folder, or a .xye (2θ), .qye (Q), .xy or .chi file."
        ),
    ] = Path(),
    dark: Annotated[Path | None, typer.Option(help="A dark of the same exposure.")] = None,
    mask: Annotated[Path | None, typer.Option(help="An image, non-zero where masked.")] = None,
    mask_nonzero: Annotated[
        Literal["masked", "kept"] | None, typer.Option(help="What non-zero means in the mask.")
    ] = None,
    flat: Annotated[Path | None, typer.Option(help="Each pixel's relative response.")] = None,
    bins: Annotated[int | None, typer.Option(help="By default, about one a pixel.")] = None,
    polarisation: Annotated[
        float | None, typer.Option(help="About 0.99 at a synchrotron, 0 for a tube.")
    ] = None,
    azimuth_range: Annotated[
        tuple[float, float] | None, typer.Option(help="The sector to use, in degrees.")
    ] = None,
    gain: Annotated[
        float | None, typer.Option(help="Counts a photon. Without it, σ is the ring's spread.")
    ] = None,
    read_noise: Annotated[float, typer.Option(help="In counts, with --gain.")] = 0.0,
    saturation: Annotated[float | None, typer.Option(help="The count that saturates.")] = None,
    automask: Annotated[
        bool, typer.Option("--automask", help="Mask zingers, shadows and stray spots.")
    ] = False,
    grazing: Annotated[
        float | None, typer.Option(help="Grazing incidence at this angle, in degrees.")
    ] = None,
    sample_orientation: Annotated[int, typer.Option(help="As in pyFAI, with --grazing.")] = 1,
    unit: Annotated[
        Literal["q_A^-1", "q_nm^-1", "2th_deg"] | None,
        typer.Option(help="By default .xye is in 2θ, and the others in Å⁻¹."),
    ] = None,
    layout: Annotated[
        Literal["xye", "qye", "xy", "chi"],
        typer.Option("--format", help="Of the files in a folder."),
    ] = "xye",
    as_json: AsJson = False,
) -> None:
    """Integrate detector frames to patterns."""
    from ..analysis.reduction import IntegrationSettings
    from ..storage.files import data_files
    from ..workflows.integrate import integrate_files

    settings = IntegrationSettings(
        bins=bins,
        polarisation=polarisation,
        azimuth_range=azimuth_range,
        gain=gain,
        read_noise=read_noise,
        saturation=saturation,
        automask=automask,
        mask_nonzero=mask_nonzero,
        geometry="transmission" if grazing is None else "grazing",
        incidence_angle=grazing or 0.0,
        sample_orientation=sample_orientation,
    )
    columns = ("file", "frame", "status", "output")
    rows = []
    failed = False
    with progress_bar() as progress:
        for done in integrate_files(
            data_files(frames, "frames"),
            poni,
            output,
            settings,
            dark=dark,
            mask=mask,
            flat=flat,
            unit=unit,
            suffix=f".{layout}",
            progress=progress,
        ):
            if isinstance(done, Exception):
                fail(done)
                failed = True
                continue
            row = str(done.file), done.frame, done.status, str(done.output)
            if as_json:
                print_json(dict(zip(columns, row, strict=True)))
            else:
                rows.append(row)
    if rows:
        print_table(columns, rows)
    raise typer.Exit(int(failed))
