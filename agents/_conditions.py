"""Conditions that end a plan. Each says in `finding` what it made of the last result."""

import difflib
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ..analysis import AnalysisSettings, InputError, Result, Step, clusters, phases
from ._findings import (
    TABLES,
    Kind,
    Name,
    ambiguous,
    leftover,
    listed,
    near_misses,
    parts_of,
    share_of,
    unknown,
)

if TYPE_CHECKING:
    from ..callbacks import LiveAnalysis

Condition = Callable[[Result], bool]
_BLIND = 0.05  # A frame with a higher detection limit is too noisy to show that a phase is gone.
# Metal particles are made for each sample, so no catalogue lists them.
_PARTICLE = re.compile(r"[A-Z][a-z]?\d+( .+)?|\w+ particle")


class Setup(NamedTuple):
    """What a run's results will be made from."""

    settings: AnalysisSettings
    steps: Sequence[Step]
    detectors: Sequence[Any]


class Checked(ABC):
    """A condition that can tell, before any frame is taken, that it can never be met."""

    @abstractmethod
    def check(self, setup: Setup) -> None:
        """Raise InputError if so."""


def check_condition(
    analysis: LiveAnalysis,
    condition: Condition,
    detectors: Sequence[Any] = (),
    tables: Mapping[str, Any] | None = None,
) -> None:
    """Raise InputError if the analysis can never give what a condition waits for.

    Plans do this for their own condition. Call it at the top of an experiment for those of its
    later plans, so that a mistake shows while the sample is still cold.

    Parameters
    ----------
    analysis
        The analysis that the plan will be given.
    condition
        One of ours. A plain function always passes.
    detectors
        What the plan will read, if the condition is on one of its readings.
    tables
        The run's `phasewatch` metadata, if it changes the profile.
    """
    if not callable(condition):
        raise InputError("a condition must be a function of a result, such as Appears('NiO')")
    if isinstance(condition, Checked):
        condition.check(Setup(analysis.profile.analysis(tables), analysis.steps, detectors))


def check_share(name: str, share: float) -> None:
    """Refuse what is not a fraction."""
    if not 0 <= share <= 1:
        raise InputError(f"{name} is {share}; give a fraction from 0 to 1, not a percentage")


def check_names(settings: AnalysisSettings, names: Sequence[str]) -> None:
    """Refuse a name that none of the libraries in use has."""
    if not any(getattr(settings, table) for table in TABLES.values()):
        raise InputError("nothing is being identified; give the profile [phases] or [clusters]")
    offered = _offered(settings)
    for name in names:
        particle = settings.clusters and _PARTICLE.fullmatch(name)
        if not particle and not any(each.among([name]) for each in offered):
            words = {word for each in offered for word in each}
            nearest = " or ".join(difflib.get_close_matches(name, words, cutoff=0.3)) or "another"
            raise InputError(f"the profile's libraries do not offer {name}; wait for {nearest}")


def _offered(settings: AnalysisSettings) -> list[Name]:
    offered = []
    for table in filter(None, [settings.phases, settings.crystals]):
        library = phases.load_library(table.model)
        places = range(len(library))
        if table.elements:
            places = library.offered([*table.elements, "O", "H", "C", "N"])
        offered += [Name(library.names[i], library.formulas[i]) for i in places]
    if settings.clusters:
        bundle = clusters.load_bundle(settings.clusters.model)
        offered += [Name(each.name, each.formula, each.common_name) for each in bundle.clusters]
    return offered


@dataclass
class _OnName(Checked):
    name: str
    finding: str = field(default="", init=False, repr=False)

    def check(self, setup: Setup) -> None:
        """Raise InputError unless the analysis can name it."""
        check_names(setup.settings, [self.name])

    def _say(self, met: bool, finding: str, result: Result) -> bool:
        share = leftover(result)
        self.finding = finding + (f" ({share:.0%} of the peaks are unexplained)" if share else "")
        return met


