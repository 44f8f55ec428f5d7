import re
import struct
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import shapely

from cropyield_cli.report.drawing import export
from cropyield_cli.report.drawing.canvas import WIDTH, text_width
from cropyield_cli.report.drawing.charts import chart, rows_height
from cropyield_cli.report.drawing.panels import ChartAxis, ChartPanel
from cropyield_cli.report.drawing.pens import BLUE, ORANGE, Pen
from cropyield_cli.report.figures.maps import LOSSES, NO_DATA, Map, maps
from cropyield_cli.report.sections import climate_models
from cropyield_cli.report.sections.responses import days_by_degree, estimated_part
from cropyield_cli.study.scenarios import Scenario

NO_FONT_HAS = "\U0010fffd\U0010fffc"


def elements(canvas, tag):
    return list(ElementTree.fromstring(canvas.svg()).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def numbers(path):
    return np.array(re.findall(r"-?[\d.]+", path), float).reshape(-1, 2)


def named_lines(names):
    panel = ChartPanel(ChartAxis(), ChartAxis.of(names))
    for at, name in enumerate(names):
        panel.line([0, 1], [at, at], Pen(), name)
    return chart([panel], rows_height(names, 20))


def boxes():
    shapes = [shapely.box(0, south, 10, south + 30).segmentize(0.5) for south in (0, 30)]
    regions = pd.DataFrame({"lon": 5, "lat": [15, 45], "group": "", "geometry": shapely.to_wkb(shapes)})
    return Map.of(regions, regions)


def test_a_point_lies_at_the_ticks_that_name_its_values():
    panel = ChartPanel(ChartAxis(years=True), ChartAxis())
    panel.line([1990, 2000, 2020], [-0.3, 0.1, 0.4], Pen("#123456"))
    canvas = chart([panel], 200)
    (line,) = (it for it in elements(canvas, "path") if it.get("stroke") == "#123456")
    labels = {it.text: it for it in elements(canvas, "text")}
    x, y = numbers(line.get("d"))[1]
    assert x == pytest.approx(float(labels["2000"].get("x")), abs=0.1)
    assert y == pytest.approx(float(labels["0.1"].get("y")), abs=3)
    assert float(labels["0.4"].get("y")) < float(labels["−0.3"].get("y"))


@pytest.mark.parametrize("values", [[], [np.nan], [5.0], [0, 0], [1e-7, 3e-7], [-4e9, 7e9], [1, np.inf]])
def test_any_values_give_a_figure_with_distinct_ticks(values):
    panel = ChartPanel(ChartAxis.of("a"), ChartAxis())
    panel.points(np.zeros(len(values)), values, Pen())
    canvas = chart([panel])
    texts = [it.text for it in elements(canvas, "text") if it.text]
    assert len(set(texts)) == len(texts) >= 3
    assert not re.search("nan|inf", canvas.svg())


def test_every_name_is_whole_and_inside_the_figure():
    names = ["_alt", '<b>$\\frac$ & "#x', "очень-длинное-имя-" * 3, "模型" * 32]
    texts = elements(named_lines(names), "text")
    assert all("".join(it.text or "" for it in texts).count(name) == 2 for name in names)
    for text in texts:
        width = text_width(text.text or "")
        left = float(text.get("x")) - width * {"start": 0, "middle": 0.5, "end": 1}[text.get("text-anchor")]
        assert 0 <= left <= WIDTH - width


def test_only_a_word_that_no_font_has_gets_a_number_in_the_files(tmp_path, capfd):
    def saved(stand_ins):
        export.save(canvas, stand_ins, tmp_path / "png", tmp_path / "pdf")
        return {it.name: it.read_bytes() for it in tmp_path.iterdir()}

    canvas = named_lines(["Модель", "Ελλάδα", "Đắk-Lắk", NO_FONT_HAS])
    stand_ins = export.stand_ins(canvas)
    files = saved(stand_ins)
    assert stand_ins == {NO_FONT_HAS: "[1]"}
    assert NO_FONT_HAS in canvas.svg()
    assert files != saved({})
    assert files == saved(stand_ins)
    assert struct.unpack(">I", files["png"][16:20]) == (1440,)
    assert b"/FontFile" in files["pdf"]
    assert capfd.readouterr() == ("", "")


def test_maps_keep_areas_in_proportion_with_north_up():
    tropical, temperate = (shapely.Polygon(numbers(path).cumsum(axis=0)) for path in boxes().shapes)
    assert temperate.area / tropical.area == pytest.approx(3**0.5 - 1, rel=0.015)
    assert temperate.centroid.y < tropical.centroid.y


def test_a_loss_is_red_and_a_region_without_a_value_is_grey():
    layout = boxes()
    fills = {it.get("d"): it.get("fill") for it in elements(maps(layout, {"": pd.Series({0: -7.0})}, ""), "path")}
    assert fills[layout.shapes[0]] in LOSSES
    assert fills[layout.shapes[1]] == NO_DATA


def test_each_climate_models_bias_is_drawn_once():
    biases = pd.DataFrame([("observed", "tmax", "degC", 25.0, 22.0, 26.0), ("observed", "precip", "mm", 500, 600, 550)])
    biases.columns = ["member", "variable", "unit", "observed", "raw", "adjusted"]
    scenarios = {name: Scenario(weather="runs", years=(2050, 2060)) for name in ("near", "far")}
    study = SimpleNamespace(scenarios=scenarios)
    results = SimpleNamespace(scenario_tables=dict.fromkeys(scenarios, ""), study=study, table=lambda _: biases)
    *_, figure, table = climate_models.biases(results)
    ticks = {it.words: it.x for it in figure.drawing.texts}
    points = [it for it in elements(figure.drawing, "path") if it.get("stroke") in (ORANGE, BLUE)]
    heat, rain = np.reshape([float(it.get("d")[1:].split()[0]) for it in points[2:]], (2, 2))
    assert heat == pytest.approx(ticks["−2"] + (ticks["2"] - ticks["−2"]) * np.array([-1, 3]) / 4, abs=0.1)
    assert rain == pytest.approx([ticks["20"], ticks["10"]], abs=0.1)
    assert [it.words for it in figure.drawing.texts].count("runs") == 1
    assert len(table.rows) == 4


def test_the_histogram_holds_all_the_time():
    histogram = pd.DataFrame({"bin": [-np.inf, -5, -4, -3, -2], "hours": [240, 24, 48, 0.1, 0.02]})
    assert days_by_degree(histogram).to_dict() == pytest.approx({-6: 10, -5: 1, -4: 2.005})


@pytest.mark.parametrize(
    ("effect", "drawn"),
    [
        (lambda t: np.maximum(t - 10, 0), range(10, 19)),
        (lambda t: np.maximum(t - 10, 0) - np.maximum(3 - t, 0), [1, 2, 3, *range(10, 19)]),
        (lambda t: t // 3 - 3, range(1, 19)),
    ],
    ids=["degree days", "and frost", "bins"],
)
def test_a_curve_is_drawn_only_where_it_was_estimated_and_observed(effect, drawn):
    temperature = np.arange(21)
    values = effect(temperature)
    curve = pd.DataFrame({"temperature": temperature, "effect": values, "lower": values, "upper": values})
    assert estimated_part(curve, 1, 18)["temperature"].dropna().tolist() == list(drawn)
