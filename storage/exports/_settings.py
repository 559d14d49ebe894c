"""Settings of live export."""

from pathlib import Path
from typing import Literal

from ...analysis import Settings

CurveFormat = Literal["xye", "chi", "sq", "fq", "gr"]


class ExportSettings(Settings):
    """Files written as each frame is analysed."""

    folder: Path = Path("phasewatch-files")
    """Where they go, in a folder for each sample."""
    formats: tuple[CurveFormat, ...] = ("xye", "gr")
    """Those that a frame has no data for are left out."""
