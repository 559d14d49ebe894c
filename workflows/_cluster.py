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

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_SETTINGS = {
    # The profiler samples every thread's stack, which can deadlock Python before 3.11.9.
    "distributed.worker.profile.enabled": False,
    # Dask's own would have the system zero fresh pages for each frame's arrays.
    "distributed.nanny.pre-spawn-environ": dict.fromkeys(_THREADS, 1),
}
# On Ctrl-C a worker just ends, with no traceback; its run resumes from Tiled. It spares the
# garbage collector as the command does, and imports while the Tiled server starts.
_PRELOAD = """
import atexit, gc, signal
signal.signal(signal.SIGINT, signal.SIG_DFL)
gc.set_threshold(50_000)
atexit.register(gc.freeze)
from phasewatch.callbacks import LiveAnalysis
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
            env={**keys, **dict.fromkeys(_THREADS, "1"), "TMPDIR": scratch},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _restored_environment() -> Iterator[None]:
    """Dask sets the workers' thread limits in our own environment."""
    unset = [name for name in _THREADS if name not in os.environ]
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)
