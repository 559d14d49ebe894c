"""The files that documents may name."""

from pathlib import Path

from ...analysis import InputError
from ...profiles import DetectorSettings
from ...storage import files


def local_path(named: str, settings: DetectorSettings) -> Path:
    """Where a document's path is on this machine, if the profile lets it be read."""
    path = files.mapped_path(named, settings.paths)
    if not settings.data_roots:
        return path
    path = path.resolve()
    if not any(path.is_relative_to(root.resolve()) for root in settings.data_roots):
        raise InputError(f"{named} is outside detector.data_roots; add its folder to the profile")
    return path
