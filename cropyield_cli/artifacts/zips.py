"""Unpacked copies of the NetCDF files in a source's zips. Reading in tiles would inflate them over and over."""

import shutil
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from cropyield_cli.datasets.grids.containers import GRIB_ADVICE
from cropyield_cli.datasets.grids.layers import NoDailyWeatherError
from cropyield_cli.datasets.grids.values import damaged, reading
from cropyield_cli.errors import UserError
from cropyield_cli.store.atomic import replacing
from cropyield_cli.store.steps import digest


class Zips:
    def __init__(self, study_folder: Path, cache: Path, source: str) -> None:
        self._study_folder, self._copies = study_folder, cache.resolve() / "grids" / digest(source)

    def unpacked(self, path: str, fingerprint: str) -> dict[str, str]:
        """By its name in the zip, where each NetCDF file's copy is."""
        with reading(path):
            archive = zipfile.ZipFile(self._study_folder / path)
        with archive:
            members, copies = [it for it in archive.infolist() if "__MACOSX" not in it.filename], {}
            for member in (it for it in members if it.filename.lower().endswith((".nc", ".nc4"))):
                copy = self._copies / digest([path, fingerprint]) / f"{digest(member.filename)}.nc"
                if not (copy.is_file() and copy.stat().st_size == member.file_size):
                    _extract(archive, member, copy, path)
                copies[member.filename] = str(copy)
        if not copies:
            is_grib = any(it.filename.lower().endswith((".grib", ".grb")) for it in members)
            raise NoDailyWeatherError(GRIB_ADVICE if is_grib else "it is a zip without NetCDF files")
        return copies

    def keep_only(self, fingerprints: Mapping[str, str]) -> None:
        """Drops the copies of zips that have changed or left the source."""
        if folders := set(self._copies.glob("*")):
            for folder in folders - {self._copies / digest(list(it)) for it in fingerprints.items()}:
                shutil.rmtree(folder, ignore_errors=True)


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, copy: Path, path: str) -> None:
    with replacing(copy) as partial_copy, partial_copy.open("wb") as target:
        if member.file_size > shutil.disk_usage(copy.parent).free:
            raise UserError(
                f"{path}: {member.filename} needs {member.file_size / 1e9:.1f} GB in the output folder, which has "
                "less free. Make room, or unpack the zip elsewhere and point `path` at its files."
            )
        try:
            shutil.copyfileobj(archive.open(member), target, 2**20)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise damaged(path, error) from error
