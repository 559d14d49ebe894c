"""`phasewatch calibrate`."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ._output import AsJson, Unit, Wavelength, print_json, print_table

if TYPE_CHECKING:
    from ..workflows.calibrate import Calibrated

_SHOWN = {
    "dist": ("distance (mm)", 1e3),
    "poni1": ("poni1 (mm)", 1e3),
    "poni2": ("poni2 (mm)", 1e3),
    "rot1": ("rot1 (°)", 180 / math.pi),
    "rot2": ("rot2 (°)", 180 / math.pi),
    "wavelength": ("wavelength (Å)", 1e10),
}
_LARGE_MOVE = 0.05


def command(
    frame: Annotated[
        Path, typer.Argument(help="A calibrant's frame; without --poni, its pattern.")
    ],
    calibrant: Annotated[str, typer.Option(help="Such as LaB6, CeO2, Si or Ni.")],
    poni: Annotated[Path | None, typer.Option(help="The geometry to start from.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder.")] = Path("calibration"),
    dark: Annotated[Path | None, typer.Option(help="A dark of the same exposure.")] = None,
    mask: Annotated[Path | None, typer.Option(help="An image, non-zero where masked.")] = None,
    mask_nonzero: Annotated[
        Literal["masked", "kept"] | None, typer.Option(help="What non-zero means in the mask.")
    ] = None,
    bins: Annotated[int | None, typer.Option(help="As for the samples; they add width.")] = None,
    refine_wavelength: Annotated[
        bool, typer.Option("--refine-wavelength", help="Needs rings at wide angles.")
    ] = False,
    unit: Unit = None,
    wavelength: Wavelength = None,
    as_json: AsJson = False,
) -> None:
    """Refine a geometry on a calibrant's frame, and measure the instrument's resolution."""
    from ..analysis import InputError
    from ..analysis.reduction import IntegrationSettings
    from ..workflows.calibrate import calibrate_frame, calibrate_pattern

    if poni is None:
        done = calibrate_pattern(frame, calibrant, output, unit=unit, wavelength=wavelength)
    elif unit or wavelength:
        raise InputError("--unit and --wavelength describe a pattern; a frame's are in its PONI")
    else:
        done = calibrate_frame(
            frame,
            calibrant,
            poni,
            output,
            IntegrationSettings(bins=bins, mask_nonzero=mask_nonzero),
            dark=dark,
            mask=mask,
            refine_wavelength=refine_wavelength,
        )
    if doubt := _doubt(done, refine_wavelength):
        print(f"warning: {doubt}", file=sys.stderr)
    if as_json:
        print_json(_record(done))
    else:
        _print(done)


def _doubt(done: Calibrated, refine_wavelength: bool) -> str:
    if not (done.refined and done.start):
        return ""
    found = done.refined.geometry
    if found.wavelength != done.start["wavelength"] and not refine_wavelength:
        return "the rings do not fit the PONI's wavelength, so it was refined too; check it"
    if abs(move := found.dist / done.start["dist"] - 1) > _LARGE_MOVE:
        return f"the distance has changed by {move:+.0%}; check the wavelength and the calibrant"
    return ""


def _record(done: Calibrated) -> dict[str, Any]:
    record: dict[str, Any] = {kind: str(path) for kind, path in done.outputs.items()}
    if found := done.refined:
        record["geometry"] = {key: getattr(found.geometry, key) for key in _SHOWN}
        record |= {"rings": found.rings, "points": found.points, "scatter": found.scatter}
    widths = done.resolution
    return record | {"q": widths.q, "fwhm": widths.widths, "lorentzian": widths.lorentzian_shares}


def _print(done: Calibrated) -> None:
    if (found := done.refined) and done.start:
        rows = [
            (label, f"{done.start[key] * scale:.5f}", f"{getattr(found.geometry, key) * scale:.5f}")
            for key, (label, scale) in _SHOWN.items()
        ]
        print(f"{found.points} points on {found.rings} rings fit to {found.scatter:.2f} pixels.")
        print_table(("", "start", "refined"), rows)
    widths = done.resolution
    knots = list(zip(widths.q, widths.widths, widths.lorentzian_shares, strict=True))
    rows = [
        (f"{q:.2f}", f"{fwhm:.5f}", f"{eta:.2f}") for q, fwhm, eta in [*knots[:-2:3], knots[-1]]
    ]
    print_table(("Q (Å⁻¹)", "FWHM (Å⁻¹)", "Lorentzian share"), rows)
    print("Wrote", ", ".join(map(str, done.outputs.values())))
