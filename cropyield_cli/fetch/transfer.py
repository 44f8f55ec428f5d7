"""Which of an order's files the disk lacks, and their safe arrival."""

import filecmp
import hashlib
import os
import re
import time
from dataclasses import dataclass
from datetime import date, timedelta
from http import HTTPStatus
from pathlib import Path

from cropyield_cli.errors import UserError, listing
from cropyield_cli.fetch.client import Advance, FileError, check_prism_limit
from cropyield_cli.fetch.folders import Destinations, Ledger
from cropyield_cli.fetch.orders import Download, FetchRequest, Order, start_of
from cropyield_cli.progress import bar, log
from cropyield_cli.store.atomic import replacing

MOST_FAILURES = 5
"""In a row. More would only add to the load on a service that has moved or is down."""
SIZES_ASKED = 6
ABANDONED_SECONDS = 86_400


@dataclass(frozen=True)
class Delivery:
    request: FetchRequest
    order: Order
    due: list[tuple[Download, Path]]
    ledger: Ledger


def plan_delivery(request: FetchRequest, order: Order) -> Delivery:
    ledger, destinations = Ledger(), Destinations(request)
    present = request.present()
    if rivals := [it.name for it in present if _is_rival(it.name, order) and not ledger.entry(it)]:
        log.info(
            "%s: nothing is added to your own files (%s), as it could overlap them.", request.key, listing(rivals, 3)
        )
        return Delivery(request, order, [], ledger)
    copies = {order.identity(path.name): path for path in present}
    due, not_ours = [], []
    for download in order.downloads:
        copy = copies.get(order.identity(download.name))
        path = copy or destinations.of(download.name, is_only_file=len(order.downloads) == 1)
        if not path.exists():
            due.append((download, path))
            continue
        entry = ledger.entry(path)
        fetched = date.fromisoformat(entry.fetched) if entry else date.fromtimestamp(path.stat().st_mtime)
        is_old = fetched < min(download.settles, fetched + timedelta(order.refresh_days)) <= request.today
        if entry and (is_old or entry.edition != download.edition) and ledger.is_unchanged(path) is not False:
            due.append((download, path))
        elif is_old:
            not_ours.append(path.name)
    if not_ours:
        log.warning(
            "%s: %s may be out of date. Only files that cropyield wrote are replaced: move these to get new ones.",
            request.key,
            listing(not_ours, 3),
        )
    return Delivery(request, order, due, ledger)


def _is_rival(name: str, order: Order) -> bool:
    return bool(re.fullmatch(order.rivals, name)) and not re.fullmatch(order.own_names, name)


def estimate_bytes(delivery: Delivery) -> float:
    """From the sizes of a few files. A service that counts requests is not asked."""
    client, count = delivery.request.client, len(delivery.due)
    sample = [] if client.is_rate_limited else sorted({it * count // SIZES_ASKED for it in range(SIZES_ASKED) if count})
    sizes = []
    for place in sample:
        if not (size := client.size(delivery.due[place][0].route)):
            break
        sizes.append(size)
    return count * (sum(sizes) / len(sizes) if sizes else delivery.order.typical_bytes)


def deliver(delivery: Delivery, total_bytes: float) -> int:
    """Returns how many files came. Those that did are kept even if others fail."""
    faults: list[FileError] = []
    unpublished: list[FileError] = []
    done = in_a_row = 0
    _remove_abandoned({path.parent for _, path in delivery.due})
    with bar(delivery.request.key, total_bytes) as advance:
        for download, path in delivery.due:
            try:
                _download(delivery, download, path, advance)
                done, in_a_row = done + 1, 0
            except FileError as fault:
                is_early = download.may_be_unpublished and fault.http_status == HTTPStatus.NOT_FOUND
                (unpublished if is_early else faults).append(fault)
                if (in_a_row := in_a_row + (not is_early)) == MOST_FAILURES:
                    break
    if unpublished:
        log.info("%s: %d not published, or not yet. %s", delivery.request.key, len(unpublished), unpublished[0])
    if not faults and unpublished and len(unpublished) == len(delivery.order.downloads):
        faults = unpublished
    if faults:
        raise UserError(
            f"{len(delivery.due) - done:,} of {len(delivery.due):,} files were not downloaded. {faults[0]} "
            "Those that came are kept, and another run asks only for the rest."
        )
    return done


def _download(delivery: Delivery, download: Download, path: Path, advance: Advance) -> None:
    client = delivery.request.client
    with replacing(path) as partial:
        delivery.order.transfer(client, download, partial, advance)
        if not delivery.order.is_whole(partial):
            check_prism_limit(start_of(partial))
            status = HTTPStatus.NOT_FOUND if download.may_be_unpublished else HTTPStatus.OK
            raise FileError(
                f"The reply for {download.name} is not that file: {client.excerpt(start_of(partial))}.", status
            )
        if download.md5 and _md5(partial) != download.md5:
            raise FileError(f"{download.name} came with another checksum than its producer's. Try again.")
        if path.exists():
            _make_way(path, partial, delivery.ledger)
    delivery.ledger.record(path, delivery.request.today, download.edition)


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _make_way(path: Path, new: Path, ledger: Ledger) -> None:
    """Sees to it that replacing a file loses nobody's work."""
    is_unchanged = ledger.is_unchanged(path)
    if is_unchanged is False:
        raise FileError(f"{path} was written by something else meanwhile, and is left as it is.")
    if filecmp.cmp(path, new, shallow=False):
        os.utime(new, ns=(path.stat().st_atime_ns, path.stat().st_mtime_ns))  # or make would see a change
    elif is_unchanged is None:
        kept = path.replace(path.with_name(f".{path.name}.replaced"))
        log.warning("%s may have been edited since it was downloaded, so it is kept as %s", path, kept.name)


def _remove_abandoned(folders: set[Path]) -> None:
    """A killed run leaves its hidden partial file, which can be gigabytes."""
    for partial in (it for folder in folders for it in folder.glob(".*.????????.partial")):
        if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
            partial.unlink()
