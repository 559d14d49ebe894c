"""What the user has said of the sample and the instrument, with names looked up in a library."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ._settings import PhaseSettings
from .library._library import Library
from .report._sizes import Broadening
from .search._ranges import CellLimits


@dataclass(frozen=True, eq=False)
class Declared:
    """Phases are library indices."""

    settings: PhaseSettings
    container: frozenset[int]
    standard: int | None
    kept: frozenset[int]
    watched: frozenset[int]
    limits: dict[int, CellLimits]
    broadening: Broadening

    @classmethod
    def of(cls, settings: PhaseSettings, library: Library) -> Self:
        """Raises InputError for a name that the library lacks."""
        resolution = None
        if settings.resolution:
            from ..reduction import Resolution

            resolution = Resolution.load(Path(settings.resolution).expanduser())
        return cls(
            settings=settings,
            container=frozenset(map(library.index, settings.container)),
            standard=library.index(settings.standard) if settings.standard else None,
            kept=frozenset(map(library.index, settings.keep)),
            watched=frozenset(map(library.index, settings.watch)),
            limits={library.index(r.phase): CellLimits((r.a, r.b, r.c)) for r in settings.cells},
            broadening=Broadening(resolution, settings.instrument_fwhm),
        )

    @property
    def expected(self) -> frozenset[int]:
        """Every phase that the user has named."""
        standard = [] if self.standard is None else [self.standard]
        return self.container.union(self.kept, self.watched, self.limits, standard)
