"""Target leakage, feature importance and the logistic baseline of a trained model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cutline.analysis.diagnostics.feature_importance import (
    compute_permutation_importance,
    detect_feature_direction,
)
from cutline.analysis.evaluation.intervals import estimate_difference
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy, select_relaxed_policy
from cutline.analysis.policy.policy import PolicyKind
from cutline.schemas import Check
from cutline.schemas.training import BlendSummary, Driver
lazy from cutline.training.leakage_validation import validate_no_joint_leakage

from .scoring import ScoredDataset


def check_target_leakage(scored: ScoredDataset) -> tuple[Check, ...]:
    if not (trained := scored.trained):
        return ()
    rows = trained.permuted.rows
    is_frozen = any(check.code == "frozen_model" for check in trained.checks)
    leakage_inputs = scored.dataset.labels[rows], trained.scores[rows], trained.permuted.scores
    return validate_no_joint_leakage(
        scored.settings, scored.dataset, *leakage_inputs, is_frozen=is_frozen
    )


def list_feature_importances(
    scored: ScoredDataset, policy: CrossValidatedPolicy
) -> list[Driver] | None:
    """Return features in descending importance to `policy`. A constant policy has none."""
    trained = scored.experiment.uplift_fit if scored.experiment else scored.trained
    if not (trained and trained.permuted) or scored.settings.policy.kind == "rule":
        return None
    if policy.kind in (PolicyKind.EVERYONE, PolicyKind.NOBODY):
        return []
    permutations, features, drivers = trained.permuted, scored.dataset.features, []
    rows = np.searchsorted(scored.row_sets[0], permutations.rows)
    importances = compute_permutation_importance(
        policy, rows, permutations.scores, scored.pricing.volume
    )
    for name, importance in importances.items():
        scores = trained.scores[permutations.rows], permutations.scores[name]
        direction, category = (
            detect_feature_direction(
                permutations.values[name], *scores, are_effects=bool(scored.experiment)
            ),
            None,
        )
        if name in features and isinstance(dtype := features[name].dtype, pd.CategoricalDtype):
            category = (
                None
                if direction.category_code is None
                else str(dtype.categories[direction.category_code])
            )
        pattern = (
            "mixed" if direction.pattern == "category" and category is None else direction.pattern
        )
        drivers.append(
            Driver(**vars(importance), column=name, raised_by=pattern, category=category)
        )
    return drivers


def compare_with_logistic(
    scored: ScoredDataset, policy: CrossValidatedPolicy
) -> BlendSummary | None:
    """Compare `policy` with the best policy from logistic regression alone."""
    if not (trained := scored.trained) or not trained.blend_weights:
        return None
    if trained.logistic_scores is None:
        return BlendSummary(dict(trained.blend_weights), None)
    logistic_scored = replace(
        scored, predictions=(scored.splitter.split_scores("logistic", trained.logistic_scores),)
    )
    [policies] = logistic_scored.generate_policies([scored.pricing.prices])
    baseline, _ = select_relaxed_policy(scored.pricing.optimizer, policies, scored.pricing.capacity)
    gain = estimate_difference(policy.test, baseline.test, scored.pricing.volume)
    return BlendSummary(dict(trained.blend_weights), gain)
