"""Reads through Tiled's HTTP interface.

Tiled's own client retries for 45 s, remembers an array's length and builds a dask graph for every
read. A page that follows a growing run wants none of these, so this borrows only its connection.
"""

from typing import Any
from urllib.parse import quote

import httpx2
import numpy as np
import pandas as pd
import pyarrow as pa

from ...analysis import InputError

_PAGE = 300  # the most entries that Tiled sends at once
_MOST_NAMED = 30  # columns; more might not fit in an address


class TiledError(InputError):
    """Tiled did not answer, or refused. The message holds neither its address nor its key."""


class Node:
    """A place in Tiled."""

    def __init__(self, context: Any, path: tuple[str, ...]) -> None:
        self._context, self._path = context, path

    @classmethod
    def of(cls, client: Any) -> "Node":
        return cls(client.context, tuple(client.path_parts))

    def __truediv__(self, key: str) -> "Node":
        return Node(self._context, (*self._path, key))

    def metadata(self) -> dict[str, Any]:
        return self._get("metadata", {"fields": "metadata"}).json()["data"]["attributes"][
            "metadata"
        ]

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
        content = self._get("table/full", params, "application/vnd.apache.arrow.file").content
        return pa.ipc.open_file(content).read_all().select(columns).to_pandas()

    def rows(self, rows: range, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
        # The width is named too, since a longer curve may since have widened the array.
        slices = [f"{rows.start}:{rows[-1] + 1}:{rows.step}", *(f":{size}" for size in shape)]
        params = {"slice": ",".join(slices)}
        content = self._get("array/full", params, "application/octet-stream").content
        return np.frombuffer(content, dtype).reshape(-1, *shape)

    def _get(
        self, route: str, params: dict[str, Any], accept: str = "application/json"
    ) -> httpx2.Response:
        path = "/".join(quote(part, safe="") for part in self._path)
        url = f"{str(self._context.api_uri).rstrip('/')}/{route}/{path}"
        try:
            response = self._context.http_client.get(url, params=params, headers={"Accept": accept})
            return response.raise_for_status()
        except httpx2.HTTPStatusError as error:
            code = error.response.status_code
            if code == 404:
                raise TiledError(
                    "Tiled has no such run, or not all of it; choose another"
                ) from None
            cure = "check TILED_API_KEY" if code in (401, 403) else "see its log"
            raise TiledError(f"Tiled answered with HTTP {code}; {cure}") from None
        except httpx2.TransportError:
            raise TiledError("Tiled is not answering; check that its server is running") from None
