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

from cropyield_cli.study.document import parse
from cropyield_cli.study.json_schema import json_schema
from tests.simulate.table_study import write_table_study

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def text(path):
    return path.read_text(encoding="utf-8")


def keys(schema):
    return {name: set(section["properties"]) for name, section in ({"Study": schema} | schema["$defs"]).items()}


def code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", text(page), re.S | re.M)


def test_every_study_key_is_in_the_study_file_page_or_one_that_it_links_to():
    page = ROOT / "docs/study-file.md"
    pages = [page, *(page.parent / link for link in re.findall(r"\]\(([\w/-]+\.md)", text(page)))]
    in_code = " ".join(code for it in pages for code in re.findall(r"`([^`]+)`", text(it).replace("```", "`")))
    assert set().union(*keys(json_schema()).values()) - set(re.findall(r"\w+", in_code)) == set()


def test_every_key_in_the_study_file_page_exists():
    tables = re.findall(r"^\| Key \|.*?\n\n", text(ROOT / "docs/study-file.md"), re.S | re.M)
    cells = re.findall(r"^\| (`.*?) \|", "".join(tables), re.M)
    assert len(cells) > 40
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_of_studies_fit_the_schema(page):
    validator = jsonschema.Draft202012Validator(json_schema())
    for language, code in code_blocks(page):
        if language == "yaml" and (example := re.sub(r"^#.*\n", "", code)):
            study = {"years": [1991, 2020]} | parse(example, page.name)
            assert [fault.message for fault in validator.iter_errors(study)] == []


def as_commands(language, code):
    """What a reader does with a block: runs it, or saves it under the name in its first line."""
    if language == "python":
        return f"python - <<'END'\n{code}END\n"
    if name := re.match(r"# (\w+\.yaml)\n", code):
        return f"cat > {name[1]} <<'END'\n{code}END\n"
    return code if language == "sh" else ""


def follow(blocks, folder):
    """Runs the blocks in one shell, and returns what they print."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "".join(as_commands(*block) for block in blocks)
    result = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "warning" not in result.stderr.lower()
    return result.stdout


def words_and_numbers(line):
    return [float(it) if re.fullmatch(r"[-+]?\d+\.\d+", it) else it for it in line.replace("%", " %").split()]


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory):
    """One for all the guides, so that the demo's data are simulated once."""
    return tmp_path_factory.mktemp("guides")


@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda page: page.name)
def test_a_guide_runs_as_written_and_prints_what_it_shows(guide, readers_folder):
    blocks = code_blocks(guide)
    output = follow(blocks, readers_folder)
    printed = [words_and_numbers(line) for line in output.splitlines()]
    shown = [line for language, code in blocks if language == "text" for line in code.splitlines()]
    assert shown
    for line in shown:
        roughly = [it if isinstance(it, str) else pytest.approx(it, rel=0.08) for it in words_and_numbers(line)]
        assert roughly in printed, f"{guide.name} shows `{line}`, and the run printed:\n{output}"
    for path in re.findall(r"`(out/[^`]+)`", text(guide)):
        assert (readers_folder / "demo" / path).exists(), path


def test_the_tutorial_runs_as_written(tmp_path):
    write_table_study(tmp_path / "maize", regions=6, years=(2001, 2020)).unlink()
    reading = [block for block in code_blocks(ROOT / "docs/artifacts.md") if block[0] == "python"]
    printed = follow(code_blocks(ROOT / "docs/tutorial.md") + reading, tmp_path)
    assert "out/study/report/index.html" in printed
    assert "plus-4c" in printed


def test_the_runtime_dependencies_are_what_the_source_imports_and_have_lower_bounds():
    project = tomllib.loads(text(ROOT / "pyproject.toml"))["project"]
    source = "\n".join(text(path) for path in ROOT.glob("cropyield_cli/**/*.py"))
    modules = set(re.findall(r"^\s*(?:import (\w+)[\w., ]*|from (\w+)[\w.]* import .*)$", source, re.M))
    modules = {name for pair in modules for name in pair if name} - sys.stdlib_module_names - {"cropyield_cli"}
    providers, optional = packages_distributions(), {"cdsapi", "dask", "distributed"}
    imported = {providers[module][0].lower().replace("_", "-") for module in modules - optional}
    declared = {re.fullmatch(r"([\w-]+)>=[\d.]+(,<[\d.]+)?", it)[1].lower() for it in project["dependencies"]}
    assert declared == imported
