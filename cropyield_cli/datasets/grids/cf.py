"""Any daily NetCDF file on a grid of latitude and longitude, whether observed or from a climate model."""

import netCDF4

from cropyield_cli.datasets.grids.layers import Candidate, Layer, Run
from cropyield_cli.datasets.grids.names import run_in_attributes, run_in_name
from cropyield_cli.datasets.grids.netcdf import describe_netcdf


def describe(candidate: Candidate) -> list[Layer]:
    def run_of(dataset: netCDF4.Dataset) -> Run:
        return (
            run_in_name(candidate.name)
            or run_in_attributes(dataset, "source_id", "experiment_id")  # CMIP6
            or run_in_attributes(dataset, "model_id", "experiment_id")  # CMIP5
            or Run()
        )

    return describe_netcdf(candidate, run_of)
