"""From what a user names to an archive."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from glob import glob
from os.path import expanduser
from pathlib import Path
from typing import Any

from ...analysis import InputError
from ..tiled import Store
from ._archive import Archive
from ._files import SUFFIXES, packed_roots, runs_in_file
from ._folder import run_of_files
from ._tiled import tiled_documents


@contextmanager
def open_archive(
    source: str | Path | Any,
    *,
    unit: str | None = None,
    wavelength: str | float | None = None,
    key_variable: str = "TILED_API_KEY",
) -> Iterator[Archive]:
    """Open the raw runs in `source`, which is any of these:

    - a Tiled client, a Tiled address (with the key in `key_variable`) or a store's folder;
    - a `mongodb://` address of a databroker catalogue, or the name of a catalogue or Tiled profile;
    - a msgpack or JSONL file, or a folder of them;
    - frames, patterns or G(r), as a folder, a file or a wildcard: these make one run. `unit` and
      `wavelength` (Å, or an anode) say what pattern files do not.
    """
    text = str(source)
    if not isinstance(source, str | Path):
        yield Archive("the catalogue", source, tiled_documents)
    elif text.startswith(("http://", "https://")) or Path(text, "catalog.db").is_file():
        import httpx2

        with closing(Store(source, key_variable)) as store:
            try:
                yield Archive(text, _container(store.client, text), tiled_documents)
            except httpx2.HTTPError as error:
                raise InputError(store.explain(error)) from None
    elif text.startswith(("mongodb://", "mongodb+srv://")):
        with _mongo(text) as archive:
            yield archive
    elif files := _files(Path(expanduser(text))):
        if documents := [path for path in files if path.suffix.lower() in SUFFIXES]:
            roots = packed_roots(Path(text))
            yield Archive.of(text, [run for path in documents for run in runs_in_file(path, roots)])
        else:
            yield Archive.of(text, [run_of_files(files, unit, wavelength)])
    else:
        from tiled.client import from_profile
        from tiled.profiles import list_profiles

        if text not in list_profiles():
            raise InputError(
                f"{text} is not a file, a folder with files or a catalogue; check its spelling"
            )
        client = from_profile(text)
        with closing(client.context):
            yield Archive(text, client, tiled_documents)


def _container(client: Any, address: str) -> Any:
    if "start" in client.metadata or client.structure_family != "container":
        raise InputError(f"{address} is not a container of runs; give that, and the run with --run")
    return client


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if (path / "catalog.yml").is_file() and (path / "documents").is_dir():
        path = path / "documents"  # as databroker-pack leaves them
    found = path.iterdir() if path.is_dir() else map(Path, glob(str(path)))
    return sorted(file for file in found if file.is_file() and not file.name.startswith("."))


@contextmanager
def _mongo(address: str) -> Iterator[Archive]:
    try:
        import pymongo
        from databroker.mongo_normalized import MongoAdapter
        from pymongo.errors import PyMongoError
    except ImportError:
        raise InputError(
            'MongoDB needs databroker; in the clone, pip install ".[databroker]"'
        ) from None
    # The address may hold a password, and the driver's errors may quote it.
    name = "MongoDB at " + address.partition("://")[2].rpartition("@")[2].partition("?")[0]
    try:
        catalogue = MongoAdapter.from_uri(address, handler_registry={})
    except ValueError, PyMongoError:
        raise InputError(f"{name} is not an address like mongodb://HOST:27017/DATABASE") from None
    try:
        with pymongo.timeout(5):
            catalogue.database.command("ping")
        yield Archive(name, catalogue, lambda run: run.single_documents(fill=False))
    except PyMongoError as error:
        raise InputError(
            f"{name} cannot be read ({type(error).__name__}); check the address and the password"
        ) from None
    finally:
        catalogue.database.client.close()
