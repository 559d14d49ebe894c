"""The layout of results, the same for the journal, Tiled and published documents."""

from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ..analysis import FRAME, TEMPERATURE, Column, built_in_streams, primary_columns
from ..analysis.phases import CELL as CELL

if TYPE_CHECKING:
    from event_model import DataKey

FORMAT_VERSION = 1
RESULT_STREAMS = (
    "primary",
    *dict.fromkeys(stream.name for _, stream in built_in_streams()),
    "settings",
    "start",
    "stop",
)
ABOUT = "_about"
"""The key in a row's values for what its descriptor says beyond our declarations."""
STEP_SOURCE = "phasewatch:step"
"""The `source` of the columns of a user's step."""
LAST_OWN_COLUMN = "preview_high"
"""In `primary`, the beamline's readings follow it."""

_PREVIEW = (
    "The frame in at most 256 × 256 bytes: 0 is masked; 1 to 255 are linear in asinh(counts)."
)
_STORAGE_COLUMNS = {
    "primary": (
        Column("raw_seq_num", "", "The raw event that the frame came in.", int),
        Column("lag", "s", "From the frame's arrival to its result."),
        Column("analysed", "s", "When the result was made, since the epoch."),
        Column("preview", "", _PREVIEW, dims=("preview_row", "preview_column")),
        Column("preview_low", "counts", "What 1 stands for in the preview."),
        Column("preview_high", "counts", "What 255 stands for in the preview."),
    ),
    "settings": (
        Column("settings", "", "A digest of `data`.", str),
        Column(
            "data",
            "",
            "Geometry, masks, dark, composition, background, analysis tables, steps and "
            "the bundles' hashes.",
            dict,
        ),
    ),
}
_STORED_DIMS = {"q": "q_bin", "r": "r_bin"}  # The arrays q and r have taken those names.
_DTYPES = {"b": "boolean", "i": "integer", "f": "number", "U": "string"}


class Row(NamedTuple):
    """A row of a results run. The streams "start" and "stop" hold those documents."""

    run: str
    stream: str
    number: int
    values: dict[str, Any]

    @property
    def data(self) -> dict[str, Any]:
        """The values that an event holds as its data."""
        return {k: v for k, v in self.values.items() if k not in ("seq_num", "time", ABOUT)}


@cache
def declared_columns(stream: str) -> dict[str, Column]:
    """Our columns in a stream, by name. A stream that is not ours has only `frame`."""
    columns = [FRAME]
    if stream == "primary":
        columns += [column for _, column in primary_columns().values()]
    columns += [c for _, own in built_in_streams() if own.name == stream for c in own.columns]
    columns += _STORAGE_COLUMNS.get(stream, ())
    return {column.name: column for column in columns}


def data_keys(row: Row) -> dict[str, DataKey]:
    """Describe a row's data as a Bluesky descriptor does, with units, dimensions and meanings."""
    declared = declared_columns(row.stream) if row.stream in RESULT_STREAMS else {}
    about = row.values.get(ABOUT, {})
    keys = {}
    for name, value in row.data.items():
        key = dict(data_key(name, value))
        if isinstance(value, np.ndarray):
            key["dims"] = [f"{name}_{axis}" for axis in range(value.ndim)]
        if name in declared:
            key |= description(declared[name])
        keys[name] = key | about.get(name, {})
    return keys


def data_key(name: str, value: Any) -> DataKey:
    """Describe the type and shape of one value."""
    if isinstance(value, np.ndarray):
        numpy_kind = value.dtype.str
    elif isinstance(value, str):
        numpy_kind = "<U1024"
    elif isinstance(value, bool):
        numpy_kind = "|b1"
    else:
        numpy_kind = "<i8" if isinstance(value, int) else "<f8"
    key = {
        "source": "phasewatch",
        "dtype": "array" if isinstance(value, np.ndarray) else _DTYPES[numpy_kind[1]],
        "dtype_numpy": numpy_kind,
        "shape": list(np.shape(value)),
    }
    return cast("DataKey", key)


def description(column: Column, temperature_unit: str = "") -> dict[str, Any]:
    """What a column's declaration adds to its data key."""
    found = {
        "units": temperature_unit if column.unit == TEMPERATURE else column.unit,
        "description": column.meaning,
        "dims": [_STORED_DIMS.get(dim, dim) for dim in column.dims],
        "plot": column.plot,
    }
    return {key: value for key, value in found.items() if value}


def described_column(name: str, key: DataKey) -> Column:
    """The inverse of `description`, for a column that this process has not declared."""
    own_dims = {stored: dim for dim, stored in _STORED_DIMS.items()}
    return Column(
        name,
        unit=key.get("units") or "",
        meaning=key.get("description", ""),
        kind={"string": str, "integer": int, "boolean": bool}.get(key["dtype"], float),
        dims=tuple(own_dims.get(dim, dim) for dim in key.get("dims", ())),
        plot=key.get("plot", False),
    )
