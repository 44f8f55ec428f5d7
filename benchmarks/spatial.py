"""Effective draws for each CPU second, against nutpie on the row-level county-intercepts model.

The panel is the eastern US, 1981-2014, under independent errors. Each sampler runs on one thread in a process of its
own. Set-up and warm-up are charged; imports, reading and the peer's compilation are not. ArviZ judges every sampler's
draws, by the least bulk ESS over coefficients, trends, region effects and both variances.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import REPEATS, Median, measure, print_table, python_peer, reference_folder, scratch
from cropyield_cli.models.panel import Panel
from cropyield_cli.models.spatial.family import fit_county_intercepts, fit_picar
from cropyield_cli.study.families.spatial import CountyInterceptsModel, PicarModel
from tests.panels import eastern_panel, fit_options

DRAWS = 12_000
PEER = Path(__file__).with_name("spatial_peer.py")
AS_PUBLISHED = {"response": "level", "errors": "independent", "year_zero": 1980, "variance_prior": {"rate": 0.2}}
COUNTY = CountyInterceptsModel(family="county-intercepts", **AS_PUBLISHED)
RANK_20 = PicarModel(family="picar", mesh=1300, rank=20, **AS_PUBLISHED)
# The peer is charged for sampling alone; a final fit also computes WAIC.
SAMPLERS = {
    "county-intercepts": (fit_county_intercepts, COUNTY, False),
    "county-intercepts, with WAIC": (fit_county_intercepts, COUNTY, True),
    "picar at the paper's rank of 20": (fit_picar, RANK_20, False),
    "picar, with the search over 180 meshes and ranks": (fit_picar, PicarModel(family="picar", **AS_PUBLISHED), False),
}


def training_panel() -> Panel:
    return eastern_panel(reference_folder()).in_years(np.arange(1981, 2015))


def sample(name: str, output: str) -> None:
    import cropyield_cli.models.spatial.mesh  # noqa: F401 (imports are not charged)

    panel, (family, settings, final) = training_panel(), SAMPLERS[name]
    started = time.process_time()
    fit = family(panel, settings, fit_options(draws=DRAWS, final=final))
    seconds, draws = time.process_time() - started, fit.posterior.draws
    columns = [draws.slopes, draws.trend.reshape(DRAWS, -1), draws.level, *fit.scalars.values()]
    np.savez(output, draws=np.column_stack(columns).astype(np.float32))
    print(seconds)


def main() -> None:
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    panel, folder = training_panel(), scratch("spatial")
    python = python_peer("nutpie", "pymc==5.28.5", "nutpie==0.16.8", "arviz==0.23.4", "netCDF4")
    gdd, edd, precip = (panel.weather.feature(it) for it in ("gdd", "edd", "precip"))
    rows = {"region": panel.weather.region, "group": panel.places.group, "year": panel.weather.year}
    np.savez(folder / "panel.npz", terms=np.column_stack([gdd, edd, precip, precip**2]), y=panel.response, **rows)

    output = folder / "draws.npz"
    commands = {"nutpie, county intercepts": [python, PEER, "sample", folder / "panel.npz", output]}
    commands |= {name: [sys.executable, "-m", "benchmarks.spatial", name, output] for name in SAMPLERS}
    results = {}
    for name, command in commands.items():
        # The peer takes most of a minute, so it is timed once.
        printed = measure(command, REPEATS if name in SAMPLERS else 1).outputs
        judged = json.loads(measure([python, PEER, "judge", output]).stdout)
        results[name] = judged | {"seconds": Median(float(it.split()[-1]) for it in printed)}
    output.unlink()
    peer = next(iter(results.values()))
    header = ["Sampler", "Mean of `edd`", "Draws", "Least ESS", "CPU s", "Least ESS per CPU s", "Times nutpie's"]
    print_table(header, [row(name, peer["ess"] / peer["seconds"], **result) for name, result in results.items()])


def row(name: str, peer_speed: float, edd: float, draws: float, ess: float, seconds: float) -> list[str]:
    speed = ess / seconds
    return [
        name,
        f"{edd:.4f}",
        f"{draws:,.0f}",
        f"{ess:,.0f}",
        f"{seconds:.2f}",
        f"{speed:,.0f}",
        f"{speed / peer_speed:.0f}",
    ]


if __name__ == "__main__":
    sample(*sys.argv[1:]) if sys.argv[1:] else main()
