"""The Crystallography Open Database's REST interface (wiki.crystallography.net/RESTful_API)."""

import re
from collections.abc import Sequence

from ._service import Refused, Service

URL = "https://www.crystallography.net/cod"
CREDITS = "Crystallography Open Database (Gražulis et al., J. Appl. Cryst. 42, 726, 2009), CC0."


def entries_with(service: Service, elements: Sequence[str]) -> list[str]:
    """The numbers of the entries that hold just these elements.

    The search has no pages. It leaves out duplicates, retractions and calculations unless asked.
    """
    query: dict[str, str | int] = {f"el{n}": symbol for n, symbol in enumerate(elements, 1)}
    query |= {"strictmin": len(elements), "strictmax": len(elements), "format": "lst"}
    lines = service.get("result", query).decode(errors="replace").splitlines()
    numbers = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    if not all(re.fullmatch("[0-9]{7,8}", number) for number in numbers):
        raise service.fault("its search gave a page in place of a list of entries")
    return numbers


def cif_of(service: Service, number: str) -> bytes | None:
    """None for an entry that is withdrawn or on hold."""
    try:
        data = service.get(f"{number}.cif")
    except Refused as refusal:
        if refusal.status in (404, 410):
            return None
        raise
    if not re.search(rb"^data_", data, re.MULTILINE):
        raise service.fault(f"it gave a page in place of entry {number}")
    return data
