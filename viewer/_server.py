"""Serving the page."""

import importlib
import ipaddress
import socket
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
from plotly.io.json import to_json_plotly

from ..analysis import InputError
from ..storage.runs import list_runs, open_run
from ._app import build_app
from ._views import frame_view, series_view


@contextmanager
def serve(
    client: Any, host: str = "127.0.0.1", port: int = 0, allowed_hosts: Collection[str] = ()
) -> Iterator[str]:
    """Serve the page for a Tiled client on a thread, and give its address. Port 0 is a free one.

    The page has no login: whoever can reach `host` can read every result that the client can.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).split(" (")[0].lower()
        raise InputError(f"cannot listen on {host}:{port} ({cause}); choose another") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = ipaddress.ip_address(listener.getsockname()[0])
    own = () if address.is_loopback else (socket.gethostname(), socket.getfqdn())
    app = build_app(client, [host, *own, *allowed_hosts])
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        ws="none",
        loop="asyncio",
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(
        target=server.run, args=([listener],), name="phasewatch page", daemon=True
    )
    thread.start()
    shown = socket.gethostname() if address.is_unspecified else f"[{host}]" if ":" in host else host
    try:
        _warm_up(client)
        yield f"http://{shown}:{listener.getsockname()[1]}/"
    finally:
        server.should_exit = True
        thread.join()
        listener.close()


def _warm_up(client: Any) -> None:
    """Load, here and in Tiled, what would otherwise keep the first visitor waiting for seconds."""
    for module in ("sklearn.decomposition", "pyFAI.integrator.azimuthal"):
        importlib.import_module(module)
    with suppress(InputError):
        for newest in list_runs(client, 1):
            run = open_run(client, newest["uid"])
            to_json_plotly([frame_view(run, 0), series_view(run, span=(0, 1))])
