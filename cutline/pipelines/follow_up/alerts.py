"""Checks of a saved decision against the current settings and new cases.

The message of each `Check` is `follow_up.<code>`. A serious check marks the decision as stale.
"""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cutline.analysis.allocation.assignment import Assignment
from cutline.analysis.arrays import BoolArray
from cutline.analysis.data.cases import Cases
from cutline.analysis.data.curve import compute_threshold_curve
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.monitoring.action_log import ActionLog
from cutline.analysis.monitoring.drift import detect_drift, detect_rate_shift, estimate_rate
from cutline.analysis.monitoring.earnings import Earnings, has_expected_gain_dropped
from cutline.analysis.monitoring.forecast import estimate_expected_gain
from cutline.analysis.policy.threshold_search import choose_threshold
from cutline.analysis.utility.models import DIRECT_ACTION
from cutline.analysis.utility.prices import Prices
from cutline.config import Settings
from cutline.errors import InputError
from cutline.schemas import Check, to_json_value
from cutline.schemas.follow_up import CaseCounts
from cutline.training.deployed_decision import DeployedDecision

from ..build.constraints import build_optimizer
from .observations import MIN_EXPECTED_COUNT, Observations
from .scored_batch import ScoredBatch, find_changed_keys

MIN_CASE_COUNT = 30  # with fewer, the drift tests have no power
MIN_CLASS_COUNT = 10  # with fewer, a refitted threshold is mostly noise
MAX_VANISHED_RATIO = 0.1  # of observed to expected positives, below which labels are suspect
DEFAULT_PRICES = frozendict(true_positive=0, true_negative=0, success_rate=1, fixed_cost=0)


def check_settings(decision: DeployedDecision, settings: Settings) -> Iterator[Check]:
    """Compare the current prices, capacity and date with the decision's."""
    if settings.prices is None:
        raise InputError(t"{settings.source} has no [prices], which check requires. Add them.")
    saved, current = (
        to_json_value({**DEFAULT_PRICES, **prices})
        for prices in (decision.prices, settings.prices.get_explicit_prices())
    )
    changed = [name for name in sorted({*saved, *current}) if saved.get(name) != current.get(name)]
    for name in changed:
        yield Check(
            "price", {"name": name, "then": saved.get(name), "now": current.get(name)}, True
        )
    if not changed:
        yield Check("prices_same")
    # Volume matters only if it scales a capacity or a fixed cost.
    tables = ("capacity", "volume") if decision.limit or current["fixed_cost"] else ("capacity",)
    if keys := find_changed_keys(decision, settings, tables):
        yield Check("capacity", {"keys": ", ".join(keys)}, True)
    is_overdue = max(dt.date.today(), settings.report.date).isoformat() > decision.review_date
    yield Check(
        "review_passed" if is_overdue else "review_ahead", {"day": decision.review_date}, is_overdue
    )


def check_drift(
    decision: DeployedDecision, observations: Observations, *, has_work_list: bool
) -> Iterator[Check]:
    """Compare the scores, base rate and ROC AUC with those of the test split. Labels that an action
    may have changed are used only by `check_earnings`.
    """
    action_log, scores = observations.action_log, decision.orient_scores(observations.scores)
    if not observations.is_complete:
        yield Check("list_not_whole")
        return
    may_be_treated = (
        has_work_list
        or bool(action_log.held_out.any())
        or action_log.prevents
        or not action_log.has_probabilities
    )
    labeled = select_representative_labels(observations) & (not may_be_treated)
    labeled_curve = None
    if labeled.any():
        cases = Cases(
            action_log.outcomes, Prices(false_positive=1, false_negative=1), action_log.group_ids
        )
        sample_weight = (
            None if observations.sample_weight is None else observations.sample_weight[labeled]
        )
        labeled_curve = compute_threshold_curve(
            cases.select_rows(labeled).reweight_sample(None, sample_weight), scores[labeled]
        )
    case_weight = None if observations.sample_weight is None else action_log.sample_weight
    drift = detect_drift(
        decision.profile,
        scores,
        action_log.group_ids,
        labeled_curve=labeled_curve,
        sample_weight=case_weight,
        look_penalty=action_log.look_penalty,
    )
    if drift.scores.is_significant and observations.date_adjusted_scores is not None:
        adjusted_scores = decision.orient_scores(observations.date_adjusted_scores)
        adjusted = detect_drift(
            decision.profile,
            adjusted_scores,
            action_log.group_ids,
            sample_weight=case_weight,
            look_penalty=action_log.look_penalty,
        )
        drift = replace(drift, scores=adjusted.scores)
    if len(scores) < MIN_CASE_COUNT and not drift.scores.is_significant:
        yield Check("too_early", {"n": MIN_CASE_COUNT})
        return
    # Unless the action is preventive, an untreated case may be negative for lack of treatment. That
    # cannot explain a rise, as in the default rate of approved loans.
    untreated_shift = action_log.untreated_rate_shift
    comparable = (
        action_log.prevents
        or not has_work_list
        or (untreated_shift and untreated_shift.after > untreated_shift.before)
    )
    shifts = {
        "scores": drift.scores,
        "base_rate": drift.base_rate,
        "ranking": drift.ranking,
        "left_alone": untreated_shift if may_be_treated and comparable else None,
    }
    if drift.scores.is_significant and has_work_list and decision.has_date_features:
        yield Check("scores_depend_on_dates", vars(drift.scores))
        del shifts["scores"]
    for name, shift in shifts.items():
        if shift:
            code = f"{name}_moved" if shift.is_significant else f"{name}_same"
            yield Check(
                code,
                {"before": shift.before, "after": shift.after, "n": len(scores)},
                shift.is_significant,
            )
    if not action_log.labeled.any():
        yield Check("no_labels")
    elif not (drift.base_rate or may_be_treated):
        yield Check("labels_unlike")


