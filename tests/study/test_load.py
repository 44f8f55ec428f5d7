import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from cropyield_cli.errors import UserError
from cropyield_cli.study.document import override, parse
from cropyield_cli.study.files import find_files, fingerprints
from cropyield_cli.study.load import load_study

STUDY = """
years: [1990, 2010]
regions: {path: regions.csv, id: code, keep: {state: [01, 010, NO, 17]}}
yields: {path: yields.csv}
weather:
  observed: {dataset: table, path: weather.csv}
exposure: {season: {start: 04-01, end: 10-31}}
models:
  m1: {family: ols, terms: &monthly {by: month}}
  m2: {family: ols, terms: *monthly}
scenarios:
  plus-1.5c: {warming: 1.5}
"""


@pytest.fixture
def load(tmp_path):
    def load(*assignments, text=STUDY):
        path = tmp_path / "study.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_study(path, assignments)

    return load


def test_codes_stay_as_they_were_typed(load):
    assert load().regions.keep == {"state": ("01", "010", "NO", "17")}


def test_a_file_saved_on_windows_is_the_same_study(load):
    for encoding in ("utf-8-sig", "utf-16"):
        assert load(text=STUDY.replace("\n", "\r\n").encode(encoding)) == load()


def test_set_applies_after_aliases_are_expanded(load):
    study = load("models.m1.terms.by=season", "scenarios.plus-1.5c.warming=2", "seed=7")
    assert (study.models["m1"].terms.by, study.models["m2"].terms.by) == ("season", "month")
    assert (study.scenarios["plus-1.5c"].warming, study.seed) == (2, 7)


def test_set_to_null_removes_a_key(load):
    assert list(load("models.m2=null").models) == ["no-weather", "m1"]


def test_a_baseline_like_the_first_model_is_added_unless_there_is_one(load):
    assert load("models.m1.response=level").models["no-weather"].response == "level"
    assert list(load("models.m2={family: trend}").models) == ["m1", "m2"]


def test_a_study_without_models_gets_the_default_one(load):
    assert {name: it.family for name, it in load("models=null").models.items()} == {
        "no-weather": "default",
        "default": "default",
    }


