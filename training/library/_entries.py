"""Database entries: each CIF read once, on all cores, into what merging and the index need."""

import hashlib
import multiprocessing
import os
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import msgpack
import numpy as np

from ...analysis import InputError, describe
from ...analysis.phases import crystal
from ...analysis.phases.library import pack, soft_dyad, sticks_of, unpack
from ._sources import SourceFile

FORMAT_VERSION = 1
_BATCH = 256  # files, on average
_BATCH_BYTES = 30_000_000


class DatabaseEntry(NamedTuple):
    """One structure of a source."""

    name: str
    formula: str
    """Of its end member."""
    impurity: float
    hosts: str
    """The elements that dominate a site, joined by spaces."""
    elements: str
    """All of them."""
    mineral: str
    source: str
    symbol: str
    space_group: int
    computed: bool
    temperature: float
    pressure: float
    atoms: float
    """In the primitive cell, without hydrogen."""
    volume: float
    """For each of those, in Å³."""
    disordered: bool
    refined: bool
    """It has displacement parameters of its own, as few old determinations do."""
    volatile: bool
    softness: float
    soft: bytes
    sticks: list[bytes]
    packed: bytes

    def structure(self) -> crystal.Structure:
        return unpack(self.packed, self.name, self.formula, self.mineral)


class Batch(NamedTuple):
    """What came of some files."""

    entries: list[DatabaseEntry]
    unreadable: list[str]
    doubtful: list[str]


def entry_of(structure: crystal.Structure, formula: str | None = None) -> DatabaseEntry:
    """`formula` stands in for the end member's."""
    ideal = crystal.end_member(structure)
    heavy = structure.occupancy[structure.numbers > 1]
    return DatabaseEntry(
        name=structure.name,
        formula=formula or ideal.formula,
        impurity=ideal.impurity,
        hosts=" ".join(sorted(ideal.hosts)),
        elements=" ".join(sorted({*structure.elements.tolist()})),
        mineral=structure.mineral,
        source=structure.source or structure.name,
        symbol=structure.symbol,
        space_group=int(structure.space_group),
        computed=bool(structure.computed),
        temperature=structure.temperature,
        pressure=structure.pressure,
        atoms=crystal.primitive_atoms(structure) if structure.weighable else 0.0,
        volume=structure.volume / (float(heavy.sum()) or 1),
        disordered=bool((heavy < 1).any()),
        refined=not {*structure.b.tolist()} <= {0.4, 0.7, 1.2, 2.5},
        volatile=crystal.is_volatile(structure),
        softness=structure.softness,
        soft=soft_dyad(structure).astype(np.float16).tobytes(),
        sticks=[array.tobytes() for array in sticks_of.__wrapped__(structure)],
        packed=pack(structure),
    )


def read_batches(files: Iterable[SourceFile], saved: Path, workers: int) -> Iterator[Batch]:
    """Read the files, or take from the folder `saved` what an earlier run made of them.

    What is left there of other files is removed at the end.
    """
    used = set()
    running: deque[Future[Path]] = deque()
    with ExitStack() as stack:
        pool = None
        for number, batch in enumerate(_batched(files)):
            path = saved / _key(batch)
            used.add(path)
            if not path.exists() and number and workers > 1:
                if pool is None:
                    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
                    stack.callback(pool.shutdown, cancel_futures=True)
                running.append(pool.submit(_read_and_save, batch, path))
            else:  # The first goes alone, since it compiles what all the others need.
                running.append(Future())
                running[-1].set_result(path if path.exists() else _read_and_save(batch, path))
            while running and (running[0].done() or len(running) > 2 * workers):
                yield _load(running.popleft())
        yield from map(_load, running)
    for path in {*saved.iterdir()} - used:
        path.unlink()


def _batched(files: Iterable[SourceFile]) -> Iterator[list[SourceFile]]:
    """Names choose where batches end, so that a new file changes only its own."""
    batch, size = [], 0
    for found in files:
        batch.append(found)
        size += len(found.data)
        if size > _BATCH_BYTES or zlib.crc32(os.fsencode(found.name)) % _BATCH == 0:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _key(batch: list[SourceFile]) -> str:
    digest = hashlib.sha256(f"{FORMAT_VERSION} {_release()}".encode())
    for found in batch:
        digest.update(os.fsencode(f"{found.name} {found.fault} {len(found.data)} ") + found.data)
    return f"{digest.hexdigest()[:24]}.msgpack"


def _release() -> str:
    return version("phasewatch")


def _read_and_save(files: list[SourceFile], path: Path) -> Path:
    batch = Batch([], [], [])
    for found in files:
        name = os.fsencode(found.name).decode(errors="replace")
        try:
            if found.fault:
                raise InputError(f"{name} cannot be read ({found.fault}); mend or remove it.")
            structures = crystal.parse_structures(found.data, name)
            batch.entries.extend([entry_of(structure) for structure in structures])
        except InputError as error:
            batch.unreadable.append(str(error))
        except Exception as error:  # One strange file in 500,000 must not stop every run.
            batch.unreadable.append(f"{name} cannot be used ({describe(error)}); remove it.")
        else:
            doubts = (doubt for structure in structures for doubt in structure.doubts)
            batch.doubtful.extend(f"{name} is used, though {doubt}; check it." for doubt in doubts)
    unfinished = path.with_suffix(f".{os.getpid()}")
    unfinished.write_bytes(msgpack.packb(batch))  # type: ignore
    return unfinished.replace(path)


def _load(reading: Future[Path]) -> Batch:
    try:
        path = reading.result()
    except BrokenProcessPool:
        raise InputError(
            "A process that read CIFs died, perhaps short of memory; "
            "run the command again with fewer --workers, and it will resume."
        ) from None
    try:
        entries, unreadable, doubtful = msgpack.unpackb(path.read_bytes())
        return Batch([DatabaseEntry(*values) for values in entries], unreadable, doubtful)
    except ValueError, TypeError:
        path.unlink()
        raise InputError(f"{path} was damaged and is removed; run the command again.") from None
