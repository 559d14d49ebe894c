"""What was found in one frame of a stored run, in words and numbers."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..storage.runs import StoredRun
from ._names import colours_of
from ._style import unit_symbol

Row = Mapping[str, Any]
_LENGTHS = {"a": "a", "b": "b", "c": "c"}
_ANGLES = {"alpha": "α", "beta": "β", "gamma": "γ"}


def rows_of(run: StoredRun, stream: str, frame: int) -> list[dict[str, Any]]:
    """A stream's rows for one frame."""
    table = run.table(stream)
    return [] if table.empty else table.loc[table["frame"] == frame].to_dict("records")  # pyright: ignore[reportReturnType]


def traces_of(run: StoredRun) -> pd.DataFrame:
    """The numbers that steps ask to have plotted, less those that each crystal shows anyway."""
    return run.traces().drop(columns=["crystal_share", "crystal_size"], errors="ignore")


def sizes_are_limits(run: StoredRun, frame: int) -> bool:
    """Whether phases were fitted without the instrument's widths, which then count as theirs."""
    phases = run.settings(frame).get("analysis", {}).get("phases")
    return bool(phases) and not (phases.get("resolution") or phases.get("instrument_fwhm"))


def findings_of(run: StoredRun, frame: int) -> dict[str, Any]:
    """All that is named, most abundant first, and what is said beside it."""
    row = run.table("primary").iloc[frame].to_dict()
    colours = colours_of(run)
    clusters = rows_of(run, "clusters", frame)
    mixture = [each for each in clusters if math.isfinite(each["metal_share"])]
    by_metal = sorted(
        [*rows_of(run, "crystals", frame), *mixture],
        key=lambda each: -np.nan_to_num(each["metal_share"]),
    )
    bound = {"size_is_limit": sizes_are_limits(run, frame)}
    found = [
        _found(each | bound, each["weight_fraction"], each["weight_sigma"], "by weight", colours)
        for each in rows_of(run, "phases", frame)
    ]
    found += [
        _found(each, each["metal_share"], math.nan, "of the metal", colours) for each in by_metal
    ]
    traces = traces_of(run).iloc[frame].dropna()
    return {
        "found": found,
        "unknown": _unknown(row),
        "near_misses": [
            f"{miss['formula']}: {miss['reason']}"
            for key in ("near_misses", "crystal_misses")
            for miss in json.loads(row[key])
        ],
        "amorphous": row["amorphous_fraction"],
        "candidates": [
            {"name": f"{each['formula']} {each['common_name']}".strip(), "rw": each["rw"]}
            for each in clusters
            if math.isfinite(each["rw"])
        ],
        "values": [
            f"{name} {value:.4g} {unit_symbol(run.column(str(name)).unit)}".strip()
            for name, value in traces.items()
        ],
    }


def with_sigma(value: float, sigma: float, decimals: int) -> str:
    """As crystallographers write it: 3.5238(4). Without an uncertainty, to so many decimals."""
    if not 0 < sigma < math.inf:
        return f"{value:.{decimals}f}"
    # One digit of the uncertainty, or two up to 19.
    decimals = max(0, math.ceil(math.log10(1.95 / sigma)))
    return f"{value:.{decimals}f}({sigma * 10**decimals:.0f})"


def _found(row: Row, share: float, sigma: float, of: str, colours: Mapping[str, str]) -> Row:
    size = row.get("size", math.nan)
    sized = f"{with_sigma(size, row['size_sigma'], 0)} Å" if math.isfinite(size) else ""
    if sized and row.get("size_is_limit") == 1:
        sized = f"≥ {size:.0f} Å"
    if row.get("diameter", 0) > 0:
        sized = f"{row['diameter']:.0f} Å"
    return {
        "name": row.get("common_name") or row["name"],
        "formula": row["formula"],
        "colour": colours.get(row["name"]),
        "share": share,
        "sigma": sigma,
        "of": of,
        "cell": _cell(row) if "a" in row else "",
        "size": sized,
        "alternatives": [each["name"] for each in json.loads(row.get("alternatives", "[]"))],
    }


def _cell(row: Row) -> str:
    """What symmetry leaves free."""

    def listed(symbols: Mapping[str, str], keys: list[str], decimals: int) -> str:
        return ", ".join(
            f"{symbols[key]} {with_sigma(row[key], row.get(f'{key}_sigma', math.nan), decimals)}"
            for key in keys
        )

    lengths = [key for key in _LENGTHS if key == "a" or not math.isclose(row[key], row["a"])]
    angles = [key for key in _ANGLES if key in row and round(row[key], 6) not in (90, 120)]
    text = f"{listed(_LENGTHS, lengths, 4)} Å"
    return f"{text}, {listed(_ANGLES, angles, 2)}°" if angles else text


def _unknown(row: Row) -> list[str]:
    share = row["unexplained_share"]
    peaks = f"{share:.0%} of the peaks' area is" if share >= 0.005 else "some peaks are"
    notes = {
        "unknown_phase": f"Unknown phase: {peaks} unexplained",
        "unknown_cluster": "Unknown cluster: nothing in the catalogue fits",
    }
    if not row["unknown_cluster"]:
        notes["unknown_crystal"] = "Unknown: what is on offer does not explain G(r)"
    return [note for key, note in notes.items() if row[key]]
