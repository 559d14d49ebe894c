"""How a results run begins, and how the journal's note of a raw run names it."""

import uuid
from dataclasses import asdict
from functools import cache
from importlib.metadata import version

from ...analysis import digest, step_record
from ...storage import FORMAT_VERSION, Commit, Journal, Record, ResultRun, Row, plain, plain_text
from ..documents import metadata
from ..inputs import InForce, RunContext

_VERSIONED = ("phasewatch", "numpy", "numba", "pyFAI", "gemmi", "torch", "bluesky", "tiled")


def results_name(detector: str, stream: str) -> str:
    """No data key holds a slash."""
    return detector if stream == "primary" else f"{detector}/{stream}"


def detector_of(name: str) -> str:
    return name.partition("/")[0]


def begin_results(context: RunContext, detector: str, stream: str) -> tuple[ResultRun, Row]:
    """A detector's results run, and its start document."""
    raw = context.start
    profile, _, label = context.in_force
    name = f"phasewatch {raw['uid']} {results_name(detector, stream)} {label}"
    results = ResultRun(str(uuid.uuid5(uuid.NAMESPACE_URL, name) if label else uuid.uuid4()))
    start = {
        "raw_uid": raw["uid"],
        "detector": detector,
        "stream": stream,
        "sample_name": metadata.sample_name(raw, profile),
        **{key: raw[key] for key in ("scan_id", "plan_name") if key in raw},
        "raw": raw,
        "phasewatch": {
            "format_version": FORMAT_VERSION,
            "label": label,
            "profile": profile.model_dump(mode="json"),
            "versions": _versions(),
        },
    }
    return results, results.start(**plain(start, key=_document_key))


def record_late(record: Record, journal: Journal) -> Commit | None:
    """What adds a caller's row to a run that has finished, if it has results."""
    note = journal.note("run", record.raw_uid)
    if not note or not note["runs"]:
        return None
    name, fields = next(iter(note["runs"].items()))
    results = ResultRun(**fields)
    row = results.row(record.stream, record.row)
    note["runs"][name] = asdict(results)
    return Commit(rows=[row], notes={("run", record.raw_uid): note})


def settings_digest(in_force: InForce) -> str:
    """A run that was finished under other settings is analysed again if its documents come."""
    steps = [step_record(step) for step in in_force.steps]
    return digest([in_force.label, in_force.profile.model_dump(mode="json"), *steps])


def _document_key(key: object) -> str:
    """The event model allows no dot or slash in a key, and a profile's paths have both."""
    return plain_text(key).replace(".", "%2E").replace("/", "%2F") or "(empty)"


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _VERSIONED}
