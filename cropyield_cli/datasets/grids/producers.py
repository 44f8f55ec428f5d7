"""The gridded datasets: one record for each, and what is particular to its files."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from cropyield_cli.datasets.grids import cf, prism
from cropyield_cli.datasets.grids.layers import Candidate, Layer, ModelRun, NoDailyWeatherError
from cropyield_cli.datasets.grids.rasters import raster_layer
from cropyield_cli.errors import UserError
from cropyield_cli.variables import RAIN


@dataclass(frozen=True)
class Producer:
    cell_size: float
    """In degrees."""
    describe: Callable[[Candidate], list[Layer]] = cf.describe
    version: str = ""
    """A regular expression that finds the version in a file's name. A later one replaces an earlier."""
    first_version: str = ""
    """That of a name without one."""
    run_example: str | None = None
    """For climate models, a file name that names a run, as every file then must; empty if some need not."""
    reads_zips: bool = False
    """`describe` takes a zip as it is, and not the NetCDF files in it."""

    def layers(self, candidate: Candidate) -> list[Layer]:
        return [self._completed(it, candidate) for it in self.describe(candidate)]

    def _completed(self, layer: Layer, candidate: Candidate) -> Layer:
        if self.run_example and not layer.run.model:
            raise UserError(
                f"{layer.file.label} does not say which model and experiment it holds. Keep the producer's own name, "
                f"as in {self.run_example}."
            )
        found = re.search(self.version, candidate.name) if self.version else None
        version = found[1] if found else self.first_version
        run = ModelRun() if self.run_example is None else layer.run
        # A zip is often kept beside its unpacked files.
        rank = layer.rank + 100 * float(version or 0) - 0.5 * bool(layer.file.zipped)
        return replace(layer, run=run, version=version, rank=rank)


def _chirps(candidate: Candidate) -> list[Layer]:
    """Yearly or monthly NetCDF, or a GeoTIFF for each day. Final files replace preliminary ones."""
    name = candidate.name.lower()
    if day := re.search(r"(\d{4})\.(\d\d)\.(\d\d)\.(tiff?|cog)(\.gz)?$", name):
        layers = [raster_layer(candidate, "", RAIN, "".join(day.groups()[:3]))]
    elif re.search(r"\.(tiff?|cog)(\.gz)?$", name):
        raise NoDailyWeatherError("its name does not end in a day, as in chirps-v2.0.2001.07.15.tif")
    else:
        layers = cf.describe(candidate)
    rank = -2 * ("prelim" in candidate.path.lower()) - 0.5 * name.endswith(".gz")
    return [replace(it, rank=rank) for it in layers]


PRODUCERS = {
    "cf": Producer(1.0, run_example=""),
    "metdata": Producer(1 / 24),
    "topowx": Producer(1 / 120),
    "prism": Producer(1 / 24, prism.describe, reads_zips=True),
    "daymet": Producer(0.009),
    "era5": Producer(0.25),
    "era5-land": Producer(0.1),
    "agera5": Producer(0.1, version=r"final-v(\d+\.\d+)"),
    "chirps": Producer(0.05, _chirps, version=r"chirps-v(\d+\.\d+)"),
    "maca": Producer(1 / 24, run_example="macav2metdata_tasmax_CanESM2_r1i1p1_rcp85_2071_2075_CONUS_daily.nc"),
    "nex-gddp": Producer(
        0.25,
        version=r"_v(\d+\.\d+)\.nc",
        first_version="1.0",
        run_example="tasmax_day_ACCESS-CM2_ssp585_r1i1p1f1_gn_2050.nc",
    ),
}
