"""The live page for a store."""

import logging
import os
import signal
import sys
import threading
import webbrowser
from collections.abc import Callable, Collection
from contextlib import nullcontext, suppress
from pathlib import Path

from .. import viewer
from ..analysis import InputError
from ..storage import open_store

log = logging.getLogger("phasewatch")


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

    Parameters
    ----------
    store
        A folder is waited for if it holds no results yet.
    host, port, allowed_hosts
        As in `viewer.serve`.
    browser
        Whether to open the page in one.
    ready
        Is given the page's address.
    """
    if "://" in str(store):
        results = open_store(store)
    elif Path(store).is_file():
        raise InputError(f"{store} is a file; name the results folder, which has catalog.db")
    else:
        results = nullcontext(Path(store))
        if not Path(store, "catalog.db").exists():
            log.warning("%s holds no results yet; the page waits for them", Path(store).resolve())
    with (
        suppress(KeyboardInterrupt),
        results as client,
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
