"""The folder of journals: one for each living process, and what dead ones left."""

import fcntl
import itertools
import logging
import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

from ...analysis import describe, digest
from .._codec import unpack
from ._entries import Commit
from ._journal import Journal

log = logging.getLogger("phasewatch")


def open_journal(folder: Path, name: str, label: str = "") -> Journal:
    """This process's journal, with the backlog of all of this name that no living process holds.

    Parameters
    ----------
    folder
        Holds the journals. It is made if it is missing.
    name
        The profile's.
    label
        The analysis's. A backlog of another name or label is left alone, and named in the log.
    """
    folder.mkdir(parents=True, exist_ok=True)
    # One process at a time, or each would take the other's look at a journal for its use.
    turn = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS locks no folders.
            fcntl.flock(turn, fcntl.LOCK_EX)
        return _open(folder, name, label)
    finally:
        os.close(turn)


def _open(folder: Path, name: str, label: str) -> Journal:
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    own = None
    try:
        for path, claim in _abandoned(folder):
            same_name = re.fullmatch(rf"{stem}-[0-9a-f]{{6}}-\d+", path.name)
            if not same_name or _label(path) != label:
                with claim:
                    _mention(path)
            elif own is None:
                own = Journal(path, claim)
            else:
                _merge(Journal(path, claim), own)
        own = own or _new(folder, f"{stem}-{digest([None, label])[:6]}")
        if label:
            own.commit(Commit(notes={("journal", "label"): label}))
    except BaseException:
        if own:
            own.close()
        raise
    return own


def _abandoned(folder: Path) -> Iterator[tuple[Path, IO[str]]]:
    """The journals that no process holds, the last used first, each with its lock taken."""
    times = {}
    for lock in folder.glob("*/lock"):
        with suppress(OSError):
            times[lock.parent] = max(path.stat().st_mtime for path in lock.parent.iterdir())
    for path in sorted(times, key=times.__getitem__, reverse=True):
        if claim := _claim(path):
            yield path, claim


def _new(folder: Path, stem: str) -> Journal:
    for slot in itertools.count():
        path = folder / f"{stem}-{slot}"
        with suppress(FileExistsError):
            path.mkdir()
            if claim := _claim(path):
                return Journal(path, claim)
    raise AssertionError


def _claim(path: Path) -> IO[str] | None:
    try:
        claim = (path / "lock").open("a")
    except FileNotFoundError, PermissionError:  # It has just been merged, or is another user's.
        return None
    try:
        fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        claim.close()
        return None
    return claim


def _merge(other: Journal, own: Journal) -> None:
    with closing(other):
        try:
            own.take_over(other)
        except (OSError, sqlite3.Error) as error:
            log.warning("unfinished work stays in %s for now: %s", other.folder, describe(error))
        else:
            shutil.rmtree(other.folder)


def _label(path: Path) -> str:
    found = _peek(path, "SELECT body FROM notes WHERE kind = 'journal' AND key = 'label'")
    return unpack(found) if found else ""


def _mention(path: Path) -> None:
    if _peek(path, "SELECT EXISTS (SELECT 1 FROM rows) OR EXISTS (SELECT 1 FROM documents)"):
        log.warning(
            "unfinished work waits in %s; start with the profile and label that it was made "
            "under, or delete it",
            path,
        )


def _peek(path: Path, query: str) -> Any:
    """One value from a journal that may be damaged, or not ours to change."""
    address = f"{(path / 'journal.sqlite').absolute().as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as db:
        return (db.execute(query).fetchone() or [None])[0]
    return None
