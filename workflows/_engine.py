"""A RunEngine for commands, where Ctrl-C means stop."""

import io
import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout, suppress

import numpy as np
from bluesky import RunEngine
from bluesky.utils import DuringTask

_QUIET = logging.NullHandler()


def command_engine() -> RunEngine:
    """On Ctrl-C it aborts the run, stop document and all, and raises KeyboardInterrupt.

    An ordinary RunEngine would pause and wait for a prompt that a command does not have.
    """
    # Bluesky logs a traceback for every run that ends early, and the command will say why.
    logging.getLogger("bluesky").addHandler(_QUIET)
    return RunEngine(
        context_managers=[_abort_on_interrupt, _brief_arrays], during_task=DuringTask()
    )


def _brief_arrays(engine: RunEngine) -> AbstractContextManager[object]:
    """Checking an event against its schema prints its arrays, which would be most of its cost."""
    return np.printoptions(threshold=0, edgeitems=1)


@contextmanager
def _abort_on_interrupt(engine: RunEngine) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def abort() -> None:
        # It prints a notice, and raises if the run has just ended by itself.
        with redirect_stdout(io.StringIO()), suppress(Exception):
            engine.abort("interrupted with Ctrl-C")

    aborting = threading.Thread(target=abort, daemon=True)
    previous = signal.signal(signal.SIGINT, lambda *_: aborting.ident or aborting.start())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if aborting.ident:
            aborting.join()
            raise KeyboardInterrupt
