"""What each phase, crystal and cluster of a run is called, and its colour in every figure."""

from collections.abc import Iterable

from ..storage.runs import StoredRun
from ._style import palette


def colours_of(run: StoredRun) -> dict[str, str]:
    """By name."""
    return palette(name for name, _ in _named(run))


def labels_of(run: StoredRun) -> dict[str, str]:
    """By name."""
    return short_labels(_named(run))


def short_labels(named: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From names and formulas: each name's formula, unless a polymorph shares it."""
    formula_of = dict(named)
    formulas = list(formula_of.values())
    return {name: f if formulas.count(f) == 1 else name for name, f in formula_of.items()}


def _named(run: StoredRun) -> list[tuple[str, str]]:
    """Clusters come before crystals, as they do in a solution. Mere candidates are left out."""
    named = []
    for stream in ("phases", "clusters", "crystals"):
        table = run.table(stream)
        if stream == "clusters" and not table.empty:
            table = table.dropna(subset="signal_share")
        if not table.empty:
            first = table.drop_duplicates("name")
            named += zip(first["name"], first["formula"], strict=True)
    return named
