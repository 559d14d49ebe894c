"""G(r) in, crystals out."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from .._data import PDF
from .._errors import InputError
from ..clusters import metals_among
from ..phases import load_library
from ..phases.library._library import library_digest, library_folder, library_stamp
from ..reduction import parse_composition
from ._results import CrystalResult
from ._screen import Screen
from ._series import CrystalSeries
from ._settings import CrystalSettings

MOST_OFFERED = 2_000
_SOLVENT = ("O", "H")
_NOTHING = Screen((), None)


class CrystalFinder:
    """Identifies crystals in G(r): correlation proposes, and a fit decides."""

    def __init__(self, settings: CrystalSettings | None = None) -> None:
        self.settings = settings or CrystalSettings()
        self._folder = library_folder(self.settings.model)
        self._stamp = library_stamp(self._folder)
        self.library = load_library(self.settings.model)
        self.digest = library_digest(self.library)
        self._screen = lru_cache(maxsize=4)(self._new_screen)

    def __call__(self, pdf: PDF, elements: Iterable[str] | None = None) -> CrystalResult:
        """Identify the crystals in one G(r).

        Parameters
        ----------
        pdf
            With r in Å, reaching 10 Å at least.
        elements
            The sample's. By default those of the PDF's own composition.
        """
        return self.series(elements)([pdf])[0]

    def series(self, elements: Iterable[str] | None = None) -> CrystalSeries:
        """A finder for the frames of one sample of these elements, each starting from the last."""
        named = None if elements is None else _symbols(elements)

        def screen(pdf: PDF, in_clusters: tuple[str, ...] | None) -> Screen:
            """Failing all else, the metals of the clusters that were seen stand for the sample."""
            composition = parse_composition(pdf.composition) if pdf.composition else {}
            sample = named or tuple(composition) or in_clusters or ()
            offered = self.settings.elements or (sample and (*sample, *_SOLVENT))
            if not offered and in_clusters is not None and len(self.library) > MOST_OFFERED:
                return _NOTHING
            return self._screen(frozenset(offered), tuple(composition.items()))

        return CrystalSeries(screen, self.settings, named)

    def stale(self) -> bool:
        """Whether the library's files have changed since they were read."""
        return library_stamp(self._folder) != self._stamp

    def _new_screen(
        self, elements: frozenset[str], composition: tuple[tuple[str, float], ...]
    ) -> Screen:
        places = self.library.offered(sorted(elements)) if elements else range(len(self.library))
        if len(places) > MOST_OFFERED:
            raise InputError(
                f"{len(places):,} phases are too many to try on a G(r); give the sample's "
                f"elements, such as --elements Ce,O, so that at most {MOST_OFFERED:,} remain"
            )
        structures = [self.library.classes[int(n)][0] for n in places]
        # A solution's ice and dry ice are not what is looked for.
        needs_metal = bool(metals_among(elements))
        structures = [
            each
            for each in structures
            if each.weighable and (not needs_metal or metals_among(each.elements.tolist()))
        ]
        return Screen(structures, dict(composition) or None)


def _symbols(elements: Iterable[str] | Mapping[str, float]) -> tuple[str, ...]:
    return tuple(parse_composition(elements) if isinstance(elements, str) else elements)
