"""The exposure stage: daily weather to measures by region and period."""

from itertools import compress

from cropyield_cli.artifacts import exposure as artifacts
from cropyield_cli.exposure import cache
from cropyield_cli.exposure.output import Tally, write_histogram, write_table
from cropyield_cli.exposure.points import KeptYears
from cropyield_cli.exposure.read.runs import Runs
from cropyield_cli.exposure.scenarios import holds_season, scenario_tables, write_beside
from cropyield_cli.exposure.schedule import fill_cache, is_cached
from cropyield_cli.exposure.tables import Planner, TablePlan, pieces_folder
from cropyield_cli.exposure.weights import Weights
from cropyield_cli.findings import Findings, announce
from cropyield_cli.progress import log
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job

TABLES = {"observed": lambda it: [it.observed()], "scenario": scenario_tables, "backtest": Planner.backtests}


def run(job: Job) -> None:
    runs = Runs(job, Weights(job))
    kept = KeptYears(job.study.observed_weather() if any(step.kind != "observed" for step in job.steps) else ())
    _tidy_cache(job, runs.weights)
    for later in (False, True):
        steps = [step for step in job.steps if (step.kind == "backtest" or holds_season(job, step)) == later]
        planners = [Planner(job, runs, step, kept) for step in steps]
        read = {it.step: it.digest_of_past() if it.step.kind == "backtest" else "" for it in planners}
        planners = [it for it in planners if job.force or not job.store.renewed(it.step, read[it.step])]
        planned: list[list[TablePlan]] = [TABLES[planner.step.kind](planner) for planner in planners]
        # All steps ask at once, so that the observed and the warmed weather share one pass over the files.
        fill_cache((spec for tables in planned for table in tables for spec in table.specs), job)
        for planner, tables in zip(planners, planned, strict=True):
            with job.store.writing(planner.step, read[planner.step]) as draft:
                tallies = [_write(planner, draft, table) for table in tables]
                if planner.step.kind == "scenario":
                    write_beside(planner, draft, tables[0])
                if planner.step.kind == "observed":
                    tables += _finish_observed(planner, draft, tables[0], tallies[0])
            used = {path for table in tables for spec in table.specs if is_cached(spec, job) for path in spec.paths}
            cache.keep_only(pieces_folder(job, planner.step.name), used)


def _write(planner: Planner, draft: Draft, table: TablePlan) -> Tally:
    tally = write_table(planner.job, draft, table, planner.runs.weights.regions, planner.kept_years)
    if any(tally.counts().values()) and not table.observed:
        log.info("%s: %s", table.artifact.removesuffix(".parquet"), tally)
    return tally


def _finish_observed(planner: Planner, draft: Draft, observed: TablePlan, tally: Tally) -> list[TablePlan]:
    """Writes what goes with the observed table, and returns the tables of the seasons that it leaves unfinished."""
    write_histogram(draft, observed, tally)
    _write_findings(planner, draft, observed, tally)
    incomplete = {year for year, regions in tally.incomplete if tally.periods_held[regions].any()}
    outlooks = planner.outlooks(observed, incomplete)
    fill_cache((spec for table in outlooks for spec in table.specs), planner.job)
    for table in outlooks:
        _write(planner, draft, table)
    return outlooks


def _write_findings(planner: Planner, draft: Draft, observed: TablePlan, tally: Tally) -> None:
    """Lists the regions and seasons that have no exposure or no onset, and the values that were impossible."""
    source, regions, findings = planner.step.weather, planner.runs.weights.regions, Findings()
    sources = (source, planner.job.study.weather[source].precip_from)
    off = {it: why for (name, why), own in planner.runs.weights.left_out.items() if name in sources for it in own}
    for region in compress(regions, tally.periods_held == 0):
        findings.count(f"regions that {off.get(region, 'have no weather in any season')}", region=region)
    for region in compress(regions, tally.covered < tally.periods_held / 2):
        findings.count("regions that have weather for under half their area and days", region=region, warn=True)
    advice = "Such seasons are left out; loosen `exposure.season` if the weather is complete."
    for year, lacking in tally.no_onset:
        for region in compress(regions, lacking & (tally.periods_held > 0)):
            findings.count("the season's onset never came, or lies in a gap", region=region, year=year, warn=advice)
    for year, forced in tally.forced_onset:
        for region in compress(regions, forced):
            reason = "the rains never met the rule for an onset, so the season starts on the day that came closest"
            findings.count(reason, region=region, year=year, warn="If that is common, loosen `exposure.season`.")
    for year, count in tally.impossible:
        findings.count("impossible values, taken as missing", count, year=year)
    if findings:  # or pandas is not needed
        announce(f"weather.{source}", findings.table())
        draft.table(artifacts.beside(observed.artifact, "excluded.parquet"), findings.table())


def _tidy_cache(job: Job, weights: Weights) -> None:
    """Removes the pieces of steps that the study no longer has or that are forced, and weights of other regions."""
    study = job.study
    names = {
        f"exposure/{source}{ending}" for source in study.observed_weather() for ending in ("", ".backtest", ".survey")
    }
    names |= {f"exposure/scenarios/{label}/{it}" for label in study.scenarios for it in study.scenario_weather(label)}
    names -= {step.name + ending for step in job.steps if job.force for ending in ("", ".survey")}
    cache.keep_only(pieces_folder(job, "").parent, {pieces_folder(job, name) for name in names})
    cache.keep_only(weights.folder.parent, {weights.folder})
