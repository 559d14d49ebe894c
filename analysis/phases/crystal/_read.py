"""Files to structures."""

from pathlib import Path

from ._cards import CARDS, TABLES, parse_card
from ._cif import parse_cif, unusable
from ._structure import Structure

MAX_BYTES = 20_000_000


def read_cif(path: Path) -> list[Structure]:
    """The phases of a CIF or a list of peaks, named after the file and, if several, their own."""
    try:
        with path.open("rb") as file:
            return parse_structures(file.read(MAX_BYTES + 1), path.name)
    except OSError as error:
        raise unusable(path.name, error) from None


def parse_structures(data: bytes, filename: str) -> list[Structure]:
    """The same from a file's contents. Errors start with `filename`."""
    if len(data) > MAX_BYTES:
        raise unusable(filename, ValueError(f"it is larger than {MAX_BYTES // 10**6} MB"))
    parse = parse_card if filename.lower().endswith(CARDS + TABLES) else parse_cif
    return parse(data, filename)
