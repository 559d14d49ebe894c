"""What the commands on files share: the analyser, and one file's fault not stopping the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..analysis import (
    Analyser,
    AnalysisSettings,
    InputError,
    OnProgress,
    Result,
    Sample,
    Series,
    blaming,
    ignore_progress,
    map_on_threads,
)

FILE_FAULTS = (InputError, OSError)


def each_file[T](
    work: Callable[[Path], T],
    files: Sequence[Path],
    *,
    in_order: bool,
    stage: str = "",
    progress: OnProgress = ignore_progress,
) -> Iterator[tuple[Path, T | Exception]]:
    """Yield each file with what `work` made of it, or with what is wrong with it.

    Unless they must be done `in_order`, several are done at once.
    """

    def attempt(file: Path) -> T | Exception:
        try:
            return work(file)
        except FILE_FAULTS as error:
            return error

    outcomes = map(attempt, files) if in_order else map_on_threads(attempt, files)
    for done, pair in enumerate(zip(files, outcomes, strict=True), 1):
        progress(stage, done, len(files))
        yield pair


class FileAnalysis:
    """Takes what files hold through the steps that live frames take.

    The models are loaded at once, so that a bad one is one error, and not one a file.

    Parameters
    ----------
    series
        Whether each file's fits start from those of the one before. If not, any thread may call.
    """

    def __init__(
        self, settings: AnalysisSettings, sample: Sample | None = None, *, series: bool = False
    ) -> None:
        self.analyser = Analyser()
        self.analyser.bundles(settings)
        self._settings = settings
        self._sample = sample
        first = Series(self.analyser, settings, sample)
        self._series = first if series else None
        self.record = first.record

    def __call__(self, file: Path, result: Result) -> Result:
        """Complete a result. A step's error is raised, as an InputError that names the file."""
        series = self._series or Series(self.analyser, self._settings, self._sample)
        if self._sample and self._sample.background and (pattern := result.pattern):
            # The user has named this one, so an earlier background does not stand for it.
            corrections = pattern.corrections - {"background"}
            result = replace(result, pattern=replace(pattern, corrections=corrections))
        (done,) = series([result])
        if done.errors:
            with blaming(file):
                raise InputError("; ".join(done.errors.values()))
        return done
