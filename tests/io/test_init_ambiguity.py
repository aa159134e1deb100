"""`init` proposes a role only on strong evidence, and otherwise names the flag."""

import numpy as np
import pandas as pd
import pytest

from cutline.commands.init import create_config
from cutline.errors import InputError


def make_experiment(treated, control, *, column="treatment", share=0.3, effect=0.15):
    rng = np.random.default_rng(1)
    is_treated = rng.random(2000) < share
    labels = (rng.random(2000) < 0.3 + effect * is_treated) * 1
    arms = np.where(is_treated, treated, control)
    return pd.DataFrame({"tenure": rng.normal(size=2000).round(2), column: arms, "y": labels})


@pytest.mark.parametrize(
    "other", ["homeowner", "previous_outcome", "late_fee_waived", "sex", "coupon"]
)
def test_label_not_selected_by_position_or_partial_name(run_init, sales, other):
    table = sales.rename(columns={"y": "renewed"}).assign(**{other: [0, 1] * 200})
    with pytest.raises(InputError, match=r'"renewed".*--label'):
        run_init(table)
    assert (
        run_init(table, ["", "renewed", "1", "9", ""], treated="none")["data"]["label"] == "renewed"
    )


def test_only_binary_column_is_label_unless_target_has_more_values(run_init, sales):
    table = sales.rename(columns={"y": "renewed"})
    assert run_init(table)["data"]["label"] == "renewed"
    with pytest.raises(InputError, match=r'"target".*--label'):
        run_init(table.assign(target=np.arange(400) % 3))


@pytest.mark.parametrize("name", ["disaster_prob", "Propensity", "predicted_rain"])
def test_ambiguous_score_requires_flag(run_init, sales, scored_sales, name):
    table = sales.assign(**{name: scored_sales.p})
    with pytest.raises(InputError, match=f'"{name}".*--score none'):
        run_init(table)
    assert name in run_init(table, score="none")["dataset"].features
    assert run_init(table, ["", name, "no", "1", "9", ""])["data"]["score"] == name


def test_runs_scored_is_feature(run_init, sales, get_checks):
    dataset = run_init(sales.assign(runs_scored=np.arange(400) % 11))["dataset"]
    assert "runs_scored" in dataset.features
    assert "model_outputs_learned" not in get_checks(dataset)


def test_time_inferred_only_from_unambiguous_name(run_init, sales):
    dates = pd.date_range("2026-01-01", periods=400)
    assert run_init(sales.assign(order_date=dates))["data"]["time"] == "order_date"
    for table in (sales.assign(hired=dates), sales.assign(order_date=dates, hired=dates[::-1])):
        with pytest.raises(InputError, match=r'"hired".*--time'):
            run_init(table)
        assert "time" not in run_init(table, time="none")["data"]


@pytest.mark.parametrize("share", [0.3, 0.7])
@pytest.mark.parametrize(
    ("column", "treated", "control"),
    [
        ("treatment", "treated", "not treated"),
        ("cell", "email_1", "control_0"),
        ("variant", "new", "baseline"),
        ("group", "treatment", "bau"),
        ("treated", "1", "0"),
        ("is_control", "no", "yes"),
    ],
)
def test_arms_independent_of_size(run_init, column, treated, control, share):
    config = run_init(make_experiment(treated, control, column=column, share=share))
    assert config["experiment"] == {"column": column, "treated": treated, "control": control}
    assert "prevents" not in config["prices"]


@pytest.mark.parametrize(
    ("column", "treated", "control"),
    [("variant", "A", "B"), ("arm", "0", "1"), ("not_treated", "0", "1")],
)
def test_ambiguous_arms_require_flags(run_init, column, treated, control):
    table = make_experiment(treated, control, column=column)
    expected = {"column": column, "treated": treated, "control": control}
    with pytest.raises(InputError, match="--treated and --control"):
        run_init(table)
    assert run_init(table, treated=treated, control=control)["experiment"] == expected
    assert run_init(table, control=control)["experiment"] == expected
    assert run_init(table, ["", treated, "1", "9", ""])["experiment"] == expected
    assert "experiment" not in run_init(table, treated="none")


def test_arm_flags_locate_column(run_init):
    table = make_experiment("A", "B", column="cell").assign(grade=["A", "B"] * 1000)
    with pytest.raises(InputError, match="COLUMN=VALUE"):
        run_init(table, treated="A")
    with pytest.raises(InputError, match="No column"):
        run_init(table, treated="C")
    config = run_init(table.assign(CATE=table.tenure / 50), treated="cell=A", score="CATE")
    assert config["experiment"] == {"column": "cell", "treated": "A", "control": "B"}
    assert "direction" not in config["data"]


def test_prevents_not_inferred(run_init):
    table = make_experiment("offer", "control", effect=-0.15)
    with pytest.raises(InputError, match="--prevents"):
        run_init(table)
    assert "prevents" not in run_init(table, treated="offer")["prices"]
    assert run_init(table, prevents="yes")["prices"]["prevents"] is True
    assert run_init(table, ["", "1", "9", "", "no"])["prices"]["prevents"] is False


def test_margin_flags_write_prices(run_init, sales, tmp_path):
    config = run_init(sales, ["", ""], margin="0.2 * amount", action_cost="12")
    assert config["prices"] == {"margin": "0.2 * amount", "action_cost": 12}
    with pytest.raises(InputError, match="--action-cost"):
        create_config("sales.csv", tmp_path / "new.toml", {"margin": "100"}, prompt=None)
