"""Tiled queries from the text that users type."""

import json
import re
from datetime import datetime
from typing import Any

from ...analysis import InputError

_CONDITION = re.compile(r"\s*(?:start\.)?([\w.-]+)\s*(<=|>=|!=|==|=|<|>)\s*(.*\S)\s*")
_ORDERS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def parse_query(text: str) -> Any:
    """A condition on the start document: `sample_name=Ni`, `scan_id>=10`, `time<2026-03-01`.

    A value is JSON if it can be, and text otherwise. A date without a zone is local.
    """
    from tiled.queries import Comparison, Eq, NotEq

    if not (match := _CONDITION.fullmatch(text)):
        raise InputError(
            f"{text!r} is not a condition; write one like sample_name=Ni or 'scan_id>=10'"
        )
    key, sign, written = match.groups()
    try:
        value = json.loads(written)
    except ValueError:
        value = written
    if key == "time" and isinstance(value, str):
        try:
            value = datetime.fromisoformat(value).timestamp()
        except ValueError:
            raise InputError(f"{value!r} is not a date; write it like 2026-03-01T14:30") from None
    if sign in _ORDERS:
        return Comparison(_ORDERS[sign], f"start.{key}", value)
    return (NotEq if sign == "!=" else Eq)(f"start.{key}", value)
