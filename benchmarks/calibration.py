"""How often the default model's 95% interval for the change in yield under warming holds a simulated truth."""

import argparse
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import yaml

import cropyield_cli
from benchmarks import calibration_families
from benchmarks.calibration_families import change_pct
from benchmarks.harness import print_table, reference_folder, scratch
from benchmarks.truths import FURTHER_TRUTHS, TRUTHS, Days
from cropyield_cli.artifacts import exposure
from cropyield_cli.fit.inputs import Sources
from cropyield_cli.models.families import fit_family
from cropyield_cli.models.panel import Floats, Panel, Weather
from cropyield_cli.models.posterior import FitOptions
from cropyield_cli.models.uncertainty import interval
from cropyield_cli.pipeline import make_job
from cropyield_cli.study.families.default import DefaultModel
from tests.simulate.table_study import write_table_study

WARMING = (2, 4)
SHORT_RECORDS = ((1, 6), (1, 8), (1, 30), (8, 6), (8, 20))
"""Regions and years."""
DRAWS = 400
TREND = 0.015


@dataclass(frozen=True)
class Trial:
    panel: Panel
    warmed: list[Weather]
    """The panel's rows under each warming."""
    truth: Floats
    """(warming,) % change in the area-weighted mean yield."""

    def outcome(self, seed: int) -> Floats:
        """(warming, 4) the truth, the estimate, and the ends of its interval."""
        options = FitOptions(np.random.default_rng(seed), DRAWS, False, int(self.panel.years[-1]))
        posterior = fit_family(self.panel, DefaultModel(family="default"), options).posterior
        changes = np.transpose([change_pct(posterior, self.panel, it) for it in self.warmed])
        return np.column_stack([self.truth, changes[0], *interval(changes[1:])])


def read_study(study: Path, output: Path, warming: Iterable[int], until: str) -> tuple[Panel, Weather, list[Weather]]:
    """The default model's panel, all the observed seasons, and those under each warming."""
    scenarios = {f"plus-{it}c": {"warming": it} for it in warming}
    changes = {f"scenarios.{name}": it for name, it in scenarios.items()}
    cropyield_cli.run(study, output, until=until, set=changes, quiet=True, workers=1)
    job = make_job(study, output, list(changes.items()))
    inputs = Sources(job).inputs("default")
    paths = (job.store.path(exposure.scenario(it, "observed")) for it in scenarios)
    tables = (exposure.ExposureTable(path, inputs.records.places, job.study) for path in paths)
    return inputs.panel, inputs.weather, [table.read(table.members[0]) for table in tables]


def rows_of(weather: Weather, region: Floats, year: Floats) -> Weather:
    return weather.take(weather.rows_of(region, year))


