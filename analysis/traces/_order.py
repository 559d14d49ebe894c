"""The distance at which a G(r)'s order ends."""

import numpy as np

from .._data import PDF

_STEP = 0.1  # Å
_FIRST = 1.5  # Å
# Å⁻¹. Below lie the ripples of Qmin and the solvent; above, far from the origin, there is noise.
_Q = (2.0, 12.0)
_WIDTH = 25  # points, over which the power is averaged
_OVER_NOISE = 7.0  # of power
_MEDIAN_OF_SQUARES = 0.455  # of a standard normal variable
_LEAST = 0.01**2  # of the greatest power


def order_length(pdf: PDF) -> float:
    """Å, where the waves of G(r) sink into the noise, or below 1% of their greatest amplitude.

    It is the end of the data if they never do, and NaN if they never stand above the noise. For a
    sphere it is somewhat less than the diameter, and the more so the noisier the data.
    """
    from scipy import fft

    known = np.isfinite(pdf.g)
    r = np.arange(max(_FIRST, pdf.r[0]), min(pdf.r[-1], 1000.0), _STEP)
    if len(r) < 3 * _WIDTH or not known.any():
        return np.nan
    g = np.interp(r, pdf.r[known], pdf.g[known])
    q = np.pi / (_STEP * len(r)) * np.arange(len(r))
    # Soft edges, so that the filter adds no ripples of its own.
    passed = (
        np.sin(np.pi / 2 * np.minimum((q - _Q[0]) / 1.5 + 0.5, (_Q[1] - q) / 4 + 0.5).clip(0, 1))
        ** 2
    )
    waves = np.asarray(fft.idct(fft.dct(g, norm="ortho") * passed, norm="ortho"))
    power = np.convolve(waves**2, np.full(_WIDTH, 1 / _WIDTH), "valid")
    # Noise never falls as Q rises, while Bragg peaks do, and a median passes over them.
    far = np.asarray(fft.dct(g[-len(r) // 3 :], norm="ortho")) ** 2
    far_q = np.pi / (_STEP * len(far)) * np.arange(len(far))
    high = max((pdf.qmax or 0) - 0.5, _Q[1])
    blocks = np.array_split(far[(far_q > _Q[1] - 5) & (far_q < high)], 1 + int(high - _Q[1]) // 5)
    noise = min(map(np.median, blocks)) / _MEDIAN_OF_SQUARES * np.mean(passed**2)
    ordered = power > max(_OVER_NOISE * noise, _LEAST * power.max())
    if not ordered.any():
        return np.nan
    # Order has ended where it is absent for two widths; what comes after that is chance.
    places = np.flatnonzero(ordered)
    last = places[np.append(np.flatnonzero(np.diff(places) > 2 * _WIDTH), -1)[0]]
    return float(r[-1] if last == len(power) - 1 else r[last + _WIDTH // 4])
