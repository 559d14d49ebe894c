"""A chemical system from the open databases, kept for use offline."""

from collections.abc import Collection, Iterable
from importlib.metadata import version
from itertools import combinations
from pathlib import Path

import httpx2 as httpx

from ...analysis import InputError, OnProgress, ignore_progress
from ...analysis.phases.crystal import NUMBERS
from ...analysis.phases.library import load_library
from . import _cod, _optimade
from ._build import Built, build_library, claim_folder
from ._service import Service

DOWNLOADS = ".downloads"
MAX_ELEMENTS = 8  # as many as COD's search takes
MAX_DOWNLOADS = 20_000
_ORGANIC = {"C", "H", "N", "O", "S", "P", "F", "Cl", "Br", "I", "B", "Si"}
_CREDITS = {"cod": _cod.CREDITS, "mp": _optimade.CREDITS}


def fetch_library(
    elements: Iterable[str],
    output: str | Path,
    *,
    extend: str | Path | None = None,
    databases: Collection[str] = ("cod", "mp"),
    cod_url: str | None = None,
    optimade_url: str | None = None,
    progress: OnProgress = ignore_progress,
) -> Built:
    """Download every compound of some or all of the elements, and index them as a library.

    `databases` are `cod`, the Crystallography Open Database, and `mp`, the Materials Project.
    Organic compounds without a metal are left out. The CIFs stay in the folder's `.downloads`,
    so that a second call resumes, or adds another system to the first. The addresses are for
    mirrors.
    """
    systems = _systems(elements)
    if not databases or not {*databases} <= _CREDITS.keys():
        raise InputError(f"The databases are cod and mp, not {' or '.join(databases) or 'none'}.")
    output = Path(output).expanduser()
    claim_folder(output, load_library(extend) if extend else None)
    downloads = output / DOWNLOADS
    headers = {"User-Agent": f"phasewatch/{version('phasewatch')}"}
    with httpx.Client(headers=headers, timeout=120, follow_redirects=True) as client:
        cod = Service("COD", cod_url or _cod.URL, client)
        project = Service("The Materials Project", optimade_url or _optimade.URL, client)
        if "cod" in databases:
            _from_cod(cod, systems, downloads / "cod", progress)
        if "mp" in databases:
            _from_project(project, systems, downloads / "mp", progress)
    found = [name for name in _CREDITS if any((downloads / name).glob("*.cif"))]
    if not found:
        raise InputError(f"No database has a compound of {', '.join(systems[-1])}; check them.")
    credits = " ".join(_CREDITS[name] for name in found)
    sources = [downloads / name for name in found]
    return build_library(sources, output, extend=extend, credits=credits, progress=progress)


def _systems(elements: Iterable[str]) -> list[tuple[str, ...]]:
    """Every choice among the elements."""
    symbols = sorted({symbol.strip().capitalize() for symbol in elements} - {""})
    for symbol in symbols:
        if symbol not in NUMBERS:
            raise InputError(f"{symbol!r} is no element; give symbols such as Li, Mn and O.")
    if not 0 < len(symbols) <= MAX_ELEMENTS:
        raise InputError(f"Give 1 to {MAX_ELEMENTS} elements; fetch more into the same folder.")
    systems = (s for size in range(len(symbols)) for s in combinations(symbols, size + 1))
    return [system for system in systems if not {"C", "H"} <= {*system} <= _ORGANIC]


def _from_cod(
    service: Service, systems: list[tuple[str, ...]], folder: Path, progress: OnProgress
) -> None:
    numbers = []
    for done, system in enumerate(systems, 1):
        numbers += _cod.entries_with(service, system)
        _check_count(service, len(numbers))
        progress("Searching COD", done, len(systems))
    for done, number in enumerate(numbers, 1):
        path = folder / f"{number}.cif"
        if not path.exists() and (data := _cod.cif_of(service, number)):
            _save(path, data)
        progress("Downloading from COD", done, len(numbers))


def _from_project(
    service: Service, systems: list[tuple[str, ...]], folder: Path, progress: OnProgress
) -> None:
    count = 0
    for done, system in enumerate(systems, 1):
        for name, data in _optimade.cifs_with(service, system):
            _save(folder / f"{name}.cif", data)
            count += 1
            _check_count(service, count)
        progress("Downloading from the Materials Project", done, len(systems))


def _check_count(service: Service, count: int) -> None:
    if count > MAX_DOWNLOADS:
        raise InputError(
            f"{service.name} has more than {MAX_DOWNLOADS:,} such entries; give fewer elements, "
            "or index a copy of the whole database with `phasewatch library build`."
        )


def _save(path: Path, data: bytes) -> None:
    """A stopped run leaves no half of a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}")
    unfinished.write_bytes(data)
    unfinished.replace(path)
