import datetime as dt
import gzip
import hashlib
import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cutline.errors import InputError
from cutline.io import limits
from cutline.io.readers.source import hash_table_file

CSV_BODY = "".join(f"0.{row}5,{row % 2},a\n" for row in range(10))
CLEAN_CSV = "p,y,note\n" + CSV_BODY


def build_workbook(merge=None, **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(file)
    return file.getvalue()


def make_sheet_rows(count=10):
    return [["p", "y", "x"], *([row / 20, row % 2, "a"] for row in range(count))]


@pytest.mark.parametrize(
    "text",
    [
        "sep=,\n" + CLEAN_CSV,
        "Target:,y\nModel:,v2\n\n" + CLEAN_CSV,
        '"A title\nof two lines"\n' + CLEAN_CSV,
        "P , Y,NOTE\n" + CSV_BODY,
        "p,y,note\n" + CSV_BODY.replace("\n", ",\n"),
        "p,y,note,\n" + CSV_BODY,
        CLEAN_CSV.replace(",a\n", "\n", 3),
        CLEAN_CSV.replace(",", ", ").replace(" a", ' "a, b"'),
        CLEAN_CSV.replace(",a", ',5" disk'),
        CLEAN_CSV.replace(",a", ',"12, High St\nLima, Peru"', 1),
        CLEAN_CSV + ",,\n,,\n\n",
        CLEAN_CSV + "Total,5,\n",
        CLEAN_CSV + "\nSource: the CRM\n",
        CLEAN_CSV + "\x1a",
    ],
)
def test_preamble_padding_and_footer_ignored(load_table, text):
    dataset = load_table(text, score="p")
    assert next(iter(dataset.scores.values())).tolist() == [float(f"0.{row}5") for row in range(10)]
    assert dataset.labels.tolist() == [False, True] * 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("p,y\n", "no rows of data"),
        ("p,y", "no rows of data"),
        ("p,y,P\n" + CSV_BODY, 'two columns named "P"'),
        ("p,y\n" + CSV_BODY, "line 2 has more fields"),
        (CLEAN_CSV + "0,5,1,a\n", "line 12 has more fields"),
        ("Title\n\n" + CLEAN_CSV + '\n0.1,1,"a\nb"\n0,5,1,a\n', "line 17 has more fields"),
        (CLEAN_CSV.replace("0.25", '"0.25'), "line 4 opens a quotation mark"),
        (CLEAN_CSV.replace(",a", ',"a', 1), "line 2 opens a quotation mark"),
        ("p,why\n0.1,1\n", 'no column "y"'),
        (CLEAN_CSV.encode("utf-16-le"), r"data\.encoding"),
        ("<!DOCTYPE html><p>Sign in", "web page"),
        (gzip.compress(CLEAN_CSV.encode(), mtime=0)[:-12], "damaged or incomplete gzip"),
        (b"PAR1 and no more", "damaged or incomplete Parquet"),
        (b"PK\x03\x04 and no more", "not a workbook"),
    ],
)
def test_malformed_file_error_names_cause(load_table, content, message):
    with pytest.raises(InputError, match=message):
        load_table(content, score="p")


def test_short_rows_and_footer_reported(load_table, get_checks):
    dataset = load_table(CLEAN_CSV.replace(",a\n", "\n", 3) + "TOTAL,5,\n", score="p")
    assert get_checks(dataset)["short_rows"].facts == {"count": 3}
    assert (dataset.total_row_count, dataset.excluded_counts) == (11, {"footer": 1})


def test_total_category_not_detected_as_footer(load_table):
    rows = "".join(f"Total,0.{row},{row % 2}\n" for row in range(10))
    assert load_table("plan,p,y\n" + rows, score="p").row_count == 10


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["Müller", "€5", "¿qué?", "ÁÉÍ"])
def test_single_non_ascii_cell_decoded(load_table, word, encoding):
    content = CLEAN_CSV.replace(",a", f",x{word}", 1).encode(encoding)
    assert load_table(content, score="p", segments="note").segments["note"][0] == f"x{word}"


def test_encoding_setting_applied(load_table):
    content = CLEAN_CSV.replace(",a", ",Москва").encode("cp1251")
    dataset = load_table(content, score="p", encoding="cp1251", segments="note")
    assert list(dataset.segments["note"].categories) == ["Москва"]
    with pytest.raises(InputError, match="not an encoding"):
        load_table(content, score="p", encoding="russian")


def test_sheet_with_label_column_selected(load_table):
    notes = [["column", "meaning"], ["y", "bought"], ["p", "score"]]
    assert (
        load_table(build_workbook(Notes=notes, Data=make_sheet_rows()), score="p").row_count == 10
    )


