"""Names that stay inside their folder, and files that replace nothing unasked."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...analysis import InputError

_MOST_BYTES = 80
_WINDOWS_DEVICE = re.compile(r"(?i)(CON|PRN|AUX|NUL|(COM|LPT)[0-9¹²³])(\.|$)")


def safe_name(text: str) -> str:
    """Letters, digits and `._+-` alone, led by none of those, so that any system takes it."""
    name = re.sub(r"[^\w.+-]+|\.{2,}", "_", text).encode()[:_MOST_BYTES].decode(errors="ignore")
    name = name.lstrip("._+-").rstrip("._") or "unnamed"
    return f"sample_{name}" if _WINDOWS_DEVICE.match(name) else name


def run_path(folder: Path, sample: str, raw_uid: str, detector: str, ending: str) -> Path:
    """`folder/sample/sample_uid_detector` and the ending."""
    name = safe_name(sample)
    return folder / name / f"{name}_{safe_name(raw_uid)[:8]}_{safe_name(detector)}{ending}"


def frame_ending(frame: int, status: str) -> str:
    """A bad frame says so in its name, lest it be refined with the rest."""
    return f"_{frame:05d}{'' if status == 'ok' else '_' + safe_name(status)}"


def source_name(detector: str, stream: str) -> str:
    """Frames of another stream than the primary one, such as for alignment, say so."""
    return detector if stream == "primary" else f"{stream}_{detector}"


def exists_error(path: Path) -> InputError:
    """The refusal to replace a file."""
    return InputError(f"{path} exists; choose another folder, or give --overwrite (overwrite=True)")


@contextmanager
def new_file(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only when it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}{path.suffix}")
    try:
        yield draft
        if not overwrite:
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                raise exists_error(path) from None
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
