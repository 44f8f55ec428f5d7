"""NEX-GDDP-CMIP6: CMIP6 runs downscaled to a quarter of a degree, in yearly files or as subsets."""

import re
from dataclasses import replace

import netCDF4

from cropyield_cli.datasets.grids.layers import Candidate, Layer, Run
from cropyield_cli.datasets.grids.names import run_in_attributes, run_in_name
from cropyield_cli.datasets.grids.netcdf import describe_netcdf
from cropyield_cli.errors import UserError


def describe(candidate: Candidate) -> list[Layer]:
    def run_of(dataset: netCDF4.Dataset) -> Run:
        if run := run_in_name(candidate.name) or run_in_attributes(dataset, "cmip6_source_id", "scenario"):
            return run
        raise UserError(
            f"{candidate.path}: neither its name nor its attributes say which model and experiment it holds. Keep "
            "NASA's own name, as in tasmax_day_ACCESS-CM2_ssp585_r1i1p1f1_gn_2050.nc."
        )

    # NASA keeps corrected files beside those that they replace.
    version = re.search(r"_v(\d+\.\d+)\.nc", candidate.name)
    return [replace(it, release=float(version[1]) if version else 1) for it in describe_netcdf(candidate, run_of)]
