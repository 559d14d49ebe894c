"""Each document to its run, and each detector's exposures through the analysis to rows."""

from ._open_runs import MOST_OPEN_RUNS
from ._router import Router
from ._run import Outlet

__all__ = ["MOST_OPEN_RUNS", "Outlet", "Router"]
