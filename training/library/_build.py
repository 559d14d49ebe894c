"""Folders and archives of CIFs to an index."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...analysis import InputError, OnProgress, ignore_progress
from ...analysis.phases import crystal
from ...analysis.phases.library import INDEX, Library, load_library, write_index
from ._choose import phase_of
from ._entries import DatabaseEntry, entry_of, read_batches
from ._merge import Compound, merge
from ._sources import SourceFile, cifs_in, files_under

MAX_ENTRIES = 600_000
UNREADABLE, DOUBTFUL, MERGED = "unreadable.log", "doubtful.log", "merged.log"
SAVED = ".entries"


@dataclass(frozen=True)
class Built:
    """What `build_library` made."""

    folder: Path
    phases: int
    entries: int
    """The structures that were read from the sources."""
    unreadable: tuple[str, ...]
    """A sentence for each file that was left out, as in the folder's `unreadable.log`."""
    doubtful: tuple[str, ...]
    """One for each that was used though it contradicts itself, as in `doubtful.log`."""
    merged: int
    """How many entries share their phase with others; `merged.log` lists them."""


def build_library(
    sources: Sequence[str | Path],
    output: str | Path,
    *,
    extend: str | Path | None = None,
    workers: int | None = None,
    credits: str = "",
    progress: OnProgress = ignore_progress,
) -> Built:
    """Index CIFs as a library for `model`. Run it again to resume, or to take in new files.

    `sources` are folders, CIFs, and tar or zip archives. `extend` is a library whose phases come
    first and keep their names. `workers` is the number of processes, by default one a core; a
    script that starts them needs `if __name__ == "__main__":`. `credits` go into the manifest.
    """
    output = Path(output).expanduser()
    files = [path for source in sources for path in files_under(Path(source).expanduser())]
    base = load_library(extend) if extend else None
    if not files:
        raise InputError(f"There is no CIF in {' or '.join(map(str, sources))}; check the path.")
    claim_folder(output, base)

    entries: list[DatabaseEntry] = []
    unreadable: list[str] = []
    doubtful: list[str] = []
    for batch in read_batches(_cifs(files, progress), output / SAVED, workers or _cores()):
        entries += batch.entries
        unreadable += batch.unreadable
        doubtful += batch.doubtful
    if not entries:
        raise InputError(unreadable[0] if unreadable else f"{files[0]} holds no CIF; check it.")

    compounds = list(_compounds_of(base, progress)) if base else []
    for done, new in enumerate(merge(entries, compounds.copy()), 1):
        compounds += [new] if new else []
        if done % 100 == 0 or done == len(entries):
            progress("Merging duplicates", done, len(entries))
    taken = {compound.name for compound in compounds}
    phases = []
    for compound in compounds:
        phases.append(phase_of(compound, taken))
        if len(phases) % 100 == 0 or len(phases) == len(compounds):
            progress("Choosing variants", len(phases), len(compounds))

    merged = [
        f"{entry.name} is an entry of {phase.name}"
        + ("." if entry.packed in phase.variants else ", whose other entries stand for it.")
        for compound, phase in zip(compounds, phases, strict=True)
        for entry in compound.members
        if compound.members[1:] and entry.name != compound.name
    ]
    for name, sentences in ((UNREADABLE, unreadable), (DOUBTFUL, doubtful), (MERGED, merged)):
        (output / name).write_text("".join(f"{sentence}\n" for sentence in sentences), "utf-8")
    manifest: dict[str, Any] = {"phasewatch": version("phasewatch")}
    manifest["credits"] = dict(base.manifest.get("credits", {})) if base else {}
    manifest["credits"][", ".join(Path(source).name for source in sources)] = credits
    write_index(output / INDEX, phases, manifest)
    return Built(output, len(phases), len(entries), tuple(unreadable), tuple(doubtful), len(merged))


def claim_folder(output: Path, base: Library | None) -> None:
    """Make the folder of a library that extends `base`, unless it holds something else."""
    if base and base.folder and base.folder.resolve() == output.resolve():
        raise InputError(f"{output} is the library to extend; choose another folder for the new.")
    ours = (output / INDEX).exists() or (output / SAVED).exists()
    bundle = (output / "bundle.json").exists()
    if output.is_file() or bundle or (not ours and any(output.rglob("*.[cC][iI][fF]"))):
        raise InputError(f"{output} holds structures of its own; choose an empty folder.")
    (output / SAVED).mkdir(parents=True, exist_ok=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cifs(files: list[Path], progress: OnProgress) -> Iterator[SourceFile]:
    """Progress is counted in bytes, since an archive does not say how many files it holds."""
    sizes = [path.stat().st_size if path.exists() else 0 for path in files]
    total, done, count = sum(sizes), 0, 0
    for path, size in zip(files, sizes, strict=True):
        for found in cifs_in(path):
            count += 1
            if max(count, len(files)) > MAX_ENTRIES:
                raise InputError(f"There are more than {MAX_ENTRIES:,} CIFs; choose fewer.")
            if count % 50 == 1:
                progress("Reading CIFs", done + int(found.progress * size), total)
            yield found
        done += size
    progress("Reading CIFs", total, total)


def _credited(structure: crystal.Structure, library: Library) -> crystal.Structure:
    """A bundle names each structure's database entry in its credits."""
    credit = library.manifest.get("credits", {}).get(structure.name, structure.name)
    return replace(structure, source=structure.source or credit.split(";")[0])


def _compounds_of(library: Library, progress: OnProgress) -> Iterable[Compound]:
    stored = library.phases.stored
    for phase, variants in enumerate(library.classes):
        formula, mineral = library.formulas[phase], library.minerals[phase]
        aliases = [variant.name for variant in variants]
        if stored and phase < stored.size:
            aliases += stored.aliases[phase].split("\t")
        else:
            variants = tuple(_credited(crystal.symmetrised(v), library) for v in variants)
        yield Compound(
            members=[entry_of(variant, formula) for variant in variants],
            minerals=Counter({mineral: int(library.entries[phase, 0]) or 1} if mineral else {}),
            counts=library.entries[phase].tolist(),
            aliases=aliases,
            name=library.names[phase],
            common=bool(library.common[phase]),
        )
        progress("Reading the library to extend", phase + 1, len(library))
