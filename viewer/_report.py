"""A run as one HTML file that needs no server and no network."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from ..storage.exports import new_file
from ..storage.runs import StoredRun
from ._spread import map_view
from ._status import run_status
from ._views import frame_view, series_view

_Part = dict[str, Any]
_MOST_PANELS = 4


def save_report(run: Any, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write the report of a results run, given as Tiled's client of it."""
    run = StoredRun.of(run)
    return _save(
        run.sample or f"Run {run.start['raw_uid'][:8]}", list(_parts(run)), path, overwrite
    )


def save_figure(
    figure: Any, path: str | os.PathLike[str], title: str = "", *, overwrite: bool = False
) -> Path:
    """Write one plotly figure as a page like a report's."""
    return save_figures({"": figure}, path, title, overwrite=overwrite)


def save_figures(
    figures: Mapping[str, Any],
    path: str | os.PathLike[str],
    title: str = "",
    *,
    overwrite: bool = False,
) -> Path:
    """Write plotly figures, each under its heading, as one page like a report's."""
    parts = [_figure(heading, figure) | {"tall": True} for heading, figure in figures.items()]
    return _save(title or Path(path).stem, parts, path, overwrite)


def _save(title: str, parts: list[_Part], path: str | os.PathLike[str], overwrite: bool) -> Path:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "static")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
    page = template.render(
        title=title, parts=parts, plotly=get_plotlyjs(), version=version("phasewatch")
    )
    with new_file(Path(path), overwrite) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def _parts(run: StoredRun) -> Iterator[_Part]:
    status = run_status(run)
    yield _table("Run", (), _facts(run, status))
    if not len(run):
        return
    maps = map_view(run)
    for key, figure in maps["figures"].items():
        yield _figure(maps.get("titles", {}).get(key, key), figure) | {"tall": True}
    # There is room for more panels than the page shows unasked, and no box to ask with.
    panels = sorted(series_view(run)["panels"], key=lambda panel: not panel["shown"])
    figures = series_view(run, panels=[panel["key"] for panel in panels[:_MOST_PANELS]])["figures"]
    if "series" in figures:
        yield _figure("Series", figures["series"]) | {"tall": True}
    if "components" in figures:
        yield _figure("NMF components", figures["components"])
    if changes := [(c["frame"], c["temperature"], c["text"]) for c in status["changes"]]:
        title = _some("Changes", len(changes), status["change_count"])
        yield _table(title, ("Frame", "Temperature", "What"), changes)
    good = np.flatnonzero(run.table("primary")["status"] == "ok")
    for frame in sorted({*good[:1], *good[-1:]}):
        yield from _frame(frame_view(run, int(frame)))
    if bad := [list(row.values()) for row in status["bad_frames"]]:
        title = _some("Bad frames", len(bad), sum(status["bad"].values()))
        yield _table(title, ("Frame", "Status", "Reason"), bad)


def _facts(run: StoredRun, status: dict[str, Any]) -> list[tuple[str, Any]]:
    start, settings = run.start, run.settings(0)
    began = datetime.fromtimestamp(start.get("raw", start)["time"]).astimezone()
    bad = "".join(f", {count} {kind}" for kind, count in status["bad"].items())
    facts = {
        "Started": began.isoformat(" ", "seconds"),
        "Scan": start.get("scan_id"),
        "Plan": start.get("plan_name"),
        "Detector": start.get("detector"),
        "Frames": f"{len(run)}{bad}",
        "Ended": ": ".join(filter(None, [status["ended"] or "not yet", status["reason"]])),
        "Wavelength": settings.get("wavelength") and f"{settings['wavelength']:.6g} Å",
        "Raw run": start["raw_uid"],
        "Results run": start["uid"],
        "Models": _pairs(settings.get("bundles")),
        "Versions": _pairs(start["phasewatch"].get("versions")),
    }
    return [(name, value) for name, value in facts.items() if value]


def _frame(view: dict[str, Any]) -> Iterator[_Part]:
    name = ", ".join(filter(None, [f"Frame {view['frame']}", view["temperature"]]))
    rows = [
        (
            f["formula"],
            " or ".join([f["name"], *f["alternatives"]]),
            _share(f),
            f["cell"],
            f["size"],
        )
        for f in view["found"]
    ]
    notes = view["unknown"] + [f"Near miss, {miss}" for miss in view["near_misses"]]
    notes += view["values"]
    if rows or notes:
        columns = ("Formula", "Name", "Share", "Cell", "Size")
        yield _table(f"{name}: in the beam", columns, rows) | {"notes": notes}
    for key, title, measure in [("pattern", "pattern", "rwp"), ("pdf", "G(r)", "rw")]:
        if key in view["figures"]:
            quality = f" ({measure.capitalize()} {view[measure]:.3f})" if view[measure] >= 0 else ""
            yield _figure(f"{name}: {title}{quality}", view["figures"][key])
    if view["model"] and view["model"]["found"]:
        yield {"title": f"{name}: {view['model']['name']}", "model": to_json_plotly(view["model"])}


def _share(found: dict[str, Any]) -> str:
    if not found["share"] >= 0:
        return ""
    sigma = f" ± {100 * found['sigma']:.1f}" if found["sigma"] > 0 else ""
    return f"{100 * found['share']:.1f}{sigma}% {found['of']}"


def _figure(title: str, figure: Any) -> _Part:
    return {"title": title, "figure": to_json_plotly(figure)}


def _table(title: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> _Part:
    return {"title": title, "columns": columns, "rows": rows}


def _some(title: str, shown: int, total: int) -> str:
    return title if shown == total else f"{title}: the last {shown} of {total}"


def _pairs(values: dict[str, Any] | None) -> str:
    return ", ".join(f"{key} {value}" for key, value in (values or {}).items())
