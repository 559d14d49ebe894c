"""The lever rule: a point's phases together have its composition."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from ._result import shares
from ._templates import UNMEASURED, FilmCrystal, Template

COMPOUND, ALLOY = 0.1, 0.5
"""The share of the atoms that a phase may hold beyond its formula: metals dissolve each other."""
SCATTERING, PEAK_LIST = 0.4, 2.0
"""The uncertainty of a phase's log amount over the whole film, from texture and its structure."""
LOCAL = 0.2
"""The same from point to point."""


@dataclass(frozen=True, eq=False)
class Balance:
    """What some phases are made of. A substrate's row is all zero."""

    atoms: np.ndarray
    """Phases × elements, in a formula unit."""
    molar_mass: np.ndarray
    tolerance: np.ndarray
    doubt: np.ndarray
    """Of each phase's log amount."""

    @classmethod
    def of(cls, templates: Sequence[Template], elements: Sequence[str]) -> Balance:
        """Without `elements`, all atoms count as of one kind but those seldom measured."""
        atoms = np.zeros((len(templates), len(elements) or 1))
        tolerance, doubt = np.full(len(templates), COMPOUND), np.full(len(templates), SCATTERING)
        molar_mass = np.zeros(len(templates))
        for row, each in enumerate(templates):
            if isinstance(each, FilmCrystal) and each.counted:
                molar_mass[row] = each.molar_mass
                heavy = sum(n for e, n in each.atoms.items() if e not in UNMEASURED)
                atoms[row] = each.count(elements) if elements else heavy or 1
                tolerance[row] = COMPOUND if UNMEASURED & set(each.atoms) else ALLOY
                doubt[row] = SCATTERING if each.structure.weighable else PEAK_LIST
        return cls(atoms, molar_mass, tolerance, doubt)

    def fractions(self, moles: np.ndarray) -> np.ndarray:
        """Return each phase's share of the atoms, for moles along the last axis."""
        return shares(moles * self.atoms.sum(axis=1))

    def excess(self, fractions: np.ndarray, composition: np.ndarray) -> np.ndarray:
        """Return the phases' composition less the point's, or zeros where there is no phase."""
        return fractions @ shares(self.atoms) - composition * fractions.sum(axis=-1, keepdims=True)

    def penalty(self, moles: np.ndarray, composition: np.ndarray) -> np.ndarray:
        """The cost of missing the composition. It grows slowly, since a glass may hold the rest."""
        fractions = self.fractions(moles)
        missed = np.abs(self.excess(fractions, composition)).sum(axis=-1) / 2
        allowed = np.maximum(fractions @ self.tolerance, COMPOUND)
        return 2 * np.log1p((missed / allowed) ** 2) + np.log(allowed / COMPOUND)

    def calibrate(self, moles: np.ndarray, composition: np.ndarray) -> np.ndarray:
        """Return the factor on each phase's moles that best meets all the compositions."""
        allowed = np.maximum(self.fractions(moles) @ self.tolerance, COMPOUND)[:, None]
        # Neighbours err alike, so the whole spread counts as some twenty points.
        weight = np.sqrt(min(1, 20 / len(moles))) * 2 / allowed

        def misses(logs: np.ndarray) -> np.ndarray:
            excess = self.excess(self.fractions(moles * np.exp(logs)), composition)
            return np.r_[(weight * excess).ravel(), logs / self.doubt]

        # As in `penalty`, the points where a phase was missed must not decide.
        return np.exp(least_squares(misses, np.zeros(moles.shape[1]), loss="cauchy").x)

    def reconcile(
        self, moles: np.ndarray, composition: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the moles that suit patterns and compositions, and their weight fractions' σ."""
        eye, logs = np.eye(moles.shape[1]), np.zeros_like(moles)
        known = np.zeros((len(moles), *eye.shape))
        for _ in range(0 if composition is None else 4):
            fractions = self.fractions(moles * np.exp(logs))
            excess = self.excess(fractions, np.asarray(composition))
            # A point that no amounts could balance must not bend them.
            error = np.hypot(0.3 * fractions @ self.tolerance, np.linalg.norm(excess, axis=1))
            error = error[:, None, None] + 1e-3
            slopes = _by_log(fractions) @ shares(self.atoms) / error
            known = slopes @ slopes.transpose(0, 2, 1)
            pull = slopes @ (excess[:, :, None] / error) + logs[:, :, None] / LOCAL**2
            logs -= np.linalg.solve(known + eye / LOCAL**2, pull)[:, :, 0]
        moles = moles * np.exp(logs)
        covariance = np.linalg.inv(known + eye / (LOCAL**2 + self.doubt**2))
        by_log = _by_log(shares(moles * self.molar_mass))
        return moles, np.sqrt(np.einsum("pij,pjk,pik->pi", by_log, covariance, by_log).clip(0))


def _by_log(fractions: np.ndarray) -> np.ndarray:
    """How each fraction changes with the logarithm of each amount."""
    return fractions[:, :, None] * (np.eye(fractions.shape[1]) - fractions[:, None])
