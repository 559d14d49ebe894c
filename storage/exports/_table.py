"""A run's results as one CSV, a row a frame."""

import csv
from pathlib import Path
from typing import Any

import pandas as pd

from ..runs import StoredRun, to_dataset

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"  # A spreadsheet runs such a cell, unless a quote leads it.


def write_table(path: Path, run: StoredRun) -> None:
    """Each phase's and cluster's numbers are in columns named like `weight_fraction[Ni]`."""
    results = to_dataset(run, range(len(run)), curves=())
    others = [dim for dim in results.dims if dim != "frame"]
    flat = results.drop_dims(others).to_dataframe().reset_index()
    flat["temperature_unit"] = run.temperature_unit
    first = ["frame", "time", "elapsed", "temperature", "temperature_unit", "status"]
    columns: dict[str, Any] = {"sample": run.sample} | {key: flat[key] for key in [*first, *flat]}
    columns["time"] = flat["time"].dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    columns["changed"], columns["changes"] = _changes(run)
    for dim in others:
        keys = [key for key, found in results.data_vars.items() if found.dims == ("frame", dim)]
        for i, name in enumerate(results[dim].values if keys else ()):
            columns |= {f"{key}[{name}]": results[key].values[:, i] for key in keys}
    for key, column in run.readings().items():
        name = str(key)
        while name in columns:
            name = f"raw_{name}"
        columns[name] = column
    write_csv(path, pd.DataFrame(columns))


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table whose texts and headings no spreadsheet takes for formulas."""
    safe = table.copy()
    for key in safe.select_dtypes(exclude=["number", "bool"]):
        safe[key] = safe[key].astype(str).str.replace(_FORMULA, r"'\1", regex=True)
    safe.columns = safe.columns.astype(str).str.replace(_FORMULA, r"'\1", regex=True)
    safe.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC, errors="replace")


def _changes(run: StoredRun) -> tuple[list[bool], list[str]]:
    """At the frame where each happened, which may be before the one that established it."""
    found: list[list[str]] = [[] for _ in range(len(run))]
    for change in run.table("changes").to_dict("records"):
        found[change["frame"]].append(f"{change['subject']} {change['kind']}".strip())
    return [bool(texts) for texts in found], [" + ".join(texts) for texts in found]
