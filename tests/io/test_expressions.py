import numpy as np
import pandas as pd
import pytest

from cutline.errors import InputError

nan = np.nan


@pytest.fixture
def dataset(load_table):
    table = {
        "a": [2, 6, nan],
        "b": [4, 0, 1],
        "Precio Unitario": [1, 2, 3],
        "Monto (S/)": [10, 20, 30],
        "año": [1, 1, 2],
        "class": [7, 8, 9],
        "a-b": [100, 100, 100],
        "city": ["Lima", "Cusco", ""],
        "sold": ["2026-01-10", "2026-01-31", ""],
        "seen": ["2026-01-01"] * 3,
    }
    frame = pd.concat([pd.DataFrame(table)] * 4).assign(p=0.5, y=[0, 1] * 6)
    return load_table(frame, score="p", drop="b", derived={"twice": "2 * total", "total": "a + b"})


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("15", [15, 15, 15]),
        ("a / b", [0.5, nan, nan]),
        ("-a ^ 2 + 1", [-3, -35, nan]),
        ("a ** 0", [1, 1, nan]),
        ("precio unitario * AÑO", [1, 2, 6]),
        ("precio_unitario + `Monto (S/)` + [class]", [18, 30, 42]),
        ("0.5 * Monto (S/) + class", [12, 18, 24]),
        ("a-b", [-2, 6, nan]),
        ("`a-b`", [100, 100, 100]),
        ("twice", [12, 12, nan]),
        ("max(a, b, 5)", [5, 6, nan]),
        ("fill(a, 0) + is_blank(city)", [2, 6, 1]),
        ("round(a / 4)", [1, 2, nan]),
        ("10 if a > 3 else 20", [20, 10, nan]),
        ("1 < a <= 2 or b == 1", [1, 0, 1]),
        ("where(city == 'LIMA', 5, 8)", [5, 8, 8]),
        ("sold - seen", [9, 30, nan]),
        ("9 ** 9 ** 9 ** 9", [nan, nan, nan]),
    ],
)
def test_expression_evaluates_on_columns(dataset, expression, values):
    np.testing.assert_array_equal(dataset.evaluate_expression(expression, "key")[:3], values)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("print(a)", "not a known function"),
        ("a.sum()", "not arithmetic"),
        ("(lambda: 1)()", "not arithmetic"),
        ("a +", "not an expression"),
        ("", "not an expression"),
        ("0,25 * a", "stray comma"),
        ("25% * a", "not an expression"),
        ("log(a, b)", "wrong number"),
        ("totl", 'Did you mean "total"'),
        ("city * 2", '"Lima", which is not a number'),
        ("city == 'Lma'", 'Did you mean "Lima"'),
        ("-" * 990 + "a", "nested too deeply|not an expression"),
        ("number_in_group()", r"needs data\.group and data\.time"),
    ],
)
def test_invalid_expression_rejected_with_key(dataset, expression, message):
    with pytest.raises(InputError, match=message) as error:
        dataset.evaluate_expression(expression, "prices.margin")
    assert "prices.margin" in str(error.value)


def test_expression_dependencies_resolved_transitively(dataset):
    assert dataset.find_source_columns("log(TOTAL) * ano", "key") == ("total", "año", "a", "b")


def test_circular_or_shadowing_derived_column_rejected(load_table, sales):
    with pytest.raises(InputError, match="in terms of itself"):
        load_table(sales, derived={"a": "b", "b": "a + 1"})
    with pytest.raises(InputError, match="already has a column"):
        load_table(sales, derived={"Amount": "interest"})


def test_label_dependency_rejected_only_for_features(load_table, sales):
    dataset = load_table(sales.assign(paid=sales.y * sales.amount), drop="paid")
    assert dataset.evaluate_expression("paid + y", "key").max() > 0
    with pytest.raises(InputError, match="computed from the label"):
        dataset.evaluate_expression("0 * y + amount", "key", feature=True)
    with pytest.raises(InputError, match="leaks the label"):
        dataset.evaluate_expression("log1p(paid)", "key", feature=True)


@pytest.mark.parametrize("seed", range(5))
def test_number_in_group_counts_unlabeled_rows(load_table, sales, seed):
    rng = np.random.default_rng(seed)
    table = sales.assign(who=rng.integers(0, 60, 400), day=rng.integers(0, 30, 400))
    table["y"] = table.y.mask(rng.random(400) < 0.1)
    expected = [
        1 + ((table.who == row.who) & (table.day < row.day)).sum() for row in table.itertuples()
    ]
    dataset = load_table(
        table, group="who", time="day", unlabeled="drop", derived={"visit": "number_in_group()"}
    )
    assert dataset.features.visit.tolist() == np.array(expected)[table.y.notna()].tolist()


def test_derived_override_updates_dependents_without_mutating_original(load_table, sales):
    dataset = load_table(sales, derived={"double": "2 * amount", "more": "double + 1"})
    changed = dataset.with_derived({"double": "3 * amount"})
    assert changed.evaluate_expression("more", "key").tolist() == (3 * sales.amount + 1).tolist()
    assert dataset.evaluate_expression("more", "key").tolist() == (2 * sales.amount + 1).tolist()


def test_number_in_group_orders_by_column_argument_without_time_split(load_table, sales):
    table = sales.assign(who=sales.index % 100, day=9 - sales.index // 100)
    dataset = load_table(table, group="who", derived={"visit": "number_in_group(day)"})
    assert dataset.features.visit.tolist() == (4 - sales.index // 100).tolist()
