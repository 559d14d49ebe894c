"""The phases that are worth fitting to what a fit leaves over, best first."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .._thresholds import THRESHOLDS as T
from ..model import _kernels as k
from ..model._catalogue import Catalogue, Entry, Phase
from ..model._fit import Fit
from . import _cells
from ._expectation import Expectation
from ._observed import Observed, observed_peaks
from ._scan import Matches, ScanSticks, scan

Shortlist = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From Q, intensities and library indices to a score for each."""

_POOL = 600  # of a larger library, the scan sees so many likely phases, and so many proposed ones
_CHAINS, _ALL_CHAINS = 32, 3000  # for one phase, and for a whole pool
_DEEP_POOL, _DEEP_CHAINS = 150, 512
_SECOND_LOOK, _USUAL = 24, 60  # phases
_FALLOFF_Q = np.arange(0.05, 12, 0.1)


@dataclass(frozen=True, eq=False)
class PhaseCandidate:
    """A phase, and where its fit should start."""

    phase: Phase
    odds: float
    """Rough log odds that it is present."""
    q: float
    """Of its strongest line, which has the height and the width."""
    height: float
    width: float
    strain: np.ndarray
    shift: float

    def tried(self, fit: Fit, entry: Entry, like: np.ndarray | None = None) -> Fit:
        """The fit with this phase added, its peaks shaped as by the parameters `like`, if any."""
        theta = np.concatenate([fit.shared, entry.priors[k.SHARED :, 0]])
        theta[k.AMOUNT] = max(1.2 * self.height * self.width, 1e-9)
        theta[k.BROADENING] = np.log(self.width) - theta[k.INSTRUMENT_WIDTH]
        if like is not None:
            shape = [*range(k.SHARED), k.BROADENING, k.BROADENING + 1, k.OWN_ETA]
            theta[shape] = like[shape]
        if not fit.entries:
            theta[k.DISPLACEMENT : k.AXIAL] = self.shift, 0
        theta[k.EXPANSION : k.TEXTURE] = 0
        theta[k.EXPANSION : k.EXPANSION + len(entry.basis)] = entry.basis @ self.strain
        return fit.with_phase(entry, theta)


