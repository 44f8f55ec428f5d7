"""Files of regions, and the matching of other tables' labels to their ids."""

from cropyield_cli.datasets.regions.ids import RegionSet

__all__ = ["RegionSet"]
