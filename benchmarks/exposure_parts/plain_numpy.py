"""The script that a careful user would write: raw chunk-aligned reads, land cells only, float32, sparse weights.

    python -m benchmarks.exposure_parts.plain_numpy TASK REGIONS WEATHER_FOLDER WORK_FOLDER FIRST_YEAR LAST_YEAR

TASK is `weights`, `months`, `bins` or `onset`.
"""

import sys
from pathlib import Path

import netCDF4
import numpy as np
from scipy import sparse

THRESHOLDS = (10, 29)
EDGES = range(-5, 44)
BLOCK = 2**14
PI = np.float32(np.pi)


def build_weights(regions: str, sample: Path) -> sparse.csr_array:
    """(region, cell) by exactextract's cell fractions times the cosine of latitude, without the sea."""
    import pyogrio.raw
    import shapely
    from exactextract import exact_extract
    from exactextract.raster import NumPyRasterSource

    with netCDF4.Dataset(sample) as file:
        lon, lat = (file["lon"][:].astype(float) + 180) % 360 - 180, file["lat"][:].astype(float)
        land = ~np.ma.getmaskarray(_variable(file)[0]).ravel()
    half = (lon[-1] - lon[0]) / (len(lon) - 1) / 2
    cells = np.arange(land.size).reshape(len(lat), len(lon))[:: -1 if lat[0] < lat[1] else 1].copy()
    raster = NumPyRasterSource(cells, lon[0] - half, lat.min() - half, lon[-1] + half, lat.max() + half)
    shapes = shapely.from_wkb(pyogrio.raw.read(regions)[2])
    features = [{"type": "Feature", "properties": {}, "geometry": shape.__geo_interface__} for shape in shapes]
    found = [it["properties"] for it in exact_extract(raster, features, ["values", "coverage"])]
    cell = np.concatenate([it["values"] for it in found])
    region = np.repeat(np.arange(len(found)), [len(it["values"]) for it in found])
    area = np.concatenate([it["coverage"] for it in found]) * np.cos(np.radians(lat[cell // len(lon)])) * land[cell]
    share = (area / np.bincount(region, area)[region]).astype(np.float32)
    weights = sparse.csr_array((share, (region, cell)), (len(found), land.size))
    weights.eliminate_zeros()
    return weights


def _variable(file: netCDF4.Dataset) -> netCDF4.Variable:
    return next(it for it in file.variables.values() if it.ndim == 3)


def read(path: Path, start: int, stop: int, cells: np.ndarray) -> np.ndarray:
    """(day, cell) in °C or mm."""
    with netCDF4.Dataset(path) as file:
        data = _variable(file)
        data.set_auto_maskandscale(False)
        data.set_var_chunk_cache(size=0)
        values, depth = np.empty((stop - start, len(cells)), np.float32), data.chunking()[0]
        for first in range(start // depth * depth, stop, depth):
            begin, end = max(first, start), min(first + depth, stop)
            values[begin - start : end - start] = data[begin:end].reshape(end - begin, -1).take(cells, axis=1)
        values *= np.float32(getattr(data, "scale_factor", 1))
        values += np.float32(getattr(data, "add_offset", 0) - 273.15 * (data.units == "K"))
        return values


def add_day(tmin: np.ndarray, tmax: np.ndarray, rain: np.ndarray, sums: np.ndarray) -> None:
    """Adds rain, degree days and, if `sums` has rows for them, the angles above each edge. Blocks stay in cache."""
    for begin in range(0, len(tmin), BLOCK):
        cells = slice(begin, begin + BLOCK)
        mean, amplitude = (tmin[cells] + tmax[cells]) / 2, np.maximum(np.abs(tmax[cells] - tmin[cells]) / 2, 1e-6)
        inverse = 1 / amplitude
        sums[0, cells] += rain[cells]
        for total, threshold in zip(sums[1:], THRESHOLDS, strict=False):
            cosine = ((threshold - mean) * inverse).clip(-1, 1)
            total[cells] += ((mean - threshold) * np.arccos(cosine) + amplitude * np.sqrt(1 - cosine**2)) / PI
        for total, edge in zip(sums[3:], EDGES, strict=False):
            total[cells] += np.arccos(((edge - mean) * inverse).clip(-1, 1))


def fixed_season(paths: list[Path], year: int, weights: sparse.csr_array, cells: np.ndarray, bins: bool) -> np.ndarray:
    """(month, measure, region) for April to October. Weights are applied once a month."""
    month = np.arange(f"{year}", f"{year + 1}", dtype="datetime64[D]").astype("datetime64[M]").astype(int) % 12
    start, stop = np.searchsorted(month, [3, 10])
    sums = np.zeros((7, 3 + bins * len(EDGES), len(cells)), np.float32)
    for first in range(start // 61 * 61, stop, 61):
        days = range(max(first, start), min(first + 61, stop))
        for day, *weather in zip(days, *(read(path, days.start, days.stop, cells) for path in paths), strict=True):
            add_day(*weather, sums[month[day] - 3])
    return np.array([[weights @ values for values in measures] for measures in sums])


def onset_season(paths: list[Path], start: int, weights: sparse.csr_array, cells: np.ndarray) -> np.ndarray:
    """(measure, region) over 185 days. Seasons differ by region, so weights are applied each day."""
    daily = []
    for first in range(start // 162 * 162, start + 365, 162):
        slabs = [read(path, max(first, start), min(first + 162, start + 365), cells) for path in paths]
        for tmin, tmax, rain in zip(*slabs, strict=True):
            add_day(tmin, tmax, rain, sums := np.zeros((3, len(cells)), np.float32))
            daily.append([weights @ values for values in (*sums, (tmin + tmax) / 2)])
    running = np.cumsum([np.zeros_like(daily[0]), *daily], axis=0, dtype=np.float64)
    first = ((running[21:, -1] - running[:-21, -1]) / 21 >= 10).argmax(axis=0) + 20
    regions = np.arange(len(first))
    return (running[np.minimum(first + 185, 365), :-1, regions] - running[first, :-1, regions]).T


def main(task: str, regions: str, folder: str, work: str, first: str, last: str) -> None:
    kept, years = Path(work) / f"{Path(folder).name}-weights.npz", range(int(first), int(last) + 1)
    if task == "weights":
        return sparse.save_npz(kept, build_weights(regions, next(Path(folder).glob("*.nc"))), compressed=False)
    weights = sparse.load_npz(kept)
    cells = np.unique(weights.indices)
    weights = weights[:, cells]
    if task == "onset":
        paths = [next(Path(folder).glob(f"*_{name}_*.nc")) for name in ("tasmin", "tasmax", "pr")]
        results = [onset_season(paths, 365 * (year - years[0]), weights, cells) for year in years]
    else:
        files = {year: [Path(folder) / f"{name}_{year}.nc" for name in ("tmmn", "tmmx", "pr")] for year in years}
        results = [fixed_season(files[year], year, weights, cells, task == "bins") for year in years]
    return np.save(Path(work) / f"{task}.npy", results)


if __name__ == "__main__":
    main(*sys.argv[1:])
