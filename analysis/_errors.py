"""The one error that users are meant to read."""


class InputError(ValueError):
    """Input that cannot be used. The message is one sentence, with the cause and the cure."""


def describe(error: BaseException) -> str:
    """Any error as one line, with its type unless it was written for users."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
