"""Workbook, Parquet and Arrow input from other programs, and non-tabular files."""

import datetime as dt
import io
import lzma
import pickle
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from cutline.errors import InputError
from cutline.io.load import load_dataset


def build_workbook(table, engine="xlsxwriter", **options):
    table.to_excel(file := io.BytesIO(), index=False, engine=engine, **options)
    return file.getvalue()


@pytest.mark.parametrize("engine", ["xlsxwriter", "openpyxl"])
def test_uncalculated_formula_rejected_only_on_access(load_table, scored_sales, engine):
    table = scored_sales.assign(worth=[f"=A{row}*12" for row in range(4, 404)])
    dataset = load_table(build_workbook(table, engine, startrow=2, startcol=1), score="p")
    with pytest.raises(InputError, match='row 4: "worth" holds a formula'):
        dataset.evaluate_expression("worth", "key")
    total = pd.DataFrame({"part": ["Total"], "p": ["=SUM(B2:B401)"]})
    assert (
        load_table(
            build_workbook(pd.concat([total, scored_sales]).iloc[[*range(1, 401), 0]], engine),
            score="p",
        ).row_count
        == 400
    )


def test_formula_results_read_and_error_cells_unlabeled(load_table, scored_sales):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["p", "y", "rest"])
        for row, case in enumerate(scored_sales.itertuples(), 1):
            sheet.write(row, 0, case.p)
            sheet.write_formula(row, 2, "=MOD(ROW()-1,3)", None, row % 3)
            if row % 10 == 0:
                sheet.write_formula(row, 1, "=1/0", None, "#DIV/0!")
            elif case.y:
                sheet.write(row, 1, "yes")
    dataset = load_table(file.getvalue(), score="p", positive="yes", negative="", unlabeled="drop")
    assert dataset.excluded_counts == {"unlabelled": 40}
    assert list(dataset.evaluate_expression("rest", "key")[:3]) == [1, 2, 0]


def build_ods(table, first_cell=""):
    def format_cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string" office:string-value="{value}"/>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = [list(table.columns), *table.to_numpy().tolist()]
    body = "".join(
        f"<table:table-row>{''.join(map(format_cell, row))}</table:table-row>" for row in rows
    )
    body = body.replace('office:value-type="float"', f'{first_cell} office:value-type="float"', 1)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f'<table:table table:name="A">{body}</table:table>',
        )
    return file.getvalue()


def test_ods_rejected_only_with_merged_or_error_cells(load_table, scored_sales):
    assert list(load_table(build_ods(scored_sales), score="p").scores["p"]) == list(scored_sales.p)
    for mark in ('table:number-rows-spanned="2"', 'calcext:value-type="error"'):
        with pytest.raises(InputError, match="Save it as xlsx"):
            load_table(build_ods(scored_sales, mark), score="p")


@pytest.mark.parametrize("first", [202601310000000000, 10**24])
@pytest.mark.parametrize("scale", [0, 9])
def test_decimal_keys_keep_precision(load_table, scored_sales, first, scale):
    keys = range(first, first + 400)
    table = pa.table(scored_sales).append_column(
        "id", pa.array(map(Decimal, keys), pa.decimal128(38, scale))
    )
    pq.write_table(table, file := io.BytesIO())
    assert list(load_table(file.getvalue(), score="p").ids) == list(map(str, keys))


@pytest.mark.parametrize(
    "keys", [2e17 + 64 * np.arange(400), [f"2.{n:05}E+17" for n in range(400)]]
)
def test_rounded_keys_rejected(load_table, scored_sales, keys):
    with pytest.raises(InputError, match="lost its last digits"):
        load_table(scored_sales.assign(id=keys), score="p", id="id")


