"""Those who are told of each result: functions, the log and live files."""

import logging
from collections.abc import Callable, Hashable
from typing import Any

from ...analysis import InputError, Result, describe
from ...storage import Row, exports
from ..documents import metadata
from ..inputs import RunContext

log = logging.getLogger("phasewatch")


class Subscribers:
    """Any thread may change the two lists. The analysis thread does the telling."""

    def __init__(self) -> None:
        self.to_results: list[Callable[[Result], None]] = []
        self.to_rows: list[Callable[[Row], None]] = []
        self._complaints: set[Hashable] = set()

    def tell_result(self, result: Result, context: RunContext) -> None:
        if result.status != "ok":
            self._once(result.status, f"frame {result.frame}: {result.status}: {result.reason}")
        for subscriber in list(self.to_results):
            self._tell(subscriber, result)
        if export := context.profile.export:
            sample = metadata.sample_name(context.start, context.profile)
            try:
                exports.LiveExport(export.folder, export.formats)(result, sample)
            except (OSError, InputError) as error:
                self._once("export", f"files cannot be exported: {describe(error)}")

    def tell_row(self, row: Row) -> None:
        for subscriber in list(self.to_rows):
            self._tell(subscriber, row)
        if row.stream == "stop":
            self._complaints.clear()

    def _tell(self, subscriber: Callable[[Any], None], news: Result | Row) -> None:
        try:
            subscriber(news)
        except Exception as error:
            self._once(id(subscriber), f"a subscriber failed: {describe(error)}")

    def _once(self, kind: Hashable, message: str) -> None:
        """Log the first of each kind of trouble in a run."""
        if kind not in self._complaints:
            self._complaints.add(kind)
            log.warning("%s", message)
