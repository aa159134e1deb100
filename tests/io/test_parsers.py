import numpy as np
import pandas as pd
import pytest

from cutline.errors import InputError

nan = np.nan


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["12,5", "12.5", "3"], [12.5, 12.5, 3]),
        (["1,234", "5,5"], [1.234, 5.5]),
        (["1,234", "5.5"], [1234, 5.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.000", "0.125"], [1, 0.125]),
        (["1 234,5", "1'234.5", "1,23,456.5"], [1234.5, 1234.5, 123456.5]),
        (["S/ 15", "S/.1,200.50", "-S/3", "20"], [15, 1200.5, -3, 20]),
        (["$5", "US$ 6", "7 USD", "($8.50)", "$ (9)", "$ -"], [5, 6, 7, -8.5, -9, 0]),
        (["71.09%", "5 %", "0.2"], [0.7109, 0.05, 0.2]),
        (["−4", "5-", "+6", "１２", ",5", "7."], [-4, -5, 6, 12, 0.5, 7]),
        (["1e-05", "2,5E+03", "1.234e2"], [1e-5, 2500, 123.4]),
        (["3 kg", "4,5kg"], [3, 4.5]),
        (["1", "", " ", "N/A", "#DIV/0!", "NA", "-", "null"], [1, *[nan] * 7]),
        (["yes", "No", "SÍ", ""], [1, 0, 1, nan]),
    ],
)
def test_number_formats_parsed(load_column, cells, numbers):
    np.testing.assert_array_equal(
        load_column(cells).evaluate_expression("x", "key")[: len(cells)], numbers
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5", "1,234"], r'line 3: "1,234" in "x" can be read two ways.*data\.decimal'),
        (["1.234", "5"], "two ways"),
        (["12,5", "12.5", "1,234"], "two ways"),
        (["$5", "6 €"], "different units"),
        (["12%", "15"], "different units"),
        (["5", "6k"], '"6k", which is not a number'),
        (["5", "1,2,3"], "not a number"),
        (["5", "5-10"], "not a number"),
    ],
)
def test_ambiguous_or_invalid_numbers_rejected(load_column, cells, message):
    with pytest.raises(InputError, match=message):
        load_column(cells).evaluate_expression("x", "key")


@pytest.mark.parametrize(
    ("cell", "options", "number"),
    [
        ("1,234", {"decimal": ","}, 1.234),
        ("1,234", {"decimal": "."}, 1234),
        ("1,234", {"report": {"locale": "es_PE"}}, 1234),
        ("1.234", {"report": {"locale": "de_DE"}}, 1234),
        ("1.234", {"separator": ","}, 1.234),
    ],
)
def test_decimal_mark_resolved_by_setting_or_locale(load_column, cell, options, number):
    assert load_column([cell], **options).evaluate_expression("x", "key")[0] == number


def test_decimal_mark_resolved_by_other_columns(load_table):
    rows = "".join(f"0,{row}5;{row % 2};1,234\n" for row in range(10))
    dataset = load_table("p;y;x\n" + rows, score="p", report={"locale": "en_US"})
    assert dataset.evaluate_expression("x", "key")[0] == 1.234


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        (["03/04/2026", "13/04/2026", "2026-01-02"], {}, "2026-04-03"),
        (["2026-01-02", "13/04/2026"], {}, "2026-01-02"),
        (["3/4/26 1:05 PM", "4/13/26 12:00 AM"], {}, "2026-03-04 13:05"),
        (["03/04/2026"], {"date_order": "month_first"}, "2026-03-04"),
        (["03/04/2026"], {"report": {"locale": "es_PE"}}, "2026-04-03"),
        (["03/04/2026"], {"report": {"locale": "en_US"}}, "2026-03-04"),
        (["03.04.2026"], {}, "2026-04-03"),
        (["3 de abril de 2026", "4-dic-26", "5. März 2026", "3 Sept. 2026"], {}, "2026-04-03"),
        (["Friday, April 3rd, 2026"], {}, "2026-04-03"),
        (["2026-04-03T10:30:00Z", "2026-04-03 10:30:00.5-05:00"], {}, "2026-04-03 10:30"),
        (["2026-04", "May 2026", "06/2026", "2026-Q3"], {}, "2026-04-01"),
        (["20260403"], {}, "2026-04-03"),
        (["3-set-26", "3 de setiembre de 2026", "3. Mrz 2026", "3 févr. 2026"], {}, "2026-09-03"),
    ],
)
def test_date_formats_parsed(load_column, cells, options, first):
    dataset = load_column(cells, time="x", **options)
    assert dataset.has_dates
    assert dataset.row_count == dataset.total_row_count
    assert pd.Timestamp(dataset.timestamps[0], unit="D").round("s") == pd.Timestamp(first)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2026-01-20", "03/04/2026"], r"line 3: .*data\.date_order"),
        (["13/04/2026", "04/13/2026"], "different orders"),
        (["2026-01-20", "2026-02-30"], '"2026-02-30", which is not a date'),
        (["13/04/2026", *(f"2026-{month:02d}-04" for month in range(1, 13))], "different orders"),
        (["spring"], "not a date"),
    ],
)
def test_ambiguous_or_invalid_dates_rejected(load_column, cells, message):
    with pytest.raises(InputError, match=message):
        load_column(cells, time="x")


def test_numeric_time_column_accepted(load_column):
    dataset = load_column(["3", "1"], time="x")
    assert (dataset.timestamps[:2].tolist(), dataset.has_dates) == ([3, 1], False)


def test_category_variants_use_most_frequent_spelling(load_column):
    cells = ["líma", "Lima", "LIMA ", " Lima", "NA", "None", "", "#N/A", "San  José"]
    segment = load_column(cells, segments="x").segments["x"]
    assert list(segment.categories) == ["Lima", "NA", "None", "San José"]
    assert segment.codes[:9].tolist() == [0, 0, 0, 0, 1, 2, -1, -1, 3]


def test_numeric_segments_sorted_numerically(load_column):
    segment = load_column(["10", "2,0", "2", ""], segments="x").segments["x"]
    assert list(segment.categories) == ["2", "10"]


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["0", "1", "2", "3+"], "category"),
        (["007", "010", "120"], "category"),
        (["1 year", "2 years", "6 months"], "category"),
        (["1.2.10", "1.3.11"], "category"),
        (["1-5", "6-10", "11-20"], "category"),
        (["may", "jun"], "category"),
        (["1", "2", "NA"], "float64"),
        (["2026-01-01", "2026-01-05", ""], "datetime64[us]"),
    ],
)
def test_feature_dtype_inferred_from_cells(load_table, sales, cells, dtype):
    assert load_table(sales.assign(x=np.resize(cells, 400))).features.x.dtype == dtype


def test_text_cell_in_numeric_column_rejected(load_table, sales):
    text = sales.astype({"amount": object})
    text.loc[5, "amount"] = "about 40"
    with pytest.raises(InputError, match='line 7: "amount" holds "about 40"'):
        load_table(text.to_csv(index=False))
    assert "amount" not in load_table(text, drop="amount").features


def test_categories_setting_overrides_numeric_dtype(load_table, sales):
    dataset = load_table(sales.assign(zone=[15001, 15002] * 200), categories="Zone")
    assert list(dataset.features.zone.cat.categories) == ["15001", "15002"]
