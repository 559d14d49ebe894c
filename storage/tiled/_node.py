"""Tiled's HTTP interface.

Tiled's own client retries any HTTP 500 for 45 s, and cannot be told not to for one connection. It
remembers an array's length, builds a dask graph for every read, cannot ask for a table that is
read in order, and cannot be imported while Python exits. A writer that must get on with other
runs, and a page that follows a growing run, want none of these.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx2
import numpy as np
import pyarrow as pa
from tiled.structures.data_source import DataSource
from tiled.utils import safe_json_dump

from ...analysis import InputError

if TYPE_CHECKING:
    import pandas as pd

OWN_WRITER = "x-phasewatch-writer"
"""The header by which the embedded server knows our writes. Other servers ignore it."""
_PAGE = 300  # the most entries that Tiled sends at once
_MOST_NAMED = 30  # columns; more might not fit in an address
_ARROW = "application/vnd.apache.arrow.file"
_BYTES = "application/octet-stream"
_JSON = "application/json"
_USUAL_LIMIT = 1_000_000  # bytes; nginx takes no larger request unless told to
_LEAST_LIMIT = 16_000


class TiledError(InputError):
    """Tiled did not answer, or refused. The message holds neither its address nor its key."""

    def __init__(self, message: str, code: int | None = None, detail: str = "") -> None:
        super().__init__(message)
        self.code = code
        """The HTTP status, if there was an answer."""
        self.detail = detail
        """Tiled's own words."""


class TooLarge(TiledError):
    """A request is larger than the server, or a proxy before it, takes. Send less at once."""


