"""Phases and clusters that appear and vanish."""

from collections.abc import Mapping
from dataclasses import replace

from ..phases import PhaseResult
from ._change import Change

SMALL_LEFTOVER = 0.2
"""Of the peaks' area. Less cannot hold a main phase, nor stand in for one."""


def names_count(phases: PhaseResult) -> bool:
    """Whether the peaks are explained well enough to act on which phases are there, and not."""
    return not phases.unknown_phase or 0 < phases.unexplained_share <= SMALL_LEFTOVER


class Presence:
    """Reports a name once `confirm` frames in a row agree that it has come or gone."""

    def __init__(self, confirm: int) -> None:
        self._confirm = confirm
        self._present: set[str] | None = None
        self._pending: dict[str, tuple[Change, int]] = {}

    def __call__(
        self, here: Change, names: Mapping[str, set[str]], near: set[str], *, explained: bool
    ) -> list[Change]:
        """What has come or gone, given each name that was found with its alternatives.

        Names that are fitted beside much that is unknown are often wrong, so do not count. A near
        miss has not gone, and a name that stands in for its alternative is no news.
        """
        if self._present is None:
            self._present = set(names)
        found = near & self._present
        for name, alternatives in names.items():
            known = alternatives & self._present - names.keys()
            found |= known if known and name not in self._present else {name}
        changes, pending = [], {}
        for name in sorted(found ^ self._present) if explained else ():
            first = replace(here, kind="appeared" if name in found else "vanished", subject=name)
            first, count = self._pending.get(name, (first, 0))
            if count + 1 < self._confirm:
                pending[name] = (first, count + 1)
            else:
                changes.append(first)
        self._pending = pending
        self._present ^= {change.subject for change in changes}
        return changes
