"""Rejection of models whose near-perfect scores indicate target leakage."""

from collections.abc import Mapping
from string.templatelib import Template

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.analysis.estimators.target_leakage import detect_joint_leakage
from cutline.config import Settings
from cutline.errors import format_quoted_list
from cutline.io.dataset import Dataset
from cutline.io.errors import ColumnError
from cutline.localization import get_text
from cutline.schemas import Check

MAX_REPORTED_COLUMNS = 6


def validate_no_joint_leakage(
    settings: Settings,
    dataset: Dataset,
    labels: BoolArray,
    scores: FloatArray,
    permuted_scores: Mapping[str, FloatArray],
    *,
    model_label: Template | str = t"The model",
    is_frozen: bool = False,
) -> tuple[Check, ...]:
    """Raise ColumnError if the out-of-sample `scores` indicate leakage. If data.features is set,
    return a warning instead.
    """
    if dataset.trusted_features:
        return ()
    if not (leakage := detect_joint_leakage(labels, scores, permuted_scores)):
        return ()
    names, data = leakage.columns[:MAX_REPORTED_COLUMNS], settings.data
    if data.features:
        return (Check("listed_unerring", {"columns": names, "auc": leakage.auc}, serious=True),)
    hint = get_text(
        t"Leave out the one that is not known beforehand, with data.drop in {settings.source}"
    )
    if is_frozen:
        hint = get_text(
            t"Or the frozen model has seen these rows: pass it unfrozen, or give it other rows"
        )
    verb = t"together give" if len(names) > 1 else t"gives"
    raise ColumnError(
        t"{model_label} reaches ROC AUC {leakage.auc:.3f}, which indicates target leakage, on "
        t"held-out rows of {dataset.name}: {format_quoted_list(names)} {verb} the label "
        t"away. A column that is filled in after the outcome overstates the savings. "
        t"{hint}. If all are known before the decision, list the columns to use in data.features.",
        dict.fromkeys(names, get_text(t"helps to give the label away")),
    )
