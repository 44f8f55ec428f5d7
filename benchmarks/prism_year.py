"""A simulated national year of PRISM zips (1,095 files) through ingest and exposure, beside a plain rasterio script."""

import sys
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import yaml

from benchmarks.exposure_parts.accuracy import weights_file
from benchmarks.exposure_parts.data import regions
from benchmarks.harness import CROPYIELD, in_turns, measure, print_table, scratch
from cropyield_cli.datasets.grids.calendars import days_of
from cropyield_cli.simulate.field import Field
from tests.simulate.country import coastline
from tests.simulate.prism_layout import write_prism

YEAR = 2011
MEASURES = ["dd_10", "dd_29", "precip"]


def write_study(format: Literal["bil", "geotiff"]) -> Path:
    folder = scratch(f"prism-year/{format}")
    if not (folder / "study.yaml").exists():
        field = Field(-125 + np.arange(1405) / 24, 49.9166666666664 - np.arange(621) / 24, land=coastline())
        write_prism(folder / "prism", field, days_of([YEAR]), format)
    study = {
        "simulated": True,
        "years": [YEAR, YEAR],
        "regions": {"path": str(regions()), "id": "region"},
        "weather": {"prism": {"dataset": "prism", "path": "prism"}},
        "exposure": {"season": {"start": "01-01", "end": "12-31"}},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return folder / "study.yaml"


def compare(format: Literal["bil", "geotiff"]) -> list[list[str]]:
    """Both have cropyield's weights at hand. The script checks no file."""
    study = write_study(format)
    output, saved = study.parent / "out", study.parent / "plain.npy"
    measure([*CROPYIELD, "run", study, "--output", output])  # compiles the kernels and builds the weights
    script = [sys.executable, "-m", "benchmarks.prism_year_peer", study.parent / "prism", weights_file(output), saved]
    commands = {it: [*CROPYIELD, it, study, "--output", output, "--force"] for it in ("ingest", "run")}
    ingest, ours, plain = in_turns(commands | {"plain": script}).values()
    monthly = pd.read_parquet(output / "exposure/prism.parquet")[MEASURES].to_numpy()
    difference = np.abs(monthly - np.load(saved).reshape(monthly.shape)).max()
    runs = {"plain rasterio": plain, "cropyield, ingest and exposure": ours, "of which ingest": ingest}
    return [
        [format, name, f"{it.wall:.1f}", f"{it.cpu:.1f}", f"{it.megabytes:.0f}"]
        + ([f"{plain.wall / it.wall:.1f}", f"{difference:.1e}"] if it is ours else ["", ""])
        for name, it in runs.items()
    ]


if __name__ == "__main__":
    header = ["Simulated zips", "Program", "Wall, s", "CPU, s", "Peak, MB", "Times as fast", "Largest difference"]
    print_table(header, [*compare("bil"), *compare("geotiff")])
