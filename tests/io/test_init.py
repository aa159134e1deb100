import numpy as np
import pandas as pd
import pytest

from cutline.commands.init import create_config
from cutline.errors import InputError

PRICES = {"false_positive": "15", "false_negative": "800"}


def test_init_infers_column_roles(run_init, sales):
    table = sales.rename(columns={"y": "Compró"}).assign(
        lead_id=range(400),
        customer_id=np.arange(400) % 120,
        birth_date=pd.date_range("1980-01-01", periods=400),
        fecha=pd.date_range("2026-01-01", periods=400),
        credit_score=np.arange(400) % 77 + 600,
        vip=["yes", "no"] * 200,
    )
    config = run_init(table, capacity="1.200", language="es")
    roles = {"label": "Compró", "id": "lead_id", "group": "customer_id", "time": "fecha"}
    assert config["data"] == {"path": "../año 1.csv", **roles}
    assert config["prices"] == {"false_positive": 15, "false_negative": 800}
    assert (config["capacity"], config["report"]) == ({"limit": 1200}, {"language": "es"})


def test_init_selects_positive_class_scores(run_init, scored_sales):
    table = scored_sales.rename(columns={"p": "proba_1"}).assign(
        proba_0=1 - scored_sales.p, y_pred=scored_sales.p > 0.5
    )
    data = run_init(table)["data"]
    assert (data["label"], data["score"], data["split"]) == ("y", "proba_1", "part")


def test_positive_class_inferred_from_single_score_column(run_init, scored_sales):
    table = scored_sales.assign(
        p=1 - scored_sales.p, y=scored_sales.y.map({0: "stays", 1: "moves"})
    )
    assert run_init(table)["data"]["positive"] == "stays"


def test_init_drops_invalid_columns_with_reason(run_init, sales, tmp_path):
    table = sales.assign(**{'in "voice"': sales.y * sales.amount}).astype({"amount": object})
    table.loc[3, "amount"] = "about 40"
    assert run_init(table, label="y")["data"]["drop"] == ["amount", 'in "voice"']
    assert "# leaks the label" in (tmp_path / "reports/report.toml").read_text(encoding="utf-8")


def test_init_prompts_again_after_invalid_answer(run_init, sales):
    table = sales.assign(
        y=sales.y.map({0: "lost", 1: "won"}), day=["03/04/2026", "05/04/2026"] * 200
    )
    config = run_init(table, ["", "day", "", "1.500", "S/ 12,5", "0.25 * amount", "200", "3,000"])
    assert (config["data"]["positive"], config["data"]["date_order"]) == ("won", "day_first")
    assert config["prices"] == {"false_positive": 12.5, "false_negative": "0.25 * amount"}
    assert config["report"] == {"currency": "S/"}
    assert (config["capacity"]["limit"], config["volume"]["cases"]) == (200, 3000)


def test_locale_resolves_ambiguous_price(run_init, sales):
    config = run_init(sales, false_negative="1.500", locale="es_ES", capacity="10 %")
    assert (config["prices"]["false_negative"], config["capacity"]) == (1500, {"share": 0.1})


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"false_negative": "1.500"}, "--false-negative: .*two ways"),
        ({"false_negative": "-5"}, "not a cost"),
        ({"false_negative": "lots"}, "--false-negative"),
        ({"false_negative": "0", "false_positive": "0"}, r"\[prices\]"),
        ({"capacity": "2,5"}, "--capacity"),
        ({"capacity": "0"}, r"--capacity: .*capacity\.limit"),
        ({"capacity": "150%"}, r"--capacity: .*capacity\.share"),
        ({"capacity": "5", "volume": "0"}, r"--volume: .*volume\.cases"),
        ({"capacity": "1%", "volume": "20"}, "capacity"),
        ({"false_positive": "-amount"}, "false_positive"),
        ({"label": "cty"}, r'Did you mean "city"\? \(--label'),
        ({"label": "city"}, "--positive"),
        ({"language": "fr"}, r"^report\.language"),
    ],
)
def test_invalid_answer_writes_no_config(run_init, sales, tmp_path, answers, message):
    with pytest.raises(InputError, match=message):
        run_init(sales, **answers)
    assert not (tmp_path / "reports").exists()


def test_ambiguous_label_requires_flag(run_init, sales):
    with pytest.raises(InputError, match=r'"a", "b".*--label'):
        run_init(pd.DataFrame({"a": sales.y, "b": 1 - sales.y, "amount": sales.amount}))


