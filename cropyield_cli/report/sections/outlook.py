"""Years that have weather and no yields yet."""

from collections.abc import Iterator

from cropyield_cli.report.blocks import Block, Table
from cropyield_cli.report.results import Results, stacked


def blocks(results: Results) -> Iterator[Block]:
    totals = results.by_model("outlook_totals")
    if not totals:
        return
    columns = {
        "model": ("Model", ""),
        "region": ("Region", ""),
        "name": ("Name", ""),
        "year": ("Year", "d"),
        "observed_share": ("Season observed", ".0%"),
        "predicted": (f"Expected ({results.unit})", "#,.4g"),
        "lower": ("2.5%", "#,.4g"),
        "upper": ("97.5%", "#,.4g"),
    }
    caption = "The mean yield expected. A season under way is completed with the weather of each past year in turn."
    yield Table("outlook", caption, stacked(totals), columns)
    for model, rows in results.by_model("outlook", [results.best]).items():
        named = rows.join(results.regions["name"], on="region")
        yield Table("outlook-by-region", f"The same by region, from {model}.", named, columns, folded=True)
