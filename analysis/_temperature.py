"""Temperatures as beamlines report them."""

import math
import re
import unicodedata

_ZERO_CELSIUS = 273.15


def kelvin(value: float | None, unit: str) -> float | None:
    """A temperature in kelvin, or None unless its unit is a spelling of K or °C."""
    if value is None or not math.isfinite(value):
        return None
    plain = unicodedata.normalize("NFKC", unit).lower()
    scale = re.sub(r"^(degrees?|deg|o)", "", re.sub(r"[\s_.°˚̊]", "", plain))
    if scale in ("c", "celsius", "centigrade"):
        value += _ZERO_CELSIUS
    elif scale not in ("k", "kelvin"):
        return None
    # A controller that is switched off or disconnected reads 0, or a large negative number.
    return value if value > 0 else None
