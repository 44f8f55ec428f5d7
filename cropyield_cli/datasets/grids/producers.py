"""How the files of each gridded dataset are described."""

from collections.abc import Callable

from cropyield_cli.datasets.grids import cf, maca, nex_gddp, prism
from cropyield_cli.datasets.grids.layers import Candidate, Layer
from cropyield_cli.datasets.grids.netcdf import describe_netcdf

PRODUCERS: dict[str, Callable[[Candidate], list[Layer]]] = {
    "cf": cf.describe,
    "maca": maca.describe,
    # Names, packing and axis order are read from each file, which leaves nothing particular to these two.
    "metdata": describe_netcdf,
    "topowx": describe_netcdf,
    "nex-gddp": nex_gddp.describe,
    "prism": prism.describe,
}