class SizeLimit:
    """The most bytes to send at once. It falls when a request is refused for its size."""

    def __init__(self) -> None:
        self.bytes = 1 << 26

    def refused(self, size: int) -> None:
        self.bytes = max(_LEAST_LIMIT, _USUAL_LIMIT if size > _USUAL_LIMIT else size // 2)


class Node:
    """A place in Tiled."""

    def __init__(
        self, http: httpx2.Client, api: str, path: tuple[str, ...], limit: SizeLimit | None = None
    ) -> None:
        self.http = http
        self._api = api.rstrip("/")
        self._path = path
        self.limit = limit or SizeLimit()

    @classmethod
    def of(cls, client: Any) -> Node:
        """The place of one of Tiled's own clients, on its connection."""
        context = client.context
        return cls(context.http_client, str(context.api_uri), tuple(client.path_parts))

    @classmethod
    def at(cls, address: str, key: str | None, trust_env: bool) -> Node:
        """The place at an address, on a connection of its own."""
        url = httpx2.URL(address)
        if url.scheme == "http":
            moved = httpx2.get(url, timeout=30, trust_env=trust_env).next_request
            if moved and (moved.url.scheme, moved.url.host) == ("https", url.host):
                url = url.copy_with(scheme="https", port=moved.url.port)
        root, _, path = url.path.partition("/metadata")
        root = root.rstrip("/").removesuffix("/v1").removesuffix("/api")
        http = httpx2.Client(
            headers={"Authorization": f"Apikey {key}"} if key else {},
            timeout=httpx2.Timeout(300, connect=5),
            trust_env=trust_env,
        )
        api = str(url.copy_with(path=f"{root}/api/v1"))
        return cls(http, api, tuple(part for part in path.split("/") if part))

    def __truediv__(self, key: str) -> Node:
        return Node(self.http, self._api, (*self._path, key), self.limit)

    def metadata(self) -> dict[str, Any]:
        return self._get("metadata", {"fields": "metadata"}).json()["data"]["attributes"][
            "metadata"
        ]

    def exists(self) -> bool:
        try:
            self.metadata()
        except TiledError as error:
            if error.code != 404:
                raise
            return False
        return True

    def search(self, params: dict[str, Any], limit: int | None = None) -> dict[str, Any]:
        """The attributes of the children that match, by key."""
        found: dict[str, Any] = {}
        while True:
            size = _PAGE if limit is None else min(_PAGE, limit - len(found))
            page = {"page[offset]": len(found), "page[limit]": size, "omit_links": True}
            entries = self._get("search", params | page).json()["data"]
            found |= {entry["id"]: entry["attributes"] for entry in entries}
            if len(entries) < size or len(found) == limit:
                return found

    def table(self, columns: list[str]) -> pd.DataFrame:
        params = {"column": columns} if len(columns) <= _MOST_NAMED else {}
        content = self._get("table/full", params, _ARROW).content
        return pa.ipc.open_file(content).read_all().select(columns).to_pandas()

    def rows(self, rows: range, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
        # The width is named too, since a longer curve may since have widened the array.
        slices = [f"{rows.start}:{rows[-1] + 1}:{rows.step}", *(f":{size}" for size in shape)]
        params = {"slice": ",".join(slices)}
        content = self._get("array/full", params, _BYTES).content
        return np.frombuffer(content, dtype).reshape(-1, *shape)

    def create(
        self,
        key: str,
        *,
        source: DataSource | None = None,
        metadata: dict[str, Any] | None = None,
        specs: Sequence[dict[str, str]] = (),
        access_tags: list[str] | None = None,
    ) -> None:
        """Add a container or, with a `source`, an array or a table."""
        body = {
            "id": key,
            "structure_family": source.structure_family if source else "container",
            "data_sources": [asdict(source)] if source else [],
            "metadata": metadata or {},
            "specs": list(specs),
            "access_tags": access_tags,
        }
        self._send("POST", "metadata", {}, safe_json_dump(body), _JSON)

    def update(self, metadata: dict[str, Any], specs: Sequence[dict[str, str]] = ()) -> None:
        """Set these places in the metadata, such as "/stop", and replace the first specs."""
        # Tiled takes a merge patch that names no access tags for one that removes them all.
        body = {
            "content-type": "application/json-patch+json",
            "metadata": [{"op": "add", "path": at, "value": new} for at, new in metadata.items()],
            "specs": [
                {"op": "replace", "path": f"/{place}", "value": spec}
                for place, spec in enumerate(specs)
            ],
            "access_tags": [],
        }
        self._send("PATCH", "metadata", {"drop_revision": True}, safe_json_dump(body), _JSON)

    def patch(self, block: np.ndarray, offset: tuple[int, ...]) -> None:
        """Write into an array, which grows to fit, in as many requests as it takes."""
        params = {
            "offset": ",".join(map(str, offset)),
            "shape": ",".join(map(str, block.shape)),
            "extend": True,
        }
        try:
            self._check_size(block.nbytes)
            self._send("PATCH", "array/full", params, block.tobytes(), _BYTES)
        except TooLarge:
            if block.nbytes <= self.limit.bytes:
                raise
            axis = next(axis for axis, size in enumerate(block.shape) if size > 1)
            step = max(1, self.limit.bytes * block.shape[axis] // block.nbytes)
            for first in range(0, block.shape[axis], step):
                part = block[(slice(None),) * axis + (slice(first, first + step),)]
                self.patch(part, (*offset[:axis], offset[axis] + first, *offset[axis + 1 :]))

    def append(self, table: pa.Table) -> None:
        """Add rows to a table, in as many requests as it takes."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table)
        body = sink.getvalue().to_pybytes()
        try:
            if len(table) > 1:
                self._check_size(len(body))
            self._send("PATCH", "table/partition", {"partition": 0}, body, _ARROW)
        except TooLarge:
            if len(table) == 1:
                raise
            self.append(table.slice(0, len(table) // 2))
            self.append(table.slice(len(table) // 2))

    def _check_size(self, size: int) -> None:
        if size > self.limit.bytes:
            raise TooLarge(f"{size:,} bytes are more than Tiled takes at once", 413)

    def _get(self, route: str, params: dict[str, Any], accept: str = _JSON) -> httpx2.Response:
        try:
            return self._request("GET", route, params=params, headers={"Accept": accept})
        except TiledError as error:
            if error.code:
                raise
        # After an HTTP 500 uvicorn drops the connection, and the next request may meet that.
        return self._request("GET", route, params=params, headers={"Accept": accept})

    def _send(
        self, method: str, route: str, params: dict[str, Any], body: bytes, kind: str
    ) -> None:
        headers = {"Content-Type": kind, "Accept": _JSON, OWN_WRITER: "1"}
        try:
            self._request(method, route, params=params, content=body, headers=headers)
        except TiledError as error:
            # A proxy may hang up on a large request, before it has said why.
            if error.code == 413 or (error.code is None and len(body) > _USUAL_LIMIT):
                self.limit.refused(len(body))
            if error.code == 413:
                cause = f"a request of {len(body):,} bytes is over the server's or a proxy's limit"
                raise TooLarge(f"{cause}; raise it", 413, cause) from None
            raise

    def _request(self, method: str, route: str, **options: Any) -> httpx2.Response:
        path = "/".join(quote(part, safe="") for part in self._path)
        url = f"{self._api}/{route}/{path}"
        try:
            response = self.http.request(method, url, **options)
        except httpx2.TransportError as error:
            message = "Tiled is not answering; check that its server is running"
            raise TiledError(message, detail=type(error).__name__) from None
        code = response.status_code
        if response.is_success:
            return response
        if code == 404:
            message = "Tiled has no such run, or not all of it; choose another"
        else:
            cure = "check TILED_API_KEY" if code in (401, 403) else "see its log"
            message = f"Tiled answered with HTTP {code}; {cure}"
        raise TiledError(message, code, _detail(response))


def _detail(response: httpx2.Response) -> str:
    try:
        return str(response.json()["detail"])[:200]
    except ValueError, LookupError, TypeError:
        return response.reason_phrase
