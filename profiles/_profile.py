"""The profile, and how a run's metadata changes it."""

import difflib
import time
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, JsonValue, PrivateAttr, ValidationError

from ..analysis import AnalysisSettings, InputError, Step, check_steps, describe_fault
from ._steps import installed_step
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

_SETTLED = 0.3  # seconds


class Origin:
    """The files that a profile was read from, and how to read it again."""

    def __init__(self, files: Sequence[Path], read: Callable[[], Any]) -> None:
        self._files = files
        self._read = read
        self._stamps = self._look()

    def reread(self) -> Any:
        """The profile anew, or None unless a file has changed and then been left alone."""
        stamps = self._look()
        # An editor may be half-way through saving, and half a profile can be a valid one.
        unsettled = any(not size or 0 <= time.time() - when < _SETTLED for when, size in stamps)
        if stamps == self._stamps or unsettled:
            return None
        self._stamps = stamps
        profile = self._read()
        return profile if self._look() == stamps else None

    def _look(self) -> list[tuple[float, int]]:
        try:
            return [(stat.st_mtime, stat.st_size) for stat in map(Path.stat, self._files)]
        except OSError:  # moved away, or being replaced
            return getattr(self, "_stamps", [])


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
    steps: dict[str, dict[str, JsonValue]] = {}  # noqa: RUF012
    """Your own [steps](steps.md): `[steps.NAME]` holds the settings of an installed one."""
    export: ExportSettings | None = None
    """Files written live, if this table is present."""
    raw: RawSettings | None = None
    """The Tiled server that has the raw runs."""
    listen: TransportSettings = TransportSettings()
    """Where `listen` gets documents. With neither transport it subscribes to `raw`."""
    publish: TransportSettings = TransportSettings()
    """Where `listen` publishes its results as documents."""

    _origin: Origin | None = PrivateAttr(default=None)

    def user_steps(self, given: Sequence[Step] = ()) -> tuple[Step, ...]:
        """The installed steps that this profile names, then those given, all checked."""
        if isinstance(given, Step | type):
            raise InputError("steps takes a list, as in steps=[Peak()]")
        steps = (*(installed_step(name, table) for name, table in self.steps.items()), *given)
        check_steps(steps)
        return steps

    def reloaded(self) -> Self:
        """This profile as its files now have it; this very object if they have not changed.

        Raises InputError, once for each edit, if they cannot be used.
        """
        return (self._origin and self._origin.reread()) or self

    def __eq__(self, other: object) -> bool:
        """By the settings, wherever they were read."""
        return isinstance(other, Profile) and vars(self) == vars(other)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy. One with changes no longer follows the files, whose next edit would undo them."""
        copied = super().model_copy(update=update, deep=deep)
        if update:
            copied._origin = None
        return copied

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
        elif key == "steps" and isinstance(value, Mapping) and isinstance(old, Mapping):
            merged[key] = merge(old, value)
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
    raise InputError(f"{source}: {key}: {describe_fault(fault)}")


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
    table = "".join(f"{part}." for part in place[:-1])
    wrong = place[-1].lower()
    keys = [(p, name) for p, kind in tables_of(model).items() for name in kind.model_fields]

    keys = [(table if fnmatchcase(table, prefix) else prefix, name) for prefix, name in keys]

    def likeness(key: tuple[str, str]) -> float:
        return difflib.SequenceMatcher(None, wrong, key[1]).ratio() + 0.15 * (key[0] == table)

    return "".join(max(keys, key=likeness))
