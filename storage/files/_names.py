"""What file names say: the kind of data, their order, the temperature, and which are darks."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...analysis import InputError
from ._headers import ZERO_CELSIUS, plausible_temperature

# Where a folder has a scan in several forms, the earliest here is taken.
_SUFFIXES = {
    "frames": ".tif .tiff .cbf .edf .h5 .hdf5 .hdf .nxs .mar3450 .mar2300 .mccd .img .sfrm .npy",
    "patterns": ".xye .qye .xy .chi .iq .xrdml .ras .rasx .uxd .fxye .gsas .gsa .xra .asc",
    "G(r)": ".gr",
    "tables": ".csv .tsv .txt .dat .raw .brml",  # The last two are seldom text.
}

_NOT_DATA = re.compile(r"^\.|(readme|licen[cs]e|notes|description).*\.(txt|csv|tsv|dat)$")
_AMOUNT = r"(?P<amount>\d+(?:[.,p]\d+)?)"
_UNIT = r"[ _]?(?:(?:deg|°|o)[ _]?)?(?P<unit>[CK])(?![A-Za-z0-9])"
# A hyphen is a minus sign only where it does not separate two words; Fe3C is no temperature.
_TEMPERATURE = re.compile(
    rf"(?:^|[\s_(-])(?:(?:[Tt]emp|T)=?)?(?P<minus>(?<![A-SU-Za-oq-z0-9])-|m|minus|neg)?{_AMOUNT}{_UNIT}"
)
# calcined_800C and 900C_12h say how a sample was made, not how it was measured.
_TREATED = re.compile(
    r"(?i)calcin|anneal|sinter|quench|fired|dried|baked|synth|treat|after|ex.?situ"
    r"|(?<![a-z])rt(?![a-z])|\d ?(?:h|hrs?|hours?|d|days?)(?![a-z])"
)
_FASTEST_CHARGE = 20
"""Up to this, 5C may as well be the rate at which a battery was cycled."""
_DARK = re.compile(r"(?<![a-z])(?<!no[_ -])darks?(?:frame|field)?(?![a-z]|[_ -](?:sub|cor|rem))")
_MASK = re.compile(r"(?<![a-z])(?:mask|flat|flatfield)(?![a-z])")


def data_files(paths: Iterable[Path], *kinds: str) -> list[Path]:
    """The paths, with each folder replaced by the scans in it, in natural order.

    Of "frames", "patterns", "G(r)" and "tables", the first of `kinds` that it has is taken.
    """
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        inside = [file for file in path.iterdir() if file.is_file()]
        scans = next(filter(None, (scans_of_kind(kind, inside) for kind in kinds)), None)
        if not scans:
            raise InputError(f"{path} holds no {kinds[0]}; name the files, or their folder")
        found += [scan for scan in scans if kinds[0] != "frames" or not is_dark(scan)] or scans
    return found


def scans_of_kind(kind: str, paths: Iterable[Path]) -> list[Path]:
    """One file for each scan, in natural order. Exports keep a scan in several forms."""
    named: dict[Path, Path] = {}
    for path in files_of_kind(kind, paths):
        named.setdefault(path.with_suffix(""), path)
    if kind == "frames":
        # An Eiger's master file links to the data files beside it.
        parts = tuple(stem.name[:-6] + "data_" for stem in named if stem.name.endswith("_master"))
        named = {
            stem: path
            for stem, path in named.items()
            if not (stem.name.startswith(parts) or _MASK.search(stem.name.lower()))
        }
    return natural_order(list(named.values()))


def files_of_kind(kind: str, paths: Iterable[Path]) -> list[Path]:
    """Those with a suffix of this kind, best suffix first, less hidden files and notes."""
    rank = {suffix: at for at, suffix in enumerate(_SUFFIXES[kind].split())}
    found = (p for p in paths if p.suffix.lower() in rank and not _NOT_DATA.search(p.name.lower()))
    return sorted(found, key=lambda path: rank[path.suffix.lower()])


def natural_order(paths: Sequence[Path]) -> list[Path]:
    """Sorted as a person would, with scan_2 before scan_10."""

    def key(path: Path) -> list[object]:
        parts = re.split(r"(\d+)", str(path.with_suffix("")).casefold())
        return [int(part) if number % 2 else part for number, part in enumerate(parts)]

    return sorted(paths, key=lambda path: (key(path), path))


def named_temperatures(paths: Sequence[Path]) -> tuple[list[float], str] | None:
    """Each name's temperature (NaN where it has none) and the unit, or None if most have none."""
    matches = [[None, *_TEMPERATURE.finditer(path.stem)][-1] for path in paths]
    units = {match["unit"] for match in matches if match}
    if 2 * sum(match is not None for match in matches) <= len(paths):
        return None
    zero = ZERO_CELSIUS if "K" in units else 0.0
    values = [_degrees(match, zero) if match else float("nan") for match in matches]
    return values, "K" if "K" in units else "°C"


def named_temperature(path: Path) -> float | None:
    """Kelvin, if the name gives one temperature that can only be that of the measurement."""
    matches = list(_TEMPERATURE.finditer(path.stem))
    if len(matches) != 1 or _TREATED.search(path.stem):
        return None
    (match,) = matches
    bare = re.fullmatch(r"[\s_(-]?[\d.,p]+[ _]?C", match[0]) and not match["minus"]
    if bare and _degrees(match, 0.0) <= _FASTEST_CHARGE:
        return None
    return plausible_temperature(_degrees(match, ZERO_CELSIUS))


def _degrees(match: re.Match[str], zero_celsius: float) -> float:
    amount = float(re.sub("[,p]", ".", match["amount"]))
    if match["unit"] == "K":
        return amount
    return zero_celsius + (-amount if match["minus"] else amount)


def is_dark(path: Path) -> bool:
    """As in Ni_dark_frame, but not Ni_dark_subtracted."""
    return bool(_DARK.search(path.stem.lower()))
