"""A phase that is known only by its cell and its indexed peaks."""

import numpy as np

from ._formula import parse_formula, plain_formula
from ._groups import group_of, settings_named, short_symbol
from ._structure import Structure, axes_of, check_cell
from ._symmetry import lattice_rotations

MAX_PEAKS = 5_000
_COPPER = 1.5406  # Å


def listed_structure(
    name: str,
    formula: str,
    cell: np.ndarray,
    rows: np.ndarray,
    *,
    symbol: str = "",
    source: str = "",
    wavelength: float = _COPPER,
) -> Structure:
    """`rows` are h, k, l and the intensity that a laboratory diffractometer gives at `wavelength`.

    Raises ValueError for a list that cannot be used.
    """
    check_cell(cell)
    amounts = parse_formula(formula)
    if not amounts:
        raise ValueError(f"it gives no chemical formula for {name}")
    rows = rows[np.isfinite(rows).all(axis=1) & rows[:, :3].any(axis=1) & (rows[:, 3] > 0)]
    if not 0 < len(rows) <= MAX_PEAKS or abs(rows[:, :3]).max() > 200:
        raise ValueError(f"it must list from 1 to {MAX_PEAKS:,} indexed peaks")
    axes = axes_of(cell)
    groups = (group_of(setting.hall) for setting in settings_named(symbol))
    group = next((group for group in groups if group.fits(axes)), None)
    tabled = group.tabled if group else None

    # The fit applies each instrument's own angular factors, so the card's are taken out.
    area = rows[:, 3] / _laboratory_factor(rows[:, :3], axes, wavelength)
    return Structure(
        name=name,
        formula=plain_formula(amounts),
        cell=cell,
        space_group=tabled.number if tabled else 0,
        rotations=group.laue if group else lattice_rotations(cell),
        parent_translations=np.zeros((1, 3)),
        elements=np.array([], str),
        xyz=np.zeros((0, 3)),
        occupancy=np.zeros(0),
        b=np.zeros(0),
        computed=False,
        setting=short_symbol(tabled) if tabled else "",
        source=source,
        listed=np.column_stack([rows[:, :3].round(), area / area.max()]),
    )


def card_intensities(structure: Structure) -> np.ndarray:
    """A list's intensities as a card for copper radiation has them, the strongest 100."""
    assert structure.listed is not None
    factor = _laboratory_factor(structure.listed[:, :3], structure.axes, _COPPER)
    return 100 * (values := structure.listed[:, 3] * factor) / values.max()


def _laboratory_factor(hkl: np.ndarray, axes: np.ndarray, wavelength: float) -> np.ndarray:
    """Polarisation, and the change from areas on a Q axis to areas on a 2θ axis."""
    sine = np.linalg.norm(hkl @ np.linalg.inv(axes), axis=1) * wavelength / 2
    sine2 = np.minimum(sine**2, 0.95)
    return (1 + (1 - 2 * sine2) ** 2) / np.sqrt(1 - sine2)
