"""The diffraction forward model, its derivatives, and least squares over it.

A peak is a split pseudo-Voigt. Its log area, log width, Lorentzian share, shift, asymmetry and
strain are each linear in the parameters, through a design matrix with one row a parameter. So
the kernels know no physics beyond that: `_peaks` fills the matrix. They share one file because
numba's cache misses a change to a callee in another.
"""

import numpy as np
from numba import njit

AREA, WIDTH, ETA, SHIFT, SKEW, STRAIN, SCALE = range(7)

_kinds: list[int] = []


def _block(kind: int, count: int = 1) -> int:
    """Number the next parameters, and return the first."""
    _kinds.extend([kind] * count)
    return len(_kinds) - count


# Shared by all phases.
OVERALL_B = _block(AREA)
SLIT = _block(AREA)
KALPHA2 = _block(AREA)
KBETA = _block(AREA)
INSTRUMENT_WIDTH = _block(WIDTH, 3)  # a parabola in Q
INSTRUMENT_ETA = _block(ETA, 2)
DISPLACEMENT = _block(SHIFT, 2)
AXIAL = _block(SKEW, 2)
SHARED = len(_kinds)
# Each phase's own. Symmetry leaves some of a block unused.
AMOUNT = _block(SCALE)
B = _block(AREA)
MIXING = _block(AREA)  # of cations between sites
STACKING = _block(AREA)
FAULTS = _block(WIDTH)
BROADENING = _block(WIDTH, 2)
SHAPE = _block(WIDTH, 5)  # of the crystallites
OWN_ETA = _block(ETA)
EXPANSION = _block(STRAIN)
DISTORTION = _block(STRAIN, 5)
TEXTURE = _block(AREA, 14)
ATOMS = _block(AREA, 4)
KINDS, PARAMETERS = np.array(_kinds), len(_kinds)

_LARGEST_STEP = np.array([0.8, 0.5, 0.4, 0.01, 0.5, 0.004, 1e30])  # by kind
_FREEDOM = 6.0
_LN2 = np.float32(np.log(2))
_GAUSS = float(np.sqrt(np.log(2) / np.pi))
_f = np.float32
_kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
_inline = njit(inline="always", fastmath=True, error_model="numpy")


@_inline
def _shapes(x2: np.float32) -> tuple[np.float32, np.float32]:
    """Lorentzian and Gaussian of unit height. A series, good to 1e-4, lets the loop vectorise."""
    v = min(x2, _f(100)) * _f(_LN2 / 8)
    g = _f(1) / (_f(1) + v * (_f(1) + v * (_f(0.5) + v * _f(1 / 6))))
    g *= g
    g *= g
    return _f(1) / (_f(1) + x2), g * g


@_kernel
def _index_table(q: np.ndarray) -> np.ndarray:
    """For even steps along Q, the first point at or past each."""
    table = np.empty(2 * len(q) + 1, np.int64)
    step = (q[-1] - q[0]) / (len(table) - 2)
    i = 0
    for k in range(len(table)):
        while i < len(q) and q[i] < q[0] + k * step:
            i += 1
        table[k] = i
    return table


@_inline
def _window(q: np.ndarray, table: np.ndarray, centre: np.float32, reach: float) -> tuple[int, int]:
    last = len(table) - 1
    per_q = (last - 1) / (q[-1] - q[0])
    low = min(max((centre - reach - q[0]) * per_q, 0.0), last)
    high = min(max((centre + reach - q[0]) * per_q + 1, 0.0), last)
    return table[int(low)], table[int(high)]


@_kernel
def _add_phase(
    q: np.ndarray,
    table: np.ndarray,
    peaks: np.ndarray,
    first: int | np.int64,
    stop: int,
    theta: np.ndarray,
    blur: float,
    cut: float,
    curve: np.ndarray,
    rows: np.ndarray,
    jacobian: np.ndarray,
) -> None:
    """Add peaks `first` to `stop` to `curve`, and parameter k's derivative to row `rows[k]`.

    `peaks` is the design matrix followed by a row of Q and one of areas. Tails end where they
    fall below `cut`. `blur` × Q is added to each half width in quadrature.
    """
    sums = np.zeros((SCALE, stop - first), np.float32)
    for k in range(PARAMETERS):
        if theta[k] != 0 and k != AMOUNT:
            value, total, row = _f(theta[k]), sums[KINDS[k]], peaks[k, first:stop]
            for h in range(len(row)):
                total[h] += value * row[h]
    slopes = np.empty((SCALE, len(q) if len(rows) else 0), np.float32)
    for h in range(stop - first):
        q0 = peaks[PARAMETERS, first + h]
        stretch = np.sqrt(max(1 - 2 * sums[STRAIN, h], 0.5))
        centre = _f(q0 * stretch + sums[SHIFT, h])
        half = np.sqrt(0.25 * np.exp(_f(2) * sums[WIDTH, h]) + (blur * q0) ** 2)
        eta = min(max(sums[ETA, h], 0.0), 1.1)
        skew = min(max(sums[SKEW, h], -0.6), 0.6)
        height = theta[AMOUNT] * peaks[PARAMETERS + 1, first + h] * np.exp(sums[AREA, h]) / half
        lorentz, gauss = _f(height * eta / np.pi), _f(height * (1 - eta) * _GAUSS)
        left, right = _f(1 / (half * (1 + skew))), _f(1 / (half * (1 - skew)))
        reach = min(max(np.sqrt(lorentz / cut), 4.0), 150.0)
        low, high = _window(q, table, centre, reach * half)
        near, out = q[low:high], curve[low:high]
        for i in range(len(near)):
            d = near[i] - centre
            x = d * (left if d < 0 else right)
            lo, ga = _shapes(x * x)
            out[i] += lorentz * lo + gauss * ga
        # Peaks lost in the noise, and far tails, tell nothing of anything but the scale.
        if len(rows) == 0 or lorentz + gauss < 3 * cut:
            continue
        low, high = _window(q, table, centre, min(reach, 16.0) * half)
        near = q[low:high]
        by_area, by_width, by_eta = slopes[AREA], slopes[WIDTH], slopes[ETA]
        by_shift, by_skew = slopes[SHIFT], slopes[SKEW]
        mixing = _f(height if eta == sums[ETA, h] else 0)
        lean = _f(half if skew == sums[SKEW, h] else 0)
        for i in range(len(near)):
            d = near[i] - centre
            inverse = left if d < 0 else right
            x = d * inverse
            lo, ga = _shapes(x * x)
            value = lorentz * lo + gauss * ga
            fall = _f(2) * x * (lorentz * lo * lo + gauss * _LN2 * ga)
            by_area[i] = value
            by_width[i] = fall * x - value
            by_eta[i] = mixing * (lo * _f(1 / np.pi) - ga * _f(_GAUSS))
            by_shift[i] = fall * inverse
            by_skew[i] = -fall * abs(x) * inverse * lean
        start, count = np.uint64(low), np.uint64(high - low)
        for k in range(PARAMETERS):
            value, kind, target = peaks[k, first + h], KINDS[k], rows[k]
            if target < 0 or value == 0:
                continue
            if kind == STRAIN:
                value, kind = _f(-value * q0 / stretch), SHIFT
            for j in range(count):  # unsigned, so that the loop vectorises
                jacobian[target, start + j] += value * slopes[kind, j]


@_kernel
def render(
    q: np.ndarray, peaks: np.ndarray, thetas: np.ndarray, blur: float, precision: float
) -> np.ndarray:
    """One phase's curve for each row of parameters. Tails end at `precision` of a unit peak."""
    curves = np.zeros((len(thetas), len(q)), np.float32)
    table = _index_table(q)
    rows, jacobian = np.empty(0, np.int64), np.empty((0, 0), np.float32)
    for i in range(len(thetas)):
        theta = thetas[i]
        width = np.exp(theta[INSTRUMENT_WIDTH] + theta[BROADENING])
        cut = precision * theta[AMOUNT] / width + 1e-30
        first, stop = np.int64(0), peaks.shape[1]
        _add_phase(q, table, peaks, first, stop, theta, blur, cut, curves[i], rows, jacobian)
    return curves


@_inline
def _span(row: np.ndarray) -> tuple[int, int]:
    """The slice that leaves out the zeros at a row's ends."""
    low, high = 0, len(row)
    while low < high and row[low] == 0:
        low += 1
    while high > low and row[high - 1] == 0:
        high -= 1
    return low, high


