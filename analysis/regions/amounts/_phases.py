"""With a library: each phase's amount and cell at every point."""

import numpy as np
from periodictable.formulas import formula
from scipy.cluster.hierarchy import fcluster, linkage

from ..._data import Pattern
from ..._errors import InputError
from ..._progress import OnProgress, ignore_progress
from ...phases import Optics, load_library
from .._grids import compact_blocks, farthest_first
from .._peaks import PeakFilter
from .._settings import MapSettings
from .._spread import Points
from ._fields import LEFT_OVER
from ._presence import neighbours_of
from ._result import UNKNOWN, Amounts, shares
from ._search import search
from ._sheet import Layer, Sheet, SheetGrid
from ._templates import FilmCrystal, Template, crystals_on_offer, film_phases

EXAMPLES = 24
"""The phases are sought in so many patterns, which stand for the others."""
BLOCK = 400
MAX_OFFERED = 4000
MISFIT = 1.4
"""The most for a named phase of 5 × (1 − cosine) as fitted, plus 1 − cosine untextured."""


class Chemistry:
    """What the settings' library offers a spread."""

    def __init__(self, points: Points, settings: MapSettings) -> None:
        assert settings.model is not None
        self.library = library = load_library(settings.model)
        self.substrate, elements = settings.substrate, settings.elements
        for symbol in elements:
            if list(_atoms(symbol)) != [symbol]:
                raise InputError(f"{symbol[:20]!r} is no element; give symbols, as in Cr,Fe,V")
        columns = [_atoms(name) for name in points.elements]
        self.measured = tuple(dict.fromkeys(e for column in columns for e in column))
        """The elements of `composition`."""
        self.offered = tuple(dict.fromkeys([*self.measured, *elements]))
        self.composition = None
        """Atomic fractions, if all the columns name elements or compounds."""
        if points.composition is not None and all(columns):
            if any(len(column) > 1 for column in columns):  # Oxygen is given by formula alone.
                self.measured = tuple(e for e in self.measured if e != "O")
            counts = [[column.get(e, 0) for e in self.measured] for column in columns]
            self.composition = shares(points.composition @ counts)
        else:
            self.measured = ()
        if not all(columns) and not elements:
            self.offered = ()  # One of the elements is not known, so any phase may be there.
        if (count := len(film_phases(library, self.offered))) > MAX_OFFERED:
            raise InputError(
                f"the library offers {count:,} phases for this spread, and the limit is "
                f"{MAX_OFFERED:,}; give its elements with --elements, or a smaller library"
            )
        if not count:
            raise InputError(
                f"{settings.model} has no phase of {', '.join(self.offered)}; give another library"
            )
        for name in self.substrate:
            library.index(name)

    def finder(
        self, peaks: PeakFilter, wavelength: float | None, space: np.ndarray, most: int
    ) -> LibraryPhases:
        """Return the search for these phases in patterns like those that `peaks` has seen."""
        return LibraryPhases(self, peaks, wavelength, space, most)


