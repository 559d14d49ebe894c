"""Identify phases: in one pattern, or along a series."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from .._data import Pattern
from ._catalogue import Catalogue
from ._evidence import leftover_peaks
from ._fit import Fit
from ._library import library_digest, library_folder, library_stamp, load_library
from ._measured import prepare
from ._optics import Optics
from ._priors import instrument_priors
from ._report import report
from ._result import PhaseResult
from ._search import search
from ._settings import PhaseSettings


class PhaseFinder:
    def __init__(self, settings: PhaseSettings | None = None) -> None:
        self.settings = settings = settings or PhaseSettings()
        self._folder = library_folder(settings.model)
        self._stamp = library_stamp(self._folder)
        self.library = load_library(settings.model)
        self.digest = hashlib.sha256(library_digest(self.library).encode()).hexdigest()[:16]
        self._catalogue = lru_cache(4)(lambda optics, span: Catalogue(self.library, optics, span))

    def stale(self) -> bool:
        return library_stamp(self._folder) != self._stamp

    def __call__(self, pattern: Pattern, elements: Iterable[str] | None = None) -> PhaseResult:
        data = prepare(pattern, self.settings.exclude)
        optics = Optics.of(pattern, self.settings.absorption)
        span = (float(np.floor(data.q[0] * 5) / 5), float(np.ceil(data.q[-1] * 5) / 5))
        catalogue = self._catalogue(optics, span)
        entries = [e for i in range(len(self.library.classes)) if (e := catalogue.get(i))]
        self.fit = fit = search(Fit.blank(data, instrument_priors(optics, data.width)), entries)
        q, heights = leftover_peaks(fit)
        return report(fit, pattern, q[heights > 0.05], self.settings, (), None, None)

    def series(self, elements: Iterable[str] | None = None):
        def analyse(patterns: Sequence[Pattern], monitors=None) -> list[PhaseResult]:
            return [self(pattern, elements) for pattern in patterns]

        return analyse
