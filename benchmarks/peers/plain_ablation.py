"""An ablation study as a plain cross_val_score loop: base and variant for each idea.

    python plain_ablation.py TABLE LABEL [--drop COLUMN...] [--ideas FILE.toml] [--jobs N]

The ideas are read from the `[[ablation.ideas]]` of a Cutline config (`params`, `drop` and
`interactions`). Without one there are eight, for the Bank Marketing table. It prints, for each
idea, the ROC AUC of the base and of the variant on each seed, as JSON.
"""

import json
import tomllib
from pathlib import Path
from typing import Any

import pandas as pd
from plain_training import make_model, make_parser, read_table
from sklearn.model_selection import StratifiedKFold, cross_val_score

BANK_IDEAS = Path(__file__).with_name("bank_ideas.toml")


def cross_validate_seeds(
    table: pd.DataFrame, labels: pd.Series[int], jobs: int | None, **params: Any
) -> list[float]:
    return [
        cross_val_score(
            make_model(table, seed=seed, **params),
            table,
            labels,
            cv=StratifiedKFold(5, shuffle=True, random_state=seed),
            scoring="roc_auc",
            n_jobs=jobs,
        ).mean()
        for seed in range(5)
    ]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--ideas", type=Path, default=BANK_IDEAS)
    options = parser.parse_args()
    table, labels = read_table(options)
    results = {}
    for idea in tomllib.loads(options.ideas.read_text("utf-8"))["ablation"]["ideas"]:
        variant = table.drop(columns=idea.get("drop", []))
        for first, second in idea.get("interactions", []):
            variant[f"{first}*{second}"] = table[first] * table[second]
        results[idea["id"]] = {
            "base": cross_validate_seeds(table, labels, options.jobs),
            "variant": cross_validate_seeds(
                variant, labels, options.jobs, **idea.get("params", {})
            ),
        }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
