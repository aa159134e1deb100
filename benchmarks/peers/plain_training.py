"""The fits behind a decision report, as a plain pandas and scikit-learn script.

    python plain_training.py TABLE LABEL [--drop COLUMN...] [--kind logistic] [--jobs N]

It holds out a quarter, scores the rest out of fold, fits once more on all of it, and prints both
ROC AUCs as JSON. It needs nothing of Cutline's.
"""

import argparse
import csv
import json
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ESTIMATOR_FACTORIES = {
    "logistic": lambda: LogisticRegression(max_iter=1000),
    "random_forest": RandomForestClassifier,
    "gradient_boosting": HistGradientBoostingClassifier,
}


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("table", type=Path)
    parser.add_argument("label")
    parser.add_argument("--drop", nargs="*", default=[])
    parser.add_argument("--jobs", type=int, help="n_jobs; scikit-learn's default is one")
    return parser


def read_table(options: argparse.Namespace) -> tuple[pd.DataFrame, pd.Series[int]]:
    with options.table.open(encoding="utf-8") as file:
        separator = csv.Sniffer().sniff(file.readline(), ",;\t").delimiter
    table = pd.read_csv(options.table, sep=separator).drop(columns=options.drop)
    return table, table.pop(options.label).isin([1, "yes", "Yes"]).astype(int)


def make_model(table: pd.DataFrame, kind: str = "logistic", seed: int = 0, **params: Any) -> Any:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore")
    text = list(table.select_dtypes(exclude="number"))
    steps = [(numbers, make_column_selector(dtype_include="number")), (one_hot, text)]
    if columns_with_nulls := [
        name for name in text if table[name].hasnans
    ]:  # imputing text is slow
        steps[1] = make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot), text
        steps.append((MissingIndicator(error_on_new=False), columns_with_nulls))
    encoder = make_column_transformer(*steps, sparse_threshold=0.3 if kind == "logistic" else 0)
    return make_pipeline(
        encoder, ESTIMATOR_FACTORIES[kind]().set_params(random_state=seed, **params)
    )


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--kind", choices=ESTIMATOR_FACTORIES, default="logistic")
    options = parser.parse_args()
    table, labels = read_table(options)
    train, test, train_labels, test_labels = train_test_split(
        table, labels, test_size=0.25, stratify=labels, random_state=0
    )
    model, folds = make_model(table, options.kind), StratifiedKFold(5, shuffle=True, random_state=0)
    validation_probabilities = cross_val_predict(
        model, train, train_labels, cv=folds, method="predict_proba", n_jobs=options.jobs
    )
    test_probabilities = model.fit(train, train_labels).predict_proba(test)
    scores = {
        "validation_roc_auc": roc_auc_score(train_labels, validation_probabilities[:, 1]),
        "test_roc_auc": roc_auc_score(test_labels, test_probabilities[:, 1]),
    }
    print(json.dumps(scores))


if __name__ == "__main__":
    main()
