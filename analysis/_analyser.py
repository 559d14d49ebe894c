"""The analyser: which steps there are, and the models that they have loaded."""

import threading
from functools import cache
from typing import TYPE_CHECKING, Annotated, cast

from cachetools import LRUCache

from ._settings import Settings
from ._step import Step
from .changes import ChangeSettings, ChangeStep
from .clusters import ClusterSettings, ClusterStep
from .crystals import CrystalSettings, CrystalStep
from .phases import PhaseSettings, PhaseStep
from .reduction import BackgroundSettings, BackgroundStep, IntegrationSettings, PDFSettings, PDFStep
from .traces import TraceSettings, TraceStep

if TYPE_CHECKING:
    from .clusters import ClusterFinder
    from .phases import PhaseFinder

_MOST_KEPT = 24


class AnalysisSettings(Settings):
    """Which analyses run, and how. One that is None does not run.

    Each field that names a step is all that makes it built in. They run in this order.
    """

    integration: IntegrationSettings = IntegrationSettings()
    """Frames to patterns."""
    background: Annotated[BackgroundSettings, BackgroundStep] = BackgroundSettings()
    """Rolling sums, and how a background is subtracted when there is one."""
    pdf: Annotated[PDFSettings | None, PDFStep] = None
    """G(r). It is computed if this table is present."""
    phases: Annotated[PhaseSettings | None, PhaseStep] = None
    """Crystal phases. They are identified if this table is present."""
    clusters: Annotated[ClusterSettings | None, ClusterStep] = None
    """Clusters in solution. They are identified if this table is present; frames need `pdf` too."""
    crystals: Annotated[CrystalSettings | None, CrystalStep] = None
    """Crystals in G(r), in one fit with the clusters. They are sought if this table is present."""
    traces: Annotated[TraceSettings | None, TraceStep] = None
    """One peak of G(r), and where its order ends. They are followed if this table is present."""
    changes: Annotated[ChangeSettings | None, ChangeStep] = None
    """Change detection. It runs if this table is present."""


@cache
def built_in_steps() -> dict[str, type[Step]]:
    """Our steps by name, in the order in which they run. Each is made from its settings."""
    fields = AnalysisSettings.model_fields
    return {name: field.metadata[0] for name, field in fields.items() if field.metadata}


class Analyser:
    """Keeps the built-in steps, so that one run after another finds their models loaded."""

    def __init__(self) -> None:
        self._steps: LRUCache[tuple[str, str], Step] = LRUCache(_MOST_KEPT)
        self._lock = threading.Lock()

    def steps(self, settings: AnalysisSettings) -> list[Step]:
        """The steps that these settings ask for. One whose model has changed on disk is new."""
        tables = {name: getattr(settings, name) for name in built_in_steps()}
        return [self._step(name, table) for name, table in tables.items() if table is not None]

    def bundles(self, settings: AnalysisSettings) -> dict[str, str]:
        """Load the models that these settings use, and give their hashes by step."""
        return {step.name: found for step in self.steps(settings) if (found := step.load())}

    def phase_finder(self, settings: PhaseSettings) -> PhaseFinder:
        """The finder that the phases' step uses with these settings."""
        return cast(PhaseStep, self._step("phases", settings)).finder

    def cluster_finder(self, settings: ClusterSettings) -> ClusterFinder:
        """The finder that the clusters' step uses with these settings."""
        return cast(ClusterStep, self._step("clusters", settings)).finder

    def _step(self, name: str, settings: Settings) -> Step:
        key = name, settings.model_dump_json()
        with self._lock:
            if key not in self._steps or self._steps[key].stale():
                self._steps[key] = built_in_steps()[name](settings)  # pyright: ignore[reportCallIssue]
            return self._steps[key]
