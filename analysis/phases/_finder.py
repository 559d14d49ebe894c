"""The entry point: a library, its network, and what the user has declared."""

import time
from collections.abc import Iterable
from functools import lru_cache, partial

import gemmi
import numpy as np

from .._data import Pattern
from .._errors import InputError
from ._declared import Declared
from ._opinion import Opinion
from ._result import PhaseResult
from ._series import PhaseSeries
from ._settings import PhaseSettings
from .library._library import library_digest, library_folder, library_stamp, load_library
from .model._catalogue import Catalogue
from .model._measured import Measured
from .model._optics import Optics
from .network._proposer import Proposer
from .search._offer import PhaseOffer


class PhaseFinder:
    """Names and weighs the phases in powder patterns.

    `library.skipped` says which CIFs could not be used, and `digest` is a hash of the library.
    """

    def __init__(self, settings: PhaseSettings | None = None) -> None:
        self.settings = settings = settings or PhaseSettings()
        self._folder = library_folder(settings.model)
        self._stamp = library_stamp(self._folder)
        self._stale, self._next_look = False, 0.0
        self.library = library = load_library(settings.model)
        self.digest = library_digest(library)
        self.declared = Declared.of(settings, library)
        self._offer = lru_cache(32)(partial(PhaseOffer, library, declared=self.declared.expected))
        self.offer(settings.elements)
        self._catalogue = lru_cache(8)(partial(Catalogue, library))
        self.shortlist = Proposer(library.sticks.q, library.sticks.area, library.computed)
        self._network = None
        if "network" in library.manifest:
            from .network._network import Network

            self._network = Network(library, settings.device)

    def __call__(self, pattern: Pattern, elements: Iterable[str] | None = None) -> PhaseResult:
        """Analyse one pattern from nothing. `elements` are the sample's, if they are known."""
        return self.series(elements)([pattern])[0]

    def series(self, elements: Iterable[str] | None = None) -> PhaseSeries:
        """For the patterns of one scan, each of which starts from the answer before."""
        return PhaseSeries(self, elements)

    def stale(self) -> bool:
        """Whether the library's files have changed since they were read. Opens none of them."""
        start = time.monotonic()
        if not self._stale and start >= self._next_look:
            self._stale = library_stamp(self._folder) != self._stamp
            # Asked for every frame, a large folder would cost more than the fit.
            took = time.monotonic() - start
            self._next_look = start + 30 * took if len(self._stamp) > 20 else start
        return self._stale

    def opinion(self, offer: PhaseOffer) -> Opinion:
        """What the network makes of the frames of one series."""
        return Opinion(self.library, offer.indices, self.shortlist, self._network)

    def catalogue(self, pattern: Pattern, data: Measured) -> Catalogue:
        """The library as this pattern's instrument sees it."""
        # Rounded outwards, so that patterns of nearly the same range share one.
        q = pattern.q[data.used]
        q_range = (float(np.floor(q[0] * 5) / 5), float(np.ceil(q[-1] * 5) / 5))
        optics = Optics.of(pattern, self.settings.absorption, self.settings.film)
        return self._catalogue(optics, q_range)

    def offer(self, elements: Iterable[str] | None) -> PhaseOffer:
        """The phases that the elements allow. Those of the settings come before the sample's."""
        allowed = set()
        for symbol in self.settings.elements or elements or ():
            element = gemmi.Element(symbol)
            if not element.atomic_number or element.name.lower() != symbol.lower():
                raise InputError(f"{symbol!r} is no element; give symbols such as Li, Mn and O.")
            allowed.add(element.name)
        return self._offer(frozenset(allowed))
