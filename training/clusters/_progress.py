"""How long work reports."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the stage, the steps done and the steps in all."""


def quiet(stage: str, done: int, total: int) -> None:
    """Report nothing."""
