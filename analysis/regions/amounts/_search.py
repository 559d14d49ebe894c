"""Which of a library's phases a spread has: added one at a time, judged on all the patterns."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from ..._progress import OnProgress
from ._presence import EVIDENCE
from ._result import shares
from ._sheet import LEAST_RESIDUAL, Layer, Sheet
from ._templates import UNMEASURED, FilmCrystal, StillPeak, Template

MAX_PHASES = 20
WORTH = 6.0
"""What a phase must gain, beyond the cost of its parameters."""
UNLIKELY = 8.0
"""The further cost of a hydrate, carbonate or nitrate in a film."""
NOBLE = frozenset({"Ag", "Au", "Pd", "Pt"})
DECISIVE = 0.65
"""At some point a phase must leave no more than this of what is unexplained without it."""
RIVAL = 0.15
"""A phase that gains less than the best by no more than this share is its alternative."""
TRIALS = 5
"""New phases refined in each round."""
WITNESSES = 4
"""The patterns on which a phase's cell is first found."""
MAX_SKETCH_VALUES = 20_000_000


class Sketches:
    """Every phase on offer drawn in many cells, to find where to start refining it."""

    def __init__(self, sheet: Sheet, crystals: Sequence[FilmCrystal]) -> None:
        self.crystals = crystals
        rng = np.random.default_rng(0)
        counts = np.array([min(25 * 2 ** (each.strains - 1), 300) for each in crystals])
        room = MAX_SKETCH_VALUES / len(sheet.grid.q) / max(counts.sum(), 1)
        self._starts, curves = [], [np.empty((0, len(sheet.grid.q)), np.float32)]
        for crystal, count in zip(
            crystals, (counts * min(room, 1)).astype(int).clip(12), strict=True
        ):
            starts = np.zeros((count, len(crystal.priors.mean)))
            starts[:, 0] = np.linspace(-2.5, 2.5, count) * np.linspace(-1, 1, count) ** 2 / 2
            starts[:, 0] += np.linspace(-1.25, 1.25, count)
            starts[:, 1 : crystal.strains] = rng.normal(0, 0.9, (count, crystal.strains - 1))
            values = crystal.priors.mean + starts * crystal.priors.overall
            self._starts.append(starts)
            curves.append(crystal.sketch(values))
        self._curves = np.vstack(curves)
        self._ends = np.cumsum([0, *map(len, self._starts)])
        weights, slow = sheet.patterns.weights, sheet.patterns.slow
        self._sizes = np.vstack([each**2 @ (weights**2).T for each in curves])
        for point, basis in enumerate(slow * weights[:, :, None]):
            self._sizes[:, point] -= ((self._curves @ basis) ** 2).sum(axis=1)

    def promise(self, sheet: Sheet) -> list[tuple[float, Layer, np.ndarray]]:
        """Return each phase's likely gain, its best sketch, and the points where that shows."""
        patterns, residual = sheet.patterns, sheet.residual
        # What the phases already there could explain as well counts for nothing.
        order = np.argsort(-sheet.loads, axis=1)[:, :3, None]
        present = np.take_along_axis(sheet.curves * (sheet.loads[:, :, None] > 0), order, 1)
        basis = np.linalg.qr(present.transpose(0, 2, 1))[0].transpose(0, 2, 1)
        basis *= present.any(axis=2, keepdims=True)
        probes = np.concatenate([residual[:, None], basis], axis=1) * patterns.weights[:, None]
        overlaps = self._curves @ probes.reshape(-1, probes.shape[2]).T.astype(np.float32)
        overlaps = overlaps.reshape(len(overlaps), *probes.shape[:2])
        sizes = 1.05 * self._sizes - (overlaps[:, :, 1:] ** 2).sum(axis=2) + 1e-12
        explained = overlaps[:, :, 0].clip(0) ** 2 / sizes
        explained /= (residual**2).sum(axis=1) + LEAST_RESIDUAL
        gains = -EVIDENCE * np.log1p(-explained.clip(0, 0.99))

        found = []
        for i, crystal in enumerate(self.crystals):
            own = gains[self._ends[i] : self._ends[i + 1]] * _room(sheet, crystal)
            totals = np.sort(own, axis=1)[:, -WITNESSES:].sum(axis=1)
            if not crystal.counted:
                totals = WITNESSES * np.quantile(own, 0.3, axis=1)
            best = (totals - (self._starts[i] ** 2).sum(axis=1) / 2).argmax()
            field = np.zeros((patterns.modes.shape[1], self._starts[i].shape[1]))
            field[0] = self._starts[i][best]
            rows = np.argsort(-own[best])[: WITNESSES if crystal.counted else None]
            found.append((totals[best] - _oddity(sheet, crystal), Layer(crystal, field), rows))
        return found


