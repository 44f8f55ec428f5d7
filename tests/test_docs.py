"""The manual against the product."""

import json
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import jsonschema
import pytest

from cropyield_cli.simulate.table_study import write_table_study
from cropyield_cli.study.document import parse
from cropyield_cli.study.json_schema import json_schema

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def text(path):
    return path.read_text(encoding="utf-8")


def keys(schema):
    return {name: set(section["properties"]) for name, section in ({"Study": schema} | schema["$defs"]).items()}


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.S | re.M)


def test_every_study_key_is_in_the_study_file_page_or_one_that_it_links_to():
    page = ROOT / "docs/study-file.md"
    pages = [page, *(page.parent / link for link in re.findall(r"\]\(([\w/-]+\.md)", text(page)))]
    in_code = " ".join(code for it in pages for code in re.findall(r"`([^`]+)`", text(it).replace("```", "`")))
    assert set().union(*keys(json_schema()).values()) - set(re.findall(r"\w+", in_code)) == set()


def test_every_key_in_the_study_file_page_exists():
    cells = re.findall(r"^\| (`.*?) \|", text(ROOT / "docs/study-file.md"), re.M)
    assert {key for cell in cells for key in re.findall(r"`(\w+)`", cell)} <= set().union(*keys(json_schema()).values())


def test_the_saved_schema_has_todays_keys():
    assert keys(json.loads(text(ROOT / "docs/study.schema.json"))) == keys(json_schema()), "run `cropyield schema`"


def test_the_schema_admits_every_template_and_refuses_a_wrong_key():
    validator = jsonschema.Draft202012Validator(json.loads(text(ROOT / "docs/study.schema.json")))
    for template in ROOT.glob("configs/*.yaml"):
        study = parse(text(template), template.name)
        validator.validate(study)
        assert not validator.is_valid(study | {"models": {"m": {"family": "ols", "trned": "none"}}})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings], anchor


def test_the_tutorial_runs_as_written(tmp_path):
    tutorial, folder = ROOT / "docs/tutorial.md", tmp_path / "maize"
    write_table_study(tmp_path / "source", regions=6, years=(2001, 2020))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def shell(script, where):
        result = subprocess.run(["bash", "-ec", script], cwd=where, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    first, *later = code_blocks(tutorial, "sh")
    shell(first, tmp_path)
    for name in ("regions.geojson", "yields.csv", "weather.parquet"):
        (tmp_path / "source" / name).rename(folder / name)
    (folder / "study.yaml").write_text(code_blocks(tutorial, "yaml")[0], encoding="utf-8")
    printed = "".join(shell(script, folder) for script in later)
    assert "out/study/report/index.html" in printed
    assert "plus-4c" in printed
    for script in code_blocks(ROOT / "docs/artifacts.md", "python"):
        subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)


def test_the_runtime_dependencies_are_what_the_source_imports_and_have_lower_bounds():
    project = tomllib.loads(text(ROOT / "pyproject.toml"))["project"]
    source = "\n".join(text(path) for path in ROOT.glob("cropyield_cli/**/*.py"))
    modules = set(re.findall(r"^\s*(?:import (\w+)[\w., ]*|from (\w+)[\w.]* import .*)$", source, re.M))
    modules = {name for pair in modules for name in pair if name} - sys.stdlib_module_names - {"cropyield_cli"}
    providers = packages_distributions()
    imported = {providers[module][0].lower().replace("_", "-") for module in modules} - {"dask", "distributed"}
    declared = {re.fullmatch(r"([\w-]+)>=[\d.]+(,<[\d.]+)?", it)[1].lower() for it in project["dependencies"]}
    assert declared == imported
