"""A built library: one safetensors file of flat arrays, mapped and decoded on demand."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputError
from ..crystal._elements import NUMBERS
from ..crystal._formula import parse_formula
from ..crystal._structure import Structure
from ._packing import unpack
from ._sticks import STICKS

FORMAT_VERSION = 1
_KIND = "phase library"
_DTYPES = {"BOOL": "?", "U8": "u1", "I32": "<i4", "I64": "<i8", "U64": "<u8", "F32": "<f4"}
_DTYPES |= {"F16": "<f2"}
_TEXTS = ("name", "formula", "mineral", "aliases")
COLUMNS = {
    "computed": ("?", ()),
    "temperature": ("<f4", ()),
    "pressure": ("<f4", ()),
    "entries": ("<i4", (2,)),
    "common": ("?", ()),
    "volatile": ("?", ()),
    "softness": ("<f4", ()),
    "elements": ("<u8", (2,)),
    "soft": ("<f2", (6,)),
    "q": ("<f4", (STICKS,)),
    "area": ("<f4", (STICKS,)),
    "dyads": ("<f2", (STICKS, 6)),
}
"""The type and shape of what is kept for each phase. `Library` says what they mean."""


class IndexedPhase(NamedTuple):
    """What an index holds of one phase."""

    name: str
    formula: str
    mineral: str
    aliases: str
    """The names of the entries that were merged, joined by tabs."""
    variants: Sequence[bytes]
    """Packed."""
    computed: bool
    temperature: float
    pressure: float
    entries: tuple[int, int]
    common: bool
    volatile: bool
    softness: float
    soft: np.ndarray
    q: np.ndarray
    area: np.ndarray
    dyads: np.ndarray

    @property
    def elements(self) -> tuple[int, int]:
        return element_mask(parse_formula(self.formula))


def element_mask(symbols: Iterable[str]) -> tuple[int, int]:
    """A bit for each atomic number, in two words."""
    high, low = divmod(
        sum({1 << NUMBERS[symbol] for symbol in symbols if symbol in NUMBERS}), 2**64
    )
    return low, high


def write_index(path: Path, phases: Sequence[IndexedPhase], manifest: Mapping[str, Any]) -> None:
    """Replace the file in one step, so that those who have the old one open keep reading it."""
    from safetensors.numpy import save_file

    arrays = {
        name: np.array([getattr(phase, name) for phase in phases], dtype)
        for name, (dtype, _) in COLUMNS.items()
    }
    for name in _TEXTS:
        lines = (getattr(phase, name).replace("\n", " ") for phase in phases)
        arrays[name] = np.frombuffer("\n".join(lines).encode(errors="replace"), "u1")
    variants = [variant for phase in phases for variant in phase.variants]
    arrays["first_variant"] = np.cumsum([0, *(len(phase.variants) for phase in phases)])
    arrays["first_byte"] = np.cumsum([0, *map(len, variants)])
    arrays["structures"] = np.frombuffer(b"".join(variants), "u1")
    digest = hashlib.sha256()
    for array in arrays.values():
        digest.update(array.tobytes())
    header = {**manifest, "format_version": FORMAT_VERSION, "kind": _KIND}
    header["digest"] = digest.hexdigest()[:16]
    unfinished = path.with_name(f".{path.name}")
    save_file(arrays, unfinished, {"manifest": json.dumps(header)})
    unfinished.chmod(path.parent.stat().st_mode & 0o666)
    unfinished.replace(path)


class Index:
    """An open index."""

    def __init__(self, path: Path) -> None:
        try:
            data = np.asarray(np.memmap(path, mode="r"))
            start = 8 + int(data[:8].view("<u8")[0])
            if start > min(len(data), 10**8):
                raise ValueError("it has no header")
            header = json.loads(data[8:start].tobytes())
            self.manifest: dict[str, Any] = json.loads(header.pop("__metadata__")["manifest"])
            kind, version = self.manifest["kind"], self.manifest["format_version"]
            if (kind, version) != (_KIND, FORMAT_VERSION):
                raise ValueError(f"it holds {kind} in format {version}")
            self.arrays: dict[str, np.ndarray] = {}
            for name, about in header.items():
                first, last = about["data_offsets"]
                array = data[start + first : start + last].view(_DTYPES[about["dtype"]])
                self.arrays[name] = array.reshape(about["shape"])
            self.size = len(self.arrays["first_variant"]) - 1
        except (ValueError, KeyError, TypeError, IndexError, OSError) as error:
            raise InputError(
                f"{path} is no library of format {FORMAT_VERSION} ({error}); "
                "make it again with `phasewatch library build`."
            ) from None

    def _lines(self, name: str) -> list[str]:
        return self.arrays[name].tobytes().decode().split("\n")

    @cached_property
    def names(self) -> list[str]:
        return self._lines("name")

    @cached_property
    def formulas(self) -> list[str]:
        return self._lines("formula")

    @cached_property
    def minerals(self) -> list[str]:
        return self._lines("mineral")

    @cached_property
    def aliases(self) -> list[str]:
        return self._lines("aliases")

    def variants(self, phase: int) -> tuple[Structure, ...]:
        """Decode one phase."""
        first, last = self.arrays["first_variant"][phase : phase + 2]
        edges = self.arrays["first_byte"][first : last + 1].tolist()
        words = self.names[phase], self.formulas[phase], self.minerals[phase]
        data = self.arrays["structures"].data
        return tuple(unpack(data[a:b], *words) for a, b in pairwise(edges))
