"""The page's web application. It only reads, and it alone talks to Tiled."""

import ipaddress
import threading
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import anyio
from anyio import to_thread
from fastapi import BackgroundTasks, FastAPI, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from plotly.io.json import to_json_plotly

from ..analysis import InputError
from ..storage.runs import StoredRun, TiledError
from ._source import Source
from ._spread import map_view
from ._status import run_status
from ._views import frame_view, series_view, timeline_of

STATIC = Path(__file__).parent / "static"
PATIENCE = 15.0
"""Seconds that a request waits for Tiled."""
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


def build_app(source: Source, hosts: Collection[str] = ()) -> FastAPI:
    """The page. It answers to addresses, to localhost and to `hosts`."""
    app = FastAPI(openapi_url=None)
    names = {"localhost", *map(str.lower, hosts)}
    frame_json = _shared(_placed_frame)
    series_json = _shared(series_view)

    async def reply(read: Callable[[], str]) -> Response:
        """Tiled's client would wait minutes for a server that hangs."""
        with anyio.move_on_after(PATIENCE):
            content = await to_thread.run_sync(source.attempt, read, abandon_on_cancel=True)
            return Response(content, media_type="application/json")
        return JSONResponse({"error": source.slow}, 504)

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
    async def listing(
        text: str = "", limit: Annotated[int, Query(ge=1, le=_MOST_LISTED)] = 1
    ) -> Response:
        return await reply(lambda: _json(source.listing(limit, text)))

    @app.get("/api/status")
    async def status(run: str, later: BackgroundTasks) -> Response:
        def read() -> str:
            first_look = run not in source
            stored = source.run(run)
            if first_look and len(stored):
                later.add_task(prepare, stored)
            return _json(run_status(stored))

        return await reply(read)

    def prepare(run: StoredRun) -> None:
        """These will be asked for once the browser has plotly."""
        with suppress(InputError):
            frame_json(run, len(run) - 1, "auto", False, True)
            series_json(run, "auto", "auto", "auto", (), (), None)

    @app.get("/api/frame")
    async def frame(
        run: str, frame: int, against: str = "auto", caked: bool = False, parts: bool = True
    ) -> Response:
        choices = frame, against, caked, parts
        return await reply(lambda: frame_json(source.run(run, frame + 1), *choices))

    @app.get("/api/nearest")
    async def nearest(run: str, at: float, against: str = "auto") -> Response:
        return await reply(lambda: _json(timeline_of(source.run(run, 1), against).frame_at(at)))

    @app.get("/api/series")
    async def series(
        run: str,
        against: str = "auto",
        curve: str = "auto",
        shares: str = "auto",
        span: Annotated[list[int] | None, _PAIR] = None,
        band: Annotated[list[float] | None, _PAIR] = None,
        panels: str | None = None,
    ) -> Response:
        keys = None if panels is None else tuple(panels.split(","))
        choices = against, curve, shares, tuple(span or ()), tuple(band or ()), keys
        return await reply(lambda: series_json(source.run(run, 1), *choices))

    @app.get("/api/maps")
    async def maps(run: str, frame: int | None = None) -> Response:
        return await reply(lambda: _json(map_view(source.run(run, 1), frame)))

    @app.get("/plotly.min.js")
    def library() -> Response:
        return FileResponse(str(files("plotly") / "package_data" / "plotly.min.js"))

    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


def _placed_frame(
    run: StoredRun, frame: int, against: str, caked: bool, parts: bool
) -> dict[str, Any]:
    at = float(timeline_of(run, against).at(frame))
    return frame_view(run, frame, caked, parts) | {"at": at}


def _shared(view: Callable[..., Any]) -> Callable[..., Any]:
    """A view as JSON, made once however many browsers follow the run."""
    lock = threading.Lock()
    cached = lru_cache(4)(lambda *args: _json(view(*args)))

    def answer(*args: Any) -> Any:
        with lock:
            return cached(*args)

    return answer


def _json(value: Any) -> str:
    return str(to_json_plotly(value))


def _is_ours(header: str, names: Collection[str]) -> bool:
    host = header.rsplit(":", 1)[0] if not header.endswith("]") else header
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() in names
    return True
