"""A library of phases: a built index, a bundle, or a folder of CIFs."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..._errors import InputError
from ..crystal._formula import parse_formula, plain_formula
from ..crystal._structure import Structure
from ._duplicates import add_structures
from ._folders import INDEX, MANIFEST, STRUCTURES, loose_files
from ._folders import WEIGHTS as WEIGHTS
from ._folders import library_folder as library_folder
from ._folders import library_stamp as library_stamp
from ._index import Index, element_mask
from ._phases import Phases, Variants
from ._sticks import Sticks

FORMAT_VERSION = 1
_MOST_OPTIONS = 6


@dataclass(frozen=True, eq=False)
class Library:
    """The phases on offer. Each array has a row for each phase."""

    classes: Sequence[Variants]
    """Each phase's variants, the best first. Those of an index are decoded when asked for."""
    skipped: tuple[str, ...] = ()
    """For each CIF that could not be used, a sentence with its name and the reason."""
    manifest: dict[str, Any] = field(default_factory=dict)
    """A bundle's network, recipe, scores and credits, or an index's sources."""
    folder: Path | None = None
    notes: tuple[str, ...] = ()
    """A sentence for each CIF that is used but doubtful, or became another's second cell."""

    def __len__(self) -> int:
        return len(self.classes)

    @cached_property
    def phases(self) -> Phases:
        """`classes`, whatever sequence they were given as."""
        if isinstance(self.classes, Phases):
            return self.classes
        return Phases(None, dict(enumerate(self.classes)))

    @cached_property
    def names(self) -> list[str]:
        return self.phases.words("name")

    @cached_property
    def formulas(self) -> list[str]:
        return self.phases.words("formula")

    @cached_property
    def minerals(self) -> list[str]:
        """Empty for a phase that has no mineral's name."""
        return self.phases.words("mineral")

    @cached_property
    def computed(self) -> np.ndarray:
        """Whether the phase has no measured cell."""
        return self.phases.column("computed")

    @cached_property
    def temperature(self) -> np.ndarray:
        """At which the first variant was measured, in K. NaN if that is not known."""
        return self.phases.column("temperature")

    @cached_property
    def pressure(self) -> np.ndarray:
        """Likewise, in GPa."""
        return self.phases.column("pressure")

    @cached_property
    def entries(self) -> np.ndarray:
        """How many measured and how many computed entries were merged, shape (phases, 2)."""
        return self.phases.column("entries")

    @cached_property
    def common(self) -> np.ndarray:
        """Whether someone chose the phase: it is a bundle's, or a CIF in the folder."""
        return self.phases.column("common")

    @cached_property
    def volatile(self) -> np.ndarray:
        """Whether the compound is a gas or a liquid in a room."""
        return self.phases.column("volatile")

    @cached_property
    def softness(self) -> np.ndarray:
        """The first variant's `Structure.softness`."""
        return self.phases.column("softness")

    @cached_property
    def sticks(self) -> Sticks:
        """The first variant's strongest reflections."""
        return Sticks(*map(self.phases.column, Sticks._fields))

    @cached_property
    def soft(self) -> np.ndarray:
        """The dyad of the first variant's `Structure.soft_direction`, shape (phases, 6)."""
        return self.phases.column("soft")

    @cached_property
    def _elements(self) -> np.ndarray:
        return self.phases.column("elements")

    def offered(self, elements: Iterable[str]) -> np.ndarray:
        """The indices of the phases whose formulae hold no other elements."""
        low, high = ~np.array(element_mask(elements), np.uint64)
        return np.flatnonzero(((self._elements[:, 0] & low) | (self._elements[:, 1] & high)) == 0)

    def index(self, name: str) -> int:
        """Find a phase by its name or, if that is unambiguous, its formula, mineral or entry.

        The phases that someone chose come first, then those measured in a room.
        """
        for found in map(sorted, map(set, self._answering(name))):
            if len(found) == 1:
                return found[0]
            if found:
                found.sort(key=lambda phase: tuple(-self.entries[phase]))
                options = " or ".join(self.names[phase] for phase in found[:_MOST_OPTIONS])
                raise InputError(f"Several phases answer to {name!r}; say {options}.")
        raise InputError(f"The library has no phase {name!r}; give its formula or its CIF's name.")

    def _answering(self, name: str) -> Iterator[list[int]]:
        """The phases that a name may mean, in one sense after another."""
        held = [(i, variant) for i, variants in self.phases.held.items() for variant in variants]
        yield [i for i, variant in held if variant.name == name]
        yield _places(self.names, name)
        written = parse_formula(name)
        formula = _places(self.formulas, name)
        formula = formula or _places(self.formulas, plain_formula(written) if written else name)
        yield [i for i in formula if self.common[i]]
        chosen = [(i, self.names[i]) for i in np.flatnonzero(self.common).tolist()]
        chosen += [(i, variant.name) for i, variant in held]
        yield [i for i, own in chosen if own.startswith(name + "_")]
        mineral = [i for i, own in enumerate(self.minerals) if own and own.lower() == name.lower()]
        # A mineral's name fixes its structure, so the best attested of its space groups will do.
        if attested := [i for i in mineral if self.common[i] or self._measured_in_a_room(i)]:
            mineral = [max(attested, key=lambda i: (self.common[i], self.entries[i, 0]))]
        for found in (formula, mineral):
            yield [i for i in found if self.common[i]]
            yield [i for i in found if self._measured_in_a_room(i)]
            yield found
        yield [i for i, own in enumerate(self.names) if own.startswith(name + " ")]
        if self.phases.stored:
            aliases = enumerate(self.phases.stored.aliases)
            yield [i for i, own in aliases if name in own and name in own.split("\t")]

    def _measured_in_a_room(self, phase: int) -> bool:
        return not self.computed[phase] and is_ambient(
            self.temperature[phase], self.pressure[phase]
        )


