"""A raw run's documents → exposures, with their readings and the addresses of their frames."""

from . import metadata
from ._exposure import DROPPED, Exposure
from ._paths import local_path
from ._raw_run import RawRun, RawStream
from ._sources import declared_shape

__all__ = ["DROPPED", "Exposure", "RawRun", "RawStream", "declared_shape", "local_path", "metadata"]
