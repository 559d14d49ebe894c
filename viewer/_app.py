"""The page's web application. It only reads, and it alone talks to Tiled."""

import ipaddress
import threading
from collections.abc import Awaitable, Callable, Collection
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from cachetools import LRUCache
from fastapi import BackgroundTasks, FastAPI, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from plotly.io.json import to_json_plotly

from ..analysis import InputError
from ..storage.runs import StoredRun, TiledError, list_runs, open_run
from ._spread import map_view
from ._status import run_status
from ._views import frame_view, series_view, timeline_of

STATIC = Path(__file__).parent / "static"
_JSON = "application/json"
_MOST_OPEN = 6
_MOST_LISTED = 200
_HEADERS = {
    # Plotly styles its drawings inline, and hands heatmaps to the browser as data addresses.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
_PAIR = Query(min_length=2, max_length=2)


class _OpenRuns:
    """The runs looked at last, so that stepping through frames reads no table twice."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._runs: LRUCache[str, StoredRun] = LRUCache(_MOST_OPEN)
        self._lock = threading.Lock()

    def __contains__(self, uid: str) -> bool:
        return uid in self._runs

    def get(self, uid: str, frames: int | None = None) -> StoredRun:
        """With at least so many frames; or, if that is not given, as it stands now."""
        with self._lock:
            run = self._runs.get(uid)
        if run is None:
            run = open_run(self._client, uid)
        elif frames is None or len(run) < frames:
            run = run.again()
        with self._lock:
            self._runs[uid] = run
        return run


def build_app(client: Any, hosts: Collection[str] = ()) -> FastAPI:
    """The page for a Tiled client. It answers to addresses, to localhost and to `hosts`."""
    app = FastAPI(openapi_url=None)
    runs, names = _OpenRuns(client), {"localhost", *map(str.lower, hosts)}
    frame_json, series_json = _shared(_placed_frame), _shared(series_view)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        # Another site could point its own name at this machine, and so read the results.
        if not _is_ours(request.headers.get("host", ""), names):
            return PlainTextResponse("Unknown host name; allow it with --allow-host.", 400)
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(InputError)
    def explain(request: Request, error: InputError) -> Response:
        return JSONResponse({"error": str(error)}, 502 if isinstance(error, TiledError) else 400)

    @app.get("/api/runs")
    def listing(
        text: str = "", limit: Annotated[int, Query(ge=1, le=_MOST_LISTED)] = 1
    ) -> Response:
        return _json(list_runs(client, limit, text))

    @app.get("/api/status")
    def status(run: str, later: BackgroundTasks) -> Response:
        first_look, stored = run not in runs, runs.get(run)
        if first_look and len(stored):  # These will be asked for once the browser has plotly.
            later.add_task(frame_json, stored, len(stored) - 1, "auto", False)
            later.add_task(series_json, stored, "auto", "auto", "auto", (), ())
        return _json(run_status(stored))

    @app.get("/api/frame")
    def frame(run: str, frame: int, against: str = "auto", caked: bool = False) -> Response:
        return Response(
            frame_json(runs.get(run, frame + 1), frame, against, caked), media_type=_JSON
        )

    @app.get("/api/nearest")
    def nearest(run: str, at: float, against: str = "auto") -> int:
        return timeline_of(runs.get(run, 1), against).frame_at(at)

    @app.get("/api/series")
    def series(
        run: str,
        against: str = "auto",
        curve: str = "auto",
        shares: str = "auto",
        span: Annotated[list[int] | None, _PAIR] = None,
        band: Annotated[list[float] | None, _PAIR] = None,
    ) -> Response:
        choices = against, curve, shares, tuple(span or ()), tuple(band or ())
        return Response(series_json(runs.get(run, 1), *choices), media_type=_JSON)

    @app.get("/api/maps")
    def maps(run: str, frame: int | None = None) -> Response:
        return _json(map_view(runs.get(run, 1), frame))

    @app.get("/plotly.min.js")
    def library() -> Response:
        return FileResponse(str(files("plotly") / "package_data" / "plotly.min.js"))

    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


def _placed_frame(run: StoredRun, frame: int, against: str, caked: bool) -> dict[str, Any]:
    at = float(timeline_of(run, against).at(frame))
    return frame_view(run, frame, caked) | {"at": at}


def _shared(view: Callable[..., Any]) -> Callable[..., Any]:
    """A view as JSON, made once however many browsers follow the run."""
    lock, cached = threading.Lock(), lru_cache(4)(lambda *args: to_json_plotly(view(*args)))

    def answer(*args: Any) -> Any:
        with lock:
            return cached(*args)

    return answer


def _json(value: Any) -> Response:
    return Response(to_json_plotly(value), media_type=_JSON)


def _is_ours(header: str, names: Collection[str]) -> bool:
    host = header.rsplit(":", 1)[0] if not header.endswith("]") else header
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() in names
    return True
