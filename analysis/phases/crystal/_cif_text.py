"""A CIF's text, as programs and people really write it, to its data blocks."""

import codecs
import math
import re
import unicodedata

import gemmi

_LOOK_ALIKES = str.maketrans("−–‐‑‘’“”", "----''\"\"")
_DOTTED = re.compile(r"^[ \t]*(?:loop_[ \t]+)?_\w+\.", re.MULTILINE)
_UNQUOTED = re.compile(r"^([ \t]*_\S+[ \t]+)([^\s'\"#;][^\n#]*?[ \t][^\s#][^\n#]*?)[ \t]*$", re.M)
_OPERATION = re.compile(
    r"^([ \t]*(?:\d+[ \t]+(?=\S))?)([-+\d/.xyz]+(?:, ?[-+\d/.xyz]+){2}) *$", re.M
)


def blocks_of(data: bytes) -> list[gemmi.cif.Block]:
    """Raises ValueError or RuntimeError if the text is no CIF."""
    utf16 = data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    text = data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")
    if not text.isascii():
        # CIF is ASCII. Anything else is in names and titles, or stands in for a minus or a space.
        text = unicodedata.normalize("NFKD", text.translate(_LOOK_ALIKES))
        text = re.sub(r"[^\x00-\x7f]", "?", re.sub("[\u0300-\u036f]", "", text))
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x00\x1a")
    text = _DOTTED.sub(lambda tag: tag[0][:-1] + "_", text)
    try:
        return list(gemmi.cif.read_string(text, check_level=0))
    except ValueError as error:
        mended = _OPERATION.sub(r"\1'\2'", _UNQUOTED.sub(r"\1'\2'", text))
        if not re.search(r"^\s*data_", text, re.MULTILINE | re.IGNORECASE):
            mended = "data_1\n" + mended
        try:
            return list(gemmi.cif.read_string(mended, check_level=0))
        except ValueError:
            raise error from None


def text_of(block: gemmi.cif.Block, *tags: str) -> str:
    """The first value that one of the tags has, or an empty string."""
    for tag in tags:
        values = block.find_values(tag)
        if len(values) and (text := gemmi.cif.as_string(values[0]).strip()) not in ("", "?", "."):
            return text
    return ""


def number_of(block: gemmi.cif.Block, *tags: str) -> float:
    """The same as a number without its uncertainty, or NaN."""
    text = text_of(block, *tags)
    return gemmi.cif.as_number(text) if text else math.nan


def texts_of(block: gemmi.cif.Block, tag: str, count: int) -> list[str]:
    """A column of so many rows. Where it is missing or says nothing, its strings are empty."""
    values = block.find_values(tag)
    return list(map(gemmi.cif.as_string, values)) if len(values) == count else [""] * count


def numbers_of(block: gemmi.cif.Block, tag: str, count: int) -> list[float]:
    """The same as numbers, with NaN."""
    values = block.find_values(tag)
    if len(values) != count:
        return [math.nan] * count
    return [gemmi.cif.as_number(value.strip("'\"")) for value in values]
