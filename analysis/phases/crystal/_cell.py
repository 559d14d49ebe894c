"""From the asymmetric unit to every atom of the cell."""

from typing import NamedTuple

import numpy as np
from numba import njit

from ._elements import ANIONS, NUMBERS, RADII, atomic_numbers
from ._groups import group_of
from ._structure import Sites

MAX_ATOMS = 5_000
SAME_SITE = 0.06
"""Å: coordinates are often rounded to three places."""
_TOO_CLOSE = 0.6  # Å: nearer than any bond, so images of a split site
_PARENT_TOLERANCE = 0.45  # Å
_IS_ANION = np.isin(np.arange(len(RADII)), [NUMBERS[symbol] for symbol in ANIONS])


class Atoms(NamedTuple):
    """A cell's atoms."""

    site: np.ndarray
    """Each one's row of the asymmetric unit."""
    xyz: np.ndarray


def fill_cell(sites: Sites, axes: np.ndarray) -> Atoms:
    """Every distinct image of each site, site by site."""
    operations = group_of(sites.symmetry).operations
    site, xyz = _images(operations, sites.xyz, axes.T @ axes, MAX_ATOMS)
    if len(site) > MAX_ATOMS:
        raise ValueError(f"its cell holds more than {MAX_ATOMS:,} atoms")
    return Atoms(site, xyz.round(6))


def tidy_sites(sites: Sites, axes: np.ndarray) -> Sites:
    """Move sites onto the special positions that they round, drop repeats, overfill nothing."""
    operations = group_of(sites.symmetry).operations
    numbers = atomic_numbers(sites.elements)
    xyz, occupancy = _tidied(operations, sites.xyz, numbers, sites.occupancy, axes.T @ axes)
    kept = occupancy > 0
    return Sites(
        labels=sites.labels[kept],
        elements=sites.elements[kept],
        xyz=xyz[kept].round(7),
        occupancy=occupancy[kept].round(6),
        b=sites.b[kept],
        symmetry=sites.symmetry,
    )


def overlapping_share(sites: Sites, atoms: Atoms, axes: np.ndarray, nearness: float) -> float:
    """The share of the electrons in atoms nearer than this fraction of their covalent radii."""
    numbers = atomic_numbers(sites.elements)[atoms.site]
    occupancy = sites.occupancy[atoms.site]
    reach = np.where(numbers > 1, nearness * RADII[numbers], 0)
    overlaps = _overlaps(atoms.site, atoms.xyz, reach, occupancy, axes.T @ axes)
    return float(np.average(overlaps, weights=numbers * occupancy))


