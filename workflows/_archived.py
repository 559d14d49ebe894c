"""What replay and reprocess share: a profile's store, and feeding an analysis from an archive."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .. import callbacks
from ..profiles import Profile
from ..storage.archives import Archive

_MOST_WAITING = 256
_MOST_WAITING_BYTES = 1 << 27


def store_table(store: str | Path | None) -> dict[str, Any]:
    """The profile's table that sends results to a folder or a Tiled address instead."""
    if store is None:
        return {}
    if str(store).startswith(("http://", "https://")):
        return {"url": str(store)}
    return {"folder": Path(store), "url": None}


@contextmanager
def analysis_of(
    archive: Archive | None, profile: Profile, **options: Any
) -> Iterator[callbacks.LiveAnalysis]:
    """An analysis that takes darks and backgrounds from the archive, and from nowhere else."""
    # An archive's files are not late, and its runs have no gaps to fill.
    detector = profile.detector.model_copy(update={"wait": 0.0})
    profile = profile.model_copy(update={"detector": detector, "raw": None})
    with (
        TemporaryDirectory(prefix="phasewatch-") as journal,
        callbacks.LiveAnalysis(
            profile, table=False, journal=Path(journal), earlier=archive, **options
        ) as analysis,
    ):
        yield analysis


def paced(analysis: callbacks.LiveAnalysis) -> Callable[[str, Mapping[str, Any]], None]:
    """The analysis as a callback that waits for it to catch up, since no beam is being wasted."""
    count = 0
    size = 0

    def take(name: str, doc: Mapping[str, Any]) -> None:
        nonlocal count, size
        analysis(name, doc)
        count += 1
        size += sum(map(_bytes_in, doc.get("data", {}).values()))
        if count >= _MOST_WAITING or size >= _MOST_WAITING_BYTES:
            catch_up(analysis, count)
            count = 0
            size = 0

    return take


def catch_up(analysis: callbacks.LiveAnalysis, backlog: int = 0) -> None:
    """Wait until no more than so many documents are left to analyse, or there is a problem."""
    while (now := analysis.progress()).backlog > backlog and not now.problems:
        time.sleep(0.02)


def _bytes_in(value: Any) -> int:
    """Of an array, or of a page's list of them."""
    if isinstance(value, list):
        return len(value) * _bytes_in(value[0]) if value else 0
    return getattr(value, "nbytes", 8)


def finish(analysis: callbacks.LiveAnalysis) -> None:
    """Wait until all is in Tiled. The journal is temporary, so a lasting problem is an error."""
    troubled = 0
    while True:
        try:
            analysis.drain(5)
            break
        except TimeoutError:
            problems = analysis.progress().problems
            troubled = troubled + 1 if problems else 0
            if troubled >= 12:
                raise OSError(problems[0]) from None
    if refused := analysis.progress().refused:
        raise OSError(refused[0])
