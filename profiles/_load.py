"""Profiles from TOML files."""

import tomllib
from os.path import expanduser
from pathlib import Path
from typing import Any

from ..analysis import InputError
from ._profile import Profile, merge, validate
from ._tables import ExportSettings, StoreSettings

_READY = Path(__file__).parent
_MOST_BYTES = 1 << 20


def ready_profiles() -> list[str]:
    """The names of the profiles that come with phasewatch."""
    return sorted(path.stem for path in _READY.glob("*.toml"))


def load_profile(source: str | Path, **tables: Any) -> Profile:
    """Read a TOML file or a ready profile.

    Paths in a file are relative to it. Each keyword is a table laid over the file's, such as
    `store={"folder": "results"}`, and `phases=False` turns an analysis off.
    """
    path = _find(str(source), Path())
    found, name, folder = _anchored(path)
    # Default folders too lie beside the file, so a restart from elsewhere finds the journal.
    defaults = {"store": {"folder": StoreSettings.model_fields["folder"].default}}
    if "export" in found:
        defaults["export"] = {"folder": ExportSettings.model_fields["folder"].default}
    own = validate(Profile, merge(defaults, found), name, folder)
    merged = merge(own.model_dump(exclude_unset=True), tables)
    return validate(Profile, merged, "load_profile")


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


def _anchored(path: Path, above: tuple[Path, ...] = ()) -> tuple[dict[str, Any], str, Path]:
    """A file's tables over those that it extends, its name for errors, and its paths' base."""
    if path.resolve() in above:
        raise InputError(f"{path} extends itself; remove it from its chain of `extends`")
    tables = _read(path)
    folder = Path() if path.parent == _READY else path.parent
    for table in ("phases", "clusters"):
        model = tables[table].get("model") if isinstance(tables.get(table), dict) else None
        if isinstance(model, str) and (folder / Path(expanduser(model))).is_dir():
            tables[table]["model"] = str((folder / Path(expanduser(model))).absolute())
    parents = tables.pop("extends", [])
    base: dict[str, Any] = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        found, source, home = _anchored(_find(str(parent), path.parent), (*above, path.resolve()))
        base = merge(base, validate(Profile, found, source, home).model_dump(exclude_unset=True))
    return merge(base, {"name": path.stem, **tables}), str(path), folder


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over 1 MB, so it is no profile; name a TOML file")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8 ({error}); correct it there") from None
