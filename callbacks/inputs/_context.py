"""The settings under which a run is analysed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ...analysis import AnalysisSettings, Step
from ...profiles import Profile
from ..documents import local_path


class InForce(NamedTuple):
    """A profile, with the user's steps and the label that go with it."""

    profile: Profile
    steps: tuple[Step, ...]
    label: str


@dataclass(frozen=True)
class RunContext:
    """What the exposures of one run share."""

    start: Mapping[str, Any]
    in_force: InForce
    writing_until: Callable[[str], float]
    """The last time at which the run of a uid was known to be going on."""
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The shape of the frames so far, by detector, stream and setup."""

    @property
    def profile(self) -> Profile:
        return self.in_force.profile

    @cached_property
    def settings(self) -> AnalysisSettings:
        """The profile's, under the run's own. Raises InputError if those cannot be used."""
        settings = self.profile.analysis(self.start.get("phasewatch"))
        for name, table in settings:
            model = str(getattr(table, "model", ""))
            own = str(getattr(getattr(self.profile, name), "model", ""))
            # A run may name a bundle's folder only where it may name frames.
            if model != own and ("/" in model or model.startswith((".", "~"))):
                local_path(model, self.profile.detector)
        return settings

    def of(self, start: Mapping[str, Any]) -> RunContext:
        """Another run's context, under the same profile."""
        return RunContext(start, self.in_force, self.writing_until)