def check_positive_count(
    decision: DeployedDecision, observations: Observations, *, has_work_list: bool
) -> Iterator[Check]:
    """Report far fewer positives than expected, which unrecorded labels would also cause."""
    action_log = observations.action_log
    if action_log.is_continuous:  # an amount has no positives
        return
    mask, probabilities = action_log.labeled, action_log.probabilities
    if action_log.is_uplift:  # `probabilities` are effects, and treatment may remove positives
        mask = mask & ~(action_log.acted & action_log.prevents)
        probabilities = np.full(len(mask), decision.profile.base_rate.value)
    elif action_log.prevents:
        probabilities = probabilities * (1 - action_log.forecast.success_rate * action_log.acted)
    elif (has_work_list or action_log.held_out.any()) and (mask & action_log.acted).any():
        mask = mask & action_log.acted  # an untreated case may be negative for lack of treatment
    expected_count = action_log.sum_values(mask, probabilities)
    positive_count = action_log.sum_values(mask, action_log.outcomes)
    is_vanished = positive_count <= MAX_VANISHED_RATIO * expected_count
    if is_vanished and probabilities[mask].sum() >= MIN_EXPECTED_COUNT:
        counts = {
            "n": positive_count,
            "of": action_log.count_cases(mask),
            "expected": expected_count,
        }
        yield Check("positives_vanished", {name: round(count) for name, count in counts.items()})


def select_representative_labels(observations: Observations) -> BoolArray:
    """Return the mask of labeled cases, or an empty mask if labeling depends on the score or on
    selection, as when only treated cases get outcomes.
    """
    labeled, selected = observations.action_log.labeled, observations.action_log.selected
    if labeled.all() or not labeled.any():
        return labeled
    for mask in (observations.scores > np.median(observations.scores), selected):
        shift = detect_rate_shift(estimate_rate(mask[labeled]), estimate_rate(mask[~labeled]))
        if shift.is_significant:
            return np.zeros(len(labeled), bool)
    return labeled


def check_earnings(
    decision: DeployedDecision, observations: Observations, earnings: Earnings | None
) -> Iterator[Check]:
    """Compare the expected gain of the new cases, and the realized gain, with the forecast."""
    action_log, forecast = observations.action_log, observations.action_log.forecast
    if (
        forecast.expected_gain
        and observations.prices
        and observations.is_complete
        and len(observations.scores) >= MIN_CASE_COUNT
    ):
        cases = Cases(
            action_log.outcomes,
            observations.prices,
            action_log.group_ids,
            sample_weight=observations.sample_weight,
        )
        scores = (
            observations.scores
            if observations.date_adjusted_scores is None
            else observations.date_adjusted_scores
        )
        expected_gain, _ = estimate_expected_gain(decision, cases, scores)
        if has_expected_gain_dropped(
            forecast, expected_gain, action_log.case_count, action_log.look_penalty
        ):
            yield Check(
                "worth_less",
                {"before": forecast.expected_gain.total, "after": expected_gain.total},
                True,
            )
    if earnings is None:
        if action_log.is_uplift and action_log.priced.any():
            yield Check("needs_holdout")
        return
    verdict = "fell" if earnings.has_shortfall else "loses" if earnings.has_loss else "same"
    facts: dict[str, object] = {"earned": earnings.realized, "promised": earnings.expected}
    yield Check(f"gain_{verdict}", facts, verdict != "same")
    is_holdout_inconclusive = action_log.has_holdout and not earnings.basis.startswith("holdout")
    prefix = "inconclusive_holdout" if is_holdout_inconclusive else "basis"
    yield Check(f"{prefix}_{earnings.basis}", {"rate": forecast.success_rate})
    if earnings.basis == "hits" and action_log.prevents:
        yield Check("read_as_untouched")
    if rate := earnings.success_rate:
        yield Check("success_rate", {**vars(rate), "assumed": forecast.success_rate})
        if rate.low > 0 and not (is_holdout_inconclusive or decision.assigns_offers):
            yield Check("success_line", {"rate": f"{rate.total:.2g}"})