def search(sheet: Sheet, crystals: Sequence[FilmCrystal], progress: OnProgress) -> Sheet:
    """Return the sheet with the phases that its patterns call for, and without the others."""
    sketches = Sketches(sheet, crystals)
    still = [StillPeak(sheet.grid.q, shape) for shape in sheet.grid.still_peaks]
    blank = np.zeros((sheet.patterns.modes.shape[1], 1))
    everywhere = np.arange(len(sheet.loads))
    gained: dict[Template, tuple[float, float]] = {}
    failures = 0
    for done in range(2 * MAX_PHASES):
        progress("Finding phases", done, 2 * MAX_PHASES)
        taken = [layer.template for layer in sheet.layers]
        offers = [each for each in sketches.promise(sheet) if each[1].template not in taken]

        def hope(offer: tuple[float, Layer, np.ndarray]) -> float:
            """A phase that was tried should do as it did then, for what its sketch shows."""
            promised, gain = gained.get(offer[1].template, (1.0, 1.5))
            return offer[0] * max(gain / max(promised, 1.0), 0.1)

        offers = sorted(offers, key=hope)[::-1][:TRIALS]
        offers += [(0.0, Layer(peak, blank), everywhere) for peak in still if peak not in taken]
        trials = []
        for promised, layer, rows in offers:
            trial = _try(sheet, layer, rows)
            gain = _gain(trial, sheet, -1)
            gained[layer.template] = promised, gain + trial.layers[-1].occam
            trials.append((gain, trial))
        gain, best = max(trials, key=lambda each: each[0], default=(0.0, sheet))
        failures = 0 if gain > WORTH else failures + 1
        if gain > WORTH:
            best.refine(1)
            sheet = _pruned(best)
            sheet.calibrate()
            sheet.choose()
        if failures == 3 or len(sheet.layers) >= MAX_PHASES:
            break
    progress("Finding phases", 2 * MAX_PHASES, 2 * MAX_PHASES)
    sheet.refine(2)
    sheet = _pruned(_without_twins(sheet), strict=True)
    for _ in sheet.layers:
        sheet = _challenged(sheet, sketches)
    return sheet


def _without_twins(sheet: Sheet) -> Sheet:
    """Let one phase stand for two of its structure, if it can: they are one solid solution."""
    crystals = [a.template if isinstance(a.template, FilmCrystal) else None for a in sheet.layers]
    for (k, gone), (j, kept) in permutations(enumerate(crystals), 2):
        if gone and kept and gone.structure.space_group == kept.structure.space_group:
            trial, rows = sheet.without(k), np.flatnonzero(sheet.loads[:, [j, k]].any(axis=1))
            for blur in (0.004, 0.002, 0.0, 0.0):
                trial.step(j - (j > k), rows, blur)
            trial.choose()
            trial.refine(1)
            if trial.cost < sheet.cost + WORTH + len(rows):
                return _without_twins(trial)
    return sheet


