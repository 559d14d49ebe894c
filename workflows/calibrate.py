"""A calibrant's frame to a refined PONI and the instrument's resolution."""

from dataclasses import dataclass
from pathlib import Path

from ..analysis import InputError, reduction
from ..storage import files


@dataclass(frozen=True, eq=False)
class Calibrated:
    """What was found, and the files that hold it."""

    resolution: reduction.Resolution
    outputs: dict[str, Path]
    """Of "poni", "resolution" and "pattern"."""
    refined: reduction.Refined | None = None
    start: dict[str, float] | None = None
    """The geometry before, as `geometry_record` gives it."""


def calibrate_frame(
    frame: Path,
    calibrant: str,
    poni: Path,
    folder: Path,
    settings: reduction.IntegrationSettings,
    *,
    dark: Path | None = None,
    mask: Path | None = None,
    refine_wavelength: bool = False,
) -> Calibrated:
    """Write calibration.poni, resolution.json and calibrant.xye into `folder`.

    Parameters
    ----------
    frame
        The calibrant's image, or a stack of them, whose mean is taken.
    calibrant
        A name that pyFAI knows.
    poni
        The geometry to start from.
    settings
        As for the samples, since the bins add to the peaks' width.
    """
    outputs = _new_files(
        folder, poni="calibration.poni", resolution="resolution.json", pattern="calibrant.xye"
    )
    start = reduction.load_geometry(poni)
    image = files.read_dark(frame)
    unlit = None if dark is None else files.read_dark(dark)
    hidden = None
    if mask is not None:
        hidden = reduction.as_mask(files.read_mask(mask), image.shape, settings.mask_nonzero)
    refined = reduction.refine_geometry(
        image, start, calibrant, mask=hidden, dark=unlit, wavelength=refine_wavelength
    )
    settings = settings.model_copy(update={"mask_nonzero": "masked"})
    integrate = reduction.Integrator(refined.geometry, image.shape, mask=hidden, settings=settings)
    reduced = integrate.reduce(image, unlit)
    if reduced.saturated:
        raise InputError(f"the rings of {frame} are saturated, so too wide; expose for less time")
    resolution = reduction.measure_resolution(reduced.pattern, calibrant)
    folder.mkdir(parents=True, exist_ok=True)
    refined.geometry.save(str(outputs["poni"]))
    resolution.save(outputs["resolution"])
    files.write_pattern(outputs["pattern"], reduced.pattern)
    return Calibrated(resolution, outputs, refined, reduction.geometry_record(start))


def calibrate_pattern(
    path: Path,
    calibrant: str,
    folder: Path,
    *,
    unit: str | None = None,
    wavelength: str | None = None,
) -> Calibrated:
    """Write resolution.json into `folder`, from a calibrant's pattern such as a laboratory scan."""
    if files.files_of_kind("frames", [Path(str(path).partition("::")[0])]):
        raise InputError(f"{path} is a frame, so it needs a geometry to start from; give --poni")
    outputs = _new_files(folder, resolution="resolution.json")
    resolution = reduction.measure_resolution(files.read_pattern(path, unit, wavelength), calibrant)
    folder.mkdir(parents=True, exist_ok=True)
    resolution.save(outputs["resolution"])
    return Calibrated(resolution, outputs)


def _new_files(folder: Path, **names: str) -> dict[str, Path]:
    """Stored results refer to their calibration, so an earlier one is never written over."""
    paths = {kind: folder / name for kind, name in names.items()}
    for path in paths.values():
        if path.exists():
            raise InputError(f"{path} is there already; give -o another folder")
    return paths
