"""The rules that give a frame its status, for live frames and files alike."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from ._errors import InputError
from ._result import Result

if TYPE_CHECKING:
    from .reduction import CalibrationCheck, Reduced


def with_flux(result: Result, monitor: float | None, exposure: float | None) -> tuple[Result, str]:
    """The result with its monitor, and what that is: "monitor", "exposure" or nothing.

    Parameters
    ----------
    monitor
        The reading of the incident flux, if there is one.
    exposure
        In seconds. It stands in for a monitor.
    """
    if monitor is None:
        return replace(result, monitor=exposure), "exposure" if exposure else ""
    if not monitor > 0:
        result = replace(result, status="no beam", reason=f"the monitor reads {monitor:g}")
    return replace(result, monitor=monitor), "monitor"


def with_frame(result: Result, reduced: Reduced, stale_dark: str = "") -> Result:
    """The result with an integrated frame, and the status that the frame deserves.

    Parameters
    ----------
    stale_dark
        Why the dark that was subtracted is not this frame's, if it is not.
    """
    result = replace(result, pattern=reduced.pattern, preview=reduced.preview)
    if reduced.saturated:
        return replace(result, status="saturated", reason="shorten the exposure or attenuate")
    if stale_dark:
        return replace(result, status="stale dark", reason=stale_dark)
    if reduced.no_beam:
        return replace(result, status="no beam", reason="the detector is unlit")
    return result


def with_rings(result: Result, check: Callable[[], CalibrationCheck]) -> Result:
    """A good frame of a calibrant fails if `check` finds that its rings do not fit the geometry."""
    if result.status != "ok":
        return result
    try:
        found = check()
    except InputError as error:
        return result.remark(f"the rings were not checked: {error}")
    return result.remark(found.message) if found.sound else result.failed(found.message)
