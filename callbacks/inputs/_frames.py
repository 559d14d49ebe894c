"""Reading the files that documents name, patiently."""

import threading
import time
from pathlib import Path

import numpy as np

from ...analysis import InputError, describe
from ...storage import Journal, files
from ..documents import Exposure, local_path
from ._context import RunContext
from ._reuse import Overwritten, ReusedNames


class Interrupted(BaseException):
    """The analysis is closing; the frame stays in the journal for the next start."""


class FrameFiles:
    """Reads from any thread."""

    def __init__(self, journal: Journal, closing: threading.Event) -> None:
        self.reused_names = ReusedNames(journal)
        self._reader = files.FrameReader()
        self._closing = closing

    def close(self) -> None:
        """Let go of the files. Reading opens them again."""
        self._reader.close()

    def frame(self, exposure: Exposure, context: RunContext) -> np.ndarray:
        """The exposure's frame."""
        frame = exposure.frame
        if isinstance(frame, InputError):
            raise frame
        if isinstance(frame, files.FrameAddress):
            frame = self.read(frame, exposure, context)
        return np.squeeze(np.asarray(frame))

    def read(
        self, address: files.FrameAddress, exposure: Exposure, context: RunContext
    ) -> np.ndarray:
        """A frame or a reading, awaited for `detector.wait` after it is due."""
        settings = context.profile.detector
        path = local_path(address.path, settings)
        pause = 0.005
        while True:
            try:
                with self.reused_names.checking(path, address, exposure, context):
                    return self._reader.read(path, address)
            except Overwritten:
                raise
            except Exception as error:
                due = exposure.arrived
                if address.grows and path.exists():
                    # Without SWMR nothing need be readable until the writer closes the file.
                    due = max(due, context.writing_until(context.start["uid"]))
                if time.time() >= due + settings.wait:
                    raise _explained(error, path) from None
            if self._closing.wait(pause):
                raise Interrupted
            pause = min(2 * pause, 0.25)


def _explained(error: Exception, path: Path) -> InputError:
    if not path.exists():
        return InputError(f"{path} is missing; if it is mounted elsewhere here, set detector.paths")
    if isinstance(error, InputError):
        return error
    return InputError(f"{path} cannot be read, and may be truncated ({describe(error)})")
