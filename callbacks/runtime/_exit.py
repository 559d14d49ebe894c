"""Finishing the backlog when Python exits."""

import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401  (see `_hook`)
import threading
from collections.abc import Callable
from functools import cache

_closers: list[Callable[[], None]] = []


def close_at_exit(close: Callable[[], None]) -> None:
    _hook()
    _closers.append(close)


def forget(close: Callable[[], None]) -> None:
    if close in _closers:
        _closers.remove(close)


@cache
def _hook() -> None:
    # No public way serves. Under `atexit`, or on a thread that joins the main one, every thread
    # pool already refuses work. These hooks run last first, so ours precedes the pools' own.
    threading._register_atexit(_close_all)  # pyright: ignore[reportAttributeAccessIssue]


def _close_all() -> None:
    while _closers:
        _closers.pop()()