@dataclass
class Appears(_OnName):
    """A phase, crystal or cluster makes up at least a share of the sample.

    Parameters
    ----------
    name
        Its name, the start of its name, or its formula.
    at_least
        From 0 to 1, by weight or by metal atoms. Unexplained peaks count as part of the sample.
    """

    at_least: float = 0.02

    def __post_init__(self) -> None:
        check_share("at_least", self.at_least)

    def __call__(self, result: Result) -> bool:
        parts = parts_of(result)
        # Weights are of the named phases alone, so a leftover makes them too large.
        found = [
            part._replace(share=part.share * (1 - leftover(result))) if part.mass else part
            for part in parts
            if part.surely([self.name])
        ]
        if found and share_of(found) >= self.at_least:
            return self._say(True, f"{self.name} has appeared", result)
        if found:
            return self._say(False, f"{self.name} is {share_of(found):.1%} of the sample", result)
        if any(part.maybe([self.name]) for part in parts):
            return self._say(False, ambiguous(self.name), result)
        return self._say(False, f"the beam holds {listed(parts)}", result)


@dataclass
class Vanishes(_OnName):
    """A phase, crystal or cluster, seen in an earlier frame, is down to a share of the sample.

    Parameters
    ----------
    name
        Its name, the start of its name, or its formula.
    at_most
        From 0 to 1, by weight or by metal atoms.
    """

    at_most: float = 0.01
    _seen_as: set[Kind] = field(default_factory=set, init=False, repr=False)

    def __post_init__(self) -> None:
        check_share("at_most", self.at_most)

    def __call__(self, result: Result) -> bool:
        parts = parts_of(result)
        self._seen_as |= {part.kind for part in parts if part.maybe([self.name])}
        if not self._seen_as:
            unseen = f"{self.name} has not been seen; the beam holds {listed(parts)}"
            return self._say(False, unseen, result)
        doubt = unknown(result, self._seen_as) or remains(result, [self.name], self.at_most)
        return self._say(not doubt, doubt or f"{self.name} has vanished", result)


def remains(result: Result, names: Sequence[str], at_most: float) -> str:
    """Why more than a share of these may still be in the beam; empty if the data rule that out."""
    left = [part for part in parts_of(result) if part.maybe(names)]
    if share_of(left) > at_most:
        return f"{listed(left)} is left"
    for miss in near_misses(result):
        if miss.among(names):
            return f"what is unexplained resembles {miss.formula}"
    for name, limit in result.phases.detection_limits.items() if result.phases else ():
        if limit > max(at_most, _BLIND) and Name(name, name).among(names):
            return f"up to {limit:.1%} of {name} could hide in the noise"
    return ""


@dataclass
class ReachesSize(_OnName):
    """The crystallites of a phase, or the particles of a crystal in G(r), have grown to a size.

    Parameters
    ----------
    name
        Its name, the start of its name, or its formula.
    size
        In Å. Crystals that are too large to measure have reached any size.
    at_least
        The share of the sample that it must be, since the size of a trace is mostly noise.
    """

    size: float
    at_least: float = 0.05

    def __post_init__(self) -> None:
        check_share("at_least", self.at_least)
        if not 0 < self.size < math.inf:
            raise InputError(f"size is {self.size}; give a finite number of Å above 0")

    def check(self, setup: Setup) -> None:
        """Raise InputError unless the analysis can name it and give its size."""
        settings = setup.settings
        if not (settings.phases or settings.crystals):
            raise InputError("no size is being measured; give the profile [phases] or [crystals]")
        check_names(settings.model_copy(update={"clusters": None}), [self.name])

    def __call__(self, result: Result) -> bool:
        parts = parts_of(result)
        found = [
            part
            for part in parts
            if part.kind != "cluster" and part.surely([self.name]) and part.share >= self.at_least
        ]
        if not found:
            return self._say(
                False, f"too little {self.name}; the beam holds {listed(parts)}", result
            )
        sizes = [part.size for part in found if part.size is not None]
        if not sizes:
            return self._say(True, f"{self.name} is too large to measure", result)
        return self._say(min(sizes) >= self.size, f"{self.name} is {min(sizes):.0f} Å", result)
