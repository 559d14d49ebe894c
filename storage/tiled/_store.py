"""Where results live: a facility's Tiled server, or one of our own on a folder."""

import os
import re
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import platformdirs

from ...analysis import InputError, digest

if TYPE_CHECKING:
    from ._node import Node


class Store:
    """A way to reach Tiled. Nothing starts or connects until it is asked to."""

    def __init__(self, location: str | Path, key_variable: str = "TILED_API_KEY") -> None:
        self._remote = str(location).startswith(("http://", "https://"))
        if self._remote and (
            urlsplit(str(location)).query or "@" in urlsplit(str(location)).netloc
        ):
            raise InputError(f"give Tiled's address without a key, and put that in {key_variable}")
        self.location = str(location) if self._remote else str(Path(location).resolve())
        self._key_variable = key_variable
        self._key = secrets.token_hex(32)
        self._server: subprocess.Popen[str] | None = None
        self._url = ""
        self._client: Any = None
        self._node: Node | None = None
        self._lock = threading.RLock()

    @property
    def key(self) -> str | None:
        """The server's API key."""
        if not self._remote:
            return self._key
        # A key that was read from a file ends in a newline.
        return os.environ.get(self._key_variable, "").strip() or None

    def start(self) -> None:
        """Launch the embedded server, if there is to be one, without waiting for it."""
        with self._lock:
            if self._remote or (self._server and self._server.poll() is None):
                return
            self.close()
            folder = Path(self.location)
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / "server.log").open("a") as log:
                self._server = subprocess.Popen(
                    [sys.executable, "-P", "-m", f"{__package__}._server", _plain_path(folder)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                    env={k: v for k, v in os.environ.items() if not k.startswith("TILED_")},
                    start_new_session=True,  # It must outlive Ctrl-C, to take the last rows.
                )
            print(self._key, file=self._server.stdin, flush=True)

    def address(self) -> tuple[str, str | None]:
        """The server's URL and key, once it is up."""
        if self._remote:
            return self.location, self.key
        with self._lock:
            self.start()
            if not self._url:
                assert self._server and self._server.stdout
                if not (port := self._server.stdout.readline().strip()):
                    self.close()
                    raise InputError(f"Tiled did not start; see {self.location}/server.log")
                self._url = f"http://127.0.0.1:{port}"
            return self._url, self._key

    @property
    def client(self) -> Any:
        """A plain Tiled client."""
        self.start()
        if self._client is None:
            self._client = self._connect()
        return self._client

    @property
    def node(self) -> Node:
        """The container of runs, through our own client. A new server gives a new one."""
        from ._node import Node

        self.start()
        if self._node is None:
            self._node = Node.at(*self._checked_address(), trust_env=self._remote)
        return self._node

    def reach(self) -> Any:
        """The client, after one quick try. Its own requests would retry for most of a minute."""
        client = self.client
        try:
            client.context.http_client.get(client.uri).raise_for_status()
        except Exception as error:
            raise InputError(self.explain(error)) from None
        return client

    def explain(self, error: Exception) -> str:
        """An error from Tiled as one sentence, which never holds the key."""
        code = getattr(getattr(error, "response", None), "status_code", None)
        code = code or getattr(error, "code", None)
        detail = getattr(error, "detail", None)
        if code in (401, 403):
            return self._key_refused()
        if isinstance(error, InputError) and detail is None:
            return str(error)
        if code:
            cause = f"HTTP {code}: {detail}" if detail else f"HTTP {code}"
        else:
            cause = detail or f"{type(error).__name__}: {error}"
        cause = cause.replace(self.key or self._key, "(key)")
        return f"Tiled at {self.location} cannot be used ({cause}); check the server and its disk"

    def close(self) -> None:
        with self._lock:
            client = self._client
            server = self._server
            node = self._node
            self._client = None
            self._node = None
            self._server = None
            self._url = ""
        if client is not None:
            client.context.close()
        if node is not None:
            node.http.close()
        if server:
            with suppress(subprocess.TimeoutExpired):
                server.communicate(timeout=20)
            server.kill()
            server.wait()

    def _key_refused(self) -> str:
        return (
            f"Tiled at {self.location} refused the key in {self._key_variable}, which is "
            "missing, wrong, revoked or may not write; set a valid one and start again"
        )

    def _checked_address(self) -> tuple[str, str | None]:
        url, key = self.address()
        if key and not re.fullmatch(r"[!-~]+", key):
            raise InputError(self._key_refused())  # The HTTP library's error would quote it.
        return url, key

    def _connect(self) -> Any:
        import httpx2
        from tiled.client import from_context
        from tiled.client.context import Context

        url, key = self._checked_address()
        try:
            # Tiled's client would spend 45 s retrying an address where nothing listens.
            httpx2.get(url, timeout=30, trust_env=self._remote)
            context, path = Context.from_any_uri(
                url,
                api_key=key,
                timeout=httpx2.Timeout(300, connect=5),
                show_progress=False,
                trust_env=self._remote,
            )
            with ExitStack() as on_error:
                on_error.callback(context.close)
                if context.server_info.authentication.required and not key:
                    raise InputError(self._key_refused())  # Tiled would prompt for a password.
                client = from_context(context, node_path_parts=path)
                on_error.pop_all()
            return client
        except Exception as error:
            raise InputError(self.explain(error)) from None


@contextmanager
def open_store(
    location: str | Path,
    key_variable: str = "TILED_API_KEY",
    meanwhile: Callable[[], object] = lambda: None,
) -> Iterator[Any]:
    """A plain Tiled client of a results folder or a server, also while a scan writes to it.

    Parameters
    ----------
    location
        The folder, or the server's address.
    key_variable
        The environment variable that holds a server's key.
    meanwhile
        Called while a folder's server starts, which takes some seconds.
    """
    store = Store(location, key_variable)
    if "://" not in store.location and not Path(store.location, "catalog.db").exists():
        raise InputError(f"{location} holds no results; name the folder that has catalog.db")
    try:
        store.start()
        meanwhile()
        yield store.client
    finally:
        store.close()


def results_of(client: Any, raw_uid: str) -> list[Any]:
    """The results runs made from a raw run, oldest first."""
    from tiled.queries import Key

    found = client.search(Key("start.raw_uid") == raw_uid).values()
    return sorted(found, key=lambda run: run.metadata["start"]["time"])


def _plain_path(folder: Path) -> Path:
    """The folder, or a link to it. Tiled puts paths in URIs without quoting them."""
    if not set("#?%;") & set(str(folder)):
        return folder
    cache = os.environ.get("PHASEWATCH_CACHE") or platformdirs.user_cache_dir("phasewatch")
    link = Path(cache).absolute() / "stores" / digest(str(folder))
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(folder)
    return link
