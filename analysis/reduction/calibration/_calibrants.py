"""A calibrant's spacings, and its frame as plain counts."""

from collections.abc import Sequence

import numpy as np

from ..._errors import InputError
from .._pixels import MAX_MASKED, as_image, valid_range

Calibrant = str | Sequence[float]
"""A name that pyFAI knows, or d-spacings in Å."""

COMMON_CALIBRANTS = ("Ni", "CeO2", "LaB6", "Si", "Cr2O3", "alpha_Al2O3", "Au")


def name_of(calibrant: Calibrant) -> str:
    """What to call it in a message."""
    return calibrant if isinstance(calibrant, str) else "the calibrant"


def spacings_of(calibrant: Calibrant) -> np.ndarray:
    """Return the d-spacings in Å, longest first."""
    from pyFAI.calibrant import CALIBRANT_FACTORY

    if isinstance(calibrant, str):
        known = {name.lower(): name for name in CALIBRANT_FACTORY.keys()}  # noqa: SIM118
        known["al2o3"] = "alpha_Al2O3"
        name = known.get(calibrant.lower().removesuffix(".d"))
        if name is None:
            examples = ", ".join(COMMON_CALIBRANTS)
            raise InputError(f"pyFAI knows no calibrant {calibrant!r}; use one such as {examples}")
        calibrant = CALIBRANT_FACTORY(name).dspacing
    spacings = np.unique(np.array(calibrant, float))[::-1]
    if spacings.size < 2 or not (spacings > 0).all():
        raise InputError("the calibrant needs at least two d-spacings; give them in Å")
    return spacings


def all_spacings_of(calibrant: Calibrant) -> np.ndarray:
    """The same, but far enough out for refining. pyFAI lists only five of nickel's."""
    spacings = spacings_of(calibrant)
    if name_of(calibrant).lower().removesuffix(".d") != "ni":
        return spacings
    indices = np.indices((12, 12, 12)).reshape(3, -1)
    squares = np.unique((indices**2).sum(axis=0)[np.ptp(indices % 2, axis=0) == 0])
    return spacings[0] * np.sqrt(3 / squares[(squares > 0) & (squares < 12**2)])


def usable_counts(
    frame: np.ndarray, mask: np.ndarray | None, dark: np.ndarray | None
) -> np.ndarray:
    """Return the frame less its dark, with NaN for bad pixels and where the mask is non-zero."""
    rows, columns = np.atleast_2d(frame).shape[-2:]
    counts = _counts(frame, (rows, columns), "frame")
    if dark is not None:
        counts -= _counts(dark, (rows, columns), "dark")
    if mask is not None:
        masked = as_image(mask, (rows, columns), "mask") != 0
        if masked.mean() > MAX_MASKED:
            raise InputError(
                f"the mask hides {masked.mean():.0%} of the frame, so it is probably inverted; "
                "non-zero must mean masked, or set mask_nonzero to 'kept'"
            )
        counts[masked] = np.nan
    return counts


def _counts(image: np.ndarray, shape: tuple[int, int], what: str) -> np.ndarray:
    image = as_image(image, shape, what)
    low, high = valid_range(image, None)
    return np.where((image >= low) & (image < high), image, np.nan)
