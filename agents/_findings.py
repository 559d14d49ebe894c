"""What a result says is in the beam, as conditions need to know it."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from ..analysis import Result
from ..analysis.changes import names_count
from ..analysis.phases.crystal import parse_formula, plain_formula

Kind = Literal["phase", "crystal", "cluster"]
"""A phase comes from a pattern, a crystal or a cluster from G(r)."""
TABLES: dict[Kind, str] = {"phase": "phases", "crystal": "crystals", "cluster": "clusters"}
"""The profile's table for each, which is also the name of its step."""
_UNWEIGHED = 0.05  # the share that is granted to a crystal beside something unknown


class Name(NamedTuple):
    """What a phase, crystal or cluster is called."""

    name: str
    formula: str
    common_name: str = ""

    def among(self, names: Sequence[str]) -> bool:
        """Whether any of these is one of its names, its formula, or its name's start or end."""
        return any(map(self._answers_to, names))

    def _answers_to(self, name: str) -> bool:
        own = self.name.replace("_", " ")
        said = name.replace("_", " ")
        return (
            (bool(name) and name in self)
            or _as_in_libraries(name) == self.formula
            or own.startswith(f"{said} ")
            or own.endswith(f" {said}")
        )


class Part(NamedTuple):
    """One thing that has been named in the beam."""

    kind: Kind
    called: Name
    share: float
    """By weight or by metal atoms; 1 where there are no weights, as in a film."""
    mass: float | None = None
    """In the beam, on an arbitrary scale. Known only from a pattern."""
    size: float | None = None
    """In Å. None if too large to measure."""
    alternatives: tuple[Name, ...] = ()

    def surely(self, names: Sequence[str]) -> bool:
        """Whether it is one of these, whichever of its alternatives is right."""
        return all(name.among(names) for name in (self.called, *self.alternatives))

    def maybe(self, names: Sequence[str]) -> bool:
        """Whether it, or any of its alternatives, is one of these."""
        return any(name.among(names) for name in (self.called, *self.alternatives))


class NoVerdict(Exception):
    """Raised by a condition if a result lacks what it judges. The frame counts as a bad one."""


def parts_of(result: Result) -> list[Part]:
    """All that a result names. Near misses are not among it."""
    for table in TABLES.values():
        if table in result.errors:
            raise NoVerdict(f"{table}: {result.errors[table]}")
    crystals = result.crystals
    if not (result.phases or crystals or result.clusters):
        raise NoVerdict("nothing was identified; give the profile [phases] or [clusters]")
    parts = [
        Part(
            "phase",
            Name(phase.name, phase.formula),
            share=1.0 if phase.weight_fraction is None else phase.weight_fraction,
            mass=phase.scale,
            size=phase.size,
            alternatives=_names(phase.alternatives),
        )
        for phase in (result.phases.phases if result.phases else ())
    ]
    parts += [
        Part(
            "crystal",
            Name(crystal.name, crystal.formula),
            share=_UNWEIGHED if crystal.metal_share is None else crystal.metal_share,
            size=crystal.size,
            alternatives=_names(crystal.alternatives),
        )
        for crystal in (crystals.crystals if crystals else ())
    ]
    if result.clusters:
        tied = _names(each for each in result.clusters.candidates if each.tied)
        for cluster in result.clusters.mixture:
            called = Name(cluster.name, cluster.formula, cluster.common_name)
            twins = tied if called in tied else ()
            parts.append(Part("cluster", called, cluster.metal_share, alternatives=twins))
    return parts


def near_misses(result: Result) -> tuple[Name, ...]:
    """What resembles the data too little to be named."""
    found = filter(None, [result.phases, result.crystals])
    return _names(miss for each in found for miss in each.near_misses)


def share_of(parts: Iterable[Part]) -> float:
    """Their sum. A pattern and its G(r) can name one phase twice, so kinds are not added."""
    parts = list(parts)
    by_weight = sum(part.share for part in parts if part.kind == "phase")
    return max(by_weight, sum(part.share for part in parts if part.kind != "phase"))


def leftover(result: Result) -> float:
    """The share of a pattern's peaks that no phase explains."""
    return result.phases.unexplained_share if result.phases and result.phases.unknown_phase else 0.0


def unknown(result: Result, kinds: Iterable[Kind]) -> str:
    """Why something of these kinds could be in the beam without being named; empty if it cannot."""
    kinds = set(kinds)
    if "phase" in kinds and not (result.phases and names_count(result.phases)):
        return "an unknown phase is present"
    if kinds - {"phase"}:
        crystals = result.crystals
        by_clusters = result.clusters and not result.clusters.unknown_cluster
        if not by_clusters and not (crystals and not crystals.unknown_phase):
            return f"an unknown {'cluster' if 'cluster' in kinds else 'crystal'} is present"
    return ""


def ambiguous(name: str) -> str:
    """For a message."""
    return f"the data cannot tell {name} from another; give the sample's elements"


def listed(parts: Iterable[Part]) -> str:
    """For a message."""
    return " + ".join(dict.fromkeys(part.called.formula for part in parts)) or "nothing known"


def _names(found: Iterable[Any]) -> tuple[Name, ...]:
    return tuple(Name(each.name, each.formula, getattr(each, "common_name", "")) for each in found)


@lru_cache(256)
def _as_in_libraries(formula: str) -> str:
    """Libraries have one order for a formula's elements, and users have others."""
    amounts = parse_formula(formula)
    return plain_formula(amounts) if amounts else formula
