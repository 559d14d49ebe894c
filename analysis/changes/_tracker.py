"""Steps and drifts in one series of curves."""

from collections import deque
from dataclasses import replace
from statistics import median

import numpy as np

from ._change import Change
from ._compare import BLOCKS, Difference
from ._course import Course
from ._grid import Curve, Grid
from ._settings import ChangeSettings

_MEMORY = 12  # steps that say what is usual
_STEP_RATIO = 3.5  # of a step's energy to the usual
_NOISE_RATIO = 2.5  # of a drift's size to the noise
_STANDS_OUT = 3.0  # of a step's size to those before it, to be marked amid another change
# Heating also changes relative intensities: by about this much for a unit of mean strain.
_PER_STRAIN = 6.0
_CROSSING = 22.0  # and in second order, as neighbouring peaks cross
_MOST_STRAIN = 0.015  # more is a new phase's peaks, taken for the old ones moved
_RENEW_STRAIN = 0.005


class Tracker:
    """Marks each spell of change once, at its start, and any step that stands out within it.

    A step is a difference from the last frame well above the usual. A drift is a difference from
    an anchor frame, which is renewed at each change and as the sample expands. What is too slow
    or too noisy for either is left to a `Course`.
    """

    def __init__(self, grid: Grid, first: Curve, settings: ChangeSettings) -> None:
        self._grid, self._settings = grid, settings
        self._before = self._last = self._anchor = first
        self._count = self._anchored_at = 0
        self._energies = np.zeros((_MEMORY, BLOCKS))
        self._sizes: deque[tuple[float, float]] = deque(maxlen=3)  # sharp and blurred
        self._noises: deque[float] = deque(maxlen=_MEMORY)
        self._variances: deque[float] = deque(maxlen=_MEMORY)
        self._anchor_noise = np.inf
        self._suspect: Change | None = None
        self._spell_ends = -1
        self._jumped = False  # the last frame jumped, too far for the sharp curves to judge
        self._course = Course(grid, first, settings)

    def __call__(self, curve: Curve, here: Change, variance: float) -> Change | None:
        """`here` says where a change would be. `variance` follows the curve's relative noise."""
        change = self._step_or_drift(curve, here, variance)
        noise = max(median(self._noises), median(list(self._noises)[-3:]))
        size = self._course(curve, noise, marked=change is not None)
        if change is None and size:
            self._spell_ends = self._count + 2 * (self._count - self._anchored_at) + 2
            return replace(here, size=size)
        return change

    def _step_or_drift(self, curve: Curve, here: Change, variance: float) -> Change | None:
        sharp, blurred = self._grid.sharp(self._last, curve), self._grid.blurred(self._last, curve)
        step = self._step(sharp, blurred.strain, variance)
        recent = [_STANDS_OUT * max(sizes) for sizes in zip((0, 0), *self._sizes, strict=True)]
        stands_out = step > recent[0] or self._jumped
        self._jumped = not step and blurred.size > max(self._settings.drift, recent[1])
        self._energies[self._count % _MEMORY] = sharp.energy
        self._sizes.append((sharp.size, blurred.size))
        # A steady reaction inflates the first of these, and a step just past the second.
        bend = self._grid.bend(self._before, self._last, curve) if self._count else np.inf
        self._noises.append(min(blurred.size, bend))
        self._variances.append(variance)
        self._before, self._last, self._count = self._last, curve, self._count + 1

        change = replace(here, size=step) if step else self._drift(curve, here)
        if change is None:
            if self._count == self._spell_ends:
                self._renew(curve)  # or the spell's tail would count toward the next change
            return None
        in_spell = self._count <= self._spell_ends
        # A spell is over once the sample has taken twice as long as last time to change again.
        self._spell_ends = self._count + 2 * (1 if step else self._count - self._anchored_at) + 2
        self._renew(curve)
        return change if stands_out or not in_spell else None

    def _step(self, sharp: Difference, strain: float, variance: float) -> float:
        """The size of the step beyond the usual, or 0 if it is none."""
        # The fit is linear in a peak's shift, so its error grows with the square of the shift.
        shift = sharp.steepness * strain
        least = self._settings.step + 0.3 * max(sharp.thermal, shift) + 3 * shift**2
        # The median below is slow to learn that the sample has become noisier, as a melt does.
        if self._count < 3 or sharp.size < max(least, 1.2 * min(self._sizes)[0]):
            return 0.0
        history = np.sort(self._energies[: self._count], axis=0)
        usual = history[len(history) // 2] + (self._settings.step / 100) ** 2
        # One range is left out, because a spot or a cosmic ray is not the sample.
        live = np.flatnonzero(sharp.energy)
        ranges = live[np.argsort(sharp.energy[live] / usual[live])[:-1]]
        if len(ranges) < 2:
            return 0.0
        energy, usual = sharp.energy[ranges], usual[ranges]
        # A weaker beam or a shorter exposure raises the noise.
        usual *= max((variance + self._variances[-1]) / (2 * median(self._variances) + 1e-300), 1.0)
        if np.mean(energy / usual) < _STEP_RATIO or (energy - usual).sum() < least**2:
            return 0.0
        return min(float(np.sqrt(max(sharp.size**2 - usual.sum(), least**2))), 1.0)

    def _drift(self, curve: Curve, here: Change) -> Change | None:
        """The change from the anchor, once two frames in a row show it above the noise."""
        if self._count - self._anchored_at <= 3:
            self._anchor_noise = min(self._anchor_noise, self._noises[-1])
        total = self._grid.blurred(self._anchor, curve)
        strain = min(total.strain, _MOST_STRAIN)
        heating = _PER_STRAIN * strain + (_CROSSING * strain) ** 2
        if total.size < self._settings.drift + heating:
            self._suspect = None
            if total.strain > _RENEW_STRAIN:
                self._renew(curve)
            return None
        here = replace(here, size=min(total.size, 1.0))
        usual = median(self._noises) if self._count > 2 else 0.0
        if total.size < _NOISE_RATIO * max(self._anchor_noise, usual, self._noises[-1]):
            # This frame may be the step itself, which the next one can confirm.
            self._suspect = here if total.size > _NOISE_RATIO * usual else None
            return None
        confirmed, self._suspect = self._suspect, here
        return confirmed

    def _renew(self, curve: Curve) -> None:
        self._anchor, self._anchored_at = curve, self._count
        self._anchor_noise, self._suspect = np.inf, None
