import gzip
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cropyield_cli.datasets.tables import open_table
from cropyield_cli.datasets.tables.days import TRACE
from cropyield_cli.errors import UserError
from cropyield_cli.findings import Findings
from cropyield_cli.study.tables import TableFormat

CLEAN = "place,date,rain\nDoña Ana,2001-02-13,1234.5\nWa,2001-03-01,\nWa,2001-03-02,0.25\n"
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "continental": "place;date;rain\nDoña Ana;13.02.2001;1.234,5\nWa;01.03.2001;-\nWa;02.03.2001;0,25\n".encode(),
    "american": 'Place, Date, RAIN\n Doña  Ana,2/13/2001,"1,234.5"\nWa,3/1/2001,N/A\nWa,3/2/2001,.25\n'.encode(),
    "titles": ("Rain, by place\n\nSource: simulated,,\n" + CLEAN + "\nA footnote\n").encode(),
    "titles after a mark": ("Rain\r\n\r\n" + CLEAN.replace("\n", "\r\n")).encode("utf-8-sig"),
    "empty rows": CLEAN.replace("\nWa", "\n\n  \nWa").encode(),
    "spare separators": CLEAN.replace("\n", ",\n").replace("rain,", "rain").encode(),
}


def assert_clean(path):
    cells = open_table(path, ["place", "date"]).read(["place", "date", "rain"])
    place, day, rain = cells.arrow.column_names
    assert list(cells.text(place)) == ["Doña Ana", "Wa", "Wa"]
    assert cells.dates(day).tolist() == [date(2001, 2, 13), date(2001, 3, 1), date(2001, 3, 2)]
    np.testing.assert_array_equal(cells.numbers(rain), [1234.5, np.nan, 0.25])


@pytest.mark.parametrize("way", SAVED)
def test_text_reads_alike_however_it_was_saved(tmp_path, way):
    (tmp_path / "rain.csv").write_bytes(SAVED[way])
    assert_clean(tmp_path / "rain.csv")


