"""Phases and clusters that appear and vanish."""

from dataclasses import replace

from ._change import Change


class Presence:
    """Reports a name once `confirm` frames in a row agree that it has come or gone."""

    def __init__(self, confirm: int) -> None:
        self._confirm = confirm
        self._present: set[str] | None = None
        self._pending: dict[str, tuple[Change, int]] = {}

    def __call__(self, here: Change, names: set[str], explained: bool) -> list[Change]:
        """Names that are fitted beside something unknown are often wrong, and so do not count."""
        if self._present is None:
            self._present = names
        changes, pending = [], {}
        for name in sorted(names ^ self._present) if explained else ():
            first = replace(here, kind="appeared" if name in names else "vanished", subject=name)
            first, count = self._pending.get(name, (first, 0))
            if count + 1 < self._confirm:
                pending[name] = (first, count + 1)
            else:
                changes.append(first)
        self._pending = pending
        self._present ^= {change.subject for change in changes}
        return changes
