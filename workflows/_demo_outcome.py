"""What one of the demo's experiments has to show."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    """What was found, beside what the simulator held."""

    raw_uid: str
    headline: str
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]
    figure: Any = None
    """A plotly figure. Without one, the run's report is saved."""
