"""The network's opinion of each frame of a series."""

from collections.abc import Callable

import numpy as np

from .library._library import Library
from .model._measured import Measured
from .network._proposer import Proposer, chances

_PROPOSALS = 5
_FOLLOWED = 1000  # phases

BundleNetwork = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From Q and intensities to the probability of each of a bundle's phases."""


class Opinion:
    """Of a bundle's own network if there is one, or else of the general one."""

    def __init__(
        self, library: Library, offered: np.ndarray, general: Proposer, own: BundleNetwork | None
    ) -> None:
        self._library = library
        self._offered = offered
        self._general = general
        self._own = own
        self._scores = np.zeros(len(offered))
        self._leading = np.arange(len(offered))

    def __call__(self, data: Measured, *, changed: bool) -> dict[str, float]:
        """The first few phases and their chances, by name.

        Unless the pattern has `changed`, only the phases that led before are scored again.
        """
        if self._own:
            opinion = self._own(data.q, data.y)
            numbers = self._offered[self._offered < len(opinion)]
            opinion = opinion[numbers]
        else:
            chosen = slice(None) if changed else self._leading
            self._scores[chosen] = self._general(data.q, data.y, self._offered[chosen])
            if changed and len(self._scores) > _FOLLOWED:
                self._leading = np.argpartition(-self._scores, _FOLLOWED)[:_FOLLOWED]
            numbers, opinion = self._offered[self._leading], chances(self._scores)[self._leading]
        first = np.argsort(-opinion)[:_PROPOSALS]
        return {self._library.names[numbers[i]]: float(opinion[i]) for i in first}