def test_a_lone_minus_sign_is_still_utf_8(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,−0.8\n", encoding="utf-8")
    assert open_table(tmp_path / "a.csv").read(["b"]).numbers("b") == -0.8


def test_a_workbook_with_true_numbers_beside_continental_text(tmp_path):
    pd.DataFrame({"rate": ["1,5", 1.234], "area": ["46.442", 7]}).to_excel(tmp_path / "a.xlsx")
    cells = open_table(tmp_path / "a.xlsx").read(["rate", "area"])
    assert (cells.numbers("rate").tolist(), cells.numbers("area").tolist()) == ([1.5, 1.234], [46442, 7])


def test_latin_1_that_shows_only_far_down(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"name\tx\n" + b"Story\t1\n" * 150_000 + "Doña Ana\t2\n".encode("latin-1"))
    assert open_table(tmp_path / "a.txt").read(["name"]).text("name")[-1] == "Doña Ana"


def test_a_files_conventions_can_be_stated(tmp_path):
    (tmp_path / "a.csv").write_text("край,tmin,rain\nЧиж,-1,-1\nЧиж,-88.80,н/д\n", encoding="cp1251")
    stated = TableFormat(encoding="windows-1251", missing=[-88.8, "н/д"], trace=-1)
    cells = open_table(tmp_path / "a.csv", stated=stated).read(["край", "tmin", "rain"])
    assert list(cells.text("край")) == ["Чиж", "Чиж"]
    np.testing.assert_array_equal([cells.numbers("tmin"), cells.numbers("rain", TRACE)], [[-1, np.nan], [0, np.nan]])


def test_an_archive_goes_on_over_members_that_differ_by_a_column(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("1.csv", "place,date,rain\nWa,2001-03-01,1\n")
        archive.writestr("2.csv", "Date;Place;Rain;Note\n2001-03-02;Wa;2,5;x\n")
        archive.writestr("3.csv", "place,date\nWa,2001-03-03\n")
        archive.writestr("legend.csv", "code,meaning\nx,estimated\n")
    findings = Findings()
    table = open_table(tmp_path / "a.zip", ["place", "date", "rain"], findings=findings)
    np.testing.assert_array_equal(table.read(["rain"]).numbers("rain"), [1, 2.5, np.nan])
    assert findings.table().query("warning")["item"].tolist() == ["a.zip: legend.csv", "a.zip: 3.csv, 'rain'"]


def test_parquet_decimals_and_a_choice_of_no_rows(tmp_path):
    pd.DataFrame({"x": [Decimal("1.234")]}).to_parquet(tmp_path / "a.parquet")
    cells = open_table(tmp_path / "a.parquet").read(["x"])
    assert (cells.numbers("x").tolist(), len(cells.where(np.array([False])).text("x"))) == ([1.234], 0)


def test_packed_and_typed_files_read_alike(tmp_path):
    (tmp_path / "rain.CSV.GZ").write_bytes(gzip.compress(CLEAN.encode()))
    with zipfile.ZipFile(tmp_path / "rain.zip", "w") as archive:
        archive.writestr("legend.csv", "a,b\n")
        archive.writestr("rain.csv", CLEAN)
    typed = pd.read_csv(tmp_path / "rain.CSV.GZ", parse_dates=["date"], compression="gzip")
    typed.assign(date=typed["date"].dt.tz_localize("Asia/Tokyo")).to_parquet(tmp_path / "rain.parquet")
    for name in ("rain.CSV.GZ", "rain.zip", "rain.parquet"):
        assert_clean(tmp_path / name)


def test_a_workbook_goes_on_over_sheets_with_the_same_header(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the data"])
    for row in (["Rain"], [], ["place", "date", "rain"], ["Doña Ana", datetime(2001, 2, 13), 1234.5]):
        (book["February"] if "February" in book else book.create_sheet("February")).append(row)
    march = book.create_sheet("March")
    for row in (["Rain", "Place", "Date"], [None, "Wa", datetime(2001, 3, 1)], ["0.25", None, "2001-03-02"]):
        march.append(row)
    march.merge_cells("B2:B3")
    book.save(tmp_path / "rain.xlsx")
    assert_clean(tmp_path / "rain.xlsx")
    assert list(open_table(tmp_path / "rain.xlsx").read(["sheet"]).text("sheet")) == ["February", "March", "March"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"place,date,rain\n", "no rows"),
        ("a.csv", b"place,date\nWa,2001-03-01\n", "no column 'rain'"),
        ("a.csv", b"place,rain,rain\nWa,1,2\n", "2 columns named 'rain'"),
        ("a.csv", b"place,date,rain\nWa,2001-03-01,1\nWa,2001-03-02,1,5\n", "4 cells where the header has 3"),
        ("a.csv", b"place,date,rain\nWa,2001-03-01,1\nWa,2001-0", "2 cells where the header has 3"),
        ("a.csv", b'place,rain,note\nWa,1,"open\nWa,2,x\nWa,3,x\n', "quote"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cannot be read"),
        ("a.parquet", b"PAR1", "cannot be read"),
        ("a.xlsx", b"place,rain", "not a whole workbook"),
        ("a.csv", bytes(range(256)), "not a table"),
    ],
)
def test_a_damaged_file_is_refused_by_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        open_table(tmp_path / name, ["place"]).read(["place", "rain"])


def test_what_early_rows_settle_holds_for_later_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr("cropyield_cli.datasets.tables.table.CHUNK_ROWS", 1)
    (tmp_path / "a.csv").write_text("date,x\n13/01/2001,1\n" + "01/02/2001,1\n" * 200_000)
    chunks = [cells.dates("date") for cells in open_table(tmp_path / "a.csv").chunks(["date"])]
    assert len(chunks) > 1
    assert chunks[-1][-1] == np.datetime64("2001-02-01")
