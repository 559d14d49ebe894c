"""A run's patterns as NeXus, after the application definition NXazint1d."""

import json
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..runs import StoredRun

_HC = 12.398419843  # keV Å
_BLOCK = 1024
_REFERENCE = "Ashiotis et al., J. Appl. Cryst. 48, 510 (2015): pyFAI's geometry and pixel splitting"


def write_nexus(path: Path, run: StoredRun) -> None:
    """An NXentry for each stretch of frames with one Q grid and one set of settings."""
    with h5py.File(path, "w") as file:
        file.attrs.update(default="entry", creator="phasewatch")
        for number, (rows, q) in enumerate(_stretches(run), 1):
            _entry(
                _group(file, f"entry{number}" if number > 1 else "entry", "NXentry"), run, rows, q
            )


def _stretches(run: StoredRun) -> list[tuple[range, np.ndarray]]:
    """Frames with no pattern stay, as NaN, with those before them."""
    starts = []
    grids = []
    last = None
    digests = run.table("primary")["settings"].to_numpy()
    for first in range(0, len(run), _BLOCK):
        for frame, q in enumerate(run.array("q", range(len(run))[first : first + _BLOCK]), first):
            key = digests[frame], q.tobytes()
            if np.isfinite(q[0]) and key != last:
                last = key
                starts.append(frame if starts else 0)
                grids.append(q[np.isfinite(q)])
    return list(zip((range(*ends) for ends in pairwise([*starts, len(run)])), grids, strict=True))


def _entry(entry: h5py.Group, run: StoredRun, rows: range, q: np.ndarray) -> None:
    table = run.table("primary").iloc[rows]
    raw = run.start.get("raw", {})
    good = table.loc[table["status"] == "ok", "frame"]
    settings = run.settings(good.iloc[0] if len(good) else rows[-1])
    corrections = settings.get("corrections", ())
    wavelength = settings.get("wavelength") or np.nan
    entry.attrs["default"] = "data"
    _fields(
        entry,
        definition="NXazint1d",
        title=run.sample,
        entry_identifier=run.start["raw_uid"],
        start_time=datetime.fromtimestamp(table["time"].iloc[0], UTC).isoformat(),
        solid_angle_applied="solid_angle" in corrections,
        polarization_applied="polarisation" in corrections,
        normalization_applied=True,
        monitor_applied=False,
    )
    instrument = _group(entry, "instrument", "NXinstrument", name=str(raw.get("beamline_id", "")))
    source = "Fixed Tube X-ray" if settings.get("doublet") else "Synchrotron X-ray Source"
    _group(
        instrument,
        "source",
        "NXsource",
        name=str(raw.get("facility", "")),
        type=source,
        probe="x-ray",
    )
    energy = {"wavelength": (wavelength, "angstrom"), "energy": (_HC / wavelength, "keV")}
    _group(instrument, "monochromator", "NXmonochromator", **energy)
    reduction = _group(entry, "reduction", "NXprocess", program="phasewatch", reference=_REFERENCE)
    _fields(reduction, version=version("phasewatch"), date=datetime.now(UTC).isoformat())
    _group(
        reduction, "input", "NXparameters", **{key: json.dumps(v) for key, v in settings.items()}
    )
    sample = _group(entry, "sample", "NXsample", name=run.sample)
    if table["temperature"].notna().any():
        _fields(sample, temperature=(table["temperature"].to_numpy(), run.temperature_unit))
    if table["monitor"].notna().any():
        _group(entry, "monitor", "NXmonitor", data=table["monitor"].to_numpy())
    frames = {"frame": table["frame"].to_numpy(), "time": (table["time"].to_numpy(), "s")}
    _group(entry, "frames", "NXcollection", status=table["status"].tolist(), **frames)

    data = _group(entry, "data", "NXdata", radial_axis=(q, "1/angstrom"))
    data.attrs.update(signal="I", axes=[".", "radial_axis"], interpretation="spectrum")
    data.attrs["radial_axis_indices"] = 1
    data["radial_axis"].attrs["long_name"] = "q"
    for key, name, long_name in [
        ("intensity", "I", "intensity"),
        ("sigma", "I_errors", "estimated intensity error"),
    ]:
        if run.has(key):
            field = data.create_dataset(name, (len(rows), len(q)), "f4")
            field.attrs.update(long_name=long_name, units="arbitrary units")
            for first in range(0, len(rows), _BLOCK):
                field[first : first + _BLOCK] = run.array(key, rows[first : first + _BLOCK])[
                    :, : len(q)
                ]


def _group(parent: h5py.Group, key: str, kind: str, /, **fields: Any) -> h5py.Group:
    group = parent.create_group(key)
    group.attrs["NX_class"] = kind
    _fields(group, **fields)
    return group


def _fields(group: h5py.Group, /, **fields: Any) -> None:
    """A tuple is a value and its unit."""
    for key, field in fields.items():
        value, unit = field if isinstance(field, tuple) else (field, "")
        # HDF5's text ends at the first NUL.
        group[key] = (
            value.replace("\0", " ").encode(errors="replace").decode()
            if isinstance(value, str)
            else value
        )
        if unit:
            group[key].attrs["units"] = unit