@dataclass(frozen=True)
class CornBelt:
    """Every third county, with its real weather and the default model's real held-out errors."""

    panel: Panel
    climates: list[Weather]
    """All seasons: as observed, and under each warming."""
    days: Days
    """(row, day)"""
    errors: Floats
    """(year, region)"""

    @classmethod
    def read(cls) -> Self:
        reference, output = reference_folder(), scratch("calibration")
        panel, observed, warmed = read_study(reference / "studies/corn-belt-default.yaml", output, WARMING, "fit")
        panel = panel.take(panel.weather.region % 3 == 0)
        rows = pd.MultiIndex.from_arrays([np.array(panel.places.ids)[panel.weather.region], panel.weather.year])
        daily = pd.concat(map(pd.read_parquet, (reference / "data/us/weather/county_daily").glob("I[ALN].parquet")))
        dates = pd.to_datetime(daily["date"]).dt
        daily = daily.assign(fips=daily["fips"].astype(str), year=dates.year, day=100 * dates.month + dates.day)
        daily = daily[daily["day"].between(401, 1031) & daily["fips"].isin(rows.levels[0])]
        wide = daily.pivot(index=["fips", "year"], columns="day", values=["tmin_c", "tmax_c", "prcp_mm"]).loc[rows]
        days = Days(*(wide[name].to_numpy(float) for name in ("tmin_c", "tmax_c", "prcp_mm")))
        held_out = pd.read_parquet(output / "fit/default/predictions.parquet").pivot(index="region", columns="year")
        errors = np.log((held_out["observed"] / held_out["predicted"]).astype(float)).reindex(panel.places.ids)
        return cls(panel, [observed, *warmed], days, errors.fillna(errors.mean()).to_numpy().T)

    def trials(self, response: Callable[[Days], Floats], runs: int) -> Iterator[Trial]:
        """Log yield is a trend, the response, and the errors with their years shuffled and given random signs."""
        panel, weather = self.panel, self.panel.weather
        effects = np.array([response(self.days.warmed(it)) for it in (0, *WARMING)])
        effects -= pd.Series(effects[0]).groupby(weather.region).transform("mean").to_numpy()
        now, *then = np.exp(effects) @ panel.area
        warmed = [rows_of(it, weather.region, weather.year) for it in self.climates[1:]]
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            noise = rng.permutation(self.errors) * rng.choice([-1, 1], (len(self.errors), 1))
            log_yield = 5 + TREND * panel.year_index + effects[0] + noise[panel.year_index, weather.region]
            yield Trial(replace(panel, response=log_yield), warmed, 100 * (then / now - 1))

    def placebos(self, runs: int) -> Iterator[Trial]:
        """The real yields, beside the weather of other years."""
        panel, weather = self.panel, self.panel.weather
        for seed in range(runs):
            years = np.random.default_rng(seed).permutation(panel.years)[panel.year_index]
            shuffled, *warmed = (replace(rows_of(it, weather.region, years), year=weather.year) for it in self.climates)
            yield Trial(replace(panel, weather=shuffled), warmed, np.zeros(len(WARMING)))


def short_records(regions: int, years: int, runs: int) -> Iterator[Trial]:
    """Each run has its own simulated regions, weather and yields, which follow a truth of M1's form."""
    for seed in range(runs):
        with tempfile.TemporaryDirectory() as name:
            sections = {"models": {"default": {}}, "validation": {"holdout": [2020, 2020]}}
            study = write_table_study(Path(name), regions, (2021 - years, 2020), seed, **sections)
            panel, _, (warmed,) = read_study(study, Path(name) / "out", [2], "exposure")
            truth = yaml.safe_load(study.read_text(encoding="utf-8"))["truth"]["change_pct"]["plus-2c"]
        yield Trial(panel, [rows_of(warmed, panel.weather.region, panel.weather.year)], np.array([truth]))


def summary(name: str, trials: Iterable[Trial]) -> list[str]:
    """For each warming: the mean truth, the intervals that hold it, the mean error, and the median width."""
    outcomes = np.array([trial.outcome(seed) for seed, trial in enumerate(trials)])
    cells = [name]
    for truth, change, lower, upper in outcomes.transpose(1, 2, 0):
        held = np.count_nonzero((lower <= truth) & (truth <= upper))
        cells += [
            f"{truth.mean():+.1f}",
            str(held),
            f"{(change - truth).mean():+.1f}",
            f"{np.median(upper - lower):.1f}",
        ]
    return cells


def header(first: str, warming: Iterable[int]) -> list[str]:
    return [first, *(it for degrees in warming for it in (f"Truth at +{degrees} °C, %", "Held", "Error", "Width"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--only", choices=("short", "truths", "families"), help="one of the three parts")
    options = parser.parse_args()
    runs = options.runs
    if options.only in (None, "short"):
        print(f"Simulated weather and yields; counts of {runs} runs, all of which `default` answers.\n")
        rows = (summary(f"{it[0]} × {it[1]}", short_records(*it, runs)) for it in SHORT_RECORDS)
        print_table(header("Regions × years", [2]), rows)
    if options.only in (None, "truths"):
        corn_belt = CornBelt.read()
        print(f"Simulated yields on the Corn Belt's real weather; counts of {runs} runs.\n")
        cases = {name: corn_belt.trials(it, runs) for name, it in (TRUTHS | FURTHER_TRUTHS).items()}
        cases["Placebo"] = corn_belt.placebos(runs)
        print_table(header("Truth", WARMING), (summary(*case) for case in cases.items()))
    if options.only in (None, "families"):
        calibration_families.main(runs)


if __name__ == "__main__":
    main()