def test_multiple_matching_sheets_require_sheet_setting(load_table):
    content = build_workbook(May=make_sheet_rows(10), June=make_sheet_rows(12))
    with pytest.raises(InputError, match=r'"May", "June".*data\.sheet'):
        load_table(content, score="p")
    assert (
        load_table(content, score="p", sheet="june").locate_row(0)
        == 'sales.csv, sheet "June", row 2'
    )


def test_merged_cell_filled_down(load_table):
    dataset = load_table(build_workbook("C2:C5", Data=make_sheet_rows()), score="p", segments="x")
    assert list(dataset.segments["x"]) == ["a"] * 10


def test_numeric_cells_excluded_from_decimal_mark_detection(load_table):
    rows = make_sheet_rows()
    for row, cell in zip(rows[1:], [1.234, "2,5", "1,234", 7, None] * 2, strict=True):
        row[2] = cell
    values = load_table(build_workbook(Data=rows), score="p").evaluate_expression("x", "key")
    np.testing.assert_array_equal(values[:5], [1.234, 2.5, 1.234, 7, np.nan])


def test_mixed_date_and_text_cells_parsed(load_table):
    rows = make_sheet_rows()
    cells = [
        dt.date(1970, 1, 2),
        dt.datetime(1970, 1, 3, 12),
        "14/01/1970",
        "02/01/1970",
        "1970-01-05",
    ]
    for row, cell in zip(rows[1:], cells * 2, strict=True):
        row[2] = cell
    assert load_table(build_workbook(Data=rows), score="p", time="x").timestamps[:4].tolist() == [
        1,
        2.5,
        13,
        1,
    ]


@pytest.mark.parametrize(
    ("limit", "value", "content", "message"),
    [
        ("MAX_ROWS", 5, CLEAN_CSV, "more than 5 rows"),
        ("MAX_COLUMNS", 2, CLEAN_CSV, "3 columns"),
        ("MAX_BYTES", 5000, gzip.compress(b"0" * 10_000, mtime=0), "the limit"),
        ("MAX_SHEET_CELLS", 20, build_workbook(Data=make_sheet_rows()), "reaches cell C11"),
    ],
    ids=["rows", "columns", "bytes", "cells"],
)
def test_table_over_size_limit_rejected(load_table, monkeypatch, limit, value, content, message):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=message):
        load_table(content, score="p")


def test_dataframe_hashed_by_content_and_not_mutated(load_table, sales):
    before = sales.copy(deep=True)
    dataset = load_table(sales, derived={"double": "2 * amount"})
    dataset.features.loc[0, "amount"] = -1
    pd.testing.assert_frame_equal(sales, before)
    assert load_table(pd.concat([sales[:7], sales[7:]])).sha256 == dataset.sha256
    assert load_table(sales.replace({"Lima": "Ica"})).sha256 != dataset.sha256
    assert load_table(sales.assign(amount=sales.amount + 1)).sha256 != dataset.sha256


def test_named_index_read_as_column(load_table, sales):
    sales.index = pd.Index([f"L{row}" for row in range(400)], name="lead")
    assert load_table(sales, id="lead").ids[3] == "L3"


def test_table_hash_equals_file_sha256(load_table, make_settings, tmp_path):
    expected = hashlib.sha256(CLEAN_CSV.encode()).hexdigest()
    assert load_table(CLEAN_CSV, score="p").sha256 == expected
    assert hash_table_file(make_settings(path=tmp_path / "sales.csv")) == expected
    assert hash_table_file(make_settings()) is None
    with pytest.raises(InputError, match=r'Did you mean "sales\.csv"'):
        hash_table_file(make_settings(path=tmp_path / "sale.csv"))


def test_loading_skips_unneeded_imports(tmp_path, pytestconfig):
    (tmp_path / "sales.csv").write_text(CLEAN_CSV)
    script = """if True:
        import sys
        from cutline.config.load import load_settings
        from cutline.io.readers.source import hash_table_file
        data = {"path": sys.argv[1], "label": "y", "score": "p"}
        settings = load_settings({"data": data, "prices": {"margin": 2, "action_cost": 1}})
        hash_table_file(settings)
        assert "pandas" not in sys.modules
        from cutline.io.load import load_dataset
        load_dataset(settings)
        assert not {"sklearn", "scipy"} & set(sys.modules)
    """
    command = [sys.executable, "-c", script, tmp_path / "sales.csv"]
    assert subprocess.run(command, cwd=pytestconfig.rootpath).returncode == 0
