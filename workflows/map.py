"""Map a measured spread, and name its regions."""

from collections.abc import Callable, Mapping
from pathlib import Path

from ..analysis import InputError, OnProgress, ignore_progress
from ..analysis.regions import Linkage, MapSettings, PhaseMap, Spread, map_spread


def map_and_name(
    spread: Spread,
    settings: MapSettings,
    *,
    linkage: Linkage | None = None,
    model: str | None = None,
    figure: Path | None = None,
    progress: OnProgress = ignore_progress,
) -> tuple[PhaseMap, dict[int, str]]:
    """Return the map and, given a phase bundle, the phases of each region's typical pattern."""
    if figure and figure.exists():
        raise InputError(f"{figure} exists; remove it or choose another name")
    name = _namer(spread, model) if model else None
    found = map_spread(spread, settings, linkage=linkage, progress=progress)
    names = {region: name(point) for region, point in found.typical.items()} if name else {}
    if figure:
        _save(spread, found, names, figure)
    return found, names


def _namer(spread: Spread, model: str) -> Callable[[int], str]:
    from ..analysis.phases import PhaseFinder, PhaseSettings
    from ..storage.files import make_pattern

    q, finder = spread.q, PhaseFinder(PhaseSettings(model=model))
    # At this wavelength the source is a tube, with its doublet.
    source = "Cu" if abs((spread.wavelength or 0) - 1.5406) < 1e-3 else spread.wavelength

    def name(point: int) -> str:
        result = finder(make_pattern(q, spread.intensity[point], unit="q_A^-1", wavelength=source))
        unknown = ["unknown phase"] if result.unknown_phase else []
        return " + ".join([phase.name for phase in result.phases] + unknown) or "no peaks"

    return name


def _save(spread: Spread, found: PhaseMap, names: Mapping[int, str], path: Path) -> None:
    from .. import viewer

    points = spread.points
    figure = viewer.map_figure(
        found.regions,
        found.confidence,
        composition=points.composition,
        elements=points.elements,
        xy=points.xy,
        names=names,
    )
    viewer.save_figure(figure, path, "Phase map")
