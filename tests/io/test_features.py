import numpy as np
import pandas as pd
import pytest

from cutline.errors import InputError
from cutline.io import limits


def test_feature_order_matches_file_or_config(load_table, sales):
    table = sales.assign(who=np.arange(400) // 2, day=pd.date_range("2026-01-01", periods=400))
    dataset = load_table(
        table, group="who", time="day", drop="City", derived={"half": "amount / 2"}
    )
    assert list(dataset.features) == ["interest", "amount", "half"]
    assert list(load_table(table, time="day", features=["day", "city"]).features) == ["day", "city"]
    assert list(load_table(table, features=["CITY", "interest"]).features) == ["city", "interest"]
    assert load_table(table, score="interest").features.shape == (400, 0)
    assert dataset.resolve_feature(" Amount", "key") == "amount"
    with pytest.raises(InputError, match='Did you mean "amount"'):
        dataset.resolve_feature("amuont", "key")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["amount", "y"]}, "cannot be a feature"),
        ({"derived": {"a": "y + 1", "b": "a * amount"}, "drop": "a"}, "computed from the label"),
        ({"drop": "amuont"}, r'Did you mean "amount"\? \(data\.drop'),
        ({"drop": ["amount", "interest", "city"]}, "no column for a model"),
    ],
)
def test_invalid_feature_selection_rejected(load_table, sales, options, message):
    with pytest.raises(InputError, match=message):
        load_table(sales, **options)


def test_uninformative_columns_excluded_and_reported(load_table, sales, get_checks):
    table = sales.assign(
        customerID=np.arange(400) * 7,
        n=np.arange(400) + 1,
        name=[f"Ana {row}" for row in range(400)],
        comment=[f"asked us to call on day {row}" for row in range(400)],
        country="Peru",
        store_id=[3, 12] * 200,
        paid=np.random.default_rng(0).integers(1200, size=400),
    )
    dataset = load_table(table.to_csv())
    columns_by_code = {code: check.facts["columns"] for code, check in get_checks(dataset).items()}
    assert columns_by_code == {
        "left_out_unnamed": ["unnamed column 1"],
        "left_out_identifier": ["customerID", "n", "name"],
        "left_out_text": ["comment"],
        "left_out_constant": ["country"],
    }
    assert list(dataset.features) == ["interest", "amount", "city", "store_id", "paid"]
    assert dataset.features.store_id.dtype == "category"


def test_high_cardinality_column_excluded_or_rejected(load_table, sales, get_checks, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CATEGORIES", 30)
    table = sales.assign(street=[f"street {row % 40}" for row in range(400)])
    assert "left_out_varied" in get_checks(load_table(table))
    with pytest.raises(InputError, match="40 different values"):
        load_table(table, features=["street"])


LEAKS = {
    "a copy": lambda y, noise: np.where(y, "won", "lost"),
    "a copy with slips": lambda y, noise: np.where(np.arange(400) % 150 == 0, 1 - y, y),
    "a size": lambda y, noise: noise - 10 * y,
    "either end": lambda y, noise: np.where(y, np.sign(noise) * 9 + noise, noise),
    "a stage": lambda y, noise: np.where(y, "a", "b") + (noise * 2).astype(int).astype(str),
    "a blank": lambda y, noise: np.where(y, noise, np.nan),
    "a blank in most": lambda y, noise: np.where(y & (noise > -0.5), noise, np.nan),
    "a zero in most": lambda y, noise: np.where(y & (noise > -0.5), noise, 0),
    "a date": lambda y, noise: np.where(y, "2026-03-01", ""),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_leaking_feature_rejected(load_table, sales, get_checks, kind):
    table = sales.assign(
        after=LEAKS[kind](sales.y.to_numpy(), np.random.default_rng(1).normal(size=400))
    )
    with pytest.raises(InputError, match='"after" leaks the label'):
        load_table(table)
    assert "after" not in load_table(table, drop="after").features
    assert get_checks(load_table(table, features=["after", "amount"]))["listed_leak"].serious


@pytest.mark.parametrize("positives", [10, 40, 200])
def test_noise_not_reported_as_leak_or_dominant(load_table, get_checks, positives):
    rng = np.random.default_rng(positives)
    table = {f"n{i}": rng.normal(size=400) for i in range(15)}
    table |= {f"c{i}": "v" + rng.integers(0, 12 * i + 2, 400).astype(str) for i in range(15)}
    dataset = load_table(pd.DataFrame(table).assign(y=rng.permutation(400) < positives))
    assert dataset.features.shape[1] == 30
    assert "dominant_feature" not in get_checks(dataset)


def test_dominant_feature_reported_as_minor_check(load_table, sales, get_checks):
    table = sales.assign(minutes=1.6 * sales.y + np.random.default_rng(1).normal(size=400))
    check = get_checks(load_table(table))["dominant_feature"]
    assert (check.facts["column"], check.serious) == ("minutes", False)


def test_infinite_values_read_as_missing_and_reported(load_table, sales, get_checks):
    sales.loc[0, "amount"] = np.inf
    dataset = load_table(sales)
    assert np.isnan(dataset.features.amount[0])
    assert get_checks(dataset)["infinite_values"].facts["columns"] == ["amount"]