def check_excluded_cases(counts: CaseCounts, action_log: ActionLog) -> Iterator[Check]:
    """Report deviations from the work list, missing outcomes and an unusable holdout."""
    for name in ("skipped", "unchosen", "unresolved", "unmatched"):
        if count := getattr(counts, name):
            yield Check(name, {"n": count})
    if counts.unknown and not counts.unresolved and action_log.labeled.any():
        yield Check("unknown", {"n": counts.unknown})
    if reviews := counts.reviewed - counts.reviews_priced:
        yield Check(
            "reviews_unknown" if counts.reviews_priced else "reviews_unpriced", {"n": reviews}
        )
    if counts.held and not action_log.has_holdout:
        yield Check("holdout_unused", {"n": counts.held_known, "held": counts.held})
    elif counts.held and counts.chosen:
        missing_rates = [
            estimate_rate(~action_log.labeled[arm_mask])
            for arm_mask in (action_log.selected, action_log.held_out)
        ]
        if (shift := detect_rate_shift(missing_rates[0], missing_rates[1])).is_significant:
            yield Check("unknown_unevenly", {"chosen": shift.before, "held": shift.after})


def check_regret(
    batch: ScoredBatch, limit: int | None, observations: Observations, earnings: Earnings | None
) -> Iterator[Check]:
    """Report the policy's cost at current prices, and its excess over a refitted threshold's. Costs
    use labels that no action changed if there are enough, or else the calibrator.
    """
    assert batch.settings.prices is not None
    try:
        current_prices = batch.read_prices(batch.settings.prices.get_explicit_prices())
        acted = observations.action_log.selected
    except InputError as error:
        yield Check("cost_unknown", {"reason": str(error)})
        return
    decision, labels = batch.decision, batch.table.labels
    mask = select_representative_labels(observations) & (
        earnings is None or earnings.basis == "hits"
    )
    uses_labels = np.bincount(labels[mask], minlength=2).min() >= MIN_CLASS_COUNT
    mask = mask if uses_labels else np.ones(len(mask), bool)
    periods = None if limit else batch.periods
    cases = Cases(
        labels if uses_labels else decision.predict_probabilities(batch.scores),
        current_prices,
        periods=periods,
    )
    sample_weight = None if observations.sample_weight is None else observations.sample_weight[mask]
    cases = cases.select_rows(mask).reweight_sample(None, sample_weight)
    lower = decision.direction == "lower"
    curve = compute_threshold_curve(cases, batch.scores[mask], lower=lower)
    direct = acted[mask].astype(float)
    evaluation = direct_evaluation = PolicyEvaluation(Assignment.from_probabilities(curve, direct))
    if decision.review_desk:
        reviews = np.broadcast_to(observations.action_log.reviewed, len(mask))[mask].astype(float)
        actions = DIRECT_ACTION, decision.review_desk.action
        assignment = replace(
            direct_evaluation.assignment, actions=actions, inclusion_probabilities=(direct, reviews)
        )
        evaluation = PolicyEvaluation(assignment)
    facts = {"cost": evaluation.cost, "n": len(cases), "actions_taken": evaluation.flagged_count}
    facts |= {"each": evaluation.cost / len(cases), "then": decision.cost_per_case}
    yield Check("cost_counted" if uses_labels else "cost_expected", facts)
    if build_optimizer(batch.settings).has_rules:  # an unconstrained threshold is not feasible
        return

    ranked = decision.rank_cases(curve)
    method = batch.settings.threshold.method if uses_labels else "observed"
    refitted = decision.with_min_priority(choose_threshold(ranked, method=method))
    refitted_actions = replace(batch, decision=refitted).assign_actions(limit).acted[mask]
    refitted_assignment = Assignment.from_probabilities(curve, refitted_actions.astype(float))
    regret = direct_evaluation.cost - PolicyEvaluation(refitted_assignment).cost
    if regret <= 1e-9 * abs(direct_evaluation.cost):
        yield Check("again_nothing")
        return
    facts = {"extra": regret, "each": regret / len(cases), "threshold": refitted.threshold or 0}
    yield Check(f"again_{refitted.kind if decision.priority == 'score' else 'value'}", facts)
    if uses_labels:
        yield Check("again_flattered")
