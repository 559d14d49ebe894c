"""The resolution, from a fit of all a calibrant's lines at once with free heights."""

import numpy as np
from scipy import ndimage, optimize, signal

from ..._data import Pattern
from ..._errors import InputError
from .._resolution import Resolution
from ._calibrants import Calibrant, all_spacings_of, name_of

MOST_LINES = 40
REACH = 10.0
"""Widths on each side of a line that are fitted, and the least between the background's knots."""
MOST_SHIFT = 0.01
"""The share by which the lines may be off their places."""
MOST_MISFIT = 0.25
"""Of the peaks' signal. More, and the pattern is not this calibrant's."""
LEAST_SIGNIFICANCE = 10.0
"""Standard uncertainties that a line's area must reach to vouch for the width at its Q."""
FIRST_LINES = 5
"""Most of so many must be seen, since another crystal may share some later ones."""
_KNOTS = 12


def measure_resolution(pattern: Pattern, calibrant: Calibrant) -> Resolution:
    """Return the peak shape against Q, which includes the pattern's binning.

    The logarithm of the width is a parabola in Q, and the Lorentzian share a straight line.

    Parameters
    ----------
    pattern
        Of the calibrant alone. A tube's Kα2 is fitted as a second line, not as width.
    calibrant
        A name that pyFAI knows, or d-spacings in Å.
    """
    known = np.isfinite(pattern.intensity)
    q = pattern.q[known]
    y = pattern.intensity[known]
    lines = 2 * np.pi / all_spacings_of(calibrant)
    lines = lines[(lines > q[0]) & (lines < q[-1])]
    name = name_of(calibrant)
    if lines.size < 2 or q.size < 50:
        raise InputError(f"the pattern holds under two lines of {name}; check its axis and range")
    fit = _LineFit(q, y, lines, pattern)
    start = np.zeros(7)
    start[3] = 0.3
    found = optimize.least_squares(fit.residual, start, x_scale="jac", max_nfev=40, ftol=1e-5).x
    sure, misfit = fit.judge(found)
    first_seen = np.isin(fit.lines[:FIRST_LINES], sure).mean()
    if sure.size < 2 or first_seen < 0.75 or misfit > MOST_MISFIT:
        raise InputError(
            f"the pattern's peaks are not those of {name}; check the calibrant and the wavelength"
        )
    knots = np.linspace(sure[0], sure[-1], _KNOTS)
    widths, shares = fit.shape(found, knots)
    return Resolution(
        q=tuple(knots.round(5).tolist()),
        widths=tuple(widths.round(7).tolist()),
        lorentzian_shares=tuple(shares.round(4).tolist()),
        wavelength=pattern.wavelength,
        calibrant=calibrant if isinstance(calibrant, str) else "",
    )


class _LineFit:
    """Three parameters are for the width, two for η and two for a shift. All else is linear."""

    def __init__(self, q: np.ndarray, y: np.ndarray, lines: np.ndarray, pattern: Pattern) -> None:
        self._copies = [(1.0, 1.0)]
        if pattern.doublet and pattern.wavelength:
            self._copies.append((pattern.doublet[0] / pattern.wavelength, pattern.doublet[1]))
        self._width, stretch = _rough_peaks(q, y, lines[:MOST_LINES])
        lines = lines * stretch
        end = (lines[MOST_LINES - 1] + lines[MOST_LINES]) / 2 if lines.size > MOST_LINES else q[-1]
        self.lines = lines[:MOST_LINES]
        reach = REACH * self._width + self.lines * (self._copies[-1][0] - 1)
        near = (np.abs(q[:, None] - self.lines) < reach).any(axis=1) & (q <= end)
        self._q = q[near]
        self._y = y[near]
        self._weights = (np.abs(self._y) + np.median(np.abs(self._y)) + 1e-30) ** -0.5
        knots = [self._q[0]]
        for between in (self.lines[1:] + self.lines[:-1]) / 2:
            if min(between - knots[-1], self._q[-1] - between) > REACH * self._width:
                knots.append(between)
        knots.append(self._q[-1])
        self._hats = np.stack([np.interp(self._q, knots, hat) for hat in np.eye(len(knots))], 1)

    def shape(self, parameters: np.ndarray, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The widths and Lorentzian shares at `q`."""
        t = self._scaled(q)
        growth = parameters[0] + parameters[1] * t + parameters[2] * t**2
        shares = np.clip(parameters[3] + parameters[4] * t, 0, 1)
        return self._width * np.exp(np.clip(growth, -3, 3)), shares

    def residual(self, parameters: np.ndarray) -> np.ndarray:
        terms, amounts = self._solve(parameters)
        misses = self._y * self._weights - terms @ amounts
        # What few lines leave undecided, such as the parabola's bend, stays near 0.
        return np.append(misses, misses.std() * parameters[[1, 2, 4]])

    def judge(self, parameters: np.ndarray) -> tuple[np.ndarray, float]:
        """The lines that are surely there, and the share of the peaks' signal left unexplained."""
        terms, amounts = self._solve(parameters)
        count = self.lines.size
        misses = self._y * self._weights - terms @ amounts
        noise = 1.4826 * np.median(np.abs(misses))
        errors = noise * np.sqrt(np.abs(np.diag(np.linalg.pinv(terms.T @ terms))))
        sure = self.lines[amounts[:count] > LEAST_SIGNIFICANCE * errors[:count]]
        peaks = terms[:, :count] @ amounts[:count]
        excess = max(misses @ misses - misses.size * noise**2, 0.0)
        return sure, float(np.sqrt(excess / max(peaks @ peaks, 1e-300)))

    def _scaled(self, q: np.ndarray) -> np.ndarray:
        return 2 * (q - self.lines[0]) / np.ptp(self.lines) - 1

    def _solve(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        widths, shares = self.shape(parameters, self.lines)
        shifts = self._width * (parameters[5] + parameters[6] * self._scaled(self.lines))
        peaks = np.zeros((self._q.size, self.lines.size))
        for stretch, height in self._copies:
            squares = (2 * (self._q[:, None] - (self.lines + shifts) * stretch) / widths) ** 2
            gaussian = np.sqrt(np.pi * np.log(2)) * np.exp2(-np.minimum(squares, 100))
            peaks += height * (shares / (1 + squares) + (1 - shares) * gaussian)
        terms = np.hstack([peaks, self._hats]) * self._weights[:, None]
        normal = terms.T @ terms, terms.T @ (self._y * self._weights)
        return terms, np.linalg.lstsq(*normal, rcond=1e-12)[0]


def _rough_peaks(q: np.ndarray, y: np.ndarray, lines: np.ndarray) -> tuple[float, float]:
    """The width of the most prominent peak, and the factor that best puts the lines on peaks."""
    tops, about = signal.find_peaks(y * (q > 0.9 * lines[0]), prominence=0, width=0)
    if not tops.size:
        raise InputError("the pattern has no peaks; check the sample and the shutter")
    top = about["prominences"].argmax()
    ends = np.interp([about["left_ips"][top], about["right_ips"][top]], np.arange(q.size), q)
    points = max(round(about["widths"][top]), 1)
    contrast = np.sqrt(y - ndimage.grey_opening(y, 6 * points + 1))
    stretches = 1 + np.linspace(-MOST_SHIFT, MOST_SHIFT, 2001)
    scores = np.interp(stretches[:, None] * lines[:10], q, contrast).sum(axis=1)
    return float(ends[1] - ends[0]), float(stretches[scores.argmax()])
