"""The three threads (journal, analysis, upload), and all that they share with their caller."""

from ._health import Progress
from ._profile import CurrentProfile
from ._threads import Threads

__all__ = ["CurrentProfile", "Progress", "Threads"]
