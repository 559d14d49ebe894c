"""Finding results runs in a store."""

import json
import re
from typing import Any

from ...analysis import InputError
from ..tiled import Node
from ._stored import StoredRun

_NEWEST = 1000
_SUMMARY = (
    "{uid: start.uid, raw_uid: start.raw_uid, time: start.raw.time || start.time, "
    "scan_id: start.scan_id, sample: start.sample_name, detector: start.detector, "
    "plan: start.plan_name, stream: start.stream || 'primary'}"
)


def list_runs(client: Any, limit: int | None = None, text: str = "") -> list[dict[str, Any]]:
    """The newest results runs.

    Each has `uid`, `raw_uid`, `time`, `scan_id`, `sample`, `detector`, `stream` and `plan`.
    With `text`, only the runs whose scan_id it is, whose uid it starts or whose sample holds it.
    """
    if not text:
        return _search(client, {}, limit)
    queries = [*_queries(text), _like("sample_name", f"%{text}%")]
    found = {run["uid"]: run for query in queries for run in _search(client, query, limit)}
    # PostgreSQL's LIKE minds case, so among the newest runs the letters are compared here.
    any_letters = "".join("_" if letter.isalpha() else letter for letter in text)
    for run in _search(client, _like("sample_name", f"%{any_letters}%"), _NEWEST):
        if text.casefold() in str(run["sample"]).casefold():
            found[run["uid"]] = run
    return sorted(found.values(), key=lambda run: -run["time"])[:limit]


def open_run(client: Any, uid: str) -> StoredRun:
    """The results run with exactly this uid."""
    if not re.fullmatch(r"\w[\w-]*", uid):
        raise InputError(f"{uid!r} is not the uid of a run; choose one from the list")
    return StoredRun(Node.of(client) / uid)


def find_runs(
    client: Any, run: str | int = "latest", stream: str | None = "primary"
) -> list[StoredRun]:
    """The newest results of one raw run, one for each detector.

    Parameters
    ----------
    run
        "latest", a scan_id, a sample's name, or the start of a raw or results uid. Of several
        runs with one scan_id or sample name, the newest is taken.
    stream
        The raw stream that is wanted, or None for all. A run with no "primary" gives its others.
    """
    run = str(run)
    for query in [{}] if run == "latest" else _queries(run):
        found = _search(client, query, 50)
        if "filter[like][condition][key]" in query and len({r["raw_uid"] for r in found}) > 1:
            raise InputError(f"more than one run's uid starts with {run}; give more of it")
        if found and query == _like("uid", f"{run}%"):
            return [open_run(client, found[0]["uid"])]
        if found:
            siblings = _search(client, _equal("raw_uid", found[0]["raw_uid"]), None)
            newest = {(each["detector"], each["stream"]): each["uid"] for each in siblings[::-1]}
            chosen = [uid for (_, own), uid in newest.items() if own == stream]
            if not chosen and stream not in (None, "primary"):
                names = ", ".join(sorted({own for _, own in newest}))
                raise InputError(f"run {run} has no frames in {stream!r}; choose from {names}")
            return [open_run(client, uid) for uid in chosen or newest.values()]
    if not (recent := list_runs(client, 3)):
        raise InputError("this store holds no results yet; run a scan or a replay into it first")
    known = ", ".join(f"{r['raw_uid'][:8]} ({r['sample'] or 'unnamed'})" for r in recent)
    raise InputError(f"no run matches {run!r}; give a uid, scan_id or sample, such as {known}")


def _queries(text: str) -> list[dict[str, str]]:
    queries = [_equal("scan_id", int(text))] if re.fullmatch(r"[0-9]{1,15}", text) else []
    queries.append(_equal("sample_name", text))
    if re.fullmatch(r"[A-Za-z0-9-]{4,}", text):
        queries += [_like("raw_uid", f"{text}%"), _like("uid", f"{text}%")]
    return queries


def _equal(key: str, value: str | int) -> dict[str, str]:
    return _filter("eq", key=f"start.{key}", value=json.dumps(value))


def _like(key: str, pattern: str) -> dict[str, str]:
    return _filter("like", key=f"start.{key}", pattern=json.dumps(pattern))


def _filter(kind: str, **fields: str) -> dict[str, str]:
    return {f"filter[{kind}][condition][{field}]": value for field, value in fields.items()}


def _search(client: Any, query: dict[str, str], limit: int | None) -> list[dict[str, Any]]:
    results_only = _filter("keypresent", key="start.raw_uid", exists="true")
    params = {"sort": "-start.time", "fields": "metadata", "select_metadata": _SUMMARY}
    found = Node.of(client).search(params | results_only | query, limit)
    return [entry["metadata"]["selected"] for entry in found.values()]
