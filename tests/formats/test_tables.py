import csv
import gzip
import zipfile

import polars as pl
import pytest
import xlsxwriter

from catsdk import DataError, LimitError, limits, read_table, write_table

CLEAN = "item_id,b,note\n007,-0.5,one\nq2,1.25,\n"
ROWS = [("007", "-0.5", "one"), ("q2", "1.25", None)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "item_id;b;note\n007;-0,5;one\nq2;1,25;\n",
        "sep=;\nitem_id;b;note\n007;-0,5;one\nq2;1,25\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("item_id", " Item ID "),
        CLEAN.replace("1.25,", "1.25,NA"),
        CLEAN.replace("q2", "item_id,b,note\nq2"),
        "item_id,b,note\n007,-0.5,one,\nq2,1.25,,\n",
        '"item_id","b","note"\n"007",-0.5,"one"\n"q2",1.25,NA',
        "Spring bank, second draft, 2026\n\n" + CLEAN,
        "Spring bank,,\n,,\n" + CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
    ],
)
def test_every_way_of_saving_gives_the_clean_table(saved, content):
    table = read_table(saved(content))
    assert table.columns == ["item_id", "b", "note"]
    assert table.rows() == ROWS


def test_a_title_is_skipped_above_headers_that_we_do_not_know(saved):
    table = read_table(saved("Groups\n\nname;size;share\nx;1;0,5\ny;2;0,25\n"))
    assert table.to_dicts()[1] == {"name": "y", "size": "2", "share": "0.25"}


def test_text_that_only_looks_special_is_kept(saved):
    table = read_table(saved('item_id,stem\nNA,A 5" nail\nq2,"two\r\nlines"\nq3,\'Tis\n'))
    assert table.rows() == [("NA", 'A 5" nail'), ("q2", "two\nlines"), ("q3", "'Tis")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("item_id,b\nq1,1,5\n", "row 2 has 3 cells"),
        ("item_id,a,b,c\nq1,1,0,\nq2,1,5,0,\nq3,1,0,\n", "row 3 has 5 cells"),
        ('item_id,stem\nq1,"open\nq2,x\n', "row 2 opens a quote"),
        ("item_id,b,b\nq1,1,2\n", "more than once: b"),
        ("item_id,,b\nq1,7,2\n", "column 2 has no header"),
        ("item_id\ncafé\n".encode("cp1252"), "give the option encoding"),
        (b"PK\x03\x04junk", "damaged"),
        (b"PAR1junkPAR1", "not a Parquet"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(saved, content, cause):
    with pytest.raises(DataError, match=cause):
        read_table(saved(content))


def test_encodings_and_gzip(saved):
    assert read_table(saved("item_id\ncafé\n".encode("cp1252")), encoding="cp1252").item() == "café"
    packed = gzip.compress(CLEAN.encode())
    assert read_table(saved(packed, "t.csv.gz")).rows() == ROWS
    with pytest.raises(DataError, match="damaged"):
        read_table(saved(packed[:-12], "t.csv.gz"))


FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "'=already", "-1.5", "plain"]


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "xlsx", "parquet"])
def test_formulas_come_back_unchanged(tmp_path, ending):
    frame = pl.DataFrame({"=head": FORMULAS, "n": list("abcdefg")})
    write_table(frame, path := tmp_path / f"t.{ending}")
    assert read_table(path).equals(frame)


def test_no_spreadsheet_sees_a_formula(tmp_path):
    frame = pl.DataFrame({"=head": FORMULAS})
    write_table(frame, tmp_path / "t.csv")
    cells = [row[0] for row in csv.reader((tmp_path / "t.csv").read_text().splitlines())]
    assert [cell for cell in cells if cell[0] in "=+-@"] == ["-1.5"]
    write_table(frame, tmp_path / "t.xlsx")
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for place, value in cells.items():
                sheet.write(place, *value if isinstance(value, tuple) else [value])
    return path


def test_a_workbook_keeps_digits_text_and_errors(tmp_path):
    items = {"B2": "Title", "B4": "item_id", "C4": "b", "B5": "007", "C5": 0.123456789012345}
    items |= {"B6": 8, "C6": ("=1/0", None, "#DIV/0!")}
    table = read_table(workbook(tmp_path / "t.xlsx", Notes={"A1": "Read me"}, Items=items))
    assert table.rows() == [("007", "0.123456789012345"), ("8", "#DIV/0!")]


def test_two_likely_sheets_need_the_option(tmp_path):
    path = workbook(tmp_path / "t.xlsx", **{n: {"A1": "item_id", "A2": n} for n in ("One", "Two")})
    with pytest.raises(DataError, match="One, Two"):
        read_table(path)
    assert read_table(path, sheet="Two").item() == "Two"


def test_oversized_workbooks_are_refused(tmp_path, monkeypatch):
    with pytest.raises(LimitError, match="cells in a sheet"):
        read_table(workbook(tmp_path / "t.xlsx", Items={"A1": "item_id", "XFD1048576": "stray"}))
    monkeypatch.setattr(limits, "PACKAGE_BYTES", limits.Limit(100, "bytes"))
    with pytest.raises(LimitError, match="100 bytes"):
        read_table(workbook(tmp_path / "t.xlsx", Items={"A1": "item_id"}))


def test_a_failed_write_leaves_the_old_file_and_no_other(saved):
    path = saved("old", "t.xlsx")
    with pytest.raises(DataError, match="32,767 characters"):
        write_table(pl.DataFrame({"stem": ["x" * 40_000]}), path)
    assert path.read_text() == "old"
    assert [each.name for each in path.parent.iterdir()] == ["t.xlsx"]


def test_damaged_workbooks_are_refused(tmp_path, saved):
    path = workbook(tmp_path / "t.xlsx", Items={"A1": "item_id", "A2": "q"})
    whole = path.read_bytes()
    with pytest.raises(DataError, match="damaged"):
        read_table(saved(whole[:100] + whole[108:], "short.xlsx"))
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "far.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'r="A2"', b'r="kindA2"'))
    with pytest.raises(DataError, match="no valid address"):
        read_table(tmp_path / "far.xlsx")