def centrings(axes: np.ndarray, xyz: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The translations within the cell that take each atom to one of its kind, shape (n, 3)."""
    return _translations(xyz, kinds.astype(np.int64), axes.T @ axes, 0.02)


def parent_translations(axes: np.ndarray, numbers: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """The lattice translations that there would be if all cations were alike, shape (n, 3).

    Li2MnO3, for one, is rock salt with ordered cations. Such order is seldom perfect.
    """
    anion = _IS_ANION[numbers]
    if len(set(numbers[~anion].tolist())) < 2 or len(numbers) > 500:
        return np.zeros((1, 3))
    return _translations(xyz, anion.astype(np.int64), axes.T @ axes, _PARENT_TOLERANCE).round(4)


@njit(cache=True, nogil=True, inline="always")
def _squared(x: float, y: float, z: float, metric: np.ndarray) -> float:
    """The squared length of a short fractional vector's nearest image."""
    x, y, z = x - np.rint(x), y - np.rint(y), z - np.rint(z)
    cross = metric[0, 1] * x * y + metric[0, 2] * x * z + metric[1, 2] * y * z
    return metric[0, 0] * x * x + metric[1, 1] * y * y + metric[2, 2] * z * z + 2 * cross


@njit(cache=True, nogil=True)
def _apart(first: np.ndarray, i: int, second: np.ndarray, j: int, metric: np.ndarray) -> float:
    x, y, z = first[i, 0] - second[j, 0], first[i, 1] - second[j, 1], first[i, 2] - second[j, 2]
    return _squared(x, y, z, metric)


@njit(cache=True, nogil=True)
def _orbit(operations: np.ndarray, xyz: np.ndarray, site: int) -> np.ndarray:
    images = np.empty((len(operations), 3))
    for n in range(len(operations)):
        for i in range(3):
            images[n, i] = operations[n, i, 3]
            for j in range(3):
                images[n, i] += operations[n, i, j] * xyz[site, j]
    return images


@njit(cache=True, nogil=True)
def _images(
    operations: np.ndarray, xyz: np.ndarray, metric: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    room = min(len(xyz) * len(operations), most + len(operations))
    site_of, found = np.empty(room, np.int64), np.empty((room, 3))
    count = 0
    for site in range(len(xyz)):
        images, first = _orbit(operations, xyz, site), count
        for n in range(len(images)):
            for other in range(first, count):
                if _apart(images, n, found, other, metric) < 1e-6:
                    break
            else:
                for i in range(3):
                    found[count, i] = (images[n, i] + 1e-7) % 1 - 1e-7
                site_of[count] = site
                count += 1
        if count > most:
            break
    return site_of[:count], np.abs(found[:count])


@njit(cache=True, nogil=True)
def _tidied(
    operations: np.ndarray,
    xyz: np.ndarray,
    numbers: np.ndarray,
    occupancy: np.ndarray,
    metric: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    xyz, occupancy = xyz.copy(), occupancy.copy()
    position = np.arange(len(xyz))
    for site in range(len(xyz)):
        same = close = 0
        for _ in range(3):  # The mean of the images that nearly coincide may draw in more.
            images, shift = _orbit(operations, xyz, site), np.zeros(3)
            same = close = 0
            for n in range(len(images)):
                squared = _apart(images, n, xyz, site, metric)
                close += squared < _TOO_CLOSE**2
                if squared < SAME_SITE**2:
                    same += 1
                    for i in range(3):
                        step = images[n, i] - xyz[site, i]
                        shift[i] += step - np.rint(step)
            for i in range(3):
                xyz[site, i] += shift[i] / same
        occupancy[site] = min(occupancy[site], same / close)
        images = _orbit(operations, xyz, site)
        for other in range(site):
            for n in range(len(images)):
                if occupancy[other] > 0 and _apart(images, n, xyz, other, metric) < SAME_SITE**2:
                    position[site] = position[other]
                    # Two valences of one element share a site, but are not listed at two images.
                    image = n > 0 and abs(occupancy[site] - occupancy[other]) < 1e-4
                    overfull = occupancy[site] + occupancy[other] > 1.1
                    if numbers[site] == numbers[other] and (image or overfull):
                        occupancy[site] = 0
                    break
    totals = np.zeros(len(xyz))
    for site in range(len(xyz)):
        totals[position[site]] += occupancy[site]
    for site in range(len(xyz)):
        if totals[position[site]] > 1.1:
            occupancy[site] /= totals[position[site]]
    return xyz, occupancy


@njit(cache=True, nogil=True)
def _overlaps(
    site: np.ndarray, xyz: np.ndarray, reach: np.ndarray, occupancy: np.ndarray, metric: np.ndarray
) -> np.ndarray:
    found = np.zeros(len(xyz))
    for i in range(len(xyz)):
        if i and site[i] == site[i - 1]:
            found[i] = found[i - 1]
            continue
        for j in range(len(xyz)):
            present = i != j and occupancy[i] + occupancy[j] > 1.5 and reach[i] * reach[j] > 0
            if present and _apart(xyz, i, xyz, j, metric) < (reach[i] + reach[j]) ** 2:
                found[i] = 1
    return found


@njit(cache=True, nogil=True)
def _translations(
    xyz: np.ndarray, kinds: np.ndarray, metric: np.ndarray, tolerance: float
) -> np.ndarray:
    found = np.zeros((len(xyz), 3))
    for _ in range(6):
        count = 1
        for to in range(1, len(xyz)):
            if kinds[to] == kinds[0] and _maps(xyz, kinds, metric, tolerance, to, found, count):
                count += 1
        if _snap_to_group(found[:count]):
            return found[:count]
        tolerance *= 0.8
    return np.zeros((1, 3))


@njit(cache=True, nogil=True)
def _maps(
    xyz: np.ndarray,
    kinds: np.ndarray,
    metric: np.ndarray,
    tolerance: float,
    to: int,
    found: np.ndarray,
    count: int,
) -> bool:
    """Whether the step from atom 0 to another is a new translation. It goes to `found[count]`."""
    for axis in range(3):
        found[count, axis] = xyz[to, axis] - xyz[0, axis]
    for known in range(count):
        if _apart(found, count, found, known, metric) < (2 * tolerance) ** 2:
            return False
    moved, excess = np.empty((1, 3)), np.zeros(3)
    for i in range(len(xyz) - 1, -1, -1):
        for axis in range(3):
            moved[0, axis] = xyz[i, axis] + found[count, axis]
        for j in range(len(xyz)):
            if kinds[i] == kinds[j] and _apart(moved, 0, xyz, j, metric) < tolerance**2:
                for axis in range(3):
                    step = moved[0, axis] - xyz[j, axis]
                    excess[axis] += step - np.rint(step)
                break
        else:
            return False
    for axis in range(3):
        found[count, axis] -= excess[axis] / len(xyz)
    return True


@njit(cache=True, nogil=True)
def _snap_to_group(translations: np.ndarray) -> bool:
    """Round n translations to n-ths, as those of a group are, and say whether they form one."""
    n = len(translations)
    whole = np.empty((n, 3), np.int64)
    for i in range(n):
        for axis in range(3):
            whole[i, axis] = int(np.rint(translations[i, axis] * n)) % n
            translations[i, axis] = whole[i, axis] / n
    codes = set([(whole[i, 0] * n + whole[i, 1]) * n + whole[i, 2] for i in range(n)])  # noqa: C403
    for i in range(n):
        for j in range(i + 1):
            code = 0
            for axis in range(3):
                code = code * n + (whole[i, axis] + whole[j, axis]) % n
            if code not in codes:
                return False
    return len(codes) == n
