"""USDA NASS Quick Stats: the web export, the API's replies and the bulk file, which is read in chunks.

A row's Data Item, such as `CORN, GRAIN - YIELD, MEASURED IN BU / ACRE`, gives its crop, measure and unit.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cropyield_cli.datasets.tables import Cells, Table, open_sheets
from cropyield_cli.datasets.tables.delimited import open_bytes
from cropyield_cli.datasets.tables.files import refusing_damage
from cropyield_cli.datasets.tables.notation import fold
from cropyield_cli.datasets.tables.table import RowFilter
from cropyield_cli.datasets.yields.records import YieldRequest, read_values
from cropyield_cli.errors import UserError, listing
from cropyield_cli.study.tables import MEASURES, Yields

HEADINGS = {
    "source_desc": ("Program",),
    "year": (),
    "reference_period_desc": ("Period",),
    "agg_level_desc": ("Geo Level",),
    "state_name": ("State",),
    "state_ansi": ("state_fips_code",),
    "asd_desc": ("Ag District",),
    "asd_code": ("Ag District Code",),
    "county_name": ("County",),
    "county_ansi": ("county_code",),
    "zip_5": ("Zip Code",),
    "region_desc": ("Region",),
    "watershed_desc": ("Watershed",),
    "week_ending": ("Week Ending",),
    "commodity_desc": ("Commodity",),
    "short_desc": ("Data Item",),
    "domain_desc": ("Domain",),
    "domaincat_desc": ("Domain Category",),
}
"""Each heading of the API and the bulk file, and what the web export calls it."""
_STATISTIC = re.compile(r"(.+) - (?:(YIELD|PRODUCTION), MEASURED IN ([^$%]+)|ACRES HARVESTED)")
_PRACTICES = {
    ", IRRIGATED, NONE OF CROP": "non-irrigated",
    ", NON-IRRIGATED": "non-irrigated",
    ", IRRIGATED": "irrigated",
}

LABELS = {
    "item": "short_desc",
    "program": "source_desc",
    "period": "reference_period_desc",
    "domain": "domain_desc",
    "level": "agg_level_desc",
    "state": "state_ansi",
    "state_name": "state_name",
    "district": "asd_code",
    "county": "county_ansi",
}
PREFERRED = {
    "period": ("YEAR", "a forecast, not the final figure"),
    "domain": ("TOTAL", "a breakdown of the total"),
    "program": ("SURVEY", "from the census, beside the survey"),
}
FIRST_COMBINED_CODE = 888


def spellings(name: str) -> tuple[str, ...]:
    """Every heading of the column that `name` stands for, the API's first."""
    for heading, others in HEADINGS.items():
        if fold(name) in map(fold, (heading, *others)):
            return (heading, *others)
    return (name.lower(),)


def as_published(label: str) -> str:
    """Undoes what retyping does to a label."""
    return unicodedata.normalize("NFKC", label).upper().replace("–", "-").replace("—", "-").rstrip(".")


class Item(NamedTuple):
    crop: str
    practice: str
    measure: str
    unit: str


def parse_item(text: str) -> Item | None:
    """None for anything but yield, harvested area and the amount produced."""
    found = _STATISTIC.fullmatch(text)
    if not found or "PCT" in (found[3] or ""):
        return None
    words = next((it for it in _PRACTICES if it in found[1]), "")
    unit = (found[3] or "acre").lower().replace(" / ", "/")
    return Item(found[1].replace(words, "", 1), _PRACTICES.get(words, "all"), (found[2] or "area").lower(), unit)


def _words(crop: str) -> set[str]:
    """In any order and number, so that `winter wheat` is `WHEAT, WINTER` and `soybean` is `SOYBEANS`."""
    return {fold(word).removesuffix("s") for word in re.findall(r"\w+", crop.lower().replace("maize", "corn"))}


def may_be(item: Item, settings: Yields) -> bool:
    return _words(settings.crop or "") <= _words(item.crop) and settings.practice in (None, item.practice)


def choose_items(items: Iterable[Item], settings: Yields, where: str) -> set[Item]:
    """The yield, area and production of the one series that the study means."""
    series: dict[tuple[str, str], list[Item]] = {}
    for item in sorted(items):
        series.setdefault(item[:2], []).append(item)
    measures = {key: {it.measure for it in own} for key, own in series.items()}
    usable = [key for key in series if "yield" in measures[key] or {"area", "production"} <= measures[key]]
    keys = [key for key in usable if may_be(series[key][0], settings)]
    wanted, with_yields = _words(settings.crop or ""), {key[0] for key in keys if "yield" in measures[key]}
    for is_better in (
        lambda key: _words(key[0]) == wanted,
        lambda key: wanted and _words(key[0]) == wanted | {"grain"},
        lambda key: key[0] in with_yields,
    ):
        keys = list(filter(is_better, keys)) or keys
    if len({crop for crop, _ in keys}) == 1:
        keys = [key for key in keys if key[1] == "all"] or keys
    if len(keys) != 1:
        raise UserError(f"{where} {_choices(keys, usable, settings)}")
    return _one_unit_each(series[keys[0]])


