"""Runs kept as msgpack or JSONL files, as suitcase, databroker-pack and bluesky write them."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

from ...analysis import InputError
from .._codec import decode_array
from ._archive import ArchivedRun, Document, Documents

SUFFIXES = (".msgpack", ".jsonl")


def runs_in_file(path: Path, roots: Mapping[str, str]) -> list[ArchivedRun]:
    """Every run that starts in the file. `roots` says where resources' roots have moved to."""
    starts = [(offset, doc) for offset, name, doc in _records(path, 0) if name == "start"]
    uids = frozenset(doc["uid"] for _, doc in starts)
    return [
        ArchivedRun(doc, partial(_one_run, path, offset, uids, roots)) for offset, doc in starts
    ]


def packed_roots(folder: Path) -> dict[str, str]:
    """Where databroker-pack put the external files, from the catalog.yml that it leaves."""
    import yaml

    listing = folder / "catalog.yml"
    if not listing.is_file():
        return {}
    try:
        sources = yaml.safe_load(listing.read_bytes())["sources"].values()
        moves = [move for source in sources for move in source["args"].get("root_map", {}).items()]
    except yaml.YAMLError, KeyError, TypeError, AttributeError:
        raise InputError(f"{listing} is not as databroker-pack writes it; move it away") from None
    return {root: str(folder.resolve() / place) for root, place in moves}


def _one_run(path: Path, offset: int, uids: frozenset[str], roots: Mapping[str, str]) -> Documents:
    """The documents of the run that starts at `offset`, picked from any that interleave."""
    records = _records(path, offset)
    _, _, start = next(records)
    yield "start", start
    ours = {start["uid"]}
    for _, name, doc in records:
        if name == "resource" and doc.get("run_start") not in uids:
            doc["run_start"] = start["uid"]  # old resources name no run
        if doc.get("descriptor", doc.get("resource", doc.get("run_start"))) not in ours:
            continue
        if name == "resource" and doc.get("root") in roots:
            doc["root"] = roots[doc["root"]]
        if name in ("descriptor", "resource"):
            ours.add(doc["uid"])
        yield name, doc
        if name == "stop":
            return


def _records(path: Path, offset: int) -> Iterator[tuple[int, str, Document]]:
    """(byte offset, name, document). A last record that was cut short is left out."""
    with path.open("rb") as file:
        file.seek(offset)
        read = _msgpack if path.suffix.lower() == ".msgpack" else _jsonl
        try:
            for record, length in read(file):
                name, doc = (record["name"], record["doc"]) if isinstance(record, dict) else record
                if not isinstance(doc, dict) or not _is_whole(name, doc):
                    raise ValueError
                yield offset, name, doc
                offset += length
        except ValueError, TypeError, KeyError, RecursionError:
            raise InputError(
                f"{path} holds something other than plain Bluesky documents at byte {offset}; "
                "export the run again"
            ) from None


def _is_whole(name: str, doc: Document) -> bool:
    """Whether it has what runs are sorted and told apart by."""
    needs = ["uid"] if name in ("start", "descriptor", "resource") else []
    links = [key for key in ("descriptor", "resource", "run_start") if doc.get(key) is not None]
    timed = name != "start" or isinstance(doc.get("time"), int | float)
    return timed and all(isinstance(doc.get(key), str) for key in needs + links)


def _jsonl(file: IO[bytes]) -> Iterator[tuple[Any, int]]:
    blank = 0
    for line in file:
        if not line.strip():
            blank += len(line)
            continue
        try:
            record = json.loads(line)
        except ValueError:
            if line.endswith(b"\n"):
                raise
            return
        yield record, blank + len(line)
        blank = 0


def _msgpack(file: IO[bytes]) -> Iterator[tuple[Any, int]]:
    import msgpack

    unpacker = msgpack.Unpacker(
        file, object_hook=decode_array, strict_map_key=False, max_buffer_size=0
    )
    done = 0
    for record in unpacker:
        yield record, unpacker.tell() - done
        done = unpacker.tell()
