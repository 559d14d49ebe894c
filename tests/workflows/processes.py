"""Commands as real processes, and what they leave behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

# A test run in the background hands down an ignored SIGINT, which a terminal would not.
_MAIN = """
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
from phasewatch.cli import main; main()
"""


@contextmanager
def command(*arguments, cwd=None, **environment):
    """A phasewatch command in its own process group, as a terminal would start it."""
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _MAIN, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def children(process):
    return psutil.Process(process.pid).children(recursive=True)


def press_ctrl_c(process):
    """Returns what the command printed, once it and all that it started have gone."""
    started = children(process)
    os.killpg(process.pid, signal.SIGINT)
    printed = process.communicate(timeout=120)
    wait_until(lambda: not any(map(_lives, started)), seconds=5)
    return printed


def _lives(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition, process=None, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value
