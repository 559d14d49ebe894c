"""What is looked up for each element, for many atoms at once."""

from collections.abc import Iterable

import gemmi
import numpy as np

_ELEMENTS = [gemmi.Element(number) for number in range(99)]

SYMBOLS = np.array([element.name for element in _ELEMENTS])
"""By atomic number, up to californium, where the form factors end."""
NUMBERS = {element.name: element.atomic_number for element in _ELEMENTS[1:]}
WEIGHTS = np.array([element.weight for element in _ELEMENTS])
"""In daltons."""
RADII = np.array([element.covalent_r for element in _ELEMENTS])
"""Covalent, in Å."""
ANIONS = ("N", "O", "F", "S", "Cl", "Se", "Br", "Te", "I")


def atomic_numbers(symbols: np.ndarray | Iterable[str]) -> np.ndarray:
    """The atomic number of each symbol."""
    listed = symbols.tolist() if isinstance(symbols, np.ndarray) else symbols
    return np.array([NUMBERS[symbol] for symbol in listed], np.int64)
