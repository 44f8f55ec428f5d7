import pytest

from cropyield_cli.datasets import units
from cropyield_cli.errors import UserError


@pytest.mark.parametrize(
    ("variable", "unit", "given", "ours"),
    [
        ("tmin", "degrees C", 20, 20),
        ("tmin", "°F", 68, 20),
        ("tmax", "degK", 293.15, 20),
        ("tmax", "degree_Celsius", 20, 20),
        ("precip", "kg m**-2 s**-1", 1 / 86400, 1),
        ("precip", "mm/s", 1 / 86400, 1),
        ("precip", "Inches", 1, 25.4),
        ("precip", "mm/day", 3, 3),
        ("wind", "knots", 3600, 1852),
        ("wind", "m s-1", 2, 2),
        ("yield", "hg/ha", 5018, 0.5018),
        ("yield", "Mt/Ha", 2, 2),
        ("area", "acres", 640, 258.9988110336),
    ],
)
def test_conversions(variable, unit, given, ours):
    assert units.conversion(variable, unit, "here").apply(given) == pytest.approx(ours)


@pytest.mark.parametrize(
    ("variable", "unit"), [("tmin", None), ("tmin", "degrees"), ("precip", "m/s"), ("precip", "1 mm"), ("precip", "C")]
)
def test_a_unit_is_never_guessed(variable, unit):
    with pytest.raises(UserError, match="State it"):
        units.conversion(variable, unit, "here")


def test_a_heading_gives_the_unit_unless_the_study_does():
    assert units.declared({}, "tmin", "tmin (degrees C)") == "C"
    assert units.declared({}, "yield", "yield_bu_acre") == "bu/acre"
    assert units.declared({}, "tmin", "min_temperature") is None
    assert units.declared({"temperature": "F"}, "tmin", "tmin_c") == "F"
