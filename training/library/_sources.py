"""The CIFs in folders and archives, one after another."""

import gzip
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from ...analysis import InputError, describe
from ...analysis.phases.crystal import CARDS, MAX_BYTES, TABLES

_TARS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".txz")
_CIFS = (".cif", ".cif.gz", *CARDS)
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError)
_DAMAGE += (tarfile.TarError, zipfile.BadZipFile)


class SourceFile(NamedTuple):
    """One file."""

    name: str
    data: bytes
    fault: str = ""
    """Why it could not be read."""
    progress: float = 0.0
    """How much of its archive has been read."""


def files_under(source: Path) -> list[Path]:
    """The CIFs and archives that a path stands for. Hidden ones are left out."""
    wanted = (*_CIFS, *_TARS, ".zip")
    if source.is_file() and source.name.lower().endswith(wanted + TABLES):
        return [source]
    if not source.is_dir():
        raise InputError(f"{source} is no folder, CIF, or tar or zip archive; check the path.")
    paths = []
    for parent, folders, files in os.walk(source):
        folders[:] = [name for name in folders if not name.startswith(".")]
        names = (name for name in files if not name.startswith("."))
        paths += [Path(parent, name) for name in names if name.lower().endswith(wanted)]
    return sorted(paths)


def cifs_in(path: Path) -> Iterator[SourceFile]:
    """An archive's CIFs, or the file itself. Nothing is unpacked to disk."""
    name = path.name.lower()
    try:
        if name.endswith(_TARS):
            with path.open("rb") as file, tarfile.open(fileobj=file, mode="r|*") as tar:
                size = path.stat().st_size
                while member := tar.next():
                    if member.isfile() and _is_cif(member.name):
                        found = _read(member.name, partial(tar.extractfile, member))
                        yield found._replace(progress=file.tell() / size)
                    tar.members.clear()  # type: ignore  # It would remember every one.
        elif name.endswith(".zip"):
            with zipfile.ZipFile(path) as archive:
                names = sorted(filter(_is_cif, archive.namelist()))
                for done, member in enumerate(names):
                    found = _read(member, partial(archive.open, member))
                    yield found._replace(progress=done / len(names))
        else:
            yield _read(str(path), partial(path.open, "rb"))
    except _DAMAGE as error:
        yield SourceFile(str(path), b"", f"the archive is damaged or cut short: {describe(error)}")


def _is_cif(member: str) -> bool:
    return member.lower().endswith(_CIFS) and not PurePosixPath(member).name.startswith(".")


def _read(name: str, open_file: Callable[[], IO[bytes] | None]) -> SourceFile:
    try:
        file = open_file()
        assert file is not None
        with file:
            reader = gzip.GzipFile(fileobj=file) if name.lower().endswith(".gz") else file
            return SourceFile(name, reader.read(MAX_BYTES + 1))
    except _DAMAGE as error:
        return SourceFile(name, b"", describe(error))
