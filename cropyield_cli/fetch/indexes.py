"""A service's list of its files. It runs to tens of megabytes, so a hidden copy is kept for a month."""

import re
import time

from cropyield_cli.fetch.client import ServiceError
from cropyield_cli.fetch.destinations import home
from cropyield_cli.fetch.orders import Request
from cropyield_cli.store.atomic import replacing

KEPT_SECONDS = 30 * 86_400


def read_index(request: Request, route: str, begins: bytes) -> list[str]:
    """Its lines. `begins` is a pattern that tells it from an error page."""
    copy = home(request.folder, request.patterns[0]) / f".fetched.{route}"
    if copy.exists() and time.time() - copy.stat().st_mtime < KEPT_SECONDS:
        return copy.read_text(encoding="latin-1").splitlines()
    body = request.client.read(route)
    if not re.match(begins, body):
        raise ServiceError(f"The reply for {route} is not that list: {request.client.excerpt(body)}. Try again later.")
    if not request.dry_run:
        with replacing(copy) as partial:
            partial.write_bytes(body)
    return body.decode("latin-1").splitlines()
