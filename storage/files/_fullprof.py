"""FullProf's free format: the start, step and end of 2θ, and then the counts."""

import re

import numpy as np

from ._axes import MAX_POINTS
from ._scan import Scan, check_count, counted

_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+))"
_RANGE = re.compile(rf"\s*{_NUMBER}[ \t,]+{_NUMBER}[ \t,]+{_NUMBER}(?:[ \t,]+(.*))?")
_MOST_TITLE_LINES = 10


def read_free_format(text: str, origin: str) -> Scan | None:
    """Parse the scan, or return None if the text is laid out in another way."""
    lines = text.split("\n", _MOST_TITLE_LINES + 2)
    at = next((at for at, line in enumerate(lines[:-2]) if re.match(r"\s*[-+.\d]", line)), None)
    found = None if at is None else _RANGE.fullmatch(lines[at])
    if at is None or not found:
        return None
    start, step, end = map(float, found.groups()[:3])
    if not (0 < step <= 1 and start + step < end <= 180 and end - start < step * MAX_POINTS):
        return None
    across = len(_cells(lines[at + 1]))
    if across in (3, len(_cells(lines[at]))) and not re.search("[a-zA-Z]", found[4] or ""):
        return None  # the first row of a table
    try:
        counts = np.array(_cells("\n".join(lines[at + 1 :])), float)
    except ValueError:
        return None
    points = round((end - start) / step) + 1
    if counts[points:].any() or counts.size >= points + max(across, 1):
        return None  # more than the zeros that fill a last row
    if across > 3:
        check_count(counts.size, points, origin)
    elif counts.size < points:
        return None
    counts = counts[:points]
    scan = counted(start + step * np.arange(points), counts)
    if (counts != np.round(counts)).any():
        scan.sigma = None
    return scan


def _cells(text: str) -> list[str]:
    return re.sub(r"[!#].*", "", text).replace(",", " ").replace("\x1a", " ").split()
