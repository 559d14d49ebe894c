"""Patterns and G(r) that arrive ready-made."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...analysis import PDF, InputError, Pattern
from ...storage import files
from ..documents import Exposure


def read_curve(exposure: Exposure, start: Mapping[str, Any]) -> dict[str, Pattern | PDF]:
    """The exposure's "pattern" or "pdf"."""
    parts = {part: exposure.data.get(key) for part, key in exposure.source.keys.items()}
    if error := parts.get("error"):
        raise InputError(error)
    if parts.get("q" if exposure.source.kind == "pattern" else "r") is None:
        raise InputError("its documents were lost on the way; set [raw] to fetch such frames")
    if exposure.source.kind == "pattern":
        return {"pattern": _pattern(exposure, parts, start.get("pattern_md") or {})}
    r = np.asarray(parts["r"], float)
    g = np.asarray(parts["g"], float)
    if r.ndim != 1 or r.shape != g.shape or r.size < 2:
        raise InputError(f"r has shape {r.shape} and G(r) {g.shape}; send one value for each r")
    order = np.argsort(r)[: np.isfinite(r).sum()]
    return {
        "pdf": PDF(r[order], g[order], _positive(parts.get("qmin")), _positive(parts.get("qmax")))
    }


def _pattern(exposure: Exposure, parts: Mapping[str, Any], about: Mapping[str, Any]) -> Pattern:
    unit = files.q_unit(exposure.descriptor["data_keys"][exposure.source.keys["q"]].get("units"))
    sigma = parts.get("sigma")
    if sigma is not None and not np.isfinite(sigma).any():
        sigma = None
    wavelength = _positive(parts.get("wavelength")) or about.get("wavelength")
    pattern = files.make_pattern(
        parts["q"], parts["intensity"], sigma, unit=unit, wavelength=wavelength
    )
    return dataclasses.replace(
        pattern,
        doublet=tuple(about["doublet"]) if about.get("doublet") else None,
        geometry=about.get("geometry", "transmission"),
        corrections=frozenset(about.get("corrections", ())),
    )


def _positive(value: float | None) -> float | None:
    return float(value) if value is not None and value > 0 else None
