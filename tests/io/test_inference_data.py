import pandas as pd
import pytest

from cutline.errors import InputError
from cutline.io.inference_data import load_inference_data
from cutline.io.load import load_dataset


@pytest.fixture
def load_inference_csv(tmp_path, make_settings):
    def load_text(text, training_table=None, **data):
        (tmp_path / "new.csv").write_text(text, encoding="utf-8")
        config = make_settings(**data)
        training_data = None if training_table is None else load_dataset(config, training_table)
        return load_inference_data(config, tmp_path / "new.csv", training_data)

    return load_text


def test_inference_scores_load_without_other_roles(load_inference_csv):
    dataset = load_inference_csv(
        "id,p\n007,0.5\n7,0.25\n", score="p", id="id", split="s", group="g", time="t"
    )
    assert dataset.ids.tolist() == ["007", "7"]
    assert dataset.scores["p"].tolist() == [0.5, 0.25]
    assert not dataset.is_labeled.any()
    assert load_inference_csv("p\n0,5\n0,25\n", score="p").scores["p"].tolist() == [0.5, 0.25]
    with pytest.raises(InputError, match='no column "p"'):
        load_inference_csv("id,q\n1,0.5\n", score="p")


def test_inference_labels_allow_missing_and_single_class(load_inference_csv):
    dataset = load_inference_csv("p,y\n0.1,lost\n0.2,\n0.3,Lost\n", score="p", positive="won")
    assert dataset.is_labeled.tolist() == [True, False, True]
    assert not dataset.labels.any()


def test_inference_labels_use_training_mapping(load_inference_csv, sales):
    table = sales.assign(y=sales.y.map({1: "won", 0: "lost"}))
    with pytest.raises(InputError, match='"open", which is neither'):
        load_inference_csv("interest,amount,city,y\n1,2,Lima,open\n", table, positive="won")


def test_inference_features_match_training_schema(load_inference_csv, sales, load_table):
    table = sales.assign(vip=[True, False] * 200, zone=["01", "A2"] * 200, day=pd.Timestamp(0))
    table["day"] += pd.to_timedelta(sales.index, "D")
    text = (
        "CITY;Amount;extra;interest;vip;zone;day\nLIMA;12,5;x;;VERDADERO;01;\nIca;3;x;;FALSO;01;\n"
    )
    features = load_inference_csv(text, table, derived={"half": "amount / 2"}).features
    trained = load_table(table, derived={"half": "amount / 2"}).features
    assert features.dtypes.astype(str).to_dict() == trained.dtypes.astype(str).to_dict()
    assert list(features) == list(trained)
    assert list(features.city.cat.categories) == ["Cusco", "Lima", "Piura", "Ica"]
    assert features.loc[0, ["city", "half", "vip", "zone"]].tolist() == ["Lima", 6.25, "true", "01"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("interest,city\n1,Lima\n", 'no column "amount", which the model needs'),
        (
            "interest,amount,city\n1,high,Lima\n",
            'line 2: "amount" holds "high".*trained on numbers',
        ),
    ],
)
def test_incompatible_inference_features_rejected(load_inference_csv, sales, text, message):
    with pytest.raises(InputError, match=message):
        load_inference_csv(text, sales)


def test_number_in_group_continues_from_training_data(load_inference_csv, sales):
    table = sales.assign(who=[f"c{row % 100}" for row in range(400)], day=sales.index // 100)
    text = "who,day\nC7,9\nc7,8\nnew,8\nc7,3\n"
    options = {"group": "who", "time": "day", "derived": {"n": "number_in_group()"}}
    assert load_inference_csv(text, table, features="n", **options).features.n.tolist() == [
        6,
        5,
        1,
        4,
    ]


def test_unused_derived_column_inputs_not_required(load_inference_csv, sales):
    options = {"features": "interest", "derived": {"loss": "amount / 4"}}
    assert load_inference_csv("interest\n1.5\n", sales, **options).features.interest.tolist() == [
        1.5
    ]


def test_duplicate_inference_row_dropped(load_inference_csv):
    dataset = load_inference_csv("lead_id,p\n1,0.5\n2,0.5\n3,0.1\n1,0.5\nTotal,1.6\n", score="p")
    assert dataset.ids.tolist() == ["1", "2", "3"]
    assert dataset.excluded_counts == {"footer": 1, "duplicate": 1}
