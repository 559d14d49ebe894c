"""Phases and clusters that appear and vanish."""

from dataclasses import replace

from .._result import Result
from ._change import Change


def constituents(result: Result) -> dict[str, float]:
    """The share, from 0 to 1, of each phase and cluster that a result names."""
    shares = {}
    if result.phases is not None:
        for phase in result.phases.phases:
            shares[phase.name] = phase.weight_fraction or 0.0
    if result.clusters is not None:
        for component in result.clusters.mixture:
            shares[component.formula] = component.metal_share
    return shares


class Presence:
    """Reports a name once `confirm` frames in a row agree that it has come or gone."""

    def __init__(self, confirm: int) -> None:
        self._confirm = confirm
        self._present: dict[str, float] | None = None
        self._pending: dict[str, tuple[Change, int]] = {}

    def __call__(self, result: Result) -> list[Change]:
        if result.phases is None and result.clusters is None:
            return []
        shares = constituents(result)
        if self._present is None:
            self._present = shares
            return []
        present, changes, pending = self._present, [], {}
        for name in sorted(shares.keys() ^ present.keys()):
            kind = "appeared" if name in shares else "vanished"
            first = Change(result.frame, kind, 0.0, name, result.temperature)
            first, count = self._pending.get(name, (first, 0))
            if count + 1 < self._confirm:
                pending[name] = (first, count + 1)
            elif name in shares:
                present[name] = shares[name]
                changes.append(replace(first, size=shares[name]))
            else:
                changes.append(replace(first, size=present.pop(name)))
        self._pending = pending
        present.update({name: shares[name] for name in shares.keys() & present.keys()})
        return changes
