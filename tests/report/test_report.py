import csv
import json
import os
import re
import shutil
import subprocess
from html import unescape

import pandas as pd
import pytest

from cropyield_cli.report.latex import as_latex
from cropyield_cli.report.tables import ShownColumn, TableBlock, write_csv
from tests.running import run_study
from tests.simulate.table_study import write_table_study

ODD_GROUP = r"=1+1 <b>$\frac$ & 50%_x"
ODD_TITLE = "Maïs </title><script>document.title = 'run'</script> {{ 7 * 7 }}"
MEASURE = """<script>addEventListener("load", () => {
  const page = frames[0].document; document.body.innerText = JSON.stringify({
  title: page.title, overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  figures: [...page.querySelectorAll('figure svg')].filter(it => it.getBBox().width > 100).length,
  scripts: page.scripts.length,
  requests: frames[0].performance.getEntriesByType("resource").length,
  lostLinks: [...page.querySelectorAll("nav a, svg a")]
    .filter(link => !page.querySelector(link.getAttribute("href"))).length }) })</script>"""


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    models = {"m1": {"family": "ols"}, "m3": {"family": "ols", "terms": {"by": "month"}}}
    study = write_table_study(folder, regions=12, models=models, title=ODD_TITLE, validation={"folds": 3})
    regions = json.loads((folder / "regions.geojson").read_text())
    for feature in regions["features"][:4]:
        feature["properties"] |= {"group": ODD_GROUP, "name": ODD_GROUP}
    (folder / "regions.geojson").write_text(json.dumps(regions))
    yields = pd.read_csv(folder / "yields.csv", dtype={"region": str})
    yields[yields["year"] < 2020].to_csv(folder / "yields.csv", index=False)
    return run_study(study, assignments=["regions.name=name"])


@pytest.fixture(scope="module")
def html(output):
    return (output / "report/index.html").read_text(encoding="utf-8")


def test_the_findings_come_first_and_are_made_from_the_numbers(output, html):
    findings = unescape(re.search(r"<main>\s*<section id=\"findings\">(.*?)</section>", html, re.S)[1])
    findings = re.sub("</?code>", "", findings)
    errors = pd.read_parquet(output / "fit/scores.parquet").set_index("model")["rmse_log_pooled"]
    best = errors.idxmin()
    change = pd.read_parquet(output / "project/summary.parquet").set_index(["scenario", "model"]).loc["plus-2c", best]
    outlook = pd.read_parquet(output / f"fit/{best}/outlook_totals.parquet").iloc[0]
    assert f"{best} predicts best" in findings
    assert f"{1 - errors[best] / errors['no-weather']:.1%} below" in findings
    assert f"by −{-change['change_pct']:.1f}% (95% interval −{-change['lower_pct']:.1f}%" in findings
    assert "For 2020, with 100% of the season observed" in findings
    assert f"{best} expects a mean yield of {outlook['predicted']:.4g}" in findings
    assert "CO₂" in findings
    assert findings.index("95% interval −") < findings.index("What these numbers rest on") < findings.index("predicts")
    assert f"explains {1 - (errors[best] / errors['no-weather']) ** 2:.0%} of the variance" in findings


def test_each_region_on_the_map_leads_to_its_own_row(output, html):
    section = unescape(re.search(r'<section id="regions">(.*?)</section>', html, re.S)[1]).replace("\n(", " (")
    best = pd.read_parquet(output / "fit/scores.parquet").set_index("model")["rmse_log_pooled"].idxmin()
    changes = pd.read_parquet(output / f"project/plus-1c/{best}/regions.parquet").set_index("region")["change_pct"]
    links = re.findall(r'<a href="#([\w-]+)"[^>]*><title>.*?, (\w+): (\S+)\s', section)
    assert {region: text for _, region, text in links} == {
        region: f"{it:+.1f}".replace("-", "−") for region, it in changes.items()
    }
    for anchor, region, text in links:
        assert re.search(rf'<tr id="{anchor}">.*>{region}</td>.*>{re.escape(text)}\s\(', section)


def test_only_sections_that_apply_are_there(html):
    expected = ["findings", "regions", "outlook", "projections", "responses", "validation", "data", "settings"]
    assert re.findall(r'<section id="(\w+)"', html) == expected
    assert "changes-over-time" not in html


def test_every_figure_and_table_is_saved_in_both_formats(output, html):
    linked = set(re.findall(r'href="((?:figures|tables)/[^"]+)"', html))
    saved = {path.relative_to(output / "report").as_posix() for path in output.glob("report/*/*")}
    assert linked == saved
    assert {
        "figures/temperature-response.pdf",
        "figures/map-plus-2c.png",
        "figures/marginal-effects.png",
        "tables/scores.tex",
    } <= saved


