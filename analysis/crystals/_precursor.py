"""What a sample held before its crystals came."""

import numpy as np

from ._window import Window

_FADE = (9.0, 13.0)  # Å. Beyond it nothing is kept, so that no crystal's order can hide in it.
_ALIKE = 0.1  # of the power: a frame that differs by more is another species
_OVER_NOISE = 3.0  # of power


class Precursor:
    """The mean G(r) of the latest frames that were alike and held no crystal.

    Fitted beside crystals, it keeps their sizes true, and its amount is the share that is left.
    """

    def __init__(self) -> None:
        self._r = np.empty(0)
        self._sum = np.empty(0)
        self._count = 0
        self._is_named = False

    def mean(self, window: Window) -> np.ndarray | None:
        """On the window's r, if there is one."""
        return self._sum / self._count if self._covers(window) else None

    def unknown(self, window: Window) -> np.ndarray | None:
        """The mean, unless named clusters describe it."""
        return None if self._is_named else self.mean(window)

    def add(self, window: Window, *, is_named: bool) -> None:
        """Take in a frame with no crystal, and whether its clusters were named."""
        fade = np.sin(np.pi / 2 * np.interp(window.r, _FADE, (1, 0))) ** 2
        g = window.g * fade
        waves = window.weigh(g)
        power = waves @ waves
        noise = window.noise @ window.weights**2 * np.mean(fade**2)
        if power < _OVER_NOISE * noise:
            return
        if not self._covers(window) or self._left(window, waves) > _ALIKE * power + 2 * noise:
            self._r = window.r
            self._sum = np.zeros(len(g))
            self._count = 0
            self._is_named = False
        self._sum += g
        self._count += 1
        # Clusters stop fitting as crystals nucleate, before those can be named.
        self._is_named |= is_named

    def _covers(self, window: Window) -> bool:
        return np.array_equal(self._r, window.r)

    def _left(self, window: Window, waves: np.ndarray) -> float:
        """The power of these waves that no amount of the mean explains."""
        mean = window.weigh(self._sum)
        return float(waves @ waves - max(waves @ mean, 0) ** 2 / (mean @ mean))
