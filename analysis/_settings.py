"""The base of every settings value."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """A validated, immutable value that serialises. A field's docstring is its manual entry."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )
