"""One analysis of a frame: ours or a user's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from ._columns import Column, Stream
from ._result import Result
from ._sample import Sample


class Step:
    """One analysis of each good frame of a series.

    Subclass it as a dataclass, whose fields are the step's settings. Give it a `name`, its
    `columns` and a `__call__`. Each series calls its own shallow copy, so what `__call__` assigns
    to `self` lasts for one detector in one run.
    """

    name: str
    """Lower-case letters, digits and underscores."""
    needs: ClassVar[str] = "pattern"
    """What a frame must have: "pattern", "pdf", or another step's name. Empty for nothing."""
    columns: Sequence[Column] = ()
    """What it says of a frame, one value each."""
    streams: ClassVar[Sequence[Stream]] = ()
    """For a built-in step, the tables in which a frame has several rows."""
    batched: ClassVar[bool] = False
    """Whether `run` gains by taking several frames at once."""
    required: ClassVar[bool] = False
    """Whether a frame on which it fails is `failed`. Otherwise only the step's output is lost."""

    def __call__(self, result: Result) -> Any:
        """Analyse one frame, after the steps before this one.

        Parameters
        ----------
        result
            The frame's `pattern` (Q in Å⁻¹), `pdf` (r in Å), `phases`, `readings` and so on.

        Returns
        -------
        A dictionary with a value for each column, by its name, or None for no answer.
        """
        raise NotImplementedError(f"{type(self).__name__} has no __call__(self, result)")

    def start(self, sample: Sample, before: Step | None) -> None:
        """Set up what one series remembers. It is called on that series' copy, before its frames.

        Parameters
        ----------
        sample
            What is known of the sample.
        before
            The copy that followed the series so far, if settings have changed in mid-run.
        """

    def run(self, results: Sequence[Result]) -> list[Result]:
        """Give these results back, in order, with this step's output."""
        return [replace(r, outputs={**r.outputs, self.name: self(r)}) for r in results]

    def load(self) -> str:
        """Load a model, if the step has one, and give its hash for the record."""
        return ""

    def record(self) -> dict[str, Any]:
        """What else is stored with the settings, as JSON values, such as a file that was read."""
        return {}

    def stale(self) -> bool:
        """Whether the model's files have changed since they were loaded."""
        return False
