"""Share one frame's work among threads that sleep between frames."""

import contextlib
import functools
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

MAX_PIECES = 16


def row_pieces(shape: tuple[int, ...], step: int = 1) -> list[tuple[int, int]]:
    """Cut the rows at multiples of `step`, by size alone so that threads cannot change a sum."""
    pixels = shape[0] * shape[1]
    count = min(2 * max(round(pixels / 2**21), 1), MAX_PIECES) if pixels > 2**18 else 1
    rows = -(-shape[0] // (count * step)) * step
    return [(start, min(start + rows, shape[0])) for start in range(0, shape[0], rows)]


def share_work[T](work: Callable[[int], T], count: int, threads: int) -> list[T]:
    """Return `work(i)` for each i below `count`, with the calling thread as one of `threads`."""
    waiting = list(range(count))
    results: dict[int, T] = {}

    def drain() -> None:
        while True:
            try:
                piece = waiting.pop()
            except IndexError:
                return
            results[piece] = work(piece)

    helpers: list[Future[None]] = []
    with contextlib.suppress(RuntimeError):  # the pool takes no work once Python starts to exit
        helpers.extend(_pool(os.getpid()).submit(drain) for _ in range(min(threads, count) - 1))
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[piece] for piece in range(count)]


@functools.cache
def _pool(pid: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(MAX_PIECES - 1, thread_name_prefix="phasewatch-integrate")
