"""The steps that a profile names. It can name only what a package has installed."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import lru_cache
from importlib.metadata import entry_points
from types import GenericAlias
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from ..analysis import InputError, Step, describe, describe_fault

GROUP = "phasewatch.steps"
_ANY_TYPE = ConfigDict(arbitrary_types_allowed=True)


def installed_step(name: str, table: Mapping[str, Any]) -> Step:
    """The step of a profile's `[steps.NAME]`. Its key `use` names the entry point, if not NAME."""
    kind = _step_class(str(table.get("use", name)))
    settings = {key: value for key, value in table.items() if key != "use"}
    return _built(kind, name, json.dumps(settings, sort_keys=True))


@lru_cache(64)
def _built(kind: type[Step], name: str, settings: str) -> Step:
    """The same object for the same settings, so that a running series knows it to be unchanged."""
    try:
        step = kind(**_validated(kind, json.loads(settings), name))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"steps.{name} cannot be made: {describe(error)}; correct it") from error
    object.__setattr__(step, "name", name)  # It may be frozen.
    return step


def _step_class(point: str) -> type[Step]:
    installed = entry_points(group=GROUP)
    if point not in installed.names:
        others = ", ".join(sorted(installed.names)) or "none"
        raise InputError(
            f"no step {point!r} is installed (there are: {others}); "
            f"install the package that has it as an entry point in {GROUP}"
        )
    try:
        kind = installed[point].load()
    except Exception as error:
        cause = describe(error)
        raise InputError(f"the step {point} cannot be imported ({cause}); repair it") from error
    if not (isinstance(kind, type) and issubclass(kind, Step)):
        raise InputError(f"the entry point {point} is no step; point it at a subclass of Step")
    return kind


def _validated(kind: type[Step], settings: dict[str, Any], name: str) -> dict[str, Any]:
    """The settings in the types that the step's constructor declares."""
    parameters = inspect.signature(kind).parameters
    hints = get_type_hints(kind if is_dataclass(kind) else kind.__init__, include_extras=True)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    found = {}
    for key, value in settings.items():
        if key not in parameters and not takes_any:
            known = ", ".join(parameters) or "none"
            raise InputError(f"steps.{name}.{key} is not a setting; its settings are: {known}")
        try:
            # In a tuple, since a type with a configuration of its own would refuse ours.
            one: Any = GenericAlias(tuple, hints.get(key, Any))
            adapter = TypeAdapter(one, config=_ANY_TYPE)
            (found[key],) = adapter.validate_python((value,))
        except ValidationError as error:
            message = describe_fault(error.errors()[0])
            raise InputError(f"steps.{name}.{key}: {message}") from None
    return found
