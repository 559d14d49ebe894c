"""Change detection as a step, with its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .. import changes
from .._columns import TEMPERATURE, Column, Stream
from .._result import Result
from .._sample import Sample
from .._step import Step
from ._settings import ChangeSettings

_COLUMNS = (
    Column("frame", "", "Where it happened, which may be before it was established.", int),
    Column("kind", "", "`pattern`, `appeared` or `vanished`.", str),
    Column("subject", "", "The phase or cluster that appeared or vanished.", str),
    Column("size", "1", "How much the curve changed: 0 for equal curves, 1 for unrelated ones."),
    Column("temperature", TEMPERATURE, "At that frame."),
)


@dataclass
class ChangeStep(Step):
    """Marks where the curves change, and where a phase or cluster appears or vanishes."""

    settings: ChangeSettings
    name = "changes"
    needs = ""
    columns = (Column("changed", "", "This frame established a change.", bool, value=bool),)
    streams = (Stream("changes", "change", lambda r: r.changes, _COLUMNS, entry="change"),)

    def start(self, sample: Sample, before: Step | None) -> None:
        self._detect = changes.ChangeDetector(self.settings)

    def run(self, results: Sequence[Result]) -> list[Result]:
        return [replace(result, changes=self._detect(result)) for result in results]
