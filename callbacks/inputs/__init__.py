"""What an exposure is analysed with: its frame, calibration, dark and sample."""

from ._archive import Archive, RawArchive, archived_run, is_results
from ._context import InForce, RunContext
from ._curves import read_curve
from ._darks import Dark, Darks
from ._frames import Frames, Interrupted
from ._samples import background_key, find_sample, sample_stamp
from ._setups import Integrators, Setup, Setups

__all__ = [
    "Archive",
    "Dark",
    "Darks",
    "Frames",
    "InForce",
    "Integrators",
    "Interrupted",
    "RawArchive",
    "RunContext",
    "Setup",
    "Setups",
    "archived_run",
    "background_key",
    "find_sample",
    "is_results",
    "read_curve",
    "sample_stamp",
]
