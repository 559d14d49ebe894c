"""The profile, and how a run's metadata changes it."""

import difflib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, ValidationError

from ..analysis import AnalysisSettings, InputError
from ._tables import (
    DetectorFiles,
    DetectorSettings,
    ExportSettings,
    MetadataSettings,
    RawSettings,
    SampleSettings,
    StoreSettings,
    TransportSettings,
)


class Profile(AnalysisSettings):
    """One beamline's or experiment's settings."""

    format_version: Literal[1] = 1
    """The version of the profile's format."""
    name: str = Field(default="profile", max_length=100)
    """Names the journal, so that a restart finds its backlog. By default the file's name."""
    store: StoreSettings = Field(default_factory=lambda: StoreSettings.model_validate({}))
    """Where results go."""
    detector: DetectorSettings = DetectorSettings()
    """How frames are found and corrected."""
    detectors: dict[str, DetectorFiles] = {}  # noqa: RUF012
    """Files for each of several detectors, by its name or data key."""
    metadata: MetadataSettings = MetadataSettings()
    """What this beamline calls things."""
    sample: SampleSettings = SampleSettings()
    """The sample, for runs that do not describe it."""
    export: ExportSettings | None = None
    """Files written live, if this table is present."""
    raw: RawSettings | None = None
    """The Tiled server that has the raw runs."""
    listen: TransportSettings = TransportSettings()
    """Where `listen` gets documents. With neither transport it subscribes to `raw`."""
    publish: TransportSettings = TransportSettings()
    """Where `listen` publishes its results as documents."""

    def analysis(self, overrides: Any = None) -> AnalysisSettings:
        """The analysis tables, with a run's `phasewatch` metadata laid over them."""
        overrides = overrides or {}
        if not isinstance(overrides, Mapping):
            raise InputError("the run's phasewatch metadata must be a dictionary of tables")
        tables = self.model_dump(include=set(AnalysisSettings.model_fields), exclude_unset=True)
        return validate(AnalysisSettings, merge(tables, overrides), "the run's phasewatch metadata")


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Lay tables over others. False in place of a table removes it, and True adds it."""
    merged = dict(base)
    for key, value in over.items():
        old = merged.get(key) or {}
        if value is False or value is None:
            merged.pop(key, None)
        elif value is True:
            merged[key] = old
        elif isinstance(value, Mapping) and isinstance(old, Mapping):
            merged[key] = {**old, **value}
        else:
            merged[key] = value
    return merged


def validate(
    model: type[Any], tables: Mapping[str, Any], source: str, folder: Path | None = None
) -> Any:
    """Build settings, or say where the first fault is. Values are not echoed: one may be a key."""
    try:
        return model.model_validate(tables, context={"folder": folder or Path()})
    except ValidationError as error:
        fault = error.errors()[0]
    place = [str(part) for part in fault["loc"]]
    key = ".".join(place)
    if fault["type"] == "extra_forbidden":
        raise InputError(
            f"{source}: {key} is not a setting; the nearest is {_nearest(model, place)}"
        )
    if key == "format_version":
        raise InputError(f"{source} has a newer format than this release reads; upgrade phasewatch")
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
    raise InputError(f"{source}: {key}: {message}")


def tables_of(model: type[BaseModel], prefix: str = "") -> dict[str, type[BaseModel]]:
    """Every table under a model, by its dotted prefix. `*` stands for a name of the user's."""
    found = {prefix: model}
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        for kind in kinds:
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                found |= tables_of(kind, f"{prefix}{name}.{'*.' if str in kinds else ''}")
    return found


def _nearest(model: type[BaseModel], place: list[str]) -> str:
    table, wrong = "".join(f"{part}." for part in place[:-1]), place[-1].lower()
    keys = [(p, name) for p, kind in tables_of(model).items() for name in kind.model_fields]

    keys = [(table if fnmatchcase(table, prefix) else prefix, name) for prefix, name in keys]

    def likeness(key: tuple[str, str]) -> float:
        return difflib.SequenceMatcher(None, wrong, key[1]).ratio() + 0.15 * (key[0] == table)

    return "".join(max(keys, key=likeness))
