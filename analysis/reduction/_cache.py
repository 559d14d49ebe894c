"""Integration matrices on disk, each named by all that went into it."""

import contextlib
import hashlib
import os
import re
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import platformdirs

from ._geometry import Geometry, geometry_record, load_geometry, read_poni
from ._matrix import MATRIX_SETTINGS, Matrix, build_matrix
from ._settings import IntegrationSettings

FORMAT_VERSION = 2
MAX_CACHE_BYTES = 2_000_000_000


def cached_matrix(
    geometry: Geometry | str | os.PathLike[str],
    shape: tuple[int, int],
    mask: np.ndarray | None,
    flat: np.ndarray | None,
    settings: IntegrationSettings,
) -> Matrix:
    """Return the matrix from the cache, or build it and leave it there."""
    folder = Path(os.environ.get("PHASEWATCH_CACHE") or platformdirs.user_cache_dir("phasewatch"))
    name = _digest(
        FORMAT_VERSION,
        version("phasewatch"),
        version("pyFAI"),
        shape,
        mask,
        flat,
        settings.model_dump(include=MATRIX_SETTINGS),
        *_identity(geometry),
    )
    path = folder / "matrices" / f"{name}.npz"
    # A file that is missing, cut short or fails its checksum is simply made again.
    with (
        contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        path.open("rb") as file,
    ):
        arrays = np.load(file)
        matrix = Matrix(*(arrays[field] for field in Matrix._fields))
        with contextlib.suppress(OSError):
            os.utime(path)
        return matrix
    ai = load_geometry(geometry) if isinstance(geometry, str | os.PathLike) else geometry
    matrix = build_matrix(ai, shape, mask, flat, settings)
    with contextlib.suppress(OSError):  # a full or read-only disk costs only time
        _store(path, matrix)
    return matrix


def _identity(geometry: Geometry | str | os.PathLike[str]) -> list[object]:
    if isinstance(geometry, str | os.PathLike):
        entries = read_poni(geometry)
        # Importing pyFAI takes longer than all the rest, so avoid it unless other files matter.
        if not re.search(r"spline|filename|[/\\]|\.(h5|nxs)", str(entries), re.IGNORECASE):
            return [entries]
        geometry = load_geometry(geometry)
    return _described(geometry)


def _described(geometry: Geometry) -> list[object]:
    detector = geometry.detector
    return [
        geometry_record(geometry),
        geometry.chiDiscAtPi,
        detector.shape,
        detector.mask,
        None if detector.uniform_pixel else detector.get_pixel_corners(),
    ]


def _digest(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(np.ascontiguousarray(part).data)
            part = (part.shape, part.dtype)
        digest.update(repr(part).encode() + b"\0")
    return digest.hexdigest()[:32]


def _store(path: Path, matrix: Matrix) -> None:
    """Write under another name and rename, then drop the files longest unused."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, partial = tempfile.mkstemp(dir=path.parent, suffix=".part")
    try:
        with os.fdopen(handle, "wb") as file:
            np.savez(file, **matrix._asdict())
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)
    total = 0
    for entry in sorted(os.scandir(path.parent), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > MAX_CACHE_BYTES:
            os.unlink(entry.path)
