"""A library of phases: a bundle on disk, or a folder of CIFs."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os.path import expanduser
from pathlib import Path
from typing import Any

import numpy as np

from ..._errors import InputError
from ..crystal._structure import Structure

FORMAT_VERSION = 1
MAX_CIFS = 5_000
MANIFEST, STRUCTURES, WEIGHTS = "bundle.json", "structures.json", "network.safetensors"
_SHIPPED = Path(__file__).parents[1] / "bundles"


@dataclass(frozen=True, eq=False)
class Library:
    """The phases on offer."""

    classes: tuple[tuple[Structure, ...], ...]
    """Each phase's variants. The first names the phase and is the one that is fitted."""
    skipped: tuple[str, ...] = ()
    """For each CIF that could not be used, a sentence with its name and the reason."""
    manifest: dict[str, Any] = field(default_factory=dict)
    """A bundle's network, recipe, scores and credits."""
    folder: Path | None = None

    @property
    def names(self) -> list[str]:
        return [variants[0].name for variants in self.classes]

    def index(self, name: str) -> int:
        """Find a phase by its name or, if that is unambiguous, its formula or its name's start."""
        for matches in (
            lambda s: s.name == name,
            lambda s: s.formula == name,
            lambda s: s.name.startswith(name + "_"),
        ):
            found = [i for i, variants in enumerate(self.classes) if any(map(matches, variants))]
            if len(found) == 1:
                return found[0]
            if found:
                options = " or ".join(self.names[i] for i in found)
                raise InputError(f"Several phases answer to {name!r}; say {options}.")
        raise InputError(f"The library has no phase {name!r}; give the name of one of its CIFs.")


def library_folder(model: str | Path) -> Path:
    """The folder that a model's name or path stands for."""
    shipped = {folder.name: folder for folder in _SHIPPED.iterdir()}
    folder = shipped.get(str(model), Path(expanduser(model)))
    if not folder.is_dir():
        names = ", ".join(sorted(shipped))
        raise InputError(f"{model} is no folder; give one of CIFs, a bundle, or one of {names}.")
    return folder


def library_stamp(folder: Path) -> tuple[tuple[str, int, int], ...]:
    """Changes whenever one of the library's files does. It opens none of them."""
    paths = [folder / MANIFEST, folder / WEIGHTS, *_cifs(folder)]
    stats = ((str(path), path.stat()) for path in paths if path.exists())
    return tuple((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats)


def load_library(model: str | Path, more: Path | None = None) -> Library:
    """A bundle's phases, if the folder is one, and those of the CIFs in it and its subfolders.

    `more` is another folder of CIFs to add.
    """
    folder = library_folder(model)
    manifest, classes = _read_bundle(folder) if (folder / MANIFEST).exists() else ({}, [])
    structures, skipped = [], []
    for path in _cifs(folder) + (_cifs(library_folder(more)) if more else []):
        from ..crystal._cif import read_cif

        try:
            structures += read_cif(path)
        except InputError as error:
            skipped.append(str(error))
    if not structures and (more or not classes):
        raise InputError(
            skipped[0] if skipped else f"{more or model} holds no .cif file; add some."
        )
    return Library(merge_duplicates(structures, classes), tuple(skipped), manifest, folder)


def library_digest(library: Library) -> str:
    """A hash of the structures and the network."""
    digest = hashlib.sha256(_structures_json(library).encode())
    digest.update(json.dumps(library.manifest.get("network")).encode())
    return digest.hexdigest()[:16]


def save_bundle(library: Library, weights: bytes, folder: Path) -> None:
    """Write a library, its manifest and its network's safetensors. The manifest goes last."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / STRUCTURES).write_text(_structures_json(library))
    (folder / WEIGHTS).write_bytes(weights)
    manifest = {"format_version": FORMAT_VERSION, "kind": "phases", **library.manifest}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")


def merge_duplicates(
    structures: Iterable[Structure], classes: Iterable[Iterable[Structure]] = ()
) -> tuple[tuple[Structure, ...], ...]:
    """Add structures to classes, as variants where they repeat one. Measured ones lead."""
    merged = [list(variants) for variants in classes]
    for structure in sorted(structures, key=lambda s: s.computed):
        twin = next((variants for variants in merged if _same_phase(variants[0], structure)), None)
        if twin is None:
            taken = {variants[0].name for variants in merged}
            while structure.name in taken:
                structure = replace(structure, name=structure.name + "'")
            merged.append([structure])
        elif all(variant.to_record() != structure.to_record() for variant in twin):
            twin.append(structure)
    return tuple(map(tuple, merged))


def _same_phase(a: Structure, b: Structure) -> bool:
    """One formula and space group, and the same strong reflections to within a few percent."""
    if (a.formula, a.space_group) != (b.formula, b.space_group):
        return False
    from ..crystal._reflections import reflections_of

    size = (b.volume / b.mass / (a.volume / a.mass)) ** (1 / 3)
    curves = []
    for structure, stretch in ((a, 1.0), (b, size)):
        found = reflections_of(structure, 5.0 / stretch, None)
        offsets = np.arange(-1.5, 1.7, 0.005)[:, None] - np.log(found.q * stretch)
        curves.append(np.exp(-0.5 * (offsets / 0.015) ** 2) @ found.area)
    overlap = curves[0] @ curves[1] / (np.linalg.norm(curves[0]) * np.linalg.norm(curves[1]))
    return abs(size - 1) < 0.035 and overlap > 0.9


def _cifs(folder: Path) -> list[Path]:
    paths = []
    for path in folder.rglob("*.[cC][iI][fF]"):
        if not any(part.startswith(".") for part in path.relative_to(folder).parts):
            paths.append(path)
        if len(paths) > MAX_CIFS:
            raise InputError(f"{folder} holds more than {MAX_CIFS:,} CIFs; choose fewer.")
    return sorted(paths)


def _structures_json(library: Library) -> str:
    records = [[variant.to_record() for variant in variants] for variants in library.classes]
    return json.dumps(records, separators=(",", ":"))


def _read_bundle(folder: Path) -> tuple[dict[str, Any], list[list[Structure]]]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text())
        kind, version = manifest["kind"], manifest["format_version"]
        if (kind, version) != ("phases", FORMAT_VERSION):
            raise ValueError(f"it holds {kind} in format {version}")
        records = json.loads((folder / STRUCTURES).read_text())
        return manifest, [[Structure.from_record(r) for r in variants] for variants in records]
    except (ValueError, KeyError, TypeError, AttributeError, OSError) as error:
        raise InputError(
            f"{folder} is no phase bundle of format {FORMAT_VERSION} ({error}); "
            "make one with `phasewatch train phases`."
        ) from None
