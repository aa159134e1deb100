"""S-, T- and X-learners of causalml and scikit-uplift: python uplift_learners.py DIRECTORY

For each task in DIRECTORY, it writes each learner's predicted effects, the CPU seconds of that fit,
and the CPU seconds of the three-fold cross-validation needed to select a learner.
"""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from causalml.inference.meta import BaseSClassifier, BaseTClassifier, BaseXClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklift.models import SoloModel, TwoModels


def create_logistic() -> Any:
    return LogisticRegression(max_iter=1000)


def create_lightgbm() -> Any:
    return LGBMClassifier(verbose=-1, n_jobs=1)


LEARNERS: dict[str, Callable[[], Any]] = {
    "causalml S, logistic": lambda: BaseSClassifier(create_logistic()),
    "causalml T, logistic": lambda: BaseTClassifier(create_logistic()),
    "causalml X, logistic": lambda: BaseXClassifier(create_logistic(), LinearRegression()),
    "causalml S, LightGBM": lambda: BaseSClassifier(create_lightgbm()),
    "causalml T, LightGBM": lambda: BaseTClassifier(create_lightgbm()),
    "causalml X, LightGBM": lambda: BaseXClassifier(
        create_lightgbm(), LGBMRegressor(verbose=-1, n_jobs=1)
    ),
    "sklift S, boosted": lambda: SoloModel(HistGradientBoostingClassifier(random_state=0)),
    "sklift T, boosted": lambda: TwoModels(
        *(HistGradientBoostingClassifier(random_state=0) for _ in range(2))
    ),
}


def predict_effects(name: str, task: Any) -> Any:
    model, training_features, treated, inference_features = (
        LEARNERS[name](),
        task["past"],
        task["treated"],
        task["fresh"],
    )
    if name.startswith("sklift"):
        return model.fit(training_features, task["y"], treated).predict(inference_features)
    if " X," not in name:
        model.fit(training_features, treated, task["y"])
        return model.predict(inference_features).ravel()
    model.fit(
        training_features, treated, task["y"], p=np.full(len(training_features), treated.mean())
    )
    return model.predict(
        inference_features, p=np.full(len(inference_features), treated.mean())
    ).ravel()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for file in sorted(Path(sys.argv[1]).glob("*.task.npz")):
        if (output_path := file.with_name(file.name.replace(".task.", ".peers."))).exists():
            continue
        effects, seconds, task = [], [], dict(np.load(file))
        for name in LEARNERS:
            started = time.process_time()
            effects.append(predict_effects(name, task))
            seconds.append(time.process_time() - started)
        started = time.process_time()
        for is_test in np.arange(len(task["y"])) % 3 == np.arange(3)[:, None]:
            fold = {name: task[name][~is_test] for name in ("past", "treated", "y")}
            for name in LEARNERS:
                predict_effects(name, fold | {"fresh": task["past"][is_test]})
        folds = time.process_time() - started
        np.savez(output_path, names=list(LEARNERS), effects=effects, seconds=seconds, folds=folds)