def _choices(keys: list[tuple[str, str]], usable: list[tuple[str, str]], settings: Yields) -> str:
    if not usable:
        return "holds no yields, nor production with harvested acres. Add a file with a Data Item of YIELD."
    asked = ", ".join(filter(None, [settings.crop, settings.practice]))
    problem = "holds several series" if keys else f"has no yields for '{asked}'"
    choices = listing((f'{{crop: "{crop}", practice: {practice}}}' for crop, practice in keys or usable), most=30)
    return f"{problem}. Set `yields.crop` and `yields.practice` to one of: {choices}."


def _one_unit_each(items: list[Item]) -> set[Item]:
    """Yield per harvested acre before yield per planted acre; production in the unit that goes with it."""
    per_acre = {it.unit.removesuffix("/acre") for it in items if it.measure == "yield"}
    ranked = sorted(items, key=lambda it: it.unit.endswith("/acre") or (it.measure != "yield" and it.unit in per_acre))
    return set({it.measure: it for it in ranked}.values())


def query(settings: Yields) -> dict[str, str | list[str]]:
    """The API's parameters for the study's yields and areas, less the years. A list means any of its values."""
    asked: dict[str, str | list[str]] = {
        "source_desc": "SURVEY",
        "agg_level_desc": "COUNTY",
        "reference_period_desc": "YEAR",
        "domain_desc": "TOTAL",
        "statisticcat_desc": ["YIELD", "AREA HARVESTED"],
    }
    if settings.crop:
        asked["commodity_desc"] = _commodity(settings.crop)
    asked |= {spellings(name)[0]: [it.upper() for it in values] for name, values in settings.keep.items()}
    if not asked.keys() & {"commodity_desc", "short_desc"}:
        raise UserError("yields: say which crop to download from NASS, as in `crop: corn`.")
    if "short_desc" in asked:
        del asked["statisticcat_desc"]
    return asked


def _commodity(crop: str) -> str:
    """The commonest crops are found however they are put; any other is named as NASS names it, before a comma."""
    common = ("CORN", "SOYBEANS", "WHEAT", "SORGHUM", "COTTON", "BARLEY", "OATS", "RICE", "PEANUTS")
    first = crop.partition(",")[0].strip().upper()
    return first if first == "SWEET CORN" else next((it for it in common if _words(it) <= _words(first)), first)


def read_nass(request: YieldRequest) -> pd.DataFrame:
    if absent := [it for it in request.covariates if it not in MEASURES]:
        raise UserError(f"NASS files have no covariate '{absent[0]}'. Join it to a `dataset: table`.")
    rows, items = _gather(request)
    chosen = choose_items(items.values(), request.settings, listing(request.files, most=2))
    for field in ("crop", "measure", "unit"):
        rows[field] = rows["item"].map({text: getattr(item, field) for text, item in items.items()})
    is_chosen = rows["item"].isin([text for text, item in items.items() if item in chosen])
    request.findings.rows("another Data Item", rows.loc[~is_chosen, ["item"]])
    rows, others = _final_totals(_at_the_regions_level(rows[is_chosen], request), request), rows[~is_chosen]
    _check_series_lasts(rows, others, request)
    return rows.assign(part="")


def _check_series_lasts(rows: pd.DataFrame, others: pd.DataFrame, request: YieldRequest) -> None:
    """NASS ended some series, such as `WHEAT` by county in 2007, while their classes go on."""
    crop, last = rows["crop"].iloc[0], rows.loc[rows["measure"] == "yield", "year"].max()
    later = others[(others["measure"] == "yield") & others["year"].between(last + 1, request.years[1])]
    later = later[later["crop"].str.startswith(f"{crop},")]
    later = later[later["level"].isin(rows["level"].unique()) & later["period"].isin(rows["period"].unique())]
    if len(later):
        choices = listing(f'`crop: "{it}"`' for it in sorted(later["crop"].unique()))
        raise UserError(
            f"{listing(request.files, most=2)}: the yields of {crop} end in {last}, while those of its classes "
            f"go on to {later['year'].max()}. Choose {choices}, or end `years` in {last}."
        )