class LibraryPhases:
    """Finds a library's phases in the patterns of some points, and then weighs them in any.

    `space` has the coordinates of all the spread's points. At `most` so many phases coexist.
    """

    def __init__(
        self,
        chemistry: Chemistry,
        peaks: PeakFilter,
        wavelength: float | None,
        space: np.ndarray,
        most: int,
    ) -> None:
        self._chemistry, self._space, self._most = chemistry, space, most
        self._grid = grid = SheetGrid(peaks, space)
        optics = Optics.of(Pattern(grid.q, grid.q, wavelength=wavelength), film=True)
        self._crystals = crystals_on_offer(
            chemistry.library, chemistry.offered, chemistry.substrate, optics, grid.q, grid.fwhm
        )
        self._layers: list[Layer] = []
        self._lookalikes: list[Template] = []

    def learn(
        self, intensities: np.ndarray, points: np.ndarray, progress: OnProgress = ignore_progress
    ) -> Amounts:
        """Find the phases, and return their amounts."""
        some = farthest_first(self._space[points], BLOCK)
        heights = self._grid.patterns(intensities[some], self._space[points[some]], None).heights
        examples = some[_typical(heights, EXAMPLES)]
        sheet = self._sheet(intensities[examples], points[examples], neighbourly=False)
        self._layers = search(sheet, self._crystals, progress).layers
        sheet = self._sheet(intensities[some], points[some])
        for done in range(3):
            progress("Fitting", done, 3)
            sheet.refine(1)
            sheet.calibrate()
        progress("Fitting", 3, 3)
        self._layers = sheet.layers
        self._lookalikes = [a.template for k, a in enumerate(sheet.layers) if _only_like(sheet, k)]
        if len(some) < len(points):
            return self.weigh(intensities, points, progress)
        sheet.choose()
        return self._report(sheet)

    def weigh(
        self,
        intensities: np.ndarray,
        points: np.ndarray,
        progress: OnProgress = ignore_progress,
        neighbourly: bool = True,
    ) -> Amounts:
        """Weigh the phases that were found in further patterns, each alone or `neighbourly`."""
        blocks = compact_blocks(self._space[points], BLOCK)
        parts = []
        for done, block in enumerate(blocks, 1):
            sheet = self._sheet(intensities[block], points[block], neighbourly)
            sheet.refine(2, hold_fields=True)
            parts.append(self._report(sheet))
            progress("Weighing", done, len(blocks))
        return Amounts.join(parts).take(np.argsort(np.concatenate(blocks)))

    def _sheet(
        self, intensities: np.ndarray, points: np.ndarray, neighbourly: bool = True
    ) -> Sheet:
        chemistry, space = self._chemistry, self._space[points]
        composition = None if chemistry.composition is None else chemistry.composition[points]
        return Sheet(
            self._grid,
            self._grid.patterns(intensities, space, composition),
            self._layers,
            chemistry.measured,
            self._most,
            neighbours_of(space) if neighbourly and len(space) > 1 else None,
        )

    def _report(self, sheet: Sheet) -> Amounts:
        patterns, balance = sheet.patterns, sheet.balance
        moles, sigma = balance.reconcile(sheet.moles, patterns.composition)
        fractions = shares(moles * balance.molar_mass)
        cells = np.full((*fractions.shape, 6), np.nan)
        strain = np.full(fractions.shape, np.nan)
        film = {}
        for k, layer in enumerate(sheet.layers):
            if isinstance(layer.template, FilmCrystal) and layer.template.counted:
                present = fractions[:, k] > 0
                values = layer.values(patterns.modes)[present]
                cells[present, k], strain[present, k] = layer.template.cells(values), values[:, 0]
                film[k] = layer.template.name, layer.template.structure.formula
                if layer.template in self._lookalikes:
                    film[k], cells[:, k] = (f"{UNKNOWN} like {layer.template.name}", ""), np.nan
        imbalance = np.full(len(fractions), np.nan)
        if patterns.composition is not None:
            excess = balance.excess(balance.fractions(moles), patterns.composition)
            imbalance = np.where(fractions.any(axis=1), np.abs(excess).sum(axis=1) / 2, np.nan)
        columns = list(film)
        return Amounts(
            names=tuple(name for name, _ in film.values()),
            formulas=tuple(formula for _, formula in film.values()),
            fractions=fractions[:, columns],
            sigma=sigma[:, columns],
            strain=strain[:, columns],
            cells=cells[:, columns],
            unexplained=_unexplained(sheet),
            imbalance=imbalance,
            alternatives={name: sheet.layers[k].alternatives for k, (name, _) in film.items()},
            substrate=tuple(a.template.name for a in sheet.layers if not a.template.counted),
        )


def _unexplained(sheet: Sheet) -> np.ndarray:
    """The substrate's peaks must not make a poor fit of the film look good."""
    under = np.einsum("pk,pkm->pm", sheet.loads * ~sheet.counted, sheet.curves)
    signal = ((sheet.patterns.heights - under) ** 2).sum(axis=1)
    left = (sheet.residual**2).sum(axis=1) - 1.5 * sheet.patterns.noise
    return (left / np.maximum(signal, 0.1)).clip(0, 1)


def _only_like(sheet: Sheet, k: int) -> bool:
    """Whether a layer merely resembles a phase: by its cell, its fit, or where it shows best."""
    crystal, present = sheet.layers[k].template, sheet.loads[:, k] > 0
    if not isinstance(crystal, FilmCrystal) or not present.any():
        return False
    # Among many peaks that nothing explains, a few match by chance.
    if np.median(_unexplained(sheet)[present]) > LEFT_OVER:
        return True
    values = sheet.layers[k].values(sheet.patterns.modes)
    own = sheet.loads[:, k, None] * sheet.curves[:, k]
    rows = np.argsort(-(own**2).sum(axis=1))[: min(8, present.sum())]
    seen = own[rows] + sheet.residual[rows]
    signal = (seen**2).sum(axis=1) - sheet.patterns.noise[rows]
    length = np.sqrt(np.maximum(signal, (own[rows] ** 2).sum(axis=1)))
    powder = sheet.patterns.weigh(crystal.draw(crystal.untextured(values[rows]))[:, None], rows)
    fitted, plain = (
        np.mean((each * seen).sum(axis=1) / (np.linalg.norm(each, axis=1) * length + 1e-30))
        for each in (own[rows], powder[:, 0])
    )
    return 5 * (1 - fitted) + (1 - plain) > MISFIT or crystal.is_stretched(values[present])


def _atoms(column: str) -> dict[str, float]:
    """The elements of a composition's column, or none if its name is no formula."""
    try:
        return {each.symbol: count for each, count in formula(column).atoms.items()}
    except Exception:  # The parser has errors of its own.
        return {}


def _typical(heights: np.ndarray, most: int) -> np.ndarray:
    """Return the most typical pattern of each of up to `most` groups."""
    if len(heights) <= most:
        return np.arange(len(heights))
    groups = fcluster(linkage(heights, "ward"), most, "maxclust")
    members = [np.flatnonzero(groups == each) for each in np.unique(groups)]
    return np.array(
        [rows[(heights[rows] @ heights[rows].mean(axis=0)).argmax()] for rows in members]
    )
