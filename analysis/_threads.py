"""The budget of threads, and independent jobs spread over it."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from itertools import islice

import numba
from threadpoolctl import ThreadpoolController

_FIRST_CALL = threading.Lock()


def default_threads() -> int:
    """One a core, up to 8, within the limits that a scheduler such as Dask sets."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore
    return max(1, min(cores, 8, int(limit) if limit.isdigit() else cores))


def prepare_numba() -> None:
    """Call this before threads share kernels: numba's first call fails if another's overlaps it."""
    with _FIRST_CALL:
        _nothing()


@numba.njit(cache=True)
def _nothing() -> None:
    pass


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS's other threads spin when idle, on the cores that ours and the RunEngine need."""
    return _blas().limit(limits=1)


def map_on_threads[T, R](
    work: Callable[[T], R], items: Iterable[T], *, ahead: int = 2, pool: Executor | None = None
) -> Iterator[R]:
    """Yield `work(item)` in order, with only a few items in hand at once.

    The first item is done alone, since it loads or decides what all the others need.

    Parameters
    ----------
    ahead
        The items in hand for each thread.
    pool
        Threads that outlast this call. By default it has its own, and BLAS one thread.
    """
    threads = default_threads()
    items = iter(items)
    with ExitStack() as stack:
        if pool is None:
            prepare_numba()
            stack.enter_context(one_blas_thread())
            pool = stack.enter_context(ThreadPoolExecutor(threads))
        yield from map(work, islice(items, 1))
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > ahead * threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")
