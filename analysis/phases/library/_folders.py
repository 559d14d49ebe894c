"""Where a library's files are."""

import os
from os.path import expanduser
from pathlib import Path

from ..._errors import InputError

MAX_CIFS = 5_000
MANIFEST, STRUCTURES, WEIGHTS = "bundle.json", "structures.json", "network.safetensors"
INDEX = "library.safetensors"
_STRUCTURES, _TABLES = (".cif", ".card", ".jcpds"), (".csv", ".txt")
_SHIPPED = Path(__file__).parents[1] / "bundles"


def library_folder(model: str | Path) -> Path:
    """The folder that a model's name or path stands for, or its one CIF or list of peaks."""
    shipped = {
        folder.name: folder
        for folder in _SHIPPED.iterdir()
        if (folder / STRUCTURES).exists() or (folder / INDEX).exists()
    }
    folder = shipped.get(str(model), Path(expanduser(model)))
    if not (
        folder.is_dir() or (folder.is_file() and folder.suffix.lower() in _STRUCTURES + _TABLES)
    ):
        names = ", ".join(sorted(shipped))
        raise InputError(f"{model} is no folder; give one of CIFs, a bundle, or one of {names}.")
    return folder


def library_stamp(folder: Path) -> tuple[tuple[str, int, int], ...]:
    """Changes whenever one of the library's files does. It opens none of them."""
    paths = [folder / MANIFEST, folder / WEIGHTS, folder / INDEX, *_files(folder, _STRUCTURES)]
    stats = ((str(path), path.stat()) for path in paths if path.exists())
    return tuple((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats)


def loose_files(folder: Path) -> list[Path]:
    """The CIFs and lists of peaks in a folder and its subfolders. Hidden ones are left out."""
    paths = _files(folder, _STRUCTURES + _TABLES)
    if folder.is_file() or not any(path.suffix.lower() in _TABLES for path in paths):
        return paths
    from ..crystal._cards import is_card

    return [path for path in paths if path.suffix.lower() in _STRUCTURES or is_card(path)]


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    if folder.is_file():
        return [folder]
    paths, structures = [], 0
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        names = [name for name in files if name[0] != "." and name.lower().endswith(suffixes)]
        paths += [Path(parent, name) for name in names]
        structures += sum(name.lower().endswith(_STRUCTURES) for name in names)
        if structures > MAX_CIFS:
            raise InputError(
                f"{folder} holds more than {MAX_CIFS:,} CIFs; "
                "index them with `phasewatch library build`."
            )
    return sorted(paths)