def test_simulated_data_are_called_simulated_in_each_file_that_may_travel(output, html):
    assert "All data in this report are simulated" in html
    assert all("simulated" in path.read_text(encoding="utf-8").lower() for path in output.glob("report/tables/*"))


def test_names_stay_text_in_the_page_and_its_tables(output, html):
    assert "<b>$" not in html
    assert ODD_GROUP in unescape(html)
    with (output / "report/tables/changes-by-region.csv").open(encoding="utf-8-sig") as file:
        assert f"'{ODD_GROUP}" in {row["name"] for row in csv.DictReader(file)}


def test_in_a_narrow_browser_the_page_fits_runs_nothing_and_fetches_nothing(output, tmp_path):
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")
    shutil.copy(output / "report/index.html", tmp_path)
    (tmp_path / "frame.html").write_text(f'<iframe src="index.html" width="360"></iframe>{MEASURE}')
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync allow-file-access-from-files dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    dom = subprocess.run(
        [*command, (tmp_path / "frame.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    seen = json.loads(unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
    assert seen.pop("title") == f"{ODD_TITLE} (simulated data)"
    assert seen.pop("figures") == len(list(output.glob("report/figures/*.png")))
    assert seen == {"overflow": 0, "scripts": 0, "requests": 0, "lostLinks": 0}


def test_a_study_in_which_weather_does_not_help_says_so(tmp_path):
    study = write_table_study(tmp_path, regions=1, scenarios={}, validation={"folds": 3})
    yields = pd.read_csv(tmp_path / "yields.csv", dtype={"region": str})
    yields.assign(**{"yield": 5 + 0.1 * (yields["year"] % 3)}).to_csv(tmp_path / "yields.csv", index=False)
    html = (run_study(study) / "report/index.html").read_text(encoding="utf-8")
    assert "No weather model predicts better than the baseline" in html
    assert 'id="projections"' not in html
    assert "MAPE (log)" not in html


def test_latex_escapes_every_special_character():
    rows = pd.DataFrame({"name": [r"[a]\input{b} 5% & #_$~^"], "value": [-1.5]})
    latex = as_latex("A & B", TableBlock("t", "", rows, {"name": ("Name", ""), "value": ("°C", ".1f")}).cells())
    assert r"\caption{A \& B}" in latex
    assert r"{[}a{]}\textbackslash{}input\{b\} 5\% \& \#\_\$\textasciitilde{}\textasciicircum{} & $-$1.5 \\" in latex


def test_csv_guards_text_and_leaves_numbers_alone(tmp_path):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"=x": ["@a", "-b", "c", " +d"], "value": [-1.5, 2, 3, 4]}))
    assert (tmp_path / "t.csv").read_text("utf-8-sig").splitlines() == [
        "'=x,value",
        "'@a,-1.5",
        "'-b,2.0",
        "c,3.0",
        "' +d,4.0",
    ]
    write_csv(tmp_path / "t.csv", pd.DataFrame({"name": ["a\r=1+1"], "value": [None]}))
    assert (tmp_path / "t.csv").read_bytes().endswith(b'"a\n=1+1",\n')


def test_a_table_too_large_for_a_page_is_split_and_loses_no_cell():
    rows = [[f"row{at}", *(f"{at}.{column:06}" for column in range(20))] for at in range(100)]
    latex = as_latex("Large", [ShownColumn("abc", at > 0, list(it)) for at, it in enumerate(zip(*rows, strict=True))])
    assert latex.count(r"\begin{table}") > 4
    assert sorted(re.findall(r"\d+\.\d{6}", latex)) == sorted(cell for row in rows for cell in row[1:])


def test_each_climate_model_has_its_change(tmp_path):
    study = write_table_study(tmp_path, regions=1, years=(2001, 2020), validation={"folds": 2})
    months = [(year, month) for year in (*range(2001, 2021), 2050, 2051) for month in range(1, 13)]
    rows = [(name, *it, 15 + warming * (it[0] > 2020)) for name, warming in (("mild", 1), ("hot", 3)) for it in months]
    pd.DataFrame(rows, columns=["member", "year", "month", "temperature"]).assign(precip=3).to_csv(
        tmp_path / "runs.csv", index=False
    )
    changes = "{path: runs.csv, units: {temperature: C, precip: mm/day}}"
    output = run_study(study, assignments=[f"scenarios={{later: {{years: [2050, 2051], changes: {changes}}}}}"])
    members = pd.read_parquet(output / "project/later/m1/members.parquet").set_index("member")["change_pct"]
    latex = (output / "report/tables/climate-models.tex").read_text(encoding="utf-8")
    assert members["hot"] < members["mild"] < 0
    assert all(f"later & {name} & $-${-change:.1f}" in latex for name, change in members.items())
