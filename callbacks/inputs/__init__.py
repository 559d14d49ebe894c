"""What an exposure is analysed with: its frame, calibration, dark and sample."""

from ._archive import RawArchive, RunSource, archived_run, is_results
from ._context import InForce, RunContext
from ._curves import read_curve
from ._darks import Dark, Darks
from ._frames import FrameFiles, Interrupted
from ._samples import background_key, find_sample, sample_stamp
from ._setups import DetectorSetup, Integrators, Setups

__all__ = [
    "Dark",
    "Darks",
    "DetectorSetup",
    "FrameFiles",
    "InForce",
    "Integrators",
    "Interrupted",
    "RawArchive",
    "RunContext",
    "RunSource",
    "Setups",
    "archived_run",
    "background_key",
    "find_sample",
    "is_results",
    "read_curve",
    "sample_stamp",
]
