"""Polite requests to a public database."""

import json
import time
from collections.abc import Mapping

import httpx2 as httpx

from ...analysis import InputError

_TRIES = 4
_BUSY = {429, 500, 502, 503, 504}
_LONGEST_WAIT = 120  # s
_LARGEST = 200_000_000  # bytes


class Refused(InputError):
    """An answer that is an error, and that asking again will not change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Service:
    """One database. It is asked one thing at a time, and again when it is busy."""

    def __init__(self, name: str, url: str, client: httpx.Client) -> None:
        if not url.startswith(("https://", "http://")):
            raise InputError(
                f"{url!r} is no address of {name}; give one that starts with https://."
            )
        self.name, self.url, self._client = name, url.rstrip("/"), client

    def get(self, path: str, query: Mapping[str, str | int] | None = None) -> bytes:
        """The body at a path under the service's address, or at a link that it gave."""
        url = httpx.URL(self.url + "/").join(path)
        if url.host != httpx.URL(self.url).host:
            raise self.fault(f"it linked to another host, {url.host}")
        problem = ""
        for attempt in range(_TRIES):
            seconds = 2.0**attempt
            try:
                with self._client.stream("GET", url, params=query) as response:
                    body = self._body(response)
            except httpx.HTTPError as error:
                problem = str(error) or type(error).__name__
            else:
                if response.is_success:
                    return body
                problem = f"{response.status_code} {_detail(body) or response.reason_phrase}"
                if response.status_code not in _BUSY:
                    raise Refused(str(self.fault(problem)), response.status_code)
                if (asked := response.headers.get("Retry-After", "")).isdigit():
                    seconds = float(asked)
            if attempt + 1 < _TRIES:
                wait(seconds)
        raise self.fault(problem)

    def fault(self, problem: str) -> InputError:
        """The error for something that the service did."""
        return InputError(
            f"{self.name} at {self.url} failed ({problem.rstrip('.')}); run the command again to "
            "resume, or leave this database out with --from."
        )

    def _body(self, response: httpx.Response) -> bytes:
        body = bytearray()
        for part in response.iter_bytes():
            body += part
            if len(body) > _LARGEST:
                raise self.fault(f"an answer was larger than {_LARGEST // 10**6} MB")
        return bytes(body)


def wait(seconds: float) -> None:
    """As long as a service asks, within reason."""
    time.sleep(min(max(seconds, 0), _LONGEST_WAIT))


def _detail(body: bytes) -> str:
    """What a JSON:API error says."""
    try:
        return " ".join(str(json.loads(body)["errors"][0]["detail"]).split())[:200]
    except ValueError, LookupError, TypeError:
        return ""