@_kernel
def normal_equations(
    rows: np.ndarray, weight: np.ndarray, residual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """J W Jᵀ and J W r, skipping the zeros at each row's ends."""
    count, points = rows.shape
    matrix, gradient = np.empty((count, count)), np.empty(count)
    weighted = np.empty(points, np.float32)
    for a in range(count):
        low, high = _span(rows[a])
        mine, weights = rows[a, low:high], weight[low:high]
        for i in range(len(mine)):
            weighted[i] = mine[i] * weights[i]
        for b in range(a + 2):
            other = rows[b, low:high] if b <= a else residual[low:high]
            total = _f(0)
            for i in range(len(other)):
                total += weighted[i] * other[i]
            if b <= a:
                matrix[a, b] = matrix[b, a] = total
            else:
                gradient[a] = total
    return matrix, gradient


@_kernel
def solve(matrix: np.ndarray, sides: np.ndarray, damping: float) -> np.ndarray:
    """Solve for each row of `sides`, by Cholesky: LAPACK would wake its threads for this."""
    n = len(matrix)
    lower = np.zeros((n, n))
    for i in range(n):
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(j):
                total -= lower[i, k] * lower[j, k]
            if j < i:
                lower[i, j] = total / lower[j, j]
            else:
                least = 1e-6 * matrix[i, i] + 1e-20
                lower[i, i] = np.sqrt(max(total + damping * matrix[i, i], least))
    solutions = sides.copy()
    for x in solutions:
        for i in range(n):
            for k in range(i):
                x[i] -= lower[i, k] * x[k]
            x[i] /= lower[i, i]
        for i in range(n - 1, -1, -1):
            x[i] /= lower[i, i]
            for k in range(i):
                x[k] -= lower[i, k] * x[i]
    return solutions


@_inline
def _student(value: float, prior: np.ndarray) -> tuple[float, float]:
    """A prior's penalty in χ², and its stiffness there. Student's tails let odd samples be odd."""
    spread = prior[1 if value < prior[0] else 2]
    swell = 1 + ((value - prior[0]) / spread) ** 2 / _FREEDOM
    return _FREEDOM * np.log(swell), 1 / (swell * spread**2)


@_kernel
def penalty(values: np.ndarray, priors: np.ndarray) -> float:
    """The parameters' distance from their priors, in units of χ²."""
    total = 0.0
    for i in range(len(values)):
        if priors[i, 1] > 0:
            total += _student(values[i], priors[i])[0]
    return total


@_kernel
def least_squares(
    q: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    cut: float,
    peaks: np.ndarray,
    starts: np.ndarray,
    thetas: np.ndarray,
    rows: np.ndarray,
    priors: np.ndarray,
    linear: np.ndarray,
    coefficients: np.ndarray,
    ridge: np.ndarray,
    steps: int,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Levenberg-Marquardt over the phases' parameters and the coefficients of `linear` curves.

    `rows[p, k]` numbers the free parameters, or is -1. `priors[row]` is a mean and the spreads
    below and above it. `ridge` is each coefficient's inverse variance about 0. Returns parameters,
    coefficients, the phases' curves, the residual and the normal matrix. It stops once a step
    promises less than `tolerance` in χ².
    """
    free, phases, points = len(priors), len(thetas), len(q)
    table = _index_table(q)
    jacobian = np.empty((free + len(linear), points), np.float32)
    spans = np.zeros((len(linear), 2), np.int64)
    for a in range(len(linear)):
        for i in range(points):
            jacobian[free + a, i] = linear[a, i]
        spans[a, 0], spans[a, 1] = _span(linear[a])
    x, kinds = np.zeros(len(jacobian)), np.zeros(free, np.int64)
    for a in range(len(linear)):
        x[free + a] = coefficients[a]
    for p in range(phases):
        for k in range(PARAMETERS):
            if rows[p, k] >= 0:
                x[rows[p, k]], kinds[rows[p, k]] = thetas[p, k], KINDS[k]

    best, best_cost, damping, last = x.copy(), 1e300, 1e-4, False
    curves, residual = np.zeros((phases, points), np.float32), y.copy()
    matrix, gradient = np.zeros((len(x), len(x))), np.zeros(len(x))
    for step in range(steps + 1):
        tried, new_residual = thetas.copy(), y.copy()
        new_curves = np.zeros((phases, points), np.float32)
        if not last:
            jacobian[:free] = 0
        for p in range(phases):
            for k in range(PARAMETERS):
                if rows[p, k] >= 0:
                    tried[p, k] = x[rows[p, k]]
            wanted, curve = rows[p, : 0 if last else PARAMETERS], new_curves[p]
            first, stop = starts[p], starts[p + 1]
            _add_phase(q, table, peaks, first, stop, tried[p], 0.0, cut, curve, wanted, jacobian)
            per_amount, by_amount = _f(1 / tried[p, AMOUNT]), jacobian[rows[p, AMOUNT]]
            for i in range(points):
                new_residual[i] -= curve[i]
                by_amount[i] = curve[i] * per_amount
        cost = 0.0
        for a in range(len(linear)):
            value, low, high = _f(x[free + a]), spans[a, 0], spans[a, 1]
            part, basis = new_residual[low:high], linear[a, low:high]
            for i in range(len(part)):
                part[i] -= value * basis[i]
            cost += ridge[a] * value**2
        for i in range(points):
            cost += weight[i] * new_residual[i] ** 2
        stiffness = np.empty(free)
        for a in range(free):
            term, stiffness[a] = _student(x[a], priors[a])
            cost += term

        gained = best_cost - cost
        if gained > 0:
            best, best_cost, thetas, curves, residual = x, cost, tried, new_curves, new_residual
            damping /= 5
        else:
            damping = max(damping * 20, 0.02)
        if last:
            break
        if gained > 0:
            matrix, gradient = normal_equations(jacobian, weight, residual)
            for a in range(free):
                matrix[a, a] += stiffness[a]
                gradient[a] -= stiffness[a] * (best[a] - priors[a, 0])
            for a in range(len(linear)):
                matrix[free + a, free + a] += ridge[a]
                gradient[free + a] -= ridge[a] * best[free + a]
        move = solve(matrix, gradient.reshape(1, -1), damping)[0]
        promised, shrink = 0.0, 1.0
        for a in range(len(x)):
            promised += move[a] * gradient[a]
        for a in range(free):
            shrink = min(shrink, _LARGEST_STEP[kinds[a]] / (abs(move[a]) + 1e-30))
        x = best.copy()
        for a in range(len(x)):
            x[a] += shrink * move[a]
            if a < free and kinds[a] == SCALE:
                x[a] = max(x[a], 0.1 * best[a], 1e-12)
        last = step == steps - 1 or promised < tolerance or 0 < gained < 0.3 * tolerance
    return thetas, best[free:], curves, residual, matrix
