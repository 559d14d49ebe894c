"""The layout of results, the same for the journal, Tiled and published documents."""

from typing import Any, NamedTuple

import numpy as np

FORMAT_VERSION = 1
RESULT_STREAMS = (
    "primary",
    "phases",
    "clusters",
    "structures",
    "changes",
    "settings",
    "start",
    "stop",
)
UNITS = {
    "q": "1/angstrom",
    "r": "angstrom",
    "g": "1/angstrom^2",
    "g_fit": "1/angstrom^2",
    "lag": "s",
    **dict.fromkeys(["a", "b", "c", "size"], "angstrom"),
    **dict.fromkeys(["alpha", "beta", "gamma"], "degree"),
}
ARRAYS = {
    **dict.fromkeys(["q", "intensity", "sigma", "fit", "fq"], ("q_bin",)),
    **dict.fromkeys(["r", "g", "g_fit"], ("r_bin",)),
    "preview": ("preview_row", "preview_column"),
}
PHASE_NUMBERS = ("probability", "weight_fraction", "weight_sigma", "scale", "size")
CLUSTER_SHARES = ("signal_share", "metal_share")
CELL = ("a", "b", "c", "alpha", "beta", "gamma")


class Row(NamedTuple):
    """A row of a results run. The streams "start" and "stop" hold those documents."""

    run: str
    stream: str
    number: int
    values: dict[str, Any]


def data_key(name: str, value: Any) -> dict[str, Any]:
    """Describe one value of a row as a Bluesky descriptor does."""
    if isinstance(value, np.ndarray):
        kind, numpy_kind = "array", value.dtype.str
    elif isinstance(value, str):
        kind, numpy_kind = "string", "<U1024"
    elif isinstance(value, bool):
        kind, numpy_kind = "boolean", "|b1"
    else:
        kind, numpy_kind = ("integer", "<i8") if isinstance(value, int) else ("number", "<f8")
    key = {"source": "phasewatch", "dtype": kind, "dtype_numpy": numpy_kind}
    return {**key, "shape": list(np.shape(value))} | (
        {"units": UNITS[name]} if name in UNITS else {}
    )


def dimensions(name: str, count: int) -> tuple[str, ...]:
    """The names of the dimensions of one row's array."""
    ours = ARRAYS.get(name, ())
    return ours if len(ours) == count else tuple(f"{name}_{axis}" for axis in range(count))
