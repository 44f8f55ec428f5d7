"""Requests to one service: spaced out, tried again after a passing fault, and reported without their secrets."""

import re
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import requests

from cropyield_cli import __version__
from cropyield_cli.errors import UserError
from cropyield_cli.progress import log

ATTEMPTS = 6
TIMEOUTS = (20, 300)
"""Seconds to connect, and to wait for more of a reply: some services build the file before they answer."""
LONGEST_WAIT = 600
THROTTLED_PAUSES, SLOWER_PACE = 60, 6
"""In pauses: the first wait once a service throttles us, and the time between all later requests."""
PASSING = {408, 500, 502, 503, 504}
BROKEN = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)
Advance = Callable[[float], None]
"""Is told of the bytes that have come."""
Query = Mapping[str, Any]
Result = TypeVar("Result")


class ServiceError(UserError):
    """Asking this service for anything else is pointless for now."""


class FileError(UserError):
    """One file cannot be had; others may be."""

    def __init__(self, message: str, http_status: int = HTTPStatus.OK) -> None:
        super().__init__(message)
        self.http_status = http_status


@dataclass
class Client:
    address: str
    pause: float
    is_rate_limited: bool = False
    throttling: Collection[int] = (HTTPStatus.TOO_MANY_REQUESTS,)
    """The statuses by which the service says that we ask too often."""
    key: str = field(default="", repr=False)
    _session: requests.Session = field(default_factory=requests.Session)
    _was_throttled: bool = False

    def __post_init__(self) -> None:
        self._session.headers["User-Agent"] = f"cropyield/{__version__}"

    def close(self) -> None:
        self._session.close()

    def read(self, route: str, query: Query | None = None) -> bytes:
        return self._get(route, query or {}, lambda reply: reply.content)

    def save(self, route: str, query: Query, path: Path, advance: Advance) -> None:
        def write(reply: requests.Response) -> None:
            with path.open("wb") as file:
                for block in reply.iter_content(1 << 20):
                    advance(file.write(block))

        self._get(route, query, write)

    def size(self, route: str) -> int | None:
        """The bytes of a file, if the service says."""
        try:
            as_stored = {"Accept-Encoding": "identity"}
            reply = self._session.head(f"{self.address}/{route}", headers=as_stored, timeout=10, allow_redirects=True)
            return int(reply.headers["Content-Length"]) if reply.ok else None
        except (requests.RequestException, KeyError, ValueError):
            return None

    def excerpt(self, body: bytes) -> str:
        """The start of a reply, fit to print: an error page may repeat the request, key and all."""
        text = body.decode("utf-8", "replace")
        text = re.sub(r"key=[^&\s]*", "key=…", text.replace(self.key, "…") if self.key else text)
        return repr(" ".join(re.sub(r"<[^>]*>", " ", text).split())[:200])

    def _get(self, route: str, query: Query, take: Callable[[requests.Response], Result]) -> Result:
        url, keyed = f"{self.address}/{route}", {**query, "key": self.key or None}
        wait = self.pause * (SLOWER_PACE if self._was_throttled else self.is_rate_limited)
        for attempt in range(1, ATTEMPTS + 1):
            time.sleep(wait)
            wait = self.pause * 2**attempt
            # The text of these exceptions holds the whole URL, so only their kind is passed on.
            try:
                with self._session.get(url, params=keyed, stream=True, timeout=TIMEOUTS) as reply:
                    if reply.status_code == HTTPStatus.OK:
                        return take(reply)
                    fault = self._passing_fault(reply, url)
                    if reply.status_code in self.throttling:
                        self._was_throttled, wait = True, min(wait * THROTTLED_PAUSES / 2, LONGEST_WAIT)
                    wait = max(wait, _asked_wait(reply))
            except requests.RequestException as error:
                fault = type(error).__name__
                if not isinstance(error, BROKEN) or isinstance(error, requests.exceptions.SSLError):
                    break
            if attempt < ATTEMPTS:
                log.info("%s: %s; trying again in %g s", url, fault, wait)
        if self._was_throttled:
            raise ServiceError(
                f"{url} failed ({fault}): it is limiting requests. Try later, with a longer `fetch.pause`."
            )
        raise ServiceError(f"{url} failed ({fault}). Check the connection and `fetch.addresses`, or try again later.")

    def _passing_fault(self, reply: requests.Response, url: str) -> str:
        """The name of a fault that may pass. Any other is raised."""
        check_prism_limit(reply.content)
        if reply.status_code not in (*PASSING, *self.throttling):
            message = f"{url} answered HTTP {reply.status_code}: {self.excerpt(reply.content)}."
            raise FileError(message, reply.status_code)
        return f"HTTP {reply.status_code}"


def check_prism_limit(body: bytes) -> None:
    """Whatever its status, this notice is never retried: repeats can get the user's address blocked."""
    if b"more than twice in one day" in body:
        raise ServiceError(
            "PRISM's download limit is reached: a file may be fetched twice a day. Nothing more was asked for. "
            "Run `cropyield fetch` again after midnight Pacific time."
        )


def _asked_wait(reply: requests.Response) -> float:
    asked = reply.headers.get("Retry-After", "")
    return min(int(asked), LONGEST_WAIT) if asked.isdecimal() else 0
