"""The live page for a store."""

import os
import signal
import sys
import threading
import webbrowser
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from .. import viewer
from ..storage import open_store


def view(
    store: str | Path,
    host: str = "127.0.0.1",
    port: int = 8765,
    *,
    allowed_hosts: Collection[str] = (),
    browser: bool = True,
    ready: Callable[[str], object] = print,
) -> None:
    """Serve the page for a results folder or a Tiled address until Ctrl-C.

    `ready` is given the page's address.
    """
    with (
        suppress(KeyboardInterrupt),
        open_store(store, meanwhile=lambda: viewer.serve) as client,
        viewer.serve(client, host, port, allowed_hosts) as url,
    ):
        ready(url)
        # With no screen, Python would start a text browser in this terminal.
        screen = {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
        if browser and (screen or sys.platform != "linux"):
            # A browser named in $BROWSER keeps the call waiting for as long as it is open.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        while True:
            signal.pause()
