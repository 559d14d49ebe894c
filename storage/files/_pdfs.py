"""G(r) files, in the layout that PDFgetX3 writes and PDFgui reads."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...analysis import PDF, InputError, blaming
from ...analysis.reduction import parse_composition
from ._axes import MAX_POINTS, ascending, measured
from ._headers import axis_of_label
from ._tables import read_table
from ._writing import write_columns

_SAYS_PDF = re.compile(
    r"(?im)^outputtype *= *gr\b|^(#L|\W*) *r\b[^=:\n]{0,24}?[\s,;]\"?G(\(|_?obs|\b)[^=:\n]*$"
)
_LABELS = {
    "gr": r"r($\AA$)  G($\AA^{-2}$)",
    "fq": r"Q($\AA^{-1}$)  F($\AA^{-1}$)",
    "sq": r"Q($\AA^{-1}$)  S",
}


def holds_pdf(path: str | os.PathLike[str]) -> bool:
    """Whether a file is G(r) and not a pattern, by its suffix, its header or its column names."""
    if Path(path).suffix.lower() == ".gr":
        return True
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        return bool(_SAYS_PDF.search(file.read(20_000)))


def read_pdf(path: str | os.PathLike[str]) -> PDF:
    """Read G(r), with r in Å, and Qmin and Qmax if the header gives them."""
    table = read_table(path)
    header = "\n".join(table.header)
    other = re.search(r"(?m)^outputtype *= *(iq|sq|fq)\s*$", header)
    other = other or any(map(axis_of_label, table.names[:1]))
    if other or Path(path).suffix.lower() in (".chi", ".iq", ".sq", ".fq"):
        raise InputError(f"{path} is not G(r); make that from a pattern with `phasewatch pdf`")
    # The axis is the column that is named r, or else the first.
    named = [at for at, name in enumerate(table.names) if re.match(r"(?i)r\b", name)]
    first = named[0] if named else int(table.is_numbered)
    label = table.names[first] if table.names else ""
    others = [at for at in range(table.is_numbered, table.values.shape[1]) if at != first]
    values = measured(table.values[:, [first, *others[:1]]])
    if values.shape[1] < 2 or not 2 <= len(values) <= MAX_POINTS:
        raise InputError(f"{path} must have columns of r and G, from 2 to {MAX_POINTS:,} rows long")
    r, g = values[:, 0] * (10 if re.match(r"(?i)r\W+nm\b", label) else 1), values[:, 1]
    if (np.diff(g) > 0).all() and (np.diff(r) < 0).any() and (np.diff(r) > 0).any():
        raise InputError(f"{path} has its axis in the second column; put r first, or name it r")
    with blaming(path):
        rows = ascending(r, np.isfinite(r) & np.isfinite(g) & (r >= 0))
    if rows.size < 2:
        raise InputError(f"{path} has fewer than two points; check that it is complete")
    qmin, qmax = _setting(header, "qmin"), _setting(header, "qmax") or None
    return PDF(r[rows], g[rows], qmin, qmax, composition=_composition(header))


def _composition(header: str) -> dict[str, float] | None:
    found = re.search(r"(?m)^[# ]*composition *= *(.+)", header)
    try:
        return parse_composition(found[1]) if found else None
    except InputError:
        return None  # a remark; G(r) is as good without it


def _setting(header: str, name: str) -> float | None:
    found = re.search(rf"(?i)\b{name}[ \t]*[=:][ \t]*(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)", header)
    return float(found[1].replace(",", ".")) if found else None


def write_pdf(
    path: str | os.PathLike[str], pdf: PDF, header: Mapping[str, object] | None = None
) -> None:
    """Write G(r), F(Q) or S(Q), as the suffix says: .gr, .fq or .sq.

    `header` adds settings under PDFgetX3's names, such as bgscale and rpoly.
    """
    kind = Path(path).suffix.lower()[1:]
    if kind not in _LABELS:
        raise InputError(f"cannot tell what to write to {path}; end its name in .gr, .fq or .sq")
    if kind == "gr":
        x, y = pdf.r, pdf.g
    elif pdf.q is None or pdf.fq is None:
        raise InputError("this G(r) came without its F(Q); write it as .gr")
    else:
        x, y = pdf.q[pdf.q > 0], pdf.fq[pdf.q > 0]
        y = y / x + 1 if kind == "sq" else y
    entries = {
        "version": "phasewatch, format 1, in the layout of PDFgetX3",
        "outputtype": kind,
        "mode": "xray",
        "composition": pdf.composition,
        **(header or {}),
        "qmin": pdf.qmin,
        "qmax": pdf.qmax,
        "rmin": pdf.r[0],
        "rmax": pdf.r[-1],
        "rstep": (pdf.r[-1] - pdf.r[0]) / (pdf.r.size - 1),
    }
    lines = [f"{key} = {_text(value)}" for key, value in entries.items() if value is not None]
    lines = ["[DEFAULT]", "", *lines, "", "#### start data", "#S 1", f"#L {_LABELS[kind]}"]
    write_columns(path, lines, [x, y])


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        amounts = (np.format_float_positional(float(n), 8, trim="-") for n in value.values())
        return " ".join(symbol + amount for symbol, amount in zip(value, amounts, strict=True))
    return f"{value:.8g}" if isinstance(value, float | np.floating) else str(value)
