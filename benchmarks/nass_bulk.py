"""One crop's county yields from a simulated NASS bulk file, beside a plain pandas script.

python -m benchmarks.nass_bulk [LINES ...]
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import CROPYIELD, REPEATS, measure, print_table, scratch
from tests.simulate.yield_layouts import nass_rows

COUNTIES = [f"{state:02}{county:03}" for state in range(1, 21) for county in range(1, 101, 2)]
YEARS = range(1996, 2021)
LINES_A_CROP = 2 * len(COUNTIES) * len(YEARS)
STUDY = f"""
years: [{YEARS[0]}, {YEARS[-1]}]
regions: {{path: counties.csv}}
yields: {{dataset: nass, path: qs.crops.txt.gz, crop: corn}}
"""
PLAIN_PANDAS = """
import sys
import pandas as pd

rows = pd.read_csv(sys.argv[1], sep="\\t", dtype=str, encoding="latin-1", usecols=sys.argv[3:] or None)
items = {"CORN, GRAIN - YIELD, MEASURED IN BU / ACRE": "yield", "CORN, GRAIN - ACRES HARVESTED": "area"}
rows = rows[
    rows.SHORT_DESC.isin(items) & (rows.SOURCE_DESC == "SURVEY") & (rows.AGG_LEVEL_DESC == "COUNTY")
    & (rows.REFERENCE_PERIOD_DESC == "YEAR") & (rows.DOMAIN_DESC == "TOTAL")
]
rows = rows.assign(
    region=rows.STATE_ANSI + rows.COUNTY_ANSI, year=rows.YEAR.astype(int), item=rows.SHORT_DESC.map(items),
    value=pd.to_numeric(rows.VALUE.str.replace(",", ""), errors="coerce"),
)
panel = rows.pivot(index=["region", "year"], columns="item", values="value").dropna(subset="yield")
panel[["yield", "area"]].reset_index().to_parquet(sys.argv[2])
"""
USED_COLUMNS = (
    *("SHORT_DESC", "SOURCE_DESC", "AGG_LEVEL_DESC", "REFERENCE_PERIOD_DESC", "DOMAIN_DESC"),
    *("STATE_ANSI", "COUNTY_ANSI", "YEAR", "VALUE"),
)


def simulate(folder: Path, lines: int) -> None:
    """Corn among as many other crops as make up the lines."""
    random = np.random.default_rng(0)
    panel = pd.MultiIndex.from_product([COUNTIES, YEARS], names=["region", "year"]).to_frame(index=False)
    with gzip.open(folder / "qs.crops.txt.gz", "wt", compresslevel=6, encoding="latin-1", newline="") as file:
        for number in range(lines // LINES_A_CROP):
            panel["yield"] = np.where(random.random(len(panel)) < 0.02, np.nan, random.uniform(60, 220, len(panel)))
            panel["area"] = random.uniform(500, 200_000, len(panel))
            rows = nass_rows(panel, f"CROP {number}" if number else "CORN, GRAIN").rename(columns=str.upper)
            rows.to_csv(file, sep="\t", index=False, header=not number)
    pd.DataFrame({"fips": COUNTIES, "lon": -90, "lat": 40}).to_csv(folder / "counties.csv", index=False)
    (folder / "study.yaml").write_text(STUDY)


def compare(lines: int) -> list[list[str]]:
    folder = scratch(f"nass-bulk-{lines}")
    if not (folder / "study.yaml").exists():
        simulate(folder, lines)
    ours = measure([*CROPYIELD, "ingest", folder / "study.yaml", "--output", folder / "out", "--force"], REPEATS)
    script = [sys.executable, "-c", PLAIN_PANDAS, folder / "qs.crops.txt.gz", folder / "peer.parquet"]
    costs = {"cropyield ingest": ours, "pandas, the nine columns needed": measure([*script, *USED_COLUMNS], REPEATS)}
    if lines <= 2_000_000:  # beyond that it needs several gigabytes
        costs["pandas, every column"] = measure(script, REPEATS)
    found, expected = (pd.read_parquet(folder / it) for it in ("out/ingest/yields.parquet", "peer.parquet"))
    np.testing.assert_array_equal(found.to_numpy(), expected.to_numpy())
    return [
        [f"{lines:,}", name, f"{it.wall:.1f}", f"{it.cpu:.1f}", f"{it.megabytes:,.0f}", f"{it.wall / ours.wall:.1f}"]
        for name, it in costs.items()
    ]


if __name__ == "__main__":
    sizes = [int(it) for it in sys.argv[1:]] or [1_000_000, 5_000_000]
    header = ["Simulated lines", "Reader", "Wall (s)", "CPU (s)", "Peak (MB)", "Time over ours"]
    print_table(header, [row for lines in sizes for row in compare(lines)])
