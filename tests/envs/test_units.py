import pytest
from scipy import constants

from srfgp.support.tables import open_table
from srfgp.support.units import si_factor


@pytest.mark.parametrize(
    ("text", "si", "size"),
    [
        ("", "m", 1),
        ("Feet", "m", constants.foot),
        ("[in]", "m", constants.inch),
        ("yd", "m", constants.yard),
        ("mi", "m", constants.mile),
        ("µs", "s", constants.micro),
        ("°", "rad", constants.degree),
        ("km / h", "m/s", constants.kmh),
        ("mph", "m/s", constants.mph),
        ("knots", "m/s", constants.knot),
        ("G", "m/s²", constants.g),
    ],
)
def test_sizes_agree_with_scipy(text, si, size):
    assert si_factor(text, si) == pytest.approx(size, rel=1e-12)


@pytest.mark.parametrize("text", ["px", "deg"])
def test_a_unit_of_another_kind_is_refused(text):
    with pytest.raises(ValueError, match=f"'{text}' is not one of m, km"):
        si_factor(text, "m")


@pytest.mark.parametrize(
    ("top", "units"),
    [
        ("x,y", ["", ""]),
        ("x [ft],Y (px)", ["ft", "px"]),
        ("x_ft,y / mm", ["ft", "mm"]),
        ("x in m,y[0]", ["m", ""]),
        ("x,y\nft,[yd]", ["ft", "yd"]),
        ("# x,y\n# ft,ft", ["ft", "ft"]),
        ("x,y\ngps,gps\n\nft,-", ["ft", ""]),
        ("x,y\neast,north", ["", ""]),
    ],
)
def test_units_come_from_the_header_or_a_row_under_it(tmp_path, top, units):
    (tmp_path / "t.csv").write_text(f"{top}\n1,2\n")
    with open_table(tmp_path / "t.csv", ["x", "y"]) as table:
        assert (table.units, table.column("x"), table.column("y")) == (units, 0, 1)
