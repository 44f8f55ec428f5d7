"""MACAv2-METDATA: CMIP5 runs downscaled to 4 km, in blocks of years or as subsets."""

from cropyield_cli.datasets.grids.layers import Candidate, Layer, Run
from cropyield_cli.datasets.grids.names import run_in_name
from cropyield_cli.datasets.grids.netcdf import describe_netcdf
from cropyield_cli.errors import UserError


def describe(candidate: Candidate) -> list[Layer]:
    return describe_netcdf(candidate, lambda _: _run(candidate))


def _run(candidate: Candidate) -> Run:
    if run := run_in_name(candidate.name):
        return run
    raise UserError(
        f"{candidate.path}: the name does not say which model and experiment it holds. Keep MACA's own name, as in "
        "macav2metdata_tasmax_CanESM2_r1i1p1_rcp85_2071_2075_CONUS_daily.nc."
    )
