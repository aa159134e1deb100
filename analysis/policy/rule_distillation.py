"""Distillation of a model's policy into a simple rule, once per set of validation rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import FloatArray, IntArray
from ..calibration.calibrator import fit_calibrator
from ..data.curve import ThresholdCurve, compute_threshold_curve
from ..utility.cost_leakage import detect_cost_leakage
from ..utility.models import compute_expected_utility
from ..utility.prices import Prices
from .candidates import LazyRanking, PolicyCandidate, create_policy
from .cross_validation import CrossValidatedPolicy
from .decision_list import DecisionList, RuleColumn
from .offer_rule import fit_offer_rule
from .optimizer import PolicyOptimizer
from .policy import Priority
from .predictions import ModelPredictions, PredictionSplitter
from .rule_search import fit_decision_list
from .threshold_search import choose_threshold

RULE_MODEL_NAME = "simple rule"
MAX_TARGET_ROWS = 50_000  # taken at a regular stride in score order
# A rule covers only roughly the share that it is fitted to, so these multiples of it compete.
CAPACITY_SHARE_FACTORS = (1.0, 1.4)
CONSTRAINT_SHARE_FACTORS = (1.0, 1.15, 0.85, 1.4, 0.6)


@dataclass(frozen=True)
class RuleTarget:
    """What a model expects from acting on each of the table's `rows`."""

    rows: IntArray
    utilities: FloatArray  # weighted
    sizes: FloatArray  # weighted use of capacity

    def subtract_shadow_price(self, share: float) -> FloatArray:
        """Return the utilities less the price per size at which `share` of all size is positive."""
        ratios = self.utilities / self.sizes
        order = np.argsort(-ratios)
        index = np.searchsorted(np.cumsum(self.sizes[order]), share * self.sizes.sum())
        marginal = ratios[order[min(int(index), len(order) - 1)]]
        lower = ratios[ratios < marginal - 1e-9 * abs(marginal)]
        shadow_price = (marginal + lower.max()) / 2 if len(lower) else marginal
        return np.asarray(self.utilities - shadow_price * self.sizes)


