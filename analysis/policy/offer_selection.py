"""Fitting of the calibrators that compare the arms of an experiment."""

from dataclasses import replace

import numpy as np

from ..arrays import FloatArray
from ..calibration.calibrator import Calibrator, fit_calibrator
from ..data.cases import Cases
from ..data.curve import ThresholdCurve, compute_threshold_curve
from ..utility.models import OfferAction
from .policy import Policy

GROUP_PRIOR_SIZE = 200  # rows
MIN_ADVANTAGE_Z_SCORE = 0.5  # that personalization needs over the best constant policy


def fit_arm_calibrators(curve: ThresholdCurve) -> tuple[Calibrator, ...]:
    """Calibrate each arm's predicted effect on its AIPW scores. Return () without an experiment."""
    cases, scores = curve.cases, curve.cases.action_scores
    if scores is None:
        return ()
    if scores.shape[1] == 1:
        return _fit_group_calibrators(cases, scores[:, 0])

    def fit_arm(index: int) -> Calibrator:
        arm_cases = cases.select_action(OfferAction(index))
        return fit_calibrator(compute_threshold_curve(arm_cases, scores[:, index]))

    return curve.cache.get_or_compute(
        "arm_calibrators", lambda: tuple(map(fit_arm, range(scores.shape[1])))
    )


def _fit_group_calibrators(cases: Cases, scores: FloatArray) -> tuple[Calibrator, ...]:
    """Return each arm's mean effect in each group of a rule, shrunk to the arm's overall mean."""
    assert cases.action_effects is not None
    knots, group_ids = np.unique(scores, return_inverse=True)
    weights = cases.case_weight
    prior_weight = GROUP_PRIOR_SIZE * weights.mean()
    sizes = np.bincount(group_ids, weights) + prior_weight
    means = (
        (np.bincount(group_ids, weights * effects) + prior_weight * np.average(effects, 0, weights))
        / sizes
        for effects in cases.action_effects.T
    )
    return tuple(Calibrator(tuple(knots.tolist()), tuple(each.tolist())) for each in means)


def simplify_offer_policy(policy: Policy, cases: Cases) -> Policy:
    """Return the best policy that gives all `cases` one arm, unless `policy` beats it by more than
    sampling error. Estimated effects are noisy, so personalizing can lose to a constant policy."""
    if not policy.arm_calibrators or any(offer.limit for offer in cases.prices.offers):
        return policy
    actions = [OfferAction(index) for index in range(len(policy.arm_calibrators))]
    observed = np.column_stack(
        [
            cases.select_action(action).select_by_label(*action.compute_utility(cases.prices))
            for action in actions
        ]
    )
    best = int(observed.sum(axis=0).argmax())
    expected: FloatArray = policy.compute_offer_utilities(cases, None)
    personalized = observed[np.arange(len(cases)), expected.argmax(axis=1)] * (
        expected.max(axis=1) > 0
    )
    advantages = personalized - observed[:, best]
    if observed[:, best].sum() <= 0 or advantages.sum() > MIN_ADVANTAGE_Z_SCORE * np.linalg.norm(
        advantages
    ):
        return policy
    mean_effect = float(
        np.average(cases.select_action(actions[best]).labels, weights=cases.case_weight)
    )
    calibrators = (Calibrator((0.0,), (mean_effect,)),) * len(actions)
    return replace(policy, offer_indices=(best,), arm_calibrators=calibrators)
