"""A pattern file to G(r), F(Q) and S(Q) files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..analysis import PDF, InputError
from ..analysis.reduction import (
    BackgroundSettings,
    PDFSettings,
    Subtracted,
    compute_pdf,
    parse_composition,
    subtract_background,
)
from ..storage.files import read_pattern, write_pdf


@dataclass(frozen=True)
class Transformed:
    """G(r), and what became of the background if there was one."""

    pdf: PDF
    subtracted: Subtracted | None


def transform_file(
    file: Path,
    composition: str,
    outputs: Sequence[Path],
    settings: PDFSettings,
    *,
    background: Path | None = None,
    scale: str | None = None,
    unit: str | None = None,
    wavelength: str | None = None,
) -> Transformed:
    """Compute a pattern's G(r), and write each output as its suffix says."""
    amounts = parse_composition(composition)
    pattern = read_pattern(file, unit, wavelength)
    subtracted = None
    if background is not None:
        blank = read_pattern(background, unit, wavelength)
        subtracted = subtract_background(pattern, blank, _background_settings(scale))
    elif scale is not None and _background_settings(scale).scale not in (0, 1):
        raise InputError("--scale multiplies the background; give --background too")
    pdf = compute_pdf(subtracted.pattern if subtracted else pattern, amounts, settings)
    header = {
        "dataformat": "QA",
        "inputfile": file.name,
        "backgroundfile": background and background.name,
        "wavelength": pattern.wavelength,
        "bgscale": subtracted and subtracted.scale,
        "rpoly": settings.rpoly,
        "qmaxinst": settings.qmaxinst or pdf.qmax,
    }
    for output in outputs:
        output.parent.mkdir(parents=True, exist_ok=True)
        write_pdf(output, pdf, header)
    return Transformed(pdf, subtracted)


def _background_settings(scale: str | None) -> BackgroundSettings:
    try:
        return BackgroundSettings.model_validate({} if scale is None else {"scale": scale})
    except ValueError:
        raise InputError(
            f"--scale {scale} is not a scale; give a number from 0 up, or auto"
        ) from None
