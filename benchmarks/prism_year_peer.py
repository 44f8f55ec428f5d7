"""Monthly degree days and rain from PRISM zips, as a careful user would write it: land cells only, in float32."""

import sys
from pathlib import Path

import numpy as np
import rasterio
from scipy.sparse import csr_array

THRESHOLDS = (10, 29)


def read(path: Path) -> np.ndarray:
    suffix = ".bil" if path.stem.endswith("bil") else ".tif"
    with rasterio.open(f"/vsizip/{path}/{path.stem}{suffix}") as raster:
        return raster.read(1)


def degree_days(tmin: np.ndarray, tmax: np.ndarray, threshold: float) -> np.ndarray:
    excess, amplitude = (tmin + tmax) / 2 - threshold, (tmax - tmin) / 2
    result = np.maximum(excess, 0)
    crossed = np.abs(excess) < amplitude
    excess, amplitude = excess[crossed], amplitude[crossed]
    angle = np.arccos(-excess / amplitude)
    result[crossed] = (excess * angle + amplitude * np.sin(angle)) / np.pi
    return result


def main(folder: Path, weights_file: Path, saved: Path) -> None:
    days = list(zip(*(sorted(folder.glob(f"*_{name}_*.zip")) for name in ("tmin", "tmax", "ppt")), strict=True))
    shares, first = np.load(weights_file), read(days[0][0])
    place = shares["row"] * first.shape[1] + shares["column"]
    land = first.ravel()[place] != -9999
    cells, cell = np.unique(place[land], return_inverse=True)
    weights = csr_array((shares["weight"][land].astype(float), (shares["region"][land], cell)))
    sums = np.zeros((12, 3, len(cells)), np.float32)
    for paths in days:
        month = int(paths[0].stem.split("_")[4][4:6])
        tmin, tmax, precip = (read(path).ravel()[cells] for path in paths)
        for total, values in zip(
            sums[month - 1], [*(degree_days(tmin, tmax, it) for it in THRESHOLDS), precip], strict=True
        ):
            total += values
    np.save(saved, weights @ sums.reshape(36, -1).T / weights.sum(axis=1)[:, None])


if __name__ == "__main__":
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):
        main(*map(Path, sys.argv[1:]))
