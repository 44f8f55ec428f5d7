"""Exposure on simulated national grids, beside a plain NumPy script, aggfly, and the cost of inflating alone."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import yaml

from benchmarks.exposure_parts import accuracy, data
from benchmarks.exposure_parts.floor import inflating_seconds
from benchmarks.harness import CROPYIELD, REPEATS, Cost, Median, in_turns, measure, print_table, python_peer, scratch

GROWING = {"season": {"start": "04-01", "end": "10-31"}}
EDGES = range(-5, 44)
PAPER_MODEL_YEARS = 18 * 60
PEERS = {
    "with_aggfly": ("aggfly", "aggfly==0.4.0"),
    "plain_numpy": ("plain-numpy", "exactextract", "netCDF4", "pyogrio", "scipy", "shapely"),
}


def prepared(name: str, dataset: str, folders: list[Path], years: tuple[int, int], exposure: dict) -> Path:
    study = scratch("exposure/studies") / f"{name}.yaml"
    weather = {"observed": {"dataset": dataset, "path": [f"{folder.resolve()}/*.nc" for folder in folders]}}
    regions = {"path": str(data.regions().resolve()), "id": "region"}
    study.write_text(
        yaml.safe_dump({"years": list(years), "regions": regions, "weather": weather, "exposure": exposure})
    )
    measure([*CROPYIELD, "ingest", study])
    return study


def regional_calendar() -> dict:
    """Each region starts in April or May and ends in September or October, so that all span `GROWING`."""
    ids = pyogrio.raw.read(data.regions(), read_geometry=False, columns=["region"])[3][0]
    start, end = np.random.default_rng(0).integers([91, 244], [152, 305], (len(ids), 2)).T
    path = scratch("exposure/studies") / "calendar.csv"
    pd.DataFrame({"region": ids, "start": start, "end": end}).to_csv(path, index=False)
    return {"season": {"path": str(path.resolve())}}


def ours(study: Path) -> list[object]:
    measure([*CROPYIELD, "exposure", study])  # compiles the kernels and builds the weights
    return [*CROPYIELD, "exposure", study, "--force"]


def output(study: Path) -> Path:
    return study.parent / "out" / study.stem


def peer(name: str, task: str, folder: Path, years: tuple[int, int]) -> list[object]:
    python = python_peer(*PEERS[name])
    script = Path(data.__file__).with_name(f"{name}.py")
    return [python, script, task, data.regions(), folder, scratch(f"exposure/{name}"), *years]


def with_new_weights(study: Path) -> Median:
    def seconds() -> float:
        shutil.rmtree(output(study) / ".cropyield/cache/weights")
        return measure([*CROPYIELD, "exposure", study, "--force"]).wall

    return Median(seconds() for _ in range(REPEATS))


def check_peers(months: Path, onset: Path) -> None:
    table = pd.read_parquet(output(months) / "exposure/observed.parquet")
    plain = np.load(scratch("exposure/plain_numpy") / "months.npy")
    accuracy.check_peer("NumPy", table.dd_29.to_numpy(), plain[:, :, 2].transpose(2, 0, 1).ravel())
    year = data.METDATA_YEARS[0]
    theirs = pd.read_csv(scratch("exposure/with_aggfly") / f"dd_{year}.csv", dtype={"region": str})
    both = table[table.year == year].merge(
        theirs.assign(month=pd.to_datetime(theirs.time).dt.month), on=["region", "month"]
    )
    accuracy.check_peer("aggfly", both.dd_29.to_numpy(), both[theirs.columns[-1]].to_numpy())
    seasons = pd.read_parquet(output(onset) / "exposure/observed.parquet").groupby(["year", "region"]).dd_29.sum()
    accuracy.check_peer(
        "NumPy", seasons.to_numpy(), np.load(scratch("exposure/plain_numpy") / "onset.npy")[:, 2].ravel()
    )


def main() -> None:
    metdata, maca, three, ten = data.metdata(), data.maca(), data.METDATA_YEARS, data.LONG_YEARS
    studies = {
        "months": prepared("months", "metdata", [metdata], three, GROWING),
        "bins": prepared("bins", "metdata", [metdata], three, GROWING | {"bins": [EDGES[0], EDGES[-1]]}),
        "water": prepared("water", "metdata", [metdata], three, GROWING | {"water_balance": True}),
        "calendars": prepared("calendars", "metdata", [metdata], three, regional_calendar()),
        "ten years": prepared("ten", "metdata", [metdata, data.later_metdata()], ten, GROWING),
        "onset": prepared("onset", "maca", [maca], data.MACA_YEARS, {"season": {"onset": 10}}),
        "one day": prepared(
            "day", "metdata", [metdata], (three[0], three[0]), {"season": {"start": "4-1", "end": "4-1"}}
        ),
    }
    shutil.rmtree(scratch("exposure/with_aggfly"))
    once = {
        "aggfly, new weights": peer("with_aggfly", "weights", metdata, three),
        "aggfly, cached weights": peer("with_aggfly", "weights", metdata, three),
        "NumPy, new weights": peer("plain_numpy", "weights", metdata, three),
        "NumPy, MACA's weights": peer("plain_numpy", "weights", maca, data.MACA_YEARS),
    }
    repeated = {name: ours(study) for name, study in studies.items()} | {
        "aggfly, months": peer("with_aggfly", "months", metdata, three),
        "NumPy, months": peer("plain_numpy", "months", metdata, three),
        "NumPy, bins": peer("plain_numpy", "bins", metdata, three),
        "NumPy, onset": peer("plain_numpy", "onset", maca, data.MACA_YEARS),
    }
    costs = in_turns(once, 1) | in_turns(repeated)
    our_weights = with_new_weights(studies["one day"]) - costs["one day"].wall
    check_peers(studies["months"], studies["onset"])

    print(
        f"Simulated national weather and {data.REGIONS:,} regions; whole process. Unnamed rows are ours. Times are "
        f"medians of {REPEATS} runs, with their range; the peers' weights are built once.\n"
    )
    print_table(
        ["Run", "Wall, s", "CPU, s", "Peak, MB"],
        [[name, f"{it.wall:.2f}", f"{it.cpu:.2f}", f"{it.megabytes:.0f}"] for name, it in costs.items()],
    )
    print_table(["Measure", "Result", "Target"], results(costs, our_weights, studies["bins"]))


def results(costs: dict[str, Cost], our_weights: float, with_bins: Path) -> list[list[str]]:
    def faster(name: str, peer: str) -> str:
        return f"{costs[f'{peer}, {name}'].wall / costs[name].wall:.1f} times {peer}"

    kept = scratch("exposure/plain_numpy")
    floor = inflating_seconds(data.metdata().glob("*.nc"), kept / "metdata-weights.npz", range(90, 304)) / 3
    further = (costs["ten years"].cpu - costs["months"].cpu) / 7
    model_years = data.MACA_YEARS[1] - data.MACA_YEARS[0] + 1
    maca_floor = inflating_seconds(data.maca().glob("*.nc"), kept / "maca-weights.npz", range(365 * model_years))
    their_weights = costs["aggfly, new weights"].wall - costs["aggfly, cached weights"].wall
    degree_days, hours = accuracy.errors(output(with_bins), data.metdata(), data.METDATA_YEARS[0], EDGES)
    ensemble = costs["onset"].wall / model_years * PAPER_MODEL_YEARS / 60
    peaks = f"{costs['months'].megabytes:.0f} and {costs['ten years'].megabytes:.0f} MB"
    return [
        [
            "Monthly degree days and rain, 3 years",
            f"{faster('months', 'aggfly')}; {faster('months', 'NumPy')}",
            "14; 3",
        ],
        [
            "The same with the water balance",
            f"{costs['aggfly, months'].wall / costs['water'].wall:.1f} times aggfly",
            "10",
        ],
        ["Regional calendars against one season", f"{costs['calendars'].wall / costs['months'].wall:.2f} times", "1.2"],
        ["With 50 bins", faster("bins", "NumPy"), "12"],
        ["Each further year against inflating", f"{further / floor:.2f} ({further:.2f} and {floor:.2f} CPU s)", "2.5"],
        ["Building weights (new less cached)", f"{our_weights:.2f} s; aggfly {their_weights:.1f} s", "a fifth"],
        [f"MACA's layout, onset season, {model_years} years", faster("onset", "NumPy"), "3"],
        ["The same against inflating, with start-up", f"{costs['onset'].cpu / maca_floor:.2f} times the CPU", ""],
        ["Peak memory, 3 and 10 years", peaks, "700, flat"],
        [f"Error, every {accuracy.EVERY}th region", f"{degree_days:.1e} degree days, {hours:.1e} hours", "1e-3, 1e-2"],
        [f"{PAPER_MODEL_YEARS:,} national model-years (scaled, not run)", f"{ensemble:.0f} minutes", ""],
    ]


if __name__ == "__main__":
    main()
