"""The forecast of a policy's gain, in a form that applies to any later batch."""

from dataclasses import dataclass, replace

import numpy as np

from ..allocation.assignment import Assignment
from ..allocation.review import ReviewDesk
from ..arrays import Amount, FloatArray, IntArray
from ..data.cases import Cases
from ..evaluation.evaluation import PolicyEvaluation
from ..evaluation.intervals import draw_errors
from ..inference.bootstrap import DRAW_COUNT
from ..inference.estimate import Estimate, Range, estimate_from_draws
from ..policy.cross_validation import CrossValidatedPolicy
from ..policy.offer_reduction import reduce_to_single_action
from ..policy.policy import Policy, Priority
from ..utility.cost_leakage import detect_cost_leakage
from ..utility.prices import Prices
from .drift import Statistic, adjust_for_period_variance, estimate_rate
from .period_variance import estimate_period_variance

Z_95 = 1.96  # half-width of a 95% interval, in standard errors


@dataclass(frozen=True)
class Payoffs:
    """The `cost` of an action, and its `value` if it succeeds on a positive."""

    value: Amount
    cost: Amount

    @classmethod
    def from_prices(cls, prices: Prices, offer_indices: IntArray | None = None) -> Payoffs:
        """With `offer_indices`, each case has its own offer's cost."""
        value = (prices.true_positive_gain + prices.false_positive_loss) / prices.success_rate
        if offer_indices is None:
            return cls(value, prices.false_positive_loss)
        return cls(value, np.choose(offer_indices, [offer.cost for offer in prices.offers]))

    def blend_with_review(
        self, direct: Amount, reviews: Amount, review: ReviewDesk, success_rate: float
    ) -> Payoffs:
        """Return the payoffs of cases with probability `direct` of an action and `reviews` of a
        review. A review leads to the action for a positive with probability `review.accuracy`, and
        for a negative with the complement.

        >>> review = ReviewDesk(cost=3, accuracy=0.75)
        >>> Payoffs(value=60, cost=10).blend_with_review(0, 1, review, success_rate=1)
        Payoffs(value=40.0, cost=5.5)
        """
        accuracy, error_rate = review.accuracy, 1 - review.accuracy
        value = accuracy * self.value - (accuracy - error_rate) * self.cost / success_rate
        cost = error_rate * self.cost + review.cost
        return Payoffs(direct * self.value + reviews * value, direct * self.cost + reviews * cost)


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """Aggregates of the test split. It contains no value of an individual case."""

    gain: Range | None  # the reported gain per case, relative to no action
    action_rate: float
    fixed_cost: float  # per case
    success_rate: float
    calibration_ratio: Range  # observed over calibrated value of the actions
    untreated_ratio: Statistic  # observed over calibrated positives, among untreated cases
    mean_value: float | None  # per action, as is `mean_cost`
    mean_cost: float | None
    has_cost_leakage: bool  # whether a price is known only after the outcome
    expected_gain: Range | None  # from `estimate_expected_gain`; only if prices vary by case
    calibration_ratio_with_reviews: Range | None = None  # for actions and reviews combined
    # Of `calibration_ratio` and `expected_gain`; see `estimate_period_variance`.
    ratio_period_variance: float = 0.0
    gain_period_variance: float = 0.0

    def predict_gains(self, probabilities: FloatArray, payoffs: Payoffs) -> FloatArray:
        """Return the expected net gain of acting on each case."""
        successes = self.calibration_ratio.total * self.success_rate * probabilities
        return successes * payoffs.value - payoffs.cost


