"""The study's regions, from polygons or points, and the matching of other tables' labels to them."""

from cropyield_cli.datasets.regions.ids import RegionSet
from cropyield_cli.datasets.regions.reader import read_regions

__all__ = ["RegionSet", "read_regions"]
