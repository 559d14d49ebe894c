"""A crystal's G(r) and its derivatives, summed over reflections and not over pairs of atoms.

    G(r) = scale γ(r / D) exp(-(Qdamp r)² / 2) Σ_h A_h(t(r)) sin(Q_h r), less the self term,
    A_h(t) = 4π |Σ_e f_e S_eh exp(-t U_e Q_h² / 2)|² / (N V Q_h ⟨f⟩²),
    t(r) = 1 - δ2 / r² + (Qbroad r)², and γ(x) = 1 - 3x/2 + x³/2 for a sphere.

That is the model of PDFfit2 (Farrow et al. 2007), but with form factors that depend on Q. The sum
is a Fourier transform, made for seven values of t and interpolated between them.
"""

from typing import cast

import numpy as np
from numba import njit
from scipy import fft

from ._lattice import PairLattice

R_STEP = 0.1
"""Å, between the points that are fitted."""
SCALE, INVERSE_SIZE, DAMPING, DELTA2, BROADENING, U = range(6)
"""A crystal's parameters: then a U for each further element, and its strains.

DAMPING and BROADENING are the squares of Qdamp and Qbroad.
"""

_LEVELS = 7  # t = 1/8, 1/4 … 8
_OVERSAMPLING = 4.6  # of the transform's period to the range of r, so that aliases stay under 0.5%


def curve_and_slopes(lattice: PairLattice, p: np.ndarray, r: np.ndarray, qmax: float) -> np.ndarray:
    """The derivative of G by each parameter, on multiples of `R_STEP`. G is scale × the first."""
    size = cast(int, fft.next_fast_len(int(_OVERSAMPLING * r[-1] / R_STEP), real=True))
    step = 2 * np.pi / (size * R_STEP)
    strain_at = U + len(lattice.symbols)
    count = int(qmax / step + 0.5) + 1
    lines = _spread(
        lattice.q,
        lattice.shifts,
        lattice.amplitudes,
        lattice.self_terms(step, count),
        p[U:strain_at],
        p[strain_at:],
        step,
    )
    waves = np.asarray(fft.rfft(lines.reshape(count, -1).T, size))
    return _assemble(waves.reshape(_LEVELS, lines.shape[2], -1), p, r, step, strain_at)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _spread(
    q: np.ndarray,
    shifts: np.ndarray,
    amplitudes: np.ndarray,
    self_terms: np.ndarray,
    u: np.ndarray,
    strain: np.ndarray,
    step: float,
) -> np.ndarray:
    """The lines on an even grid, as cubic B-splines: by point, level of t, and row.

    The rows are the heights, their derivatives by each U, and the heights times each dQ/dstrain.
    """
    count = len(self_terms)
    kinds = len(u)
    rows = 1 + kinds + len(strain)
    lines = np.zeros((count, _LEVELS * rows), np.float32)
    values = np.empty(_LEVELS * rows, np.float32)
    damping = np.empty(kinds)
    moves = np.empty(len(strain))
    for h in range(len(q)):
        squared = q[h] * q[h]
        for s in range(len(strain)):
            squared += shifts[h, s] * strain[s]
        x = np.sqrt(max(squared, 0.0)) / step
        first = int(x) - 1
        if first < 0 or first >= count:
            continue
        for s in range(len(strain)):
            moves[s] = shifts[h, s] / (2 * x * step)
        for e in range(kinds):
            damping[e] = np.exp(-u[e] * squared / 16)
        for level in range(_LEVELS):
            at = level * rows
            total = 0j
            for e in range(kinds):
                total += amplitudes[h, e] * damping[e]
            height = total.real**2 + total.imag**2
            values[at] = height
            for e in range(kinds):
                own = total.real * amplitudes[h, e].real + total.imag * amplitudes[h, e].imag
                values[at + 1 + e] = -own * damping[e] * squared * (1 << level) / 8
                damping[e] = damping[e] ** 2 if damping[e] > 1e-3 else 0.0
            for s in range(len(strain)):
                values[at + 1 + kinds + s] = height * moves[s]
        a = x - first - 1
        b = 1 - a
        spline = (b**3 / 6, 2 / 3 - a * a + a**3 / 2, 2 / 3 - b * b + b**3 / 2, a**3 / 6)
        for j in range(min(4, count - first)):
            weight = np.float32(spline[j])
            for k in range(len(values)):
                lines[first + j, k] += weight * values[k]
    for i in range(count):
        squared = (i * step) ** 2
        for e in range(kinds):
            damping[e] = np.exp(-u[e] * squared / 16)
        for level in range(_LEVELS):
            for e in range(kinds):
                own = 0.0
                for other in range(kinds):
                    own += self_terms[i, e, other] * damping[e] * damping[other]
                lines[i, level * rows] -= own
                lines[i, level * rows + 1 + e] += own * squared * (1 << level) / 8
            for e in range(kinds):
                damping[e] = damping[e] ** 2 if damping[e] > 1e-3 else 0.0
    return lines.reshape(count, _LEVELS, rows)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _assemble(
    waves: np.ndarray, p: np.ndarray, r: np.ndarray, step: float, strain_at: int
) -> np.ndarray:
    """Interpolate each r's own t between the levels, and apply the envelopes."""
    out = np.zeros((len(p), len(r)))
    for i in range(len(r)):
        x = r[i] * p[INVERSE_SIZE]
        if x >= 1:
            break
        k = int(r[i] / R_STEP + 0.5)
        free = 1 - p[DELTA2] / r[i] ** 2 + p[BROADENING] * r[i] ** 2
        t = min(max(free, 0.125), 8.0)
        place = np.log2(t) + 3
        first = min(max(int(place) - 1, 0), _LEVELS - 4)
        a = place - first - 1
        weights = (
            -a * (a - 1) * (a - 2) / 6,
            (a + 1) * (a - 1) * (a - 2) / 2,
            -(a + 1) * a * (a - 2) / 2,
            (a + 1) * a * (a - 1) / 6,
        )
        slopes = (
            -(3 * a * a - 6 * a + 2) / 6,
            (3 * a * a - 4 * a - 1) / 2,
            -(3 * a * a - 2 * a - 2) / 2,
            (3 * a * a - 1) / 6,
        )
        half = r[i] * step / 2
        unspread = np.exp(-0.5 * p[DAMPING] * r[i] ** 2) * (half / np.sin(half)) ** 4
        envelope = unspread * (1 - 1.5 * x + 0.5 * x**3)
        full = p[SCALE] * envelope
        bulk = by_t = 0.0
        for j in range(4):
            level = first + j
            bulk -= weights[j] * waves[level, 0, k].imag
            by_t -= slopes[j] * waves[level, 0, k].imag
            for n in range(U, strain_at):
                out[n, i] -= full * weights[j] * waves[level, n - U + 1, k].imag
            for n in range(strain_at, len(p)):
                out[n, i] += full * weights[j] * waves[level, n - U + 1, k].real * r[i]
        by_t *= full / (t * np.log(2)) if t == free else 0.0
        out[SCALE, i] = envelope * bulk
        out[INVERSE_SIZE, i] = p[SCALE] * unspread * bulk * 1.5 * r[i] * (x * x - 1)
        out[DAMPING, i] = -0.5 * r[i] ** 2 * full * bulk
        out[DELTA2, i] = -by_t / r[i] ** 2
        out[BROADENING, i] = by_t * r[i] ** 2
    return out
