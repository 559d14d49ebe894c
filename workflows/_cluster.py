"""A Dask cluster: the user's own, or local workers that only we can reach."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from ..analysis import InputError

try:
    import dask.config
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster
except ImportError:
    raise InputError('reprocess needs Dask; in the clone, pip install ".[dask]"') from None

_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    "MALLOC_ARENA_MAX": "1",  # Or each run's new threads would keep a heap of their own.
}
_SETTINGS = {
    # Nobody looks at it, and it samples every thread's stack a hundred times a second.
    "distributed.worker.profile.enabled": False,
    # Dask's own would have the system zero fresh pages for each frame's arrays.
    "distributed.nanny.pre-spawn-environ": _ENVIRONMENT,
}
# On Ctrl-C a worker just ends, with no traceback; its run resumes from Tiled. It imports while
# the Tiled server starts, and keeps what that makes out of the garbage collector's way.
_PRELOAD = """
import atexit, gc, signal
signal.signal(signal.SIGINT, signal.SIG_DFL)
gc.disable()
from phasewatch.callbacks import LiveAnalysis
gc.freeze()
gc.enable()
atexit.register(gc.freeze)
"""


def remote_cluster(scheduler: str) -> Client:
    """A client of the scheduler at this address."""
    try:
        return Client(scheduler, timeout=10, set_as_default=False)
    except OSError:
        raise InputError(f"no Dask scheduler answers at {scheduler}; check the address") from None


@contextmanager
def local_cluster(workers: int | None, runs: int, keys: Mapping[str, Any]) -> Iterator[Client]:
    """One-thread workers, by default one a core, with `keys` in their environment."""
    with (
        dask.config.set(_SETTINGS),
        _restored_environment(),
        TemporaryDirectory(prefix="phasewatch-") as scratch,
        LocalCluster(
            n_workers=min(workers or CPU_COUNT, runs),
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,  # Otherwise anyone on this machine could run code in the workers.
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=scratch,
            memory_limit=0,
            preload=[_PRELOAD],
            silence_logs=logging.CRITICAL,
            # A killed worker cannot remove its journal, so that goes where we can.
            env={**keys, **_ENVIRONMENT, "TMPDIR": scratch},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _restored_environment() -> Iterator[None]:
    """Dask sets the workers' variables in our own environment."""
    unset = [name for name in _ENVIRONMENT if name not in os.environ]
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)
