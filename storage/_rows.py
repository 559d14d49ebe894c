"""A Result as rows."""

import json
import math
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from ..analysis import Result
from ._schema import ARRAYS, CELL, CLUSTER_SHARES, PHASE_NUMBERS, Row

_MOST_READINGS = 500


@dataclass
class ResultRun:
    """Numbers the rows of one results run. Its fields are all that a restart needs."""

    uid: str
    counts: dict[str, int] = field(default_factory=dict)
    structures: list[str] = field(default_factory=list)
    settings: str = ""

    @property
    def frames(self) -> int:
        return self.counts.get("primary", 0)

    def row(self, stream: str, values: Mapping[str, Any], when: float | None = None) -> Row:
        number = self.counts.get(stream, 0)
        self.counts[stream] = number + 1
        when = time.time() if when is None else when
        return Row(self.uid, stream, number, {"seq_num": number + 1, "time": when, **values})

    def start(self, **metadata: Any) -> Row:
        return Row(self.uid, "start", 0, {"uid": self.uid, "time": time.time(), **metadata})

    def stop(self, exit_status: str, reason: str) -> Row:
        doc = {
            "uid": str(uuid.uuid4()),
            "time": time.time(),
            "run_start": self.uid,
            "exit_status": exit_status,
            "reason": reason,
            "num_events": dict(self.counts),
        }
        return Row(self.uid, "stop", 0, doc)

    def rows(
        self, result: Result, raw_seq_num: int, lag: float, settings: Mapping[str, Any]
    ) -> list[Row]:
        """A result's rows. The primary one is last, so a reader that sees it has the rest."""
        rows = []
        if settings and result.settings != self.settings:
            self.settings = result.settings
            data = json.dumps(settings)
            rows.append(("settings", {"settings": result.settings, "data": data}))
        for kind, name, formula, arrays in _structures(result):
            if f"{kind} {name}" not in self.structures:
                self.structures.append(f"{kind} {name}")
                data = json.dumps({key: np.asarray(a).tolist() for key, a in arrays.items()})
                known = {"kind": kind, "name": name, "formula": formula, "data": data}
                rows.append(("structures", known))
        rows += _details(result)
        rows.append(("primary", _primary(result, raw_seq_num, lag)))
        return [
            self.row(stream, {"frame": result.frame, **values}, result.time)
            for stream, values in rows
        ]


def _number(value: float | None) -> float:
    return math.nan if value is None else float(value)


def _structures(result: Result) -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    for phase in result.phases.phases if result.phases else ():
        yield "phase", phase.name, phase.formula, {"hkl": phase.hkl}
    for cluster in result.structures:
        arrays = {"elements": cluster.elements, "xyz": cluster.xyz}
        yield "cluster", cluster.name, cluster.formula, arrays


def _details(result: Result) -> Iterator[tuple[str, dict[str, Any]]]:
    for phase in result.phases.phases if result.phases else ():
        values = {"name": phase.name, "formula": phase.formula}
        values |= {key: _number(getattr(phase, key)) for key in PHASE_NUMBERS}
        yield "phases", values | dict(zip(CELL, map(float, phase.cell), strict=True))
    if result.clusters:
        shares = {part.name: part for part in result.clusters.mixture}
        ranked = {found.name: found for found in result.clusters.candidates}
        for rank, (name, found) in enumerate((ranked | shares).items()):
            values = {"rank": rank, "name": name, "formula": found.formula}
            for key in ("probability", "rw"):
                values[key] = _number(getattr(ranked.get(name), key, None))
            for key in CLUSTER_SHARES:
                values[key] = _number(getattr(shares.get(name), key, None))
            yield "clusters", values
    for change in result.changes:
        values = {"frame": int(change.frame), "kind": change.kind, "subject": change.subject}
        numbers = {"size": float(change.size), "temperature": _number(change.temperature)}
        yield "changes", values | numbers


def _primary(result: Result, raw_seq_num: int, lag: float) -> dict[str, Any]:
    phases, clusters = result.phases, result.clusters
    preview, low, high = _eight_bit(result.preview)
    values = {
        "frame": result.frame,
        "raw_seq_num": raw_seq_num,
        "status": result.status,
        "reason": result.reason[:1000],
        "lag": lag,
        "settings": result.settings,
        "temperature": _number(result.temperature),
        "monitor": _number(result.monitor),
        "background_scale": _number(result.background_scale),
        "phases": " + ".join(phase.name for phase in phases.phases) if phases else "",
        "unknown_phase": bool(phases and phases.unknown_phase),
        "unexplained_q": json.dumps([round(float(q), 4) for q in phases.unexplained_q])
        if phases
        else "[]",
        "rwp": _number(phases and phases.rwp),
        "amorphous_fraction": _number(phases and phases.amorphous_fraction),
        "cluster": " + ".join(part.formula for part in clusters.mixture) if clusters else "",
        "unknown_cluster": bool(clusters and clusters.unknown_cluster),
        "rw": _number(clusters and clusters.rw),
        "changed": bool(result.changes),
        "preview_low": low,
        "preview_high": high,
    }
    columns = _reading_columns(tuple(result.readings), ("seq_num", "time", *values, *ARRAYS))
    values |= {column: result.readings[key] for key, column in columns.items()}
    values |= {key: np.asarray(a, np.float32) for key, a in _curves(result) if a is not None}
    return values if preview is None else values | {"preview": preview}


def _curves(result: Result) -> Iterator[tuple[str, np.ndarray | None]]:
    pattern, pdf = result.pattern, result.pdf
    if pattern:
        yield from {"q": pattern.q, "intensity": pattern.intensity, "sigma": pattern.sigma}.items()
    if pdf:
        yield from {"r": pdf.r, "g": pdf.g}.items()
    if pattern and pdf and pdf.q is not None and pdf.fq is not None:
        yield "fq", np.interp(pattern.q, pdf.q, pdf.fq, left=np.nan, right=np.nan)
    if result.phases:
        yield "fit", result.phases.fit
    if result.clusters:
        yield "g_fit", result.clusters.fit


@lru_cache(64)
def _reading_columns(keys: tuple[str, ...], ours: tuple[str, ...]) -> dict[str, str]:
    """Names that SQL accepts, and that differ from each other by more than case."""
    taken, columns = {*ours, "internal"}, {}
    for key in keys[:_MOST_READINGS]:
        stem = re.sub(r"[^A-Za-z0-9_-]|-(?=-)", "_", key)[:48]
        if stem.lower() in taken or stem.lower().startswith("ts_") or not stem[:1].isalpha():
            stem = f"raw_{stem}"
        column, count = stem, 1
        while column.lower() in taken:
            count += 1
            column = f"{stem}_{count}"
        taken.add(column.lower())
        columns[key] = column
    return columns


def _eight_bit(preview: np.ndarray | None) -> tuple[np.ndarray | None, float, float]:
    """0 where masked, else 1 to 255, linear in asinh(counts) between the two limits."""
    if preview is None:
        return None, math.nan, math.nan
    sample = preview.ravel()[::7]
    sample = np.sort(sample[np.isfinite(sample)])
    low, high = map(float, sample[[sample.size // 200, -1]]) if sample.size else (0.0, 1.0)
    bottom, top = math.asinh(low), math.asinh(high)
    levels = np.arcsinh(preview)
    levels -= bottom
    levels *= 254 / max(top - bottom, 1e-6)
    levels += 1.5
    return np.fmax(np.clip(levels, 1, 255, out=levels), 0).astype(np.uint8), low, high