class Candidates:
    """Scans the library for one pattern, and remembers which phases ever looked likely."""

    def __init__(self, catalogue: Catalogue, expected: Expectation, shortlist: Shortlist) -> None:
        self._catalogue = catalogue
        self._expected = expected
        self._shortlist = shortlist
        self.likely: set[int] = set()
        """Library indices."""

    def followed(self, fit: Fit) -> list[PhaseCandidate]:
        """From the phases that the series has followed to this frame, those that are firm here."""
        missing = {*self._expected.followed} - {*fit.phases}
        found = self.of(fit, missing, observed_peaks(fit)) if missing else []
        return [candidate for candidate in found if candidate.odds > 2 * T.firm]

    def additions(self, fit: Fit) -> list[PhaseCandidate]:
        """From the whole library, with second cells of the phases that are in the fit."""
        observed = observed_peaks(fit)
        expected, present = self._expected, {*fit.phases}
        taken = {phase.number for phase in present if not phase.twin}
        personal = {phase for phase in expected.seen if phase.twin or phase.number not in taken}
        personal |= {phase._replace(twin=True) for phase in present}
        personal |= {Phase(index) for index in expected.limits if index not in taken}
        personal -= present
        pool = np.setdiff1d(self.pool(fit), [*taken, *expected.limits])
        found = self.among(fit, pool, observed) + self.of(fit, personal, observed)
        self.likely |= {candidate.phase.number for candidate in found}
        # In a crowd the scan may miss even a phase whose cell is known.
        missed = expected.named.keys() - present - {candidate.phase for candidate in found}
        found += [self.blind(fit, e) for p in sorted(missed) if (e := self._catalogue.get(p))]
        return sorted(found, key=lambda candidate: -candidate.odds)

    def far_additions(self, fit: Fit) -> list[PhaseCandidate]:
        """From a slow look at the likeliest phases, for far cells of low symmetry in a crowd."""
        observed = observed_peaks(fit)[:1]
        priors = self._expected.log_priors(fit.entries)
        pool = np.setdiff1d(self.pool(fit, _DEEP_POOL), [phase.number for phase in fit.phases])
        matches = self._scan_pool(fit, pool, observed, _DEEP_CHAINS)
        found = _listed([Phase(int(i)) for i in pool], matches, priors[pool])
        self.likely |= {candidate.phase.number for candidate in found}
        return found

    def among(
        self, fit: Fit, pool: np.ndarray, observed: list[Observed], least: float = T.least_match
    ) -> list[PhaseCandidate]:
        """The best few of many library indices whose lines score the `least`, as first variants."""
        if not observed or not len(pool):
            return []
        chains = int(np.clip(_ALL_CHAINS / len(pool), 4, _CHAINS))
        if chains < _CHAINS:
            odds = self._scan_pool(fit, pool, observed, chains).score
            pool = pool[
                np.argsort(-odds - self._expected.log_priors(fit.entries)[pool])[:_SECOND_LOOK]
            ]
        matches = self._scan_pool(fit, pool, observed, _CHAINS)
        return _listed(
            [Phase(int(i)) for i in pool],
            matches,
            self._expected.log_priors(fit.entries)[pool],
            least,
        )

    def of(
        self, fit: Fit, phases: Iterable[Phase], observed: list[Observed], *, remember: bool = True
    ) -> list[PhaseCandidate]:
        """Particular phases, each with all that is expected of its cell."""
        entries = [entry for phase in sorted(phases) if (entry := self._catalogue.get(phase))]
        if not entries or not observed:
            return []
        expected = self._expected
        sticks = ScanSticks(*map(np.array, zip(*(e.sticks for e in entries), strict=True)))
        cells = np.array([expected.cells(entry, fit, remember=remember) for entry in entries])
        priors = np.array(
            [expected.log_prior(e.phase, fit.entries, remember=remember) for e in entries]
        )
        matches = self._scan(fit, observed, sticks, cells, priors, _CHAINS)
        return _listed([entry.phase for entry in entries], matches, priors)

    def blind(self, fit: Fit, entry: Entry) -> PhaseCandidate:
        """A phase as it was in the last frame, or else a trace of it with its likeliest cell."""
        if (theta := self._expected.named.get(entry.phase)) is not None:
            q, width, height = (float(values[0]) for values in entry.peaks.profile(theta))
            return PhaseCandidate(entry.phase, 0.0, q, height, width, entry.strain(theta), 0.0)
        cells = self._expected.cells(entry, fit)
        strain = cells[np.argmax(cells[:, _cells.WEIGHT]), _cells.MEAN]
        return PhaseCandidate(
            entry.phase, 0.0, entry.peaks.q[0], T.least_weight, fit.data.width, strain, 0.0
        )

    def usual(self, fit: Fit) -> set[int]:
        """The indices of the phases that ever looked likely, and of the few most expected."""
        offered = self._expected.offer.indices
        priors = self._expected.log_priors(fit.entries)[offered]
        return self.likely.union(offered[np.argsort(-priors)[:_USUAL]].tolist())

    def pool(self, fit: Fit, count: int = _POOL) -> np.ndarray:
        """The indices of the `count` likeliest phases, and as many that the network proposes."""
        offered = self._expected.offer.indices
        if len(offered) <= 2 * count:
            return offered
        priors = self._expected.log_priors(fit.entries)[offered]
        proposed = priors + self._shortlist(fit.data.q, fit.residual + fit.humps, offered)
        best = [np.argpartition(-scores, count)[:count] for scores in (priors, proposed)]
        return offered[np.union1d(*best)]

    def _scan_pool(
        self, fit: Fit, pool: np.ndarray, observed: list[Observed], chains: int
    ) -> Matches:
        library = self._catalogue.library
        sticks = ScanSticks(*(column[pool] for column in (*library.sticks, library.soft)))
        cells = self._expected.library_cells(pool)
        return self._scan(
            fit, observed, sticks, cells, self._expected.log_priors(fit.entries)[pool], chains
        )

    def _scan(
        self,
        fit: Fit,
        observed: list[Observed],
        sticks: ScanSticks,
        cells: np.ndarray,
        priors: np.ndarray,
        chains: int,
    ) -> Matches:
        # Peaks widen with Q, and a warm sample's B is about 1 Å² more than its file's.
        falloff = self._catalogue.optics.factor(_FALLOFF_Q) / (1 + _FALLOFF_Q / 10)
        return scan(
            observed,
            ScanSticks(*(np.asarray(column, np.float32) for column in sticks)),
            _cells.condensed(cells),
            -priors,
            falloff=falloff * np.exp(-(_FALLOFF_Q**2) / (8 * np.pi**2)),
            shift_sigma=fit.shared_priors[k.DISPLACEMENT, 1] / (5 if fit.entries else 1),
            chains=chains,
        )


def _listed(
    phases: Sequence[Phase], matches: Matches, priors: np.ndarray, least: float = T.least_match
) -> list[PhaseCandidate]:
    odds = matches.score + priors
    return [
        PhaseCandidate(
            phase=phases[i],
            odds=float(odds[i]),
            q=float(matches.q[i]),
            height=float(matches.height[i]),
            width=float(matches.width[i]),
            strain=matches.strain[i],
            shift=float(matches.shift[i]),
        )
        for i in np.argsort(-odds)[:_SECOND_LOOK].tolist()
        if matches.score[i] > least and odds[i] > T.worth_a_trial + least - T.least_match
    ]