def _gather(request: YieldRequest) -> tuple[pd.DataFrame, dict[str, Item]]:
    """The rows that may be wanted, and the meaning of every Data Item that gives a measure."""
    keep = RowFilter(request.settings.keep, "yields.keep", spellings)
    items: dict[str, Item] = {}
    parts = []
    for table in _tables(request):
        roles = _roles(table)
        for cells in table.chunks([*roles.values(), *keep.headings(table)]):
            cells = cells.where(keep.chosen(table, cells))
            labels = cells.text(roles["item"])
            texts = [as_published(it) for it in labels.categories.tolist()]
            items |= {text: item for text in texts if (item := parse_item(text))}
            fitting = {text: item for text, item in items.items() if may_be(item, request.settings)}
            crops = {item.crop for item in fitting.values() if item.measure == "yield"}
            # With no crop named and several found, the rest of a bulk file is read only to list the choices.
            is_open = not request.settings.crop and len(crops) > 1
            wanted = np.array([text in fitting and not is_open for text in texts], dtype=bool)[labels.codes]
            request.findings.count("another Data Item", np.count_nonzero(~wanted))
            dated = ~np.isnan(cells.years(roles["year"]))
            request.findings.count("no year", np.count_nonzero(wanted & ~dated), table.path.name, warn=True)
            parts.append(_frame(cells.where(wanted & dated), roles))
    if not parts:
        raise UserError(f"{listing(request.files, most=2)}: NASS's replies hold no rows. Check the crop and years.")
    keep.check()
    request.findings.count("not chosen by keep", keep.left_out)
    return pd.concat(parts, ignore_index=True), items


def _tables(request: YieldRequest) -> Iterator[Table]:
    expected = [name for heading in HEADINGS for name in spellings(heading)]
    for path in request.files:
        if ".json" not in path.name.lower():
            for table in open_sheets(path, expected, request.settings, request.findings):
                if table.find("short_desc"):  # only the web export tends to pass through a spreadsheet's locale
                    table.notation.decimal = table.notation.decimal or "."
                yield table
        elif rows := _reply(path):
            columns = {key: [None if row.get(key) is None else str(row[key]) for row in rows] for key in rows[0]}
            yield Table.of(path, pa.table({key: pa.array(it, pa.string()) for key, it in columns.items()}))


def _reply(path: Path) -> list[dict[str, object]]:
    try:
        with refusing_damage(path), open_bytes(path) as file:
            reply = json.load(file)
    except json.JSONDecodeError as error:
        raise UserError(f"{path} cannot be read: {error}. Download it again.") from None
    rows = reply.get("data") if isinstance(reply, dict) else reply
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise UserError(f"{path} is not a reply with data from NASS: {str(reply)[:100]}. Download it again.")
    return rows


def _roles(table: Table) -> dict[str, str]:
    # A Data Item says what its value is, so the values' heading may have been changed without harm.
    names = {role: spellings(it) for role, it in LABELS.items()} | {"year": ("year",), "value": ("Value", "Yield")}
    found = {role: heading for role in names if (heading := table.find(*names[role]))}
    for role in ("item", "year", "value", "state"):
        if role not in found:
            raise UserError(
                f"{table.path} has no column '{names[role][-1 if role == 'item' else 0]}'. Save Quick Stats' plain "
                "spreadsheet, with a row for each value, or read your own table with `dataset: table`."
            )
    return found


def _frame(cells: Cells, roles: dict[str, str]) -> pd.DataFrame:
    labels = {role: cells.strings(roles[role], as_published) if role in roles else "" for role in LABELS}
    return read_values(cells, roles["value"]).assign(year=cells.years(roles["year"]).astype(int), **labels)


def _at_the_regions_level(rows: pd.DataFrame, request: YieldRequest) -> pd.DataFrame:
    """Counties, unless the regions turn out to be districts, states or the nation."""
    state = rows["state"].str.zfill(2)
    level = rows["level"].replace("", "COUNTY")
    ways = [
        ("COUNTY", state + rows["county"].str.zfill(3)),
        ("AGRICULTURAL DISTRICT", state + rows["district"].str.zfill(2)),
        ("STATE", state),
        ("STATE", rows["state_name"]),
        ("NATIONAL", pd.Series("US", rows.index)),
    ]
    name, labels = max(
        ways,
        key=lambda way: ((request.regions.match(way[1][level == way[0]]) >= 0).any(), (level == way[0]).any()),
    )
    request.findings.rows("another Geo Level", level[level != name].to_frame("item"))
    code = pd.to_numeric(rows["county"], errors="coerce")
    combined = (level == name) & (name == "COUNTY") & ~(code < FIRST_COMBINED_CODE)
    request.findings.rows("combined counties", rows.loc[combined, ["year", "item"]])
    return rows.assign(label=labels)[(level == name) & ~combined]


def _final_totals(rows: pd.DataFrame, request: YieldRequest) -> pd.DataFrame:
    """One figure for each place and year, unless `keep` asks for others. The census serves where it stands alone."""
    asked = {spellings(name)[0] for name in request.settings.keep}
    for role, (label, reason) in PREFERRED.items():
        other = ~rows[role].isin([label, ""])
        if LABELS[role] not in asked and not (role == "program" and other.all()):
            request.findings.rows(reason, rows.loc[other, ["item"]])
            rows = rows[~other]
    if rows.empty:
        raise UserError(
            f"{listing(request.files, most=2)} has only forecasts, breakdowns or combined counties for this crop. "
            "Download rows with Period YEAR and Domain TOTAL, or choose others with `yields.keep`."
        )
    return rows
