"""How long work reports on itself."""

from collections.abc import Callable

OnProgress = Callable[[str, int, int], None]
"""Called with the stage, the steps done and the steps in all."""


def ignore_progress(stage: str, done: int, total: int) -> None:
    """Report nothing."""
