"""Where a library's files are."""

import os
from os.path import expanduser
from pathlib import Path

from ..._errors import InputError

MAX_CIFS = 5_000
MANIFEST, STRUCTURES, WEIGHTS = "bundle.json", "structures.json", "network.safetensors"
INDEX = "library.safetensors"
_SHIPPED = Path(__file__).parents[1] / "bundles"


def library_folder(model: str | Path) -> Path:
    """The folder that a model's name or path stands for."""
    shipped = {
        folder.name: folder
        for folder in _SHIPPED.iterdir()
        if (folder / STRUCTURES).exists() or (folder / INDEX).exists()
    }
    folder = shipped.get(str(model), Path(expanduser(model)))
    if not folder.is_dir():
        names = ", ".join(sorted(shipped))
        raise InputError(f"{model} is no folder; give one of CIFs, a bundle, or one of {names}.")
    return folder


def library_stamp(folder: Path) -> tuple[tuple[str, int, int], ...]:
    """Changes whenever one of the library's files does. It opens none of them."""
    paths = [folder / MANIFEST, folder / WEIGHTS, folder / INDEX, *loose_files(folder)]
    stats = ((str(path), path.stat()) for path in paths if path.exists())
    return tuple((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats)


def loose_files(folder: Path) -> list[Path]:
    """The CIFs in a folder and its subfolders. Hidden ones are left out."""
    paths = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        visible = (name for name in files if not name.startswith("."))
        paths += [Path(parent, name) for name in visible if name.lower().endswith(".cif")]
        if len(paths) > MAX_CIFS:
            raise InputError(
                f"{folder} holds more than {MAX_CIFS:,} CIFs; "
                "index them with `phasewatch library build`."
            )
    return sorted(paths)
