"""Profiles from TOML files."""

import tomllib
from functools import partial
from os.path import expanduser
from pathlib import Path
from typing import Any

from ..analysis import InputError, built_in_steps
from ._profile import Origin, Profile, merge, validate
from ._tables import ExportSettings, StoreSettings

_READY = Path(__file__).parent
_MOST_BYTES = 1 << 20


def ready_profiles() -> list[str]:
    """The names of the profiles that come with phasewatch."""
    return sorted(path.stem for path in _READY.glob("*.toml"))


def load_profile(source: str | Path, **tables: Any) -> Profile:
    """Read a TOML file or a ready profile.

    Parameters
    ----------
    source
        The file, in which paths are relative to it, or the name of a ready profile.
    **tables
        Each is laid over the file's, as in `store={"folder": "results"}`. `phases=False` turns an
        analysis off.
    """
    return _load(_find(str(source), Path()).absolute(), tables, Path.cwd())


def _load(path: Path, tables: dict[str, Any], working_folder: Path) -> Profile:
    files: list[Path] = []
    found, name, folder = _anchored(path, files, working_folder)
    # Default folders too lie beside the file, so a restart from elsewhere finds the journal.
    defaults = {"store": {"folder": StoreSettings.model_fields["folder"].default}}
    if "export" in found:
        defaults["export"] = {"folder": ExportSettings.model_fields["folder"].default}
    own = validate(Profile, merge(defaults, found), name, folder)
    merged = merge(own.model_dump(exclude_unset=True), tables)
    profile = validate(Profile, merged, "load_profile", working_folder)
    profile._origin = Origin(files, partial(_load, path, tables, working_folder))
    return profile


def _find(source: str, folder: Path) -> Path:
    if source.lower() in ready_profiles():
        return _READY / f"{source.lower()}.toml"
    path = folder / Path(expanduser(source))
    if not path.is_file():
        raise InputError(
            f"there is no profile {source}; "
            f"name a TOML file or one of {', '.join(ready_profiles())}"
        )
    return path


def _anchored(
    path: Path, files: list[Path], working_folder: Path, above: tuple[Path, ...] = ()
) -> tuple[dict[str, Any], str, Path]:
    """A file's tables over those that it extends, its name for errors, and its paths' base.

    The user's files are added to `files`.
    """
    if path.resolve() in above:
        raise InputError(f"{path} extends itself; remove it from its chain of `extends`")
    tables = _read(path)
    folder = working_folder if path.parent == _READY else path.parent
    if path.parent != _READY:
        files.append(path)
    for table in built_in_steps():
        model = tables[table].get("model") if isinstance(tables.get(table), dict) else None
        if isinstance(model, str) and (folder / Path(expanduser(model))).exists():
            tables[table]["model"] = str((folder / Path(expanduser(model))).absolute())
    phases = tables.get("phases")
    if isinstance(phases, dict) and isinstance(phases.get("resolution"), str):
        phases["resolution"] = str((folder / Path(expanduser(phases["resolution"]))).absolute())
    parents = tables.pop("extends", [])
    base: dict[str, Any] = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        extended = _find(str(parent), path.parent)
        found, source, home = _anchored(extended, files, working_folder, (*above, path.resolve()))
        base = merge(base, validate(Profile, found, source, home).model_dump(exclude_unset=True))
    return merge(base, {"name": path.stem, **tables}), str(path), folder


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over 1 MB, so it is no profile; name a TOML file")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8 ({error}); correct it there") from None