def is_ambient(temperature: float, pressure: float) -> bool:
    """Whether a measurement, in K and GPa, was made in a room. What is not known is taken to be."""
    return not (abs(temperature - 295) > 40 or pressure > 0.1)


def _places(words: list[str], word: str) -> list[int]:
    return [i for i, own in enumerate(words) if own == word]


def load_library(model: str | Path, more: Path | None = None) -> Library:
    """A folder's index or bundle, if it has one, and the CIFs in it and its subfolders.

    `more` is another folder of CIFs to add.
    """
    folder = library_folder(model)
    manifest, phases = {}, Phases(None, {})
    if (folder / INDEX).exists():
        index = Index(folder / INDEX)
        manifest, phases = index.manifest, Phases(index, {})
    elif (folder / MANIFEST).exists():
        manifest, phases = _read_bundle(folder)
    structures, skipped, notes = [], [], []
    for path in loose_files(folder) + (loose_files(library_folder(more)) if more else []):
        from ..crystal._read import read_cif

        try:
            found = read_cif(path)
        except InputError as error:
            skipped.append(str(error))
            continue
        structures += found
        notes += [f"{path.name} is used, though {d}; check it." for s in found for d in s.doubts]
    if not structures and (more or not phases):
        raise InputError(
            skipped[0] if skipped else f"{more or model} holds no .cif file; add some."
        )
    if structures:
        phases, second_cells = add_structures(phases, structures)
        notes += second_cells
    return Library(phases, tuple(skipped), manifest, folder, tuple(notes))


def library_digest(library: Library) -> str:
    """A hash of the structures and the network."""
    stored, held = library.phases.stored, library.phases.held
    digest = hashlib.sha256(stored.manifest["digest"].encode() if stored else b"")
    digest.update(_structures_json(held.values()).encode())
    digest.update(json.dumps(library.manifest.get("network")).encode())
    return digest.hexdigest()[:16]


def save_bundle(library: Library, weights: bytes, folder: Path) -> None:
    """Write a library, its manifest and its network's safetensors. The manifest goes last."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / STRUCTURES).write_text(_structures_json(library.classes))
    (folder / WEIGHTS).write_bytes(weights)
    manifest = {**library.manifest, "format_version": FORMAT_VERSION, "kind": "phases"}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")


def _structures_json(classes: Iterable[Variants]) -> str:
    records = [[variant.to_record() for variant in variants] for variants in classes]
    return json.dumps(records, separators=(",", ":"))


def _read_bundle(folder: Path) -> tuple[dict[str, Any], Phases]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text())
        kind, version = manifest["kind"], manifest["format_version"]
        if (kind, version) != ("phases", FORMAT_VERSION):
            raise ValueError(f"it holds {kind} in format {version}")
        records = json.loads((folder / STRUCTURES).read_text())
        classes = (tuple(map(Structure.from_record, variants)) for variants in records)
        return manifest, Phases(None, dict(enumerate(classes)))
    except (ValueError, KeyError, TypeError, AttributeError, OSError) as error:
        raise InputError(
            f"{folder} is no phase bundle of format {FORMAT_VERSION} ({error}); "
            "make one with `phasewatch train phases`."
        ) from None
