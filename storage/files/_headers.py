"""What the free text above a table says about its axis, wavelength and temperature."""

import re
import unicodedata
from collections.abc import Sequence

from ...analysis import ANODES, InputError
from ._axes import Radiation, parse_wavelength

THETA = "[θ\ufffd]"
"""The letter, or what is left of it when a Japanese or Chinese Windows has saved it."""
ZERO_CELSIUS = 273.15
_TWO_THETA = rf"(?<![a-z\d])(2|two)[ _-]*(theta|{THETA}|th(?![a-z]))|(?<![a-z])tth(?![a-z])"
_PER_NM = r"nm\W*-1|/ *nm|inv[a-z]*[ ._]*n(m|ano)|q_?nm"
_PER_ANGSTROM = (
    r"(?<![a-z])(a|aa|å|ang[a-z]*|ångstr[a-zö]*)\W*-1|/ *(a|å|ang[a-z]*)\b"
    r"|inv[a-z]*[ ._]*(a|å)|\bq_?a\b"
)
_NUMBER = r"(\d+(?:[.,]\d*)?(?:e[+-]?\d+)?)"


def axis_of_label(label: str) -> str | None:
    """Return the unit that a column's label states; "q" if it says Q but not in what unit."""
    label = _plain(label[:200]).strip(" \t#!%'\",;")
    if re.match(rf"(pos\W*|x\W+)?({_TWO_THETA})", label) or re.fullmatch(
        r"angle(\W*deg[a-z]*\W*|\W*°\W*)?", label
    ):
        return "2th_rad" if re.search(r"(?<![a-z])rad", label) else "2th_deg"
    if re.match(r"q(_?(a|nm))?(?![a-z\d])", label):
        if re.search(_PER_NM, label):
            return "q_nm^-1"
        return "q_A^-1" if re.search(_PER_ANGSTROM, label) else "q"
    spacing = re.match(r"d(\W*spacing)?[\W_]+(nm|a|å|ang[a-z]*)\b(?!\W*-1)", label)
    if spacing:
        return "d_nm" if spacing[2] == "nm" else "d_A"
    return None


def q_unit(units: str | None) -> str:
    """Return "q_A^-1" or "q_nm^-1" for a data key's `units`. With none, Q is in Å⁻¹."""
    text = re.sub(r"[\s(){}\[\]$\\]|\*\*|\^|^q[_ ]", "", _plain(units or "Å-1"))
    lengths = {"q_A^-1": "aa?|å|ang|[aå]ngstr(o|oe|ö)ms?", "q_nm^-1": "nm|nanomet(er|re)s?"}
    for unit, length in lengths.items():
        if re.fullmatch(rf"(1?/|per_?|(inv|recip)[a-z]*[._]?)({length})|({length})-1", text):
            return unit
    raise InputError(f"Q is in {str(units)[:40]!r}, an unknown unit; send it in 1/angstrom or 1/nm")


def axis_of_header(header: Sequence[str]) -> str | None:
    """Return the axis from a line that begins with its label, or from a known setting."""
    for line in [line for line in header if line.strip()][:-4:-1]:
        if not re.search(r"[=:]", line) and (unit := axis_of_label(line.removeprefix("#L"))):
            return unit
    text = _plain("\n".join(header))
    space = re.search(r"^integrationspace *= *(qspace|twotheta)", text, re.MULTILINE)
    if space:
        return "q_A^-1" if space[1] == "qspace" else "2th_deg"
    if "first column represents q values (angstroms)" in text:  # scikit-beam, and so xpdtools
        return "q_A^-1"
    scanned = rf"(start|first column represents|scan ?type|scan ?axis)\W+(coupled )?({_TWO_THETA})"
    return "2th_deg" if re.search(scanned, text) else None


def radiation_of_header(header: Sequence[str]) -> Radiation | None:
    """Return the wavelength, or the anode, that the header states."""
    text = _plain("\n".join(header))
    if re.search(r"^dataformat *= *q", text, re.MULTILINE):
        return None  # PDFgetX3's front ends write a placeholder when the input is in Q
    anode = re.search(r"\b(?:anode(?: material)?|target)\W{1,9}([a-z]{2})\b", text)
    tube = parse_wavelength(anode[1]) if anode and anode[1].title() in ANODES else None
    stated = re.search(
        rf"(?:\bwavelength|\blambda|λ) ?(?:[(\[](\w+)[)\]])?[\"\t =:;,]+{_NUMBER} ?(nm|m|pm)?\b",
        text,
    )
    if not stated:
        return tube
    value = float(stated[2].replace(",", "."))
    scale = {"nm": 10, "pm": 0.01}.get(stated[1] or stated[3], 1e10 if value < 1e-6 else 1)
    try:
        radiation = parse_wavelength(value * scale)
    except InputError:
        return tube  # 0 or the like, for "not known"
    return tube if tube and abs(tube.wavelength / radiation.wavelength - 1) < 2e-3 else radiation


def temperature_of_header(header: Sequence[str]) -> float | None:
    """Return the sample's temperature in kelvin, if a line gives it with its unit."""
    unit = r"(?:deg(?:rees?)?[ _.]?|[°\ufffd] ?)?(kelvin|celsius|k|c)(?![a-z/])"
    stated = re.finditer(
        rf"(?m)^\W*(?:sample[ _]?)?t(?:emp(?:erature)?)?\.?[ _]*(?:[(\[/]? ?{unit}[)\]]?)?"
        rf"[\"\t =:;,]+([-+]?{_NUMBER})[\"\t ;,]*(?:{unit})?",
        _plain("\n".join(header)),
    )
    for line in stated:
        if name := line[1] or line[4]:
            kelvin = float(line[2].replace(",", ".")) + (ZERO_CELSIUS if name[0] == "c" else 0)
            return plausible_temperature(kelvin)
    return None


def plausible_temperature(kelvin: float) -> float | None:
    """None for what stands for "not known", such as 0 or 9999."""
    return kelvin if 0 < kelvin < 7000 else None


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-").lower()