def compute_rule_target(
    curve: ThresholdCurve, rows: IntArray, *, is_per_spend: bool, scores: FloatArray | None = None
) -> RuleTarget:
    """Return the target on a bounded sample of `curve`, whose cases are the table's `rows`.
    `scores`, if given, has one entry per table row and replaces the curve's, omitting NaNs."""
    cases, prices = curve.cases, curve.cases.prices
    indices = curve.order if scores is None else curve.order[~np.isnan(scores[rows[curve.order]])]
    indices = indices[:: len(indices) // MAX_TARGET_ROWS + 1]
    case_scores = (
        curve.scores[curve.rank_index[indices]] if scores is None else scores[rows[indices]]
    )
    case_prices = prices.select_rows(indices)
    if prices.varies_by_case and detect_cost_leakage(curve):
        gain, loss = cases.mean_gain_and_loss
        case_prices = Prices(false_positive=loss, false_negative=gain)
    probabilities = fit_calibrator(curve).predict_probabilities(case_scores)
    weights = cases.case_weight[indices]
    sizes = weights * np.maximum(case_prices.unit_cost, 1e-9) if is_per_spend else weights
    return RuleTarget(
        rows[indices], weights * compute_expected_utility(probabilities, case_prices), sizes
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class RuleDistiller:
    """Fits rules on `columns` to the expected utilities of `model_policy`'s model."""

    model_policy: CrossValidatedPolicy
    optimizer: PolicyOptimizer
    splitter: PredictionSplitter
    columns: Mapping[str, RuleColumn]
    max_conditions: int
    # By fold, the scores of a model that never saw its test rows; NaN where not computed.
    fold_scores: FloatArray | None = None

    def fit_shipped_rule(self) -> DecisionList:
        return self._fit_rule(self.model_policy.predictions.validation, self.splitter.row_sets[0])

    def cross_fit_predictions(self, shipped_rule: DecisionList) -> ModelPredictions:
        """Return the scores of `shipped_rule`, and of a rule refitted to each fold."""
        model, row_sets = self.model_policy.predictions, self.splitter.row_sets
        curves = [self._score_rows(shipped_rule, 0, 1)]
        for index, curve in enumerate(model.fold_curves):
            scores = None if self.fold_scores is None else self.fold_scores[index]
            rule = self._fit_rule(curve, row_sets[index + 2], scores)
            curves.append(self._score_rows(rule, index + 2, 1))
        (validation, test), *folds = curves
        return ModelPredictions(
            RULE_MODEL_NAME,
            validation,
            test,
            fold_curves=tuple(fold[0] for fold in folds),
            fold_ids=model.fold_ids,
            fold_test_curves=tuple(fold[1] for fold in folds),
            ranks_by_score=True,
            is_required=True,
        )

    def _compute_scores(self, rule: DecisionList) -> FloatArray:
        values = next(iter(self.columns.values()))
        row_count = len(values if isinstance(values, np.ndarray) else values.codes)
        return rule.compute_scores(self.columns, row_count)

    def _score_rows(self, rule: DecisionList, *positions: int) -> list[ThresholdCurve]:
        """Return the curve of `rule` on each of the splitter's row sets at `positions`."""
        scores, splitter = self._compute_scores(rule), self.splitter
        curves = []
        for position in positions:
            cases, case_scores = splitter.case_sets[position], scores[splitter.row_sets[position]]
            if cases.action_scores is not None:  # the rule's group predicts every arm's effect
                cases = replace(cases, action_scores=case_scores[:, None])
            curves.append(compute_threshold_curve(cases, case_scores))
        return curves

    def _fit_rule(
        self, curve: ThresholdCurve, rows: IntArray, scores: FloatArray | None = None
    ) -> DecisionList:
        evaluation, capacity = self.model_policy.validation, self.model_policy.policy.capacity
        prices = evaluation.cases.prices
        if prices.offers:
            return fit_offer_rule(curve, rows, self.columns, capacity, self.max_conditions)
        is_per_spend = bool(capacity and capacity.has_variable_cost(prices))
        target = compute_rule_target(curve, rows, is_per_spend=is_per_spend, scores=scores)

        def fit_to_utilities(utilities: FloatArray) -> DecisionList:
            return fit_decision_list(
                self.columns, target.rows, utilities, target.sizes, self.max_conditions
            )

        if not (evaluation.is_capacity_limited or self.optimizer.has_rules):
            return fit_to_utilities(target.utilities)
        usage, all_cases = prices.unit_cost if is_per_spend else 1.0, evaluation.curve.score_count
        share = evaluation.sum_flagged(usage, usage) / evaluation.curve.sum_by_label(
            usage, usage, all_cases
        )
        factors = CONSTRAINT_SHARE_FACTORS if self.optimizer.constraints else CAPACITY_SHARE_FACTORS
        rules = [fit_to_utilities(target.subtract_shadow_price(share * each)) for each in factors]
        return self._select_rule(list(dict.fromkeys(rules)), curve, rows)

    def _select_rule(
        self, rules: list[DecisionList], curve: ThresholdCurve, rows: IntArray
    ) -> DecisionList:
        """Return the feasible rule of lowest cost on the cases of `curve`, or else the first."""
        candidates = []
        for index, rule in enumerate(rules):
            rule_curve = compute_threshold_curve(curve.cases, self._compute_scores(rule)[rows])
            threshold = choose_threshold(rule_curve, method=self.optimizer.method)
            policy = create_policy(rule_curve, Priority.SCORE, threshold)
            candidates.append(
                PolicyCandidate(
                    model_name=str(index),
                    policy=policy,
                    ranking=LazyRanking(rule_curve, policy.rank_cases),
                    candidate_count=len(rules),
                )
            )
        optimizer = replace(self.optimizer, fixed_threshold=None)
        best = optimizer.select_candidate(candidates, self.model_policy.policy.capacity)
        return rules[int(best.model_name) if best else 0]
