"""A pattern file to G(r), F(Q) and S(Q) files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..analysis import PDF, AnalysisSettings, InputError, Result, Sample
from ..analysis.reduction import (
    Background,
    BackgroundSettings,
    PDFSettings,
    Subtracted,
    parse_composition,
)
from ..storage.files import read_pattern, write_pdf
from ._each_file import FileAnalysis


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
    subtraction = _background_settings(scale)
    if background is None and subtraction.scale not in (0, 1):
        raise InputError("--scale multiplies the background; give --background too")
    blank = Background(read_pattern(background, unit, wavelength)) if background else None
    steps = AnalysisSettings(background=subtraction, pdf=settings)
    result = FileAnalysis(steps, Sample(amounts, blank))(file, Result(pattern=pattern))
    subtracted = result.output("background")
    pdf = result.pdf
    assert pdf
    header = {
        "dataformat": "QA",
        "inputfile": file.name,
        "backgroundfile": background and background.name,
        "wavelength": pattern.wavelength,
        "temperature": pattern.temperature,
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
