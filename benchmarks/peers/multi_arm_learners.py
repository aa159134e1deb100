"""causalml's multi-treatment learners: python multi_arm_learners.py DIRECTORY

For each task in DIRECTORY, it writes each learner's predicted effect of each arm.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from causalml.inference.meta import BaseSClassifier, BaseTClassifier, BaseXClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression


def create_learners() -> dict[str, Any]:
    logistic, booster = LogisticRegression(max_iter=1000), LGBMClassifier(verbose=-1, n_jobs=1)
    return {
        "S, logistic": BaseSClassifier(logistic),
        "T, logistic": BaseTClassifier(logistic),
        "X, logistic": BaseXClassifier(logistic, LinearRegression()),
        "S, LightGBM": BaseSClassifier(booster),
        "T, LightGBM": BaseTClassifier(booster),
        "X, LightGBM": BaseXClassifier(booster, LGBMRegressor(verbose=-1, n_jobs=1)),
    }


def predict_effects(model: Any, task: Any) -> Any:
    arms, training, inference = task["arms"], task["training"], task["inference"]
    if not isinstance(model, BaseXClassifier):
        model.fit(X=training, treatment=arms, y=task["y"])
        return model.predict(inference)
    training_propensities, inference_propensities = (
        {arm: np.full(len(rows), 0.5) for arm in np.unique(arms[arms > 0])}
        for rows in (training, inference)
    )
    model.fit(X=training, treatment=arms, y=task["y"], p=training_propensities)
    return model.predict(inference, p=inference_propensities)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for path in sorted(Path(sys.argv[1]).glob("*.task.npz")):
        task, learners = dict(np.load(path)), create_learners()
        effects = [predict_effects(model, task) for model in learners.values()]
        output_path = path.with_name(path.name.replace(".task.", ".peers."))
        np.savez(output_path, names=list(learners), effects=effects)
