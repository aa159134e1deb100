"""Labels, scores, splits, groups and duplicates."""

import numpy as np
import pandas as pd
import pytest

from cutline.errors import InputError


def make_labeled_table(values):
    return pd.DataFrame({"p": 0.5, "y": values * 5})


@pytest.mark.parametrize(
    ("values", "options", "labels"),
    [
        (["Sí", "no ", "SI", "yes", "0"], {}, [1, 0, 1, 1, 0]),
        ([1.0, 0.0], {}, [1, 0]),
        ([1, -1], {}, [1, 0]),
        ([True, False], {"positive": 1}, [1, 0]),
        (["yes", "no", "N"], {"positive": False}, [0, 1, 1]),
        (["FUGA", "NO FUGA", "fuga"], {"positive": "Fuga"}, [1, 0, 1]),
        (["good", "bad"], {"negative": "good"}, [0, 1]),
        ([1, 2], {"positive": 2}, [0, 1]),
        ([1, 2], {"positive": 1}, [1, 0]),
        (["F", "M"], {"positive": "F"}, [1, 0]),
        (
            ["won", "lost", "cold"],
            {"positive": "won", "negative": ["lost", "cold", "x"]},
            [1, 0, 0],
        ),
        (["x", ""], {"negative": ""}, [1, 0]),
        (["x", ""], {"positive": "x", "negative": ""}, [1, 0]),
    ],
)
def test_label_values_mapped_to_classes(load_table, values, options, labels):
    assert (
        load_table(make_labeled_table(values), score="p", **options).labels.tolist() == labels * 5
    )


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["yes", "YES"], {}, "only one outcome"),
        (["yes", "1"], {}, "only one outcome"),
        (["x", ""], {}, 'data.negative = ""'),
        (["", ""], {}, "empty in every row"),
        (["yes", "no", "maybe"], {}, 'row 3: "y" holds "maybe"'),
        ([0, 1, 2], {"positive": 1}, "neither positive nor negative"),
        (["won", "lost", "open"], {"positive": "won"}, "neither positive nor negative"),
        (["won", "lost"], {}, r"data\.positive"),
        ([1, 2], {}, r"data\.positive"),
        (["won", "lost"], {"positive": "wonn"}, 'Did you mean "won"'),
        (["won", "lost"], {"positive": "won", "negative": "Won"}, "both list"),
        ([1, 0, 0, 0, 0, 0], {"time": "y"}, "is the label"),
    ],
)
def test_unmappable_label_rejected(load_table, values, options, message):
    with pytest.raises(InputError, match=message):
        load_table(make_labeled_table(values), score="p", **options)


def test_excluded_rows_counted_by_reason(load_table, scored_sales, get_checks):
    table = scored_sales.assign(id=range(400), day=np.arange(400.0)).astype({"y": object})
    table.loc[:2, "y"] = ["", "N/A", None]
    table.loc[10:13, ["part", "p"]] = ["Train", np.nan]
    table.loc[20:24, "part"] = ""
    table.loc[30, "day"] = np.nan
    dataset = load_table(
        pd.concat([table, table[-2:]]), score="p", split="part", id="id", time="day"
    )
    reasons = {"unlabelled": 3, "train": 4, "no_part": 5, "no_time": 1, "duplicate": 2}
    assert (dataset.total_row_count, dataset.row_count, dataset.excluded_counts) == (
        402,
        387,
        reasons,
    )
    assert {f"set_aside_{reason}" for reason in reasons} <= set(get_checks(dataset))
    assert dataset.ids[0] == "3"
    assert dataset.scores["p"].tolist() == scored_sales.p[dataset.ids.astype(int)].tolist()
    assert dataset.locate_row(7) == "the table, row 15"
    assert dataset.group_ids is None


@pytest.mark.parametrize(("value", "problem"), [(np.nan, "missing"), (np.inf, "infinite")])
def test_non_finite_score_rejected_with_line(load_table, scored_sales, value, problem):
    scored_sales.loc[3, "p"] = value
    with pytest.raises(InputError, match=f'line 5: the score in "p" is {problem}'):
        load_table(scored_sales.to_csv(), score="p")


def test_inverted_scores_rejected_until_derived(load_table, scored_sales):
    table = scored_sales.assign(p=1 - scored_sales.p)
    with pytest.raises(InputError, match="rank backwards"):
        load_table(table, score="p")
    inverted = load_table(table, score="turned", derived={"turned": "1 - `p`"})
    np.testing.assert_allclose(inverted.scores["turned"], scored_sales.p)


def test_random_scores_not_reported_as_inverted(load_table, scored_sales):
    for seed in range(30):
        assert (
            load_table(
                scored_sales.assign(p=np.random.default_rng(seed).random(400)), score="p"
            ).row_count
            == 400
        )


