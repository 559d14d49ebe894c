"""The analyser: from a pattern or a G(r) to the rest of a Result."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from . import changes, clusters, phases, reduction
from ._errors import InputError, describe
from ._result import Result
from ._settings import Settings
from ._threads import one_blas_thread
from .changes import ChangeSettings
from .clusters import ClusterSettings
from .phases import PhaseSettings
from .reduction import BackgroundSettings, IntegrationSettings, PDFSettings

log = logging.getLogger("phasewatch")
_Step = Callable[[Sequence[Result]], list[Result]]


class AnalysisSettings(Settings):
    """Which analyses run, and how. One that is None does not run."""

    integration: IntegrationSettings = IntegrationSettings()
    """Frames to patterns."""
    background: BackgroundSettings = BackgroundSettings()
    """Rolling sums, and how a background is subtracted when there is one."""
    pdf: PDFSettings | None = None
    """G(r). It is computed if this table is present."""
    phases: PhaseSettings | None = None
    """Crystal phases. They are identified if this table is present."""
    clusters: ClusterSettings | None = None
    """Clusters in solution. They are identified if this table is present; frames need `pdf` too."""
    changes: ChangeSettings | None = None
    """Change detection. It runs if this table is present."""


@dataclass(frozen=True)
class Sample:
    """What is known of the sample in the beam."""

    composition: Mapping[str, float] | None = None
    background: "reduction.Background | None" = None
    per_monitor: bool = False
    """Whether the background is for a monitor of 1, and so must be scaled to each frame's."""
    lacks: str = ""
    """Why G(r) would be wrong, such as a background that is named but was never measured."""


class Analyser:
    """Holds the models, so that one run after another finds them loaded."""

    def __init__(self) -> None:
        self._phases: Any = lru_cache(4)(_load_phases)
        self._clusters: Any = lru_cache(4)(lambda settings: clusters.ClusterFinder(settings))

    def phase_finder(self, settings: PhaseSettings) -> "phases.PhaseFinder":
        """The finder for these settings, loaded anew if its library has changed on disk."""
        if self._phases(settings).stale():
            self._phases.cache_clear()
        return self._phases(settings)

    def cluster_finder(self, settings: ClusterSettings) -> "clusters.ClusterFinder":
        return self._clusters(settings)

    def bundles(self, settings: AnalysisSettings) -> dict[str, str]:
        """Load the bundles that these settings use, and give their hashes."""
        found = {}
        if settings.phases:
            found["phases"] = self.phase_finder(settings.phases).digest
        if settings.clusters:
            found["clusters"] = self.cluster_finder(settings.clusters).digest
        return found


class Series:
    """Analyses one detector's frames in order, each fit starting from the last."""

    def __init__(self, analyser: Analyser, settings: AnalysisSettings, sample: Sample) -> None:
        self._analyser, self._settings, self._sample = analyser, settings, sample
        self._rolling = reduction.RollingSum(settings.background.rolling)
        self._monitors: list[float] = []
        self._fits: dict[str, Any] = {}
        self._detector = changes.ChangeDetector(settings.changes) if settings.changes else None

    def __call__(self, results: Sequence[Result]) -> list[Result]:
        """Complete results that hold a pattern or a G(r). No error escapes, or spreads."""
        with one_blas_thread():
            return self._complete(list(results))

    def _complete(self, done: list[Result]) -> list[Result]:
        steps: list[tuple[str, _Step, Callable[[Result], object]]] = [
            ("background", _each(self._subtract), lambda r: r.pattern),
            ("G(r)", _each(self._transform), lambda r: self._settings.pdf and not r.pdf),
            ("phases", self._phases, lambda r: self._settings.phases and r.pattern),
            ("clusters", self._clusters, lambda r: self._settings.clusters and r.pdf),
            ("changes", _each(self._changes), lambda r: self._detector),
        ]
        for name, step, applies in steps:
            chosen = [i for i, r in enumerate(done) if r.status == "ok" and applies(r)]
            size = len(chosen) if name in ("phases", "clusters") else 1
            for start in range(0, len(chosen), size or 1):
                batch = chosen[start : start + size]
                for i, result in zip(
                    batch, _guarded(name, step, [done[i] for i in batch]), strict=True
                ):
                    done[i] = result
        return done

    def _subtract(self, result: Result) -> Result:
        assert result.pattern
        settings, sample = self._settings.background, self._sample
        pattern = self._rolling(result.pattern)
        self._monitors = [*self._monitors, result.monitor or 1.0][-settings.rolling :]
        if sample.background is None or "background" in pattern.corrections:
            return replace(result, pattern=pattern)
        # The rolling pattern is a mean, so the monitor must be too.
        monitor = sum(self._monitors) / len(self._monitors) if sample.per_monitor else None
        found = reduction.subtract_background(
            pattern, sample.background, settings, result.temperature, flux_ratio=monitor
        )
        result = replace(result, pattern=found.pattern, background_scale=found.scale)
        return (
            result.remark("the background is over-subtracted") if found.oversubtracted else result
        )

    def _transform(self, result: Result) -> Result:
        assert result.pattern and self._settings.pdf
        sample = self._sample
        if sample.lacks or not sample.composition:
            cause = sample.lacks or "the composition is not given; set sample_composition"
            return result.remark(f"no G(r): {cause}")
        try:
            pdf = reduction.compute_pdf(result.pattern, sample.composition, self._settings.pdf)
        except InputError as error:
            return result.remark(f"no G(r): {error}")
        return replace(result, pdf=pdf)

    def _phases(self, results: Sequence[Result]) -> list[Result]:
        assert self._settings.phases
        fit = self._fit("phases", self._analyser.phase_finder(self._settings.phases))
        found = fit([r.pattern for r in results], [r.monitor or 1.0 for r in results])
        return [replace(r, phases=f) for r, f in zip(results, found, strict=True)]

    def _clusters(self, results: Sequence[Result]) -> list[Result]:
        assert self._settings.clusters
        finder = self._analyser.cluster_finder(self._settings.clusters)
        done = []
        answers = self._fit("clusters", finder)([r.pdf for r in results])
        for result, found in zip(results, answers, strict=True):
            shown = tuple(finder.structure(c.name) for c in found.mixture or found.candidates[:1])
            done.append(replace(result, clusters=found, structures=shown))
        return done

    def _changes(self, result: Result) -> Result:
        assert self._detector
        return replace(result, changes=self._detector(result))

    def _fit(self, name: str, finder: Any) -> Any:
        if name not in self._fits:
            composition = self._sample.composition
            self._fits[name] = finder.series(tuple(composition) if composition else None)
        return self._fits[name]


def _load_phases(settings: PhaseSettings) -> "phases.PhaseFinder":
    finder = phases.PhaseFinder(settings)
    for sentence in finder.library.skipped:
        log.warning("%s", sentence)
    return finder


def _each(step: Callable[[Result], Result]) -> _Step:
    return lambda results: [step(result) for result in results]


def _guarded(name: str, step: _Step, results: Sequence[Result]) -> list[Result]:
    """Run a step on a batch. If it fails, find the frames to blame by running them alone."""
    try:
        return step(results)
    except Exception as error:
        if len(results) > 1:
            return [_guarded(name, step, [result])[0] for result in results]
        log.debug("%s failed on frame %d", name, results[0].frame, exc_info=True)
        return [replace(results[0], status="failed").remark(f"{name}: {describe(error)}")]
