"""The course of a whole series, leg by leg, on curves that are averaged over frames."""

from collections import deque

import numpy as np

from ._grid import Curve, Grid
from ._settings import ChangeSettings

_AVERAGED = 5  # frames
_LEG = 0.15  # the size of change that ends a leg
_NOISE_RATIO = 2.0  # of that size to the noise of the averages
_PER_STRAIN = 8.0  # what unequal expansion adds to it, for a unit of mean strain
_MOST_ALLOWANCE = 0.2
_MOST_HEATING = 0.035  # of strain: about what rock salt gains before it melts
_ALIKE = 0.35  # the cosine between a leg and the way of its reaction so far


class Course:
    """Finds the large changes that no step or drift has marked.

    Those are the ones that noise hides in single frames, that pass for expansion over a few
    frames, or that follow another change without a pause.
    """

    def __init__(self, grid: Grid, first: Curve, settings: ChangeSettings) -> None:
        self._grid = grid
        self._least = max(_LEG, settings.drift)
        self._recent = deque([_normalised(first)], maxlen=_AVERAGED)
        self._start: Curve | None = None
        self._stretch = 1.0
        self._heading = np.zeros(len(first.blurred))
        self._marked = False
        self._since_mark = _AVERAGED

    def __call__(self, curve: Curve, noise: float, *, marked: bool) -> float:
        """The size of a new reaction that has had no mark, or 0.

        `noise` is the usual difference of two frames, and `marked` whether this one has a mark.
        """
        self._recent.append(_normalised(curve))
        self._marked |= marked
        self._since_mark = 0 if marked else self._since_mark + 1
        if len(self._recent) < _AVERAGED:
            return 0.0
        now = Curve(*(np.mean(part, axis=0) for part in zip(*self._recent, strict=True)))
        if self._start is None:
            self._start = now
            return 0.0
        start = self._grid.stretched(self._start, self._stretch)
        leg = self._grid.blurred(start, now)
        self._stretch = float(np.clip(self._stretch * (1 + leg.stretch / 2), 0.9, 1.1))
        heating = min(_PER_STRAIN * abs(self._stretch - 1), _MOST_ALLOWANCE)
        # Sizes are relative to the peaks, which in a featureless curve are noise themselves.
        noise /= np.sqrt(_AVERAGED - (_AVERAGED - 1) * min(noise, 1) ** 2)
        # A phase that gives way to one of the same type looks like expansion, but goes further.
        least = self._least + heating if abs(self._stretch - 1) < _MOST_HEATING else 0.0
        if leg.size < np.hypot(least, _NOISE_RATIO * noise):
            return 0.0
        heading = self._grid.direction(self._start, now)
        goes_on = heading @ self._heading > _ALIKE * np.linalg.norm(self._heading)
        is_news = not (self._marked or goes_on)
        self._start = now
        self._stretch = 1.0
        self._heading = heading + self._heading if goes_on and not self._marked else heading
        self._marked = self._since_mark < _AVERAGED  # the average has yet to take all of it in
        return min(leg.size, 1.0) if is_news else 0.0


def _normalised(curve: Curve) -> Curve:
    flux = np.nansum(np.abs(curve.blurred)) + 1e-300
    return Curve(curve.sharp / flux, curve.blurred / flux)