def test_saved_settings_load_as_the_same_study(load):
    study = load("validation={rolling: {from: 2000}}")
    assert (
        load(text=yaml.safe_dump(study.model_dump(mode="json", by_alias=True, exclude_unset=True), sort_keys=False))
        == study
    )


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("yeras=[1, 2]", "unknown key 'yeras'. Did you mean 'years'?"),
        ("models.m1.trned=linear", "models.m1: unknown key 'trned'. Did you mean 'trend'?"),
        ("regions.columns.latt=y", "regions.columns: unknown key 'latt'. Did you mean 'lat'?"),
        ("weather.observed={dataset: cf, path: a, units: {precp: mm}}", "weather.observed.units: unknown key 'precp'"),
        ("weather.observed={dataset: table, path: a, units: {vpd: kPa}}", "'vpd' is read only if you name its column"),
        ("weather.observed={dataset: ghcn, path: a, accept: tmn}", "accept: unknown key 'tmn'. Did you mean 'tmin'?"),
        ("outlook.area={path: a.csv, units: {aera: ha}}", "outlook.area.units: unknown key 'aera'"),
        ("scenarios.c={changes: {path: a, columns: {gcm: b}}, years: [2050, 2060]}", "changes.columns: unknown key"),
        ("models.m1.family=olss", "models.m1.family: 'olss' is unknown. Did you mean 'ols'?"),
        ("models.m1.trend=cubic", "models.m1.trend: 'cubic' is invalid"),
        ("models.m1.weather=observd", "Did you mean 'observed'?"),
        ("models.m1.draws=1000000", "20000"),
        ("years=[2010, 1990]", "runs backwards"),
        ("years=1990", "should be a list"),
        ("regions={id: code}", "regions: the key 'path' is missing"),
        ("validation={folds: 5, hottest: 3}", "only one of"),
        ("validation.benchmark=m3", "validation.benchmark: 'm3' is not one of the study's"),
        ("scenarios.odd={}", "exactly one of"),
        ("scenarios.odd={warming: .nan}", "scenarios.odd.warming"),
        ("models={../up: {family: ols}}", "becomes a file name"),
        ("models.M1={family: ols}", "differ only in letter case"),
        ("version=2", "version"),
        ("seed", "KEY=VALUE"),
        ("years.first=1990", "holds a value"),
    ],
)
def test_a_wrong_setting_is_named_with_its_remedy(load, assignment, message):
    with pytest.raises(UserError) as refusal:
        load(assignment)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STUDY + "years: [1, 2]", "line 13: 'years' is given twice"),
        ("years: [1990,\n\tseed: 1", "line 2"),
        ("", "is not a study"),
        (b"years: \xff", "UTF-8"),
        ("#" * 1_000_001, "larger than"),
        ("a: " + "[" * 5000, "nested more than"),
        ("a: &a [*a]", "contains itself"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "more than 100,000",
        ),
        ("a: !!python/name:os.getcwd", "could not determine a constructor"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_no_study_is_refused_by_cause(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text=text)


KEYS = st.text("abcxyz_-", min_size=1, max_size=6).filter(lambda key: key[0] != "-")
DATA = st.recursive(
    st.booleans() | st.integers(-(10**9), 10**9) | st.floats(-1e9, 1e9) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(keys=st.lists(KEYS, min_size=1, max_size=4), value=DATA)
def test_set_puts_any_value_at_any_key(keys, value):
    document = {}
    override(document, f"{'.'.join(keys)}={yaml.safe_dump(value, default_flow_style=True)}")
    for key in keys:
        document = document[key]
    assert document == value


@given(st.text("ab:-[]{},&*!<|>?'\" \n#019.", max_size=40))
def test_any_text_is_plain_data_or_a_message_that_names_the_file(text):
    try:
        assert isinstance(parse(text, "study.yaml"), dict | list | str | int | float | None)
    except UserError as error:
        assert str(error).startswith("study.yaml")


def test_paths_may_be_files_folders_globs_or_names_with_brackets(tmp_path):
    folder = tmp_path / "my [data]"
    names = ["w/a.csv", "w/b.csv", "w/deep/c.csv", "w/.hidden", "odd[1].csv"]
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    assert find_files(folder, ["w"]) == [folder / name for name in names[:3]]
    assert find_files(folder, ["w/[ab].csv", "w/a.csv", "odd[1].csv"]) == [folder / names[at] for at in (0, 1, 4)]
    with pytest.raises(UserError, match=r"No file matches 'w/\*\.nc'"):
        find_files(folder, ["w/*.nc"])


def test_a_shapefile_changes_with_its_attribute_table(tmp_path):
    for suffix in ("shp", "dbf"):
        (tmp_path / f"map.{suffix}").touch()
    before = fingerprints(tmp_path, ["map.shp"])
    (tmp_path / "map.dbf").write_text("edited")
    assert fingerprints(tmp_path, ["map.shp"]) != before


@pytest.mark.parametrize("value", ["!!timestamp 1", '!!int ""', r'"\U99999999"', r'"\ud800"', r'"a\0b"'])
def test_a_tag_or_escape_that_makes_no_value_is_refused(value):
    with pytest.raises(UserError, match=r"study\.yaml holds"):
        parse(f"title: {value}", "study.yaml")


@pytest.mark.parametrize(("text", "cause"), [("a:\n\tb: 1", "tabs"), ("a:\xa01\nb: 2", "no-break spaces")])
def test_a_character_that_passes_for_a_space_is_named(text, cause):
    with pytest.raises(UserError, match=f"line 2.*Replace the {cause}"):
        parse(text.encode(), "study.yaml")
