"""Orders: what is to be downloaded and how a good reply is known, said in the same way for every service."""

import zipfile
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from cropyield_cli.errors import UserError
from cropyield_cli.fetch.client import Advance, Client, Query
from cropyield_cli.study.files import matches
from cropyield_cli.study.study import Study


class UnspecifiedError(UserError):
    """The study does not say what to download, which is no fault if it has its files already."""


class RegionsAbsentError(UserError):
    """No fault in a dry run, since a real one may download the regions first."""


@dataclass(frozen=True)
class FetchRequest:
    """One part of the study, and the service that has its data."""

    study: Study
    folder: Path
    key: str
    """Its place in the study file."""
    patterns: tuple[str, ...]
    client: Client
    today: date
    dry_run: bool

    @property
    def name(self) -> str:
        return self.key.partition(".")[2]

    @property
    def source(self) -> Any:
        """The settings of a weather source, which are of the kind that its dataset takes."""
        return self.study.weather[self.name]

    def present(self) -> list[Path]:
        """The files that the part has already."""
        return [path for pattern in self.patterns for path in matches(self.folder, pattern)]


@dataclass(frozen=True)
class Download:
    name: str
    route: str
    """Below the service's base address."""
    query: Query = field(default_factory=dict)
    settles: date = date.min
    """A copy from before this day may since have grown or been revised."""
    may_be_unpublished: bool = False
    edition: str = ""
    """What was asked for, where the name cannot say: a copy of another edition is replaced."""
    md5: str = ""
    """The checksum that the producer publishes, if any."""


def settled(year: int) -> date:
    """Late reports and revisions have mostly come in three months after a year's end."""
    return date(year + 1, 4, 1)


def save_reply(client: Client, download: Download, path: Path, advance: Advance) -> None:
    client.save(download.route, download.query, path, advance)


@dataclass(frozen=True)
class Order:
    downloads: list[Download]
    is_whole: Callable[[Path], bool]
    """Tells the file from an error page, and from a part of itself."""
    typical_bytes: float
    """For a service that is not asked, or does not say."""
    identity: Callable[[str], Hashable] = str
    """Equal for two file names that hold the same data."""
    rivals: str = ""
    """Matches the names of data files that may overlap with the downloads, such as subsets and exports."""
    own_names: str = ""
    """Matches the producer's names for files like the downloads."""
    refresh_days: int = 1
    transfer: Callable[[Client, Download, Path, Advance], None] = save_reply


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def is_zip(path: Path) -> bool:
    return start_of(path).startswith(b"PK") and zipfile.is_zipfile(path)


def is_tiff(path: Path) -> bool:
    return start_of(path).startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"))


def is_netcdf(path: Path) -> bool:
    import netCDF4

    try:
        with netCDF4.Dataset(path) as dataset:
            return bool(dataset.variables)
    except OSError:
        return False


def is_text(begins: Callable[[bytes], object]) -> Callable[[Path], bool]:
    """Text that begins as it should, and ends with a whole line."""
    return lambda path: bool(begins(start_of(path))) and path.read_bytes().endswith(b"\n")
