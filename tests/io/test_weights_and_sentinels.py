"""Sample weights, case counts, and sentinel values for missing data."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest

from cutline.errors import InputError
from cutline.io.inference_data import load_inference_data


@pytest.mark.parametrize("name", ["sample_weight", "weight", "Factor de expansión"])
def test_init_infers_weight_column_and_excludes_it_from_features(run_init, sales, name):
    weights = np.where(sales.y, 1, 10)
    dataset = run_init(
        sales.rename(columns={"y": "paid"}).assign(**{name: weights}),
        **({"label": "paid"} if name == "weight" else {}),
    )["dataset"]
    assert (list(dataset.sample_weight), name in dataset.features) == (list(weights), False)


def test_ambiguous_weight_column_requires_flag(run_init, sales, scored_sales):
    kilos = np.resize([1.5, 2, 7], 400)
    with pytest.raises(InputError, match="--weight none"):
        run_init(scored_sales.assign(weight=kilos))
    assert (
        run_init(scored_sales.assign(weight=kilos), weight="none")["dataset"].sample_weight is None
    )
    assert (
        "weight" in run_init(sales.assign(weight=sales.amount[::-1].to_numpy()))["dataset"].features
    )


@pytest.mark.parametrize(("name", "key"), [("sample_weight", "weight"), ("n", "count")])
def test_undeclared_weight_or_count_column_rejected(load_table, scored_sales, name, key):
    table = scored_sales.assign(**{name: np.resize([1, 3], 400)})
    with pytest.raises(InputError, match=f'Set {key} = "{name}"'):
        load_table(table, score="p")
    assert load_table(table, score="p", drop=name).row_count == 400


@pytest.mark.parametrize(
    ("key", "cell"), [("weight", -1), ("weight", None), ("count", 1.5), ("count", -1)]
)
def test_invalid_weight_or_count_rejected_with_line(load_table, scored_sales, key, cell):
    table = scored_sales.assign(n=[2.0] * 5 + [cell] + [1.0] * 394)
    with pytest.raises(InputError, match=f"line 7: .*data.{key}"):
        load_table(table.to_csv(index=False), score="p", **{key: "n"})


def test_zero_weight_rows_excluded_and_reported(analyze, simulate, caplog):
    table = simulate().assign(w=np.resize([1, 2, 0, 3, 1], 2000))
    report, kept = (
        analyze(variant, data={"weight": "w"}) for variant in (table, table.query("w > 0"))
    )
    assert report.results["recommendation"] == kept.results["recommendation"]
    expected_message = "400 rows have a weight of zero"
    assert any(expected_message in check["message"] for check in report.results["checks"])
    work_list = report.rank(table)
    assert set(work_list.id) == set(table.id[table.w > 0]) and expected_message in caplog.text
    assert report.check(table, work_list).results["follow_up"]["counts"]["unknown"] == 0
    with pytest.raises(InputError, match="a weight is a number above zero"):
        report.rank(table.drop(columns="id"))
    with pytest.raises(InputError, match="zero in every row"):
        analyze(table.assign(w=0), data={"weight": "w"})


def test_counted_rows_expanded_without_duplicate_check(
    run_init, load_table, get_checks, make_settings, sales
):
    summary = (
        sales.assign(interest=sales.interest.round(1))
        .value_counts(["interest", "city", "y"])
        .reset_index()
    )
    dataset = run_init(summary)["dataset"]
    assert (dataset.row_count, dataset.labels.sum(), dataset.group_ids) == (
        400,
        sales.y.sum(),
        None,
    )
    assert list(dataset.features) == ["interest", "city"]
    assert not {"identical_rows", "copies_kept_together"} & set(get_checks(dataset))
    assert dataset.locate_row(399).endswith(f"line {len(summary) + 1}")
    assert load_inference_data(make_settings(count="count"), summary, dataset).row_count == 400
    with pytest.raises(InputError, match="400,000,000 cases"):
        load_table(summary.assign(count=summary["count"] * 10**6), count="count")


def insert_sentinel(values, code):
    return np.where(np.arange(400) % 10 == 3, code, values)


@pytest.mark.parametrize("code", [-9999, -999, -99, 999, 9999, 99999999, 9998, -999.25])
def test_sentinel_rejected_with_valid_hint_and_inferred_by_init(run_init, load_table, sales, code):
    table = sales.assign(months=insert_sentinel(np.arange(400) % 61, code))
    with pytest.raises(InputError, match=f'row 4: "months" holds "{code}"') as error:
        load_table(table)
    as_missing, as_valid = (
        tomllib.loads(line) for line in re.findall(r"missing = \{.*?\}", str(error.value))
    )
    assert load_table(table, **as_missing).features.months.isna().sum() == 40
    assert load_table(table, **as_valid).features.months[3] == code
    assert run_init(table)["data"]["missing"] == {"months": [code]}


@pytest.mark.parametrize(
    "values",
    [
        np.arange(600, 1000),
        np.resize([49, 199, 999], 400),
        np.arange(400) % 100,
        np.arange(400) % 3 - 1,
    ],
)
def test_valid_numbers_ending_in_nines_kept(load_table, sales, values):
    assert load_table(sales.assign(x=values * 1.0), features="x").features.x.notna().all()


@pytest.mark.parametrize("code", [9999, -1, 99])
def test_sentinel_score_rejected(run_init, load_table, scored_sales, code):
    table = scored_sales.assign(p=insert_sentinel(scored_sales.p, code))
    for attempt in (lambda: load_table(table, score="p"), lambda: run_init(table)):
        with pytest.raises(InputError, match=f'holds "{code}'):
            attempt()
    with pytest.raises(InputError, match="is missing"):
        load_table(table, score="p", missing=[code])


@pytest.mark.parametrize(
    "spelling", ["-9999", "-9999.0", "-9,999", " -9999 ", "−9999", "(9,999.00)"]
)
def test_declared_sentinel_matched_in_any_number_format(load_column, spelling):
    values = load_column([spelling, "12.5"], missing=[-9999]).evaluate_expression("x", "key")
    np.testing.assert_equal(values[:2], [np.nan, 12.5])


def test_missing_codes_apply_to_labels_not_identifiers(load_table, scored_sales):
    table = scored_sales.assign(
        customer_id=np.arange(9990, 10390),
        y=insert_sentinel(scored_sales.y.map({0: "", 1: "yes"}), "9999"),
    )
    dataset = load_table(
        table, score="p", missing=[9999], positive="yes", negative="", unlabeled="drop"
    )
    assert (dataset.excluded_counts, "9999" in list(dataset.ids)) == ({"unlabelled": 40}, True)


def test_sentinel_only_in_inference_data_rejected(load_table, make_settings, sales):
    with pytest.raises(InputError, match='"interest" holds "-9999"'):
        load_inference_data(
            make_settings(), sales[:2].assign(interest=[-9999, 1]), load_table(sales)
        )


DAYS = list(pd.date_range("2025-01-01", periods=400).strftime("%d/%m/%Y"))


@pytest.mark.parametrize(
    ("outlier", "day"),
    [
        ("15/05/2062", "2062-05-15"),
        ("15/05/2027", "2027-05-15"),
        ("15/05/2015", "2015-05-15"),
        ("31/12/9999", "9999-12-31"),
    ],
)
def test_outlying_date_refused_by_build_and_init(run_init, load_table, scored_sales, outlier, day):
    table = scored_sales.assign(date=[*DAYS[:70], outlier, *DAYS[71:]])
    for attempt in (lambda: load_table(table, score="p", time="date"), lambda: run_init(table)):
        with pytest.raises(InputError, match=f'"{outlier}".*missing = \\["{day}"\\]'):
            attempt()
    assert load_table(table, score="p", time="date", missing=[day]).excluded_counts == {
        "no_time": 1
    }
    assert run_init(table, missing=day)["dataset"].row_count == 399


def test_seasonal_gap_not_reported_as_date_outlier(load_table, scored_sales):
    table = scored_sales.assign(date=["2024-12-01", "2024-12-20", "2025-12-01", "2025-12-20"] * 100)
    assert load_table(table, score="p", time="date").row_count == 400


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%Y%m%d"])
def test_sentinel_date_missing_in_features_but_kept_in_expressions(
    load_table, get_checks, sales, date_format
):
    days = pd.date_range("2025-01-01", periods=400).strftime(date_format)
    dataset = load_table(
        sales.assign(
            end_date=insert_sentinel(days, "99991231" if "-" not in date_format else "9999-12-31")
        )
    )
    assert (dataset.features.end_date.isna().sum(), "far_dates" in get_checks(dataset)) == (
        40,
        True,
    )
    assert dataset.evaluate_expression("end_date", "key")[3] == 2_932_896


@pytest.mark.parametrize("price", [1e308, "1e200", 1e-320, "1e300 * p"])
def test_extreme_price_rejected_with_key(analyze, price):
    with pytest.raises(InputError, match=r"(?s)(?=.*false_negative).*too (large|small)"):
        analyze(prices={"false_positive": 1, "false_negative": price})


@pytest.mark.parametrize(
    "name", ["weight", "_WEIGHT_", "FINALWT", "svy_weight", "factor_exp", "PERWT", "poids_sondage"]
)
def test_class_weight_column_detected(run_init, load_table, scored_sales, name):
    table = scored_sales.assign(**{name: np.where(scored_sales.y, 1, 10)})
    assert run_init(table)["data"]["weight"] == name
    assert run_init(table, weight="none")["dataset"].sample_weight is None
    with pytest.raises(InputError, match=f'Set weight = "{name}"'):
        load_table(table, score="p")


@pytest.mark.parametrize(
    "name", ["n_customers", "row_count", "Count of id", "total", "Anzahl", "f0_", "0"]
)
def test_count_column_inferred_from_aggregated_shape(run_init, scored_sales, name):
    summary = scored_sales.round(1).value_counts(["p", "y"]).reset_index(name=name)
    assert run_init(summary)["dataset"].row_count == 400
    if name != "Count of id":
        assert "count" not in run_init(scored_sales.assign(**{name: np.arange(400) % 9}))["data"]


@pytest.mark.parametrize("code", [-888, -32768, 2147483647])
def test_integer_limit_detected_as_sentinel(run_init, sales, code):
    table = sales.assign(months=insert_sentinel(np.arange(400) % 61, code))
    assert run_init(table)["data"]["missing"] == {"months": [code]}


@pytest.mark.parametrize("code", [-3.4e38, float(np.finfo(np.float32).min), 1e30, 1e12, 2.0**31])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_single_extreme_value_detected_as_sentinel(run_init, load_table, sales, code, dtype):
    table = sales.assign(months=np.array([code, *np.arange(399) % 61], dtype))
    with pytest.raises(InputError, match=r'"months" holds .* \(0 to 60\)') as error:
        load_table(table)
    as_missing = tomllib.loads(re.findall(r"missing = \{.*?\}", str(error.value))[0])
    for dataset in (load_table(table, **as_missing), run_init(table)["dataset"]):
        assert (dataset.features.months.isna().sum(), dataset.features.months.max()) == (1, 60)


def test_wide_range_values_not_detected_as_sentinels(load_table, sales):
    table = sales.assign(mass=np.logspace(0, 30, 400), grant=insert_sentinel(0, 5e9))
    assert load_table(table).features[["mass", "grant"]].notna().all(axis=None)


@pytest.mark.parametrize(("minimum", "span", "code"), [(500, 300, 0), (500, 300, 9001), (0, 1, 9)])
def test_repeated_outlying_score_rejected_until_declared(
    run_init, load_table, scored_sales, minimum, span, code
):
    table = scored_sales.drop(columns="p").assign(
        score=insert_sentinel(minimum + span * scored_sales.p, code)
    )
    with pytest.raises(InputError, match=f'holds "{code}.*far from'):
        run_init(table)
    assert load_table(table, score="score", missing={"score": []}).scores["score"][3] == code


def test_probability_of_one_not_detected_as_sentinel(load_table, scored_sales):
    assert (
        load_table(
            scored_sales.assign(p=insert_sentinel(scored_sales.p / 10, 1)), score="p"
        ).row_count
        == 400
    )


@pytest.mark.parametrize("name", ["date", "created_at"])
def test_init_reports_dropped_invalid_date_column(run_init, scored_sales, name):
    table = scored_sales.assign(**{name: ["31/01/20025", *DAYS[1:]]})
    assert f'"{name}" is left out' in run_init(table)["said"]


def test_next_year_date_detected_as_outlier(load_table, scored_sales):
    days = list(np.resize(pd.date_range("2026-01-01", "2026-10-31").strftime("%Y-%m-%d"), 399))
    with pytest.raises(InputError, match='"2027-03-01", but nearly all'):
        load_table(scored_sales.assign(date=["2027-03-01", *days]), score="p", time="date")
    assert (
        load_table(
            scored_sales.assign(date=["2027-01-05", *days]), score="p", time="date"
        ).row_count
        == 400
    )


@pytest.mark.parametrize("codes", [[9001, 9002, 9003], [1, 4]])
def test_multiple_score_sentinels_all_detected(load_table, scored_sales, codes):
    table = scored_sales.assign(
        p=insert_sentinel(
            (500 + 300 * scored_sales.p).round(), np.resize(np.repeat(codes, 10), 400)
        )
    )
    with pytest.raises(InputError, match="far from its other values") as error:
        load_table(table, score="p")
    as_missing = tomllib.loads(re.findall(r"missing = \{.*?\}", str(error.value))[0])
    assert sorted(map(int, as_missing["missing"]["p"])) == codes


@pytest.mark.parametrize("codes", [[365243], [-9999, -9995]])
def test_custom_feature_sentinel_read_as_missing(run_init, sales, codes):
    days = insert_sentinel(np.arange(400) * 20, np.resize(np.repeat(codes, 10), 400))
    features = run_init(sales.assign(days=days))["dataset"].features
    assert (features.days.isna().sum(), features.days.max()) == (40, 7980)


def test_round_cap_or_single_large_amount_not_detected_as_sentinel(load_table, sales):
    table = sales.assign(
        fee=insert_sentinel(1000 + np.arange(400) % 50, 10**6), sum=[10**7 + 1, *range(399)]
    )
    assert load_table(table).features[["fee", "sum"]].notna().all(axis=None)
