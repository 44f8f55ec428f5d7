"""A simulated country the size of the United States."""

import numpy as np
import shapely

from cropyield_cli.simulate.field import Field


def coastline() -> shapely.Polygon:
    """A made-up country that fills about as much of METDATA's grid as the United States do."""
    angle = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    reach = 0.875 + 0.06 * np.sin(3 * angle) + 0.04 * np.cos(8 * angle) + 0.015 * np.sin(37 * angle)
    return shapely.Polygon(np.column_stack([-95.9 + 28.8 * reach * np.cos(angle), 37.2 + 12.1 * reach * np.sin(angle)]))


def national_field(seed: int = 0) -> Field:
    """METDATA's 585 × 1386 cells, of which about 60% are land."""
    return Field(-124.76666663333334 + np.arange(1386) / 24, 49.4 - np.arange(585) / 24, seed, coastline())
