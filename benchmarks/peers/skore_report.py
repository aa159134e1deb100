"""skore's report card and four charts, as HTML: python skore_report.py SCORES.csv OUT.html"""

import io
import sys
from pathlib import Path
from typing import Any, Self

import matplotlib as mpl
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from skore import EstimatorReport


class PassthroughClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that returns its input score, since skore requires an estimator."""

    def fit(self, *_: Any) -> Self:
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X: pd.DataFrame) -> Any:
        return np.column_stack([1 - X["score"], X["score"]])

    def predict(self, X: pd.DataFrame) -> Any:
        return (X["score"] >= 0.5).to_numpy(int)


mpl.use("agg")
table = pd.read_csv(sys.argv[1])
report = EstimatorReport(
    PassthroughClassifier().fit(), X_test=table[["score"]], y_test=table["label"], pos_label=1
)
page = io.StringIO()
page.write(report._repr_html_())
metrics = report.metrics
for chart in (
    metrics.roc,
    metrics.precision_recall,
    metrics.confusion_matrix,
    report.inspection.calibration_curve,
):
    chart().plot().savefig(page, format="svg")
Path(sys.argv[2]).write_text(page.getvalue(), encoding="utf-8")
