"""How strongly an atom scatters."""

from functools import lru_cache
from typing import Literal

import gemmi
import numpy as np

from ._errors import InputError

Probe = Literal["xray", "neutron", "electron"]

_HC = 12398.42  # eV Å
# Each table's fits hold up to these Q in Å⁻¹: sin θ / λ of 6 and of 2 Å⁻¹.
_TABLE_ENDS = {"xray": 24 * np.pi, "electron": 8 * np.pi}


def form_factor(symbol: str, q: np.ndarray, probe: Probe = "xray") -> np.ndarray:
    """An atom's scattering amplitude at Q (Å⁻¹): electrons, fm for neutrons, Å for electrons.

    For X-rays it is f0 of Waasmaier and Kirfel (1995), and `symbol` may be an ion such as Fe3+.
    The other probes take neutral atoms from the International Tables, volume C.
    """
    heights, widths = gaussians(symbol, probe)

    def fitted(q: np.ndarray | float) -> np.ndarray:
        return np.exp(-np.multiply.outer((q / (4 * np.pi)) ** 2, widths)) @ heights

    q = np.asarray(q, float)
    end = _TABLE_ENDS.get(probe, np.inf)
    if q.max(initial=0) <= end:
        return fitted(q)
    # Past their range some fits turn negative, so go on with the power law that they end in.
    power = np.log(fitted(end) / fitted(0.8 * end)) / np.log(1 / 0.8)
    return fitted(np.minimum(q, end)) * np.maximum(q / end, 1) ** power


@lru_cache(1024)
def gaussians(symbol: str, probe: Probe = "xray") -> tuple[np.ndarray, np.ndarray]:
    """The a and b (Å²) of f = Σ a exp(-b (Q / 4π)²). A constant term has b = 0."""
    missing = InputError(f"{symbol!r} has no {probe} form factor; check the composition.")
    if probe == "xray":
        from periodictable.cromermann import getCMformula

        if symbol[-1:] in ("+", "-") and not symbol[-2:-1].isdigit():
            symbol = f"{symbol[:-1]}1{symbol[-1]}"
        try:
            fit = getCMformula("H" if symbol == "D" else symbol)
        except KeyError:
            raise missing from None
        return np.append(fit.a, fit.c), np.append(fit.b, 0.0)
    element = gemmi.Element(symbol)
    table = element.neutron92 if probe == "neutron" else element.c4322
    if not element.atomic_number or table is None or not any(terms := table.get_coefs()):
        raise missing
    if probe == "neutron":
        return np.array(terms[:1]), np.zeros(1)
    return np.array(terms[:5]), np.array(terms[5:])


@lru_cache(1024)
def anomalous_terms(symbol: str, wavelength: float | None) -> tuple[float, float]:
    """f′ and f″ in electrons, after Cromer and Liberman. Zero without a wavelength (Å)."""
    number = gemmi.Element(symbol).atomic_number
    if wavelength and 3 <= number <= 92:
        return gemmi.cromer_liberman(number, _HC / wavelength)
    return 0.0, 0.0