def test_perfect_scores_reported_as_serious(load_table, scored_sales, get_checks):
    assert get_checks(load_table(scored_sales.assign(p=scored_sales.y), score="p"))[
        "perfect_scores"
    ].serious


def test_current_rule_accepts_boolean_and_inverted_scores(load_table, scored_sales, get_checks):
    table = scored_sales.assign(Called=np.where(scored_sales.p < 0.5, "Sí", "no"))
    dataset = load_table(table, score="p", current="called")
    assert (list(dataset.scores), dataset.current_score_name) == (["p", "Called"], "Called")
    assert dataset.scores["Called"].tolist() == (scored_sales.p < 0.5).tolist()
    assert "current_rule_backwards" in get_checks(dataset)


@pytest.mark.parametrize(
    ("splits", "options", "message"),
    [
        (["train", "test"], {"score": "p"}, "Mark about half of the test"),
        (["validation"], {"score": "p"}, 'no labelled row as "test"'),
        (["test"], {}, 'no labelled row as "train"'),
        (["validation", "tset"], {"score": "p"}, 'row 2: "part" holds "tset"'),
    ],
)
def test_split_column_without_required_split_rejected(
    load_table, scored_sales, splits, options, message
):
    with pytest.raises(InputError, match=message):
        load_table(scored_sales.assign(part=np.resize(splits, 400)), split="part", **options)


def test_few_positives_rejected_only_for_automatic_split(load_table, scored_sales, get_checks):
    table = scored_sales.assign(y=[1, 1, *[0] * 398])
    with pytest.raises(InputError, match="too few positive cases"):
        load_table(table, score="p")
    assert get_checks(load_table(table, score="p", split="part"))["few_positives"].serious


def test_single_class_split_rejected_or_reported(load_table, scored_sales, get_checks):
    for_test = scored_sales.assign(y=scored_sales.y.where(scored_sales.part == "validation", 0))
    assert get_checks(load_table(for_test, score="p", split="part"))["one_outcome_in_test"].serious
    with pytest.raises(InputError, match="0 among its validation rows"):
        load_table(
            scored_sales.assign(y=scored_sales.y.where(scored_sales.part == "test", 0)),
            score="p",
            split="part",
        )


def test_group_overlap_rejected_only_for_training(load_table, scored_sales, get_checks):
    table = scored_sales.assign(who=np.arange(400) // 2)
    checks_by_code = get_checks(load_table(table, score="p", split="part", group="who"))
    assert checks_by_code["groups_in_several_parts"].facts == {"column": "who", "groups": 200}
    with pytest.raises(InputError, match="more than one split"):
        load_table(table.replace({"validation": "train"}), split="part", group="who")


def test_group_ids_invariant_to_row_order_and_case(load_table, sales):
    table = sales.assign(who=[f"c{row % 90}" for row in range(400)])
    uppercased = table.assign(who=table.who.str.upper())[::-1]
    assert (
        load_table(uppercased, group="who").group_ids[::-1].tolist()
        == load_table(table, group="who").group_ids.tolist()
    )


def test_missing_group_values_get_distinct_ids(load_table, sales):
    groups = load_table(sales.assign(who=["a", "", "N/A", "a"] * 100), group="who").group_ids
    assert len(set(groups)) == 201


@pytest.mark.parametrize(
    ("name", "template"), [("customer_id", "{}"), ("Cliente", "Tienda {}"), ("x", "C-{:04d}")]
)
def test_repeated_identifier_used_as_group(load_table, sales, get_checks, name, template):
    dataset = load_table(sales.assign(**{name: [template.format(row % 100) for row in range(400)]}))
    assert (dataset.group_column, len(set(dataset.group_ids))) == (name, 100)
    assert name not in dataset.features
    assert get_checks(dataset)["identifier_as_group"].facts == {"column": name}


def test_duplicates_dropped_only_with_identifier_or_setting(load_table, sales):
    doubled = pd.concat([sales, sales[:50]])
    assert load_table(doubled).row_count == 450
    assert load_table(doubled, duplicates="drop").row_count == 400
    assert load_table(doubled.assign(lead_id=doubled.index)[:405]).row_count == 400
    assert load_table(doubled.assign(lead_id=range(450))).row_count == 450
    assert load_table(doubled.assign(lead_id=""), id="lead_id").row_count == 450


def test_drift_detected_by_time_or_file_order(load_table, sales, get_checks):
    rising = sales.assign(y=np.random.default_rng(0).random(400) < np.linspace(0.05, 0.7, 400))
    dated = rising.assign(day=pd.date_range("2026-01-01", periods=400)).sample(
        frac=1, random_state=0
    )
    drift = get_checks(load_table(dated, time="day"))["drift_over_time"]
    assert drift.serious
    assert drift.facts["early"] < 0.25 < 0.5 < drift.facts["late"]
    assert "drift_in_file_order" in get_checks(load_table(rising))
    assert not load_table(sales).checks