def test_init_requires_prices_and_preserves_existing_config(tmp_path):
    config = tmp_path / "report.toml"
    with pytest.raises(InputError, match=r"--false-positive .* and --false-negative"):
        create_config("sales.csv", config, {}, prompt=None)
    assert not config.exists()
    config.write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        create_config("sales.csv", config, PRICES, prompt=None)
    assert config.read_text() == "mine"


def add_date_column(sales, **options):
    return sales.assign(date=pd.date_range("2026-01-05", periods=400, **options))


def test_volume_read_from_flags_or_dates(run_init, sales):
    from_flags = run_init(
        add_date_column(sales, freq="6h"), capacity="20", volume="2,000", period="week"
    )
    assert from_flags["volume"] == {"cases": 2000, "period": "week", "sampled": True}
    from_dates = run_init(add_date_column(sales, freq="6h"), capacity="20", period="week")
    assert from_dates["volume"] == {"cases": 28, "period": "week"}
    assert "28 cases a week" in from_dates["said"]
    from_prompts = run_init(
        add_date_column(sales, freq="6h"), ["", "1", "9", "2", ""], period="day"
    )
    assert from_prompts["volume"] == {"cases": 4, "period": "day"}
    assert "volume" not in run_init(sales, capacity="10%")


def test_capacity_limit_without_volume_rejected(run_init, sales):
    for table, period in (
        (sales, "month"),
        (add_date_column(sales, freq="1h"), "month"),
        (add_date_column(sales, freq="7D"), "day"),
    ):
        with pytest.raises(InputError, match="--volume"):
            run_init(table, capacity="20", period=period)
    with pytest.raises(InputError, match="--period"):
        run_init(sales, capacity="20", volume="100", period="fortnight")


def test_out_of_sample_scores_confirmed_or_commented(run_init, scored_sales):
    assert "never saw these rows" in run_init(scored_sales)["text"]
    assert "never saw" not in run_init(scored_sales, ["", "maybe", "no", "1", "9", ""])["text"]
    with pytest.raises(InputError, match=r"Score only rows that it never saw.*--score none"):
        run_init(scored_sales, ["", "yes"])


def test_init_output_lists_training_features(run_init, sales, scored_sales):
    assert 'will be trained on "interest", "amount", "city"' in run_init(sales)["said"]
    assert "trained" not in run_init(scored_sales)["said"]


def test_protected_columns_suggested_but_not_imposed(run_init, sales):
    ages = np.resize(np.arange(20, 60), 400)
    table = sales.assign(
        customer_age=ages,
        account_age=np.arange(400) % 37,
        Sexo=["F", "F", "M"] * 133 + ["M"],
        age_cat=np.where(ages < 30, "young", "old"),
        cohort=ages // 10,
        dob=pd.date_range("1980-01-01", periods=400),
    )
    config = run_init(table)
    assert "protected" not in config["data"]
    assert {"customer_age", "Sexo"} <= set(config["dataset"].features)
    for text in (config["text"], config["said"]):
        assert 'protected = ["customer_age", "Sexo", "age_cat"]' in text
        assert '"cohort", "dob" can reveal' in text
    config = run_init(table, protected="customer_age")
    assert "customer_age" not in config["dataset"].features
    assert '"age_cat"' in config["said"]


@pytest.mark.parametrize("name", ["BAD", "TARGET_B", "bad_flag", "is_default"])
def test_label_inferred_among_binary_columns(run_init, sales, name):
    table = sales.rename(columns={"y": name}).assign(phone=[0, 1] * 200, owner=[0, 0, 1, 1] * 100)
    assert run_init(table)["data"]["label"] == name


@pytest.mark.parametrize("column", ["first_name", "Name", "Surname", "customer_first_name"])
def test_person_names_excluded_from_groups_and_features(run_init, sales, column):
    names = [a + b for a in "ABCDEFGHIJ" for b in ("na", "ra", "lo", "mi", "to", "ke")]
    dataset = run_init(sales.assign(**{column: np.resize(names, 400)}))["dataset"]
    assert (dataset.group_column, dataset.ids, column in dataset.features) == (None, None, False)


def test_long_integer_inferred_as_id_unless_amount_or_date(run_init, sales):
    numbers = np.random.default_rng(0).choice(10**8, 400, replace=False) + 7 * 10**8
    days = pd.date_range("2020-01-01", periods=400).strftime("%Y%m%d")
    config = run_init(sales.assign(ref=numbers, revenue=numbers[::-1], joined=days))
    assert config["data"]["id"] == "ref"
    assert list(config["dataset"].features)[3:] == ["revenue", "joined"]
