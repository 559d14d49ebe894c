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
from ._app import build_app
from ._source import Source
from ._views import frame_view, series_view


@contextmanager
def serve(
    client: Any, host: str = "127.0.0.1", port: int = 0, allowed_hosts: Collection[str] = ()
) -> Iterator[str]:
    """Serve the page from a thread, and give its address.

    Parameters
    ----------
    client
        A Tiled client, or the `Path` of a results folder, which need not exist yet.
    host
        Where to listen. The page has no login: whoever can reach it can read every result.
    port
        0 takes a free one.
    allowed_hosts
        Other names to answer to, such as a proxy's.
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
    source = Source(client)
    app = build_app(source, [host, *own, *allowed_hosts])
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
        source.start()
        for module in ("sklearn.decomposition", "pyFAI.integrator.azimuthal"):
            importlib.import_module(module)
        threading.Thread(target=_warm_up, args=(source,), daemon=True).start()
        yield f"http://{shown}:{listener.getsockname()[1]}/"
    finally:
        server.should_exit = True
        thread.join()
        listener.close()
        source.close()


def _warm_up(source: Source) -> None:
    """Load, here and in Tiled, what would otherwise keep the first visitor waiting for seconds."""
    with suppress(Exception):  # A visitor's own request will say what is wrong.
        for newest in source.listing(1):
            run = source.run(newest["uid"])
            to_json_plotly([frame_view(run, len(run) - 1), series_view(run)])