def test_int96_timestamp_keeps_year_9999(load_table, scored_sales):
    table = pa.table(scored_sales).append_column("end", pa.array([dt.datetime(9999, 12, 31)] * 400))
    pq.write_table(
        table, file := io.BytesIO(), use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert load_table(file.getvalue(), score="p").evaluate_expression("end", "key")[0] == 2_932_896


def test_unknown_time_zone_error_names_zone(load_table, scored_sales):
    timestamps = pa.array(range(400), pa.timestamp("s", "Mars/Olympus"))
    pq.write_table(
        pa.table(scored_sales).append_column(
            "at", timestamps.cast(pa.timestamp("us", "Mars/Olympus"))
        ),
        file := io.BytesIO(),
    )
    with pytest.raises(InputError, match=r'"at" .* time zone "Mars/Olympus"'):
        load_table(file.getvalue(), score="p")


def test_partitioned_parquet_directory_concatenated(make_settings, scored_sales, tmp_path):
    directory = tmp_path / "sales.parquet"
    scored_sales.assign(city=["San José", None] * 200).to_parquet(
        directory, partition_cols=["city"]
    )
    (directory / "_SUCCESS").touch()
    config = make_settings(path=str(directory), score="p", segments="city")
    dataset = load_dataset(config)
    assert sorted(dataset.scores["p"]) == sorted(scored_sales.p)
    assert dataset.segments["city"].value_counts().to_dict() == {"San José": 200}
    scored_sales[["p"]].to_parquet(directory / "other.parquet")
    with pytest.raises(InputError, match="not one table"):
        load_dataset(config)
    (directory / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta"):
        load_dataset(config)


def test_arrow_stream_protocol_supported(make_settings, sales):
    class Foreign:  # uses string_view, as polars does
        def __arrow_c_stream__(self, requested_schema=None):
            city = pa.array(sales.city.tolist(), pa.string_view())
            return pa.table(sales).set_column(2, "city", city).__arrow_c_stream__()

    expected = load_dataset(make_settings(), sales)
    for table in (pa.table(sales), Foreign()):
        pd.testing.assert_frame_equal(
            load_dataset(make_settings(), table).features, expected.features
        )


@pytest.mark.parametrize(
    "columns", [["y", "p"], ["part", "y", "p"], ["id", "part", "said", "p"], ["part", "said"]]
)
def test_missing_header_rejected(load_table, scored_sales, columns):
    table = scored_sales.assign(
        id=[f"C{n}" for n in range(400)], said=scored_sales.y.map({0: "no", 1: "yes"})
    )[columns]
    for content in (table.to_csv(index=False, header=False), build_workbook(table, header=False)):
        with pytest.raises(InputError, match="has no header"):
            load_table(content)


def test_numeric_column_names_accepted(load_table, scored_sales):
    table = pd.DataFrame({"y": scored_sales.y, 2025: scored_sales.p, 2026: scored_sales.p})
    assert load_table(table.to_csv(index=False), score="2025").row_count == 400
    assert (
        load_table(
            table.set_axis(range(3), axis=1).to_csv(index=False), label="0", score="1"
        ).row_count
        == 400
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("p y\n0.3 1\n0.2 0\n", "separated by spaces"),
        ("    p  y\n  0,3  1\n 0,25  0\n", "separated by spaces"),
        ('"p" "y"\n"1" 0.3 1\n"2" 0.2 0\n', "separated by spaces"),
        (pickle.dumps({"y": [1, 0]}), "pickle"),
        (lzma.compress(b"p,y\n"), "xz"),
        (np.random.default_rng(0).bytes(5000), "binary file"),
        ("p,y\n0.3,1\n".encode("utf-16-le"), "data.encoding"),
        ('\n<!-- app --><html><form><input type="password"></form>', "asks to sign in"),
        ("<head><title>Not found</title></head>", "web page"),
    ],
    ids=range(9),
)
def test_non_tabular_file_error_names_format(load_table, content, cause):
    with pytest.raises(InputError, match=cause):
        load_table(content, score="p")


@pytest.mark.parametrize("role", ["id", "group"])
@pytest.mark.parametrize("first", [4e15, 1.2e17])
def test_rounded_long_key_rejected_as_id_or_group(load_table, scored_sales, role, first):
    with pytest.raises(InputError, match="lost its last digits"):
        load_table(
            scored_sales.assign(card=[first + 10 * row for row in range(400)]),
            score="p",
            **{role: "card"},
        )
