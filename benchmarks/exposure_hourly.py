"""Exposure from a simulated year of hourly ERA5, in NetCDF and in two layouts of Zarr, beside aggfly."""

from pathlib import Path

import pandas as pd
import yaml

from benchmarks.exposure_parts import accuracy, era5
from benchmarks.harness import CROPYIELD, REPEATS, in_turns, measure, print_table, python_peer, scratch

WORK = "exposure/aggfly-hourly"


def prepared(name: str, folder: Path, **settings: object) -> Path:
    """The study, with its weights built and its kernels compiled."""
    study = scratch("exposure/studies") / f"{name}.yaml"
    sections = {
        "years": [era5.YEAR, era5.YEAR],
        "regions": {"path": str(era5.regions().resolve()), "id": "region"},
        "weather": {"observed": {"dataset": "era5", "path": f"{folder.resolve()}/t*"} | settings},
        "exposure": {"season": {"start": "01-01", "end": "12-31"}},
    }
    study.write_text(yaml.safe_dump(sections))
    measure([*CROPYIELD, "run", study])
    return study


def aggfly(task: str, folder: Path) -> list[object]:
    python, script = python_peer("aggfly", "aggfly==0.4.0"), Path(era5.__file__).with_name("aggfly_hourly.py")
    return [python, script, task, era5.regions(), folder, scratch(WORK)]


def check_peer() -> None:
    """aggfly's days are those of UTC. Its rain is compared over the year, since it takes each hour's an hour late."""
    study = prepared("hourly-utc", era5.netcdf(), utc_offset=0)
    ours = pd.read_parquet(study.parent / "out" / study.stem / "exposure/observed.parquet")
    heat, rain = (pd.read_csv(scratch(WORK) / f"{it}.csv", dtype={"region": str}) for it in ("t2m", "tp"))
    both = ours.merge(heat.assign(month=pd.to_datetime(heat.time).dt.month), on=["region", "month"])
    accuracy.check_peer("aggfly", both.dd_10.to_numpy(), both[heat.columns[-2]].to_numpy())
    ratio = ours.precip.sum() / rain.tp.sum()
    if abs(ratio - 1) > 0.005:
        raise SystemExit(f"Our rain is {ratio:.3f} times aggfly's")


def main() -> None:
    inputs = {"NetCDF": era5.netcdf(), "Zarr, daily maps": era5.zarr("maps"), "Zarr, long series": era5.zarr("series")}
    measure(aggfly("weights", inputs["NetCDF"]))
    rows = []
    for name, folder in inputs.items():
        study = prepared(folder.name, folder)
        commands = {it: [*CROPYIELD, it, study, "--force"] for it in ("ingest", "exposure")}
        ingest, ours, theirs = in_turns(commands | {"aggfly": aggfly("months", folder)}).values()
        times = [f"{ingest.wall:.1f}", f"{ours.wall:.2f}", f"{ours.megabytes:.0f}", f"{theirs.wall:.1f}"]
        rows.append([name, *times, f"{theirs.wall / ours.wall:.1f} ({theirs.cpu / ours.cpu:.1f})"])
    check_peer()
    print(
        f"A simulated year of hourly temperature and rain on {era5.FIELD.lat.size} × {era5.FIELD.lon.size} cells, to "
        f"monthly degree days and rain in {era5.REGIONS:,} regions. Whole process, weights cached. Times are "
        f"medians of {REPEATS} runs, with their range. Targets: 5 times, in 1,000 MB.\n"
    )
    print_table(["Files", "Ingest, s", "Exposure, s", "Peak, MB", "aggfly, s", "Times as fast (by CPU)"], rows)


if __name__ == "__main__":
    main()
