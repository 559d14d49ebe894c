"""What the classifier sees, as in Anker et al.: Qmin, Qmax, Qdamp and normalised curves."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .._data import PDF, Pattern
from .._errors import InputError

FEATURE_R = np.arange(101) / 10
"""Å, where a G(r) is sampled."""
FEATURE_Q = np.arange(1, 76) / 50
"""Å⁻¹, where a small-angle pattern is sampled."""
INSTRUMENT = ("Qmin", "Qmax", "Qdamp")

# No file states its Qdamp, and the trees hardly look at these three (Anker et al., section 4.3).
_USUAL_QMIN, _USUAL_QDAMP = 0.7, 0.025


def pdf_features(g: np.ndarray) -> np.ndarray:
    """G on `FEATURE_R` (the last axis), set to 0 below 1 Å and scaled to a maximum of 1."""
    g = np.where(FEATURE_R < 1, 0.0, g)
    highest = g.max(axis=-1, keepdims=True)
    return g / np.where(highest > 0, highest, 1.0)


def saxs_features(intensity: np.ndarray) -> np.ndarray:
    """The logarithm of I on `FEATURE_Q` (the last axis), relative to its maximum."""
    highest = intensity.max(axis=-1, keepdims=True)
    return np.log(np.maximum(intensity / np.where(highest > 0, highest, 1.0), 1e-6))


def feature_slices(probes: Iterable[str]) -> dict[str, slice]:
    """Where each measurement lies in a row of features."""
    slices, start = {}, len(INSTRUMENT)
    for probe in probes:
        slices[probe] = slice(start, start + len(FEATURE_Q if probe == "saxs" else FEATURE_R))
        start = slices[probe].stop
    return slices


def feature_row(probes: Sequence[str], pdf: PDF, others: Mapping[str, PDF | Pattern]) -> np.ndarray:
    """The features of a measured G(r), which is the first of `probes`, and of the others."""
    if set(others) != set(probes[1:]):
        wanted = " and ".join(probes[1:]) or "nothing"
        raise InputError(f"beside its G(r) this bundle takes {wanted}; give that as `others`")
    parts = [np.array([_USUAL_QMIN if pdf.qmin is None else pdf.qmin, pdf.qmax, _USUAL_QDAMP])]
    for probe, curve in zip(probes, [pdf, *(others[probe] for probe in probes[1:])], strict=True):
        if isinstance(curve, Pattern) != (probe == "saxs"):
            raise InputError(f"give {probe} as a {'Pattern' if probe == 'saxs' else 'PDF'}")
        if isinstance(curve, PDF):
            parts.append(pdf_features(np.interp(FEATURE_R, curve.r, curve.g, left=0, right=0)))
        else:
            known = np.isfinite(curve.intensity)
            parts.append(
                saxs_features(np.interp(FEATURE_Q, curve.q[known], curve.intensity[known]))
            )
    return np.concatenate(parts)
