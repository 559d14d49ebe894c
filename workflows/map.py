"""Map a measured spread, and save its figure and its table."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..analysis import InputError, OnProgress, ignore_progress
from ..analysis.regions import Linkage, MapSettings, PhaseMap, Spread, map_spread


@dataclass(frozen=True)
class MapFiles:
    """Where to save a map. The names are checked at once, so that no work is lost to a bad one."""

    figure: Path | None = None
    table: Path | None = None

    def __post_init__(self) -> None:
        for path in (self.figure, self.table):
            if path and path.exists():
                raise InputError(f"{path} exists; remove it or choose another name")
        if self.table and self.table.suffix.lower() != ".csv":
            raise InputError(f"the table is a CSV; end the name {self.table} in .csv")
        if self.figure:
            from ..viewer import check_picture_path

            check_picture_path(self.figure)

    def save(self, spread: Spread, found: PhaseMap, **marks: Any) -> None:
        """Write those that were asked for. `marks` are further fields of `viewer.Maps`."""
        if self.table:
            from ..storage.spreads import write_map_table

            write_map_table(self.table, spread, found)
        if self.figure:
            from ..viewer import Maps, save_maps

            save_maps(replace(Maps.of(spread, found), **marks), self.figure)


def map_and_save(
    spread: Spread,
    settings: MapSettings,
    files: MapFiles,
    *,
    linkage: Linkage | None = None,
    progress: OnProgress = ignore_progress,
) -> PhaseMap:
    """Return the map, after writing its files."""
    found = map_spread(spread, settings, linkage=linkage, progress=progress)
    files.save(spread, found)
    return found