def _challenged(sheet: Sheet, sketches: Sketches) -> Sheet:
    """Try other phases in the first layer's place. The best comes last, with its alternatives."""
    first, rest = sheet.layers[0], sheet.without(0)
    taken = [layer.template for layer in sheet.layers]
    offers = [
        offer
        for offer in sketches.promise(rest)
        if offer[1].template not in taken and offer[1].template.counted == first.template.counted
    ]
    offers.sort(key=lambda offer: -offer[0])
    kept = rest.adding(first)
    kept.choose()
    trials = [kept, *(_try(rest, layer, rows) for _, layer, rows in offers[:TRIALS])]
    gains = np.array([_gain(trial, rest, -1) for trial in trials])
    close = np.flatnonzero(gains > (1 - RIVAL) * gains.max())
    best = trials[gains.argmax()]
    rivals = [trials[i].layers[-1].template.name for i in close if trials[i] is not best]
    best.layers[-1] = replace(best.layers[-1], alternatives=tuple(rivals))
    return best


def _try(sheet: Sheet, layer: Layer, rows: np.ndarray) -> Sheet:
    """Refine a new layer where it showed best, with wide peaks at first, and then everywhere."""
    trial, k = sheet.adding(layer), len(sheet.layers)
    for blur in (0.004, 0.002, 0.0, 0.0):
        trial.step(k, rows, blur)
    for _ in range(2):
        trial.choose()
        trial.step(k, np.flatnonzero(trial.loads[:, k]))
    trial.choose()
    return trial


def _gain(with_it: Sheet, without: Sheet, k: int) -> float:
    template = with_it.layers[k].template
    # A substrate is under the whole film.
    shows = ((with_it.loads[:, k, None] * with_it.curves[:, k]) ** 2).sum(axis=1) > 0.005
    if not template.counted and np.mean(shows & (without.costs - with_it.costs > 0.5)) < 0.6:
        return 0.0
    return without.cost - with_it.cost - _oddity(with_it, template)


def _pruned(sheet: Sheet, strict: bool = False) -> Sheet:
    """Drop the layers that others have made needless and, if `strict`, those never decisive."""
    while sheet.layers:
        others = [sheet.without(k) for k in range(len(sheet.layers))]
        gains = np.array([_gain(sheet, other, k) for k, other in enumerate(others)])
        if strict:
            left = _unexplained(sheet)
            decisive = np.array([(left / _unexplained(other)).min() for other in others]) < DECISIVE
            gains[~decisive & sheet.counted] -= gains.max()
        if gains.min() > WORTH / 2:
            break
        sheet = others[gains.argmin()]
    return sheet


def _unexplained(sheet: Sheet) -> np.ndarray:
    left = (sheet.residual**2).sum(axis=1)
    return np.maximum(left - sheet.patterns.noise, left / 4) + LEAST_RESIDUAL


def _oddity(sheet: Sheet, template: Template) -> float:
    if not isinstance(template, FilmCrystal):
        return 0.0
    odd = len(set(template.atoms) & UNMEASURED - {"O", *sheet.elements})
    # A film that has turned to oxides keeps no base metal.
    oxides = np.array(
        [isinstance(a.template, FilmCrystal) and "O" in a.template.atoms for a in sheet.layers],
        bool,
    )
    oxidised = (
        sheet.loads[:, oxides & sheet.counted].sum() > 0.8 * sheet.loads[:, sheet.counted].sum()
    )
    metal = template.counted and not set(template.atoms) & UNMEASURED
    return UNLIKELY * (odd + 3 * (metal and oxidised and not set(template.atoms) <= NOBLE))


def _room(sheet: Sheet, crystal: FilmCrystal) -> np.ndarray | float:
    """Less than 1 at the points whose composition leaves little room for the phase."""
    composition = sheet.patterns.composition
    if composition is None or not crystal.counted:
        return 1.0
    needs = shares(crystal.count(sheet.elements))
    return np.minimum(2 * ((composition + 0.05) / (needs + 1e-9)).min(axis=1), 1)