def build_forecast(
    policy: CrossValidatedPolicy, gain: Estimate, volume: float | None = None
) -> Forecast:
    """Anchor the calibrator to the test split, so that the forecast for a similar batch has the
    reported `gain` and at least its uncertainty.
    """
    evaluation, probabilities = reduce_to_single_action(policy)
    review = policy.policy.review_desk if policy.assignment.review else None
    direct = evaluation.assignment.get_probabilities()
    reviews = evaluation.assignment.review_probabilities
    untreated = evaluation.flag_probabilities < 0.5
    if review:  # reviews get a separate ratio, since not every list can price them
        untreated = direct + reviews < 0.5
        evaluation = PolicyEvaluation(Assignment.from_probabilities(evaluation.curve, direct))
    cases, case_count = evaluation.curve.cases, len(probabilities)
    prices, payoffs = cases.prices, Payoffs.from_prices(cases.prices)
    sample_weight = cases.case_weight
    true_positive_count = evaluation.true_positive_count
    flagged_count = evaluation.flagged_count
    value = (
        evaluation.sum_flagged(0.0, payoffs.value) / true_positive_count
        if true_positive_count
        else float(np.mean(payoffs.value))
    )
    if (
        not cases.has_confusion_matrix and flagged_count
    ):  # per-case effects are too noisy to weight prices
        flagged_rows = np.flatnonzero(evaluation.flag_probabilities)
        value = cases.select_rows(flagged_rows).compute_class_mean(
            Payoffs.from_prices(prices.select_rows(flagged_rows)).value, label=True
        )
    cost = (
        evaluation.sum_flagged(payoffs.cost, payoffs.cost) / flagged_count
        if flagged_count
        else np.mean(payoffs.cost)
    )
    by_score = policy.policy.priority is Priority.SCORE
    has_cost_leakage = (
        prices.varies_by_case and by_score and detect_cost_leakage(policy.validation_curve)
    )

    planned_payoffs = Payoffs(value, float(cost)) if has_cost_leakage else payoffs
    ratio_with_reviews = None
    calibration_ratio, ratio_variance = _estimate_calibration_ratio(
        evaluation, probabilities * planned_payoffs.value, payoffs.value, value, volume
    )
    if review:
        combined = PolicyEvaluation(
            Assignment.from_probabilities(evaluation.curve, direct + reviews)
        )
        routes = np.divide([direct, reviews], np.maximum(combined.flag_probabilities, 1e-12))
        planned_values, realized_values = (
            source.blend_with_review(routes[0], routes[1], review, prices.success_rate).value
            for source in (planned_payoffs, payoffs)
        )
        mean_value = (
            combined.sum_flagged(0.0, realized_values) / combined.true_positive_count
            if combined.true_positive_count
            else value
        )
        ratio_with_reviews, ratio_variance = _estimate_calibration_ratio(
            combined, probabilities * planned_values, realized_values, mean_value, volume
        )

    untreated_ratio = Statistic(1.0, 0.0)
    if (sample_weight * probabilities)[untreated].sum() > 0 and cases.has_confusion_matrix:
        untreated_cases = cases.select_rows(untreated, keep_time=False)
        observed_rate = estimate_rate(
            untreated_cases.labels > 0.5, untreated_cases.group_ids, sample_weight[untreated]
        )
        expected = float(np.average(probabilities[untreated], weights=sample_weight[untreated]))
        ratio, share = observed_rate.value / expected, sample_weight[untreated].sum() / case_count
        residuals = untreated * sample_weight * (cases.outcomes - ratio * probabilities) / share
        untreated_ratio = replace(
            adjust_for_period_variance(observed_rate, residuals, cases, volume), value=ratio
        )

    expected_gain, gain_variance = None, 0.0
    cases = policy.test.cases  # with any offers
    if cases.prices.varies_by_case and not (
        has_cost_leakage or review or policy.policy.arm_calibrators
    ):
        calibrated = replace(policy.policy, calibrator=policy.predictions.calibrator)
        scores = calibrated.orient_scores(policy.predictions.test.case_scores)
        weighted = replace(cases, class_weight=(1.0, 1.0), sample_weight=sample_weight)
        expected_gain, residuals = estimate_expected_gain(calibrated, weighted, scores)
        gain_variance = estimate_period_variance(residuals, cases, volume)
    return Forecast(
        gain=None if review else Range(gain.total, gain.low, gain.high).scale_by(1 / case_count),
        action_rate=flagged_count / case_count,
        fixed_cost=evaluation.fixed_cost / case_count,
        success_rate=prices.success_rate,
        calibration_ratio=calibration_ratio,
        untreated_ratio=untreated_ratio,
        mean_value=value,
        mean_cost=float(cost),
        has_cost_leakage=bool(has_cost_leakage),
        expected_gain=expected_gain,
        calibration_ratio_with_reviews=ratio_with_reviews,
        ratio_period_variance=ratio_variance,
        gain_period_variance=gain_variance,
    )


def _estimate_calibration_ratio(
    evaluation: PolicyEvaluation,
    expected: FloatArray,
    values: Amount,
    mean_value: float,
    volume: float | None,
) -> tuple[Range, float]:
    """Return the ratio of the flagged positives' `values` to the flagged cases' `expected` values,
    and its between-period variance. `mean_value` scales the pseudo-observations.
    """
    cases = evaluation.curve.cases
    expected_values = evaluation.flag_probabilities * cases.case_weight * expected
    if not expected_values.sum() > 0:
        return Range(1.0, 0.0, 2.0), 0.0  # uninformative: the test split has no action
    ratio = evaluation.sum_flagged(0.0, values) / expected_values.sum()
    residuals = (
        evaluation.flag_probabilities * cases.select_by_label(0.0, values) - ratio * expected_values
    )
    relative_miss = -ratio * expected_values.sum() / evaluation.flagged_count / (mean_value or 1)
    pseudo_observations = [
        mean_value * effect
        for effect in ((1.0, relative_miss) if cases.has_confusion_matrix else cases.target_bounds)
    ]
    estimate = estimate_from_draws(
        ratio,
        ratio + draw_errors(cases, residuals, pseudo_observations) / expected_values.sum(),
        case_count=1,
    )
    period_variance = estimate_period_variance(residuals / expected_values.mean(), cases, volume)
    return Range(ratio, estimate.low, estimate.high), period_variance


def estimate_expected_gain(
    policy: Policy, cases: Cases, scores: FloatArray
) -> tuple[Range, FloatArray]:
    """Return the calibrated gain per case of `policy` before the fixed cost, and its residuals. It
    uses no labels and scales capacity to `cases`, so batches of any size are comparable.
    """
    cases = replace(
        cases,
        target=policy.predict_probabilities(scores),
        periods=None,
        experiment=None,
        amount_range=None,
    )
    assignment = policy.assign_actions(policy.rank_scores(cases, scores))
    gains = PolicyEvaluation(assignment).case_utilities
    draws = gains.sum() + draw_errors(cases, gains, [float(gains.max()), 0.0])
    estimate = estimate_from_draws(float(gains.sum()), draws, case_count=len(cases))
    per_case = Range(estimate.total, estimate.low, estimate.high).scale_by(1 / len(cases))
    return per_case, gains - per_case.total * cases.case_weight


def draw_from_interval(interval: Range, seed: int) -> FloatArray:
    """Draw from a two-piece normal distribution whose 95% interval is `interval`."""
    deviates = np.random.default_rng(seed).standard_normal(DRAW_COUNT) / Z_95
    half_widths = np.where(
        deviates < 0, interval.total - interval.low, interval.high - interval.total
    )
    return interval.total + deviates * half_widths
