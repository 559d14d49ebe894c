"""The one error that users are meant to read."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


class InputError(ValueError):
    """Input that cannot be used. The message is one sentence, with the cause and the cure."""

    file: str = ""
    """The file that `blaming` has named in it."""


@contextmanager
def blaming(file: str | os.PathLike[str]) -> Iterator[None]:
    """Put a file's name before the message of an InputError, unless an inner one has."""
    try:
        yield
    except InputError as error:
        if error.file:
            raise
        named = InputError(f"{file}: {error}")
        named.file = os.fspath(file)
        raise named from None


def describe(error: BaseException) -> str:
    """Any error as one line, with its type unless it was written for users."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"


def describe_fault(fault: Mapping[str, Any]) -> str:
    """One of the errors of pydantic's ValidationError, without the value, which may be a secret."""
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    return fault["msg"].removeprefix("Input ")
