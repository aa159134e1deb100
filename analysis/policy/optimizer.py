"""Selection of the best policy under a fixed threshold, metric constraints and manual review."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from ..allocation.constraint import CapacityConstraint
from ..allocation.review import ReviewDesk, ReviewInterval
from ..utility.prices import Prices
from .boundary_search import bisect_boundary, find_bracket, interpolate_boundary
from .candidates import PolicyCandidate
from .metric_constraints import MetricConstraint
from .policy import Priority
from .threshold_search import ThresholdMethod, choose_thresholds

GRID_SIZE = 48  # threshold indices tried, evenly spaced in the log-odds of the flagged share
REVIEW_INFLATIONS = (1.25, 1.5, 2, 3, 5, 10, 100)  # tried until reviews reconcile two constraints
MAX_UTILITY_INFLATION = 1000  # beyond it the cost of a review is negligible


@dataclass(frozen=True, kw_only=True)
class PolicyOptimizer:
    """The business's rules, all optional. It receives validation rows only."""

    fixed_threshold: float | None = None  # on the user's scale
    constraints: tuple[MetricConstraint, ...] = ()
    review_desk: ReviewDesk | None = None
    method: ThresholdMethod = "smoothed"
    review_inflation: float = 1.0  # multiplies the utilities that set the review interval

    @property
    def has_rules(self) -> bool:
        return self.fixed_threshold is not None or bool(self.constraints or self.review_desk)

    def select_candidate(
        self, candidates: Sequence[PolicyCandidate], capacity: CapacityConstraint | None
    ) -> PolicyCandidate | None:
        """Return the fitted candidate of lowest validation cost, the earliest in a tie, or None if
        none satisfies the constraints."""
        eligible = self.filter_eligible(candidates, capacity)
        feasible = list(filter(None, self._fit_candidates(eligible, capacity)))
        if len(feasible) < 2:
            return next(iter(feasible), None)
        min_cost = min(each.validation.cost for each in feasible)
        tolerance = 1e-9 * abs(min_cost)
        return next(each for each in feasible if each.validation.cost <= min_cost + tolerance)

    def filter_eligible(
        self, candidates: Sequence[PolicyCandidate], capacity: CapacityConstraint | None
    ) -> list[PolicyCandidate]:
        """Drop the candidates that must not be recommended.

        Under a budget or with reviews, expected value dominates the same model's score, which could
        win only by sampling error. Metric constraints concern counts, so there the score competes.
        """
        candidates = [each for each in candidates if each.is_required] or candidates
        by_score = [each for each in candidates if each.policy.priority is Priority.SCORE]
        if self.fixed_threshold is not None:
            return [each for each in by_score if not each.is_incumbent] or by_score
        dominated_models = {
            each.model_name
            for each in candidates
            if each not in by_score and not self.constraints
            if self.review_desk
            or each.policy.offer_indices
            or (capacity and each.policy.priority is Priority.VALUE_PER_SPEND)
        }
        return [
            each
            for each in candidates
            if each not in by_score or each.model_name not in dominated_models
        ]

    def _fit_candidates(
        self, candidates: Sequence[PolicyCandidate], capacity: CapacityConstraint | None
    ) -> list[PolicyCandidate | None]:
        """Apply the rules to each of `candidates`. The result is None for one that cannot satisfy
        the constraints, or that a rival beats: a constraint only adds to the cost, so a candidate
        is not searched if it starts above the cost of a feasible one."""
        limited = [each.with_capacity(capacity) for each in candidates]
        if self.fixed_threshold is not None:
            fixed = [
                self.move_threshold(each, each.curve.convert_score(self.fixed_threshold))
                for each in limited
            ]
            return [each if self.is_feasible(each) else None for each in fixed]
        starts = [self._add_reviews(each, is_moved=False) for each in limited]
        if not self.constraints:
            return list(map(self._apply_fixed_cost, starts))
        fitted, min_cost = dict[PolicyCandidate, PolicyCandidate](), math.inf
        for start in sorted(starts, key=lambda each: each.validation.cost):
            if self.is_feasible(start):
                fitted[start] = self._apply_fixed_cost(start)
            elif start.validation.cost <= min_cost and (moved := self._get_feasible(start)):
                fitted[start] = self._apply_fixed_cost(moved)
            min_cost = min([each.validation.cost for each in fitted.values()], default=math.inf)
        return list(map(fitted.get, starts))

    def _apply_fixed_cost(self, candidate: PolicyCandidate) -> PolicyCandidate:
        """Take no action if `candidate` fails to recover the fixed cost, and that is feasible."""
        if not candidate.fails_fixed_cost:
            return candidate
        no_action = candidate.with_min_priority(math.inf)
        return no_action if self.is_feasible(no_action) else candidate

    def _get_feasible(self, start: PolicyCandidate) -> PolicyCandidate | None:
        """Return the cached `_search_feasible`, which several diagnostics repeat."""
        key, policies = (self, start.policy, start.candidate_count), start.ranking.feasible_policies
        if key in policies:
            return replace(start, policy=policy) if (policy := policies[key]) else None
        moved = self._search_feasible(start)
        policies[key] = moved.policy if moved else None
        return moved

    def is_feasible(
        self, candidate: PolicyCandidate, constraints: Sequence[MetricConstraint] | None = None
    ) -> bool:
        """Return whether `candidate` satisfies `constraints`, by default all of them."""
        candidate_count = candidate.candidate_count if self.fixed_threshold is None else 1
        return all(
            constraint.is_satisfied(candidate.validation, candidate_count)
            for constraint in constraints or self.constraints
        )

    def move_threshold(self, candidate: PolicyCandidate, min_priority: float) -> PolicyCandidate:
        """Return `candidate` at `min_priority`, with the review interval that suits it."""
        return self._add_reviews(candidate.with_min_priority(min_priority), is_moved=True)

    def _search_feasible(self, candidate: PolicyCandidate) -> PolicyCandidate | None:
        """Move the threshold. If constraints pull both ways, widen the review interval too."""
        violated_first = sorted(self.constraints, key=lambda c: self.is_feasible(candidate, [c]))
        optimizer = replace(self, constraints=tuple(violated_first))
        feasible = optimizer._find_nearest_feasible(candidate)
        are_opposed = len({each.requires_more_actions for each in self.constraints}) > 1
        if self.review_desk and are_opposed and candidate.policy.priority is Priority.SCORE:
            for inflation in REVIEW_INFLATIONS:
                if feasible:
                    break
                wider = replace(optimizer, review_inflation=inflation)
                start = wider.move_threshold(candidate, candidate.policy.min_priority)
                feasible = (
                    start if wider.is_feasible(start) else wider._find_nearest_feasible(start)
                )
        return feasible

    def _find_nearest_feasible(self, candidate: PolicyCandidate) -> PolicyCandidate | None:
        """Move the threshold as little as the constraints allow, since cost rises with distance."""
        curve = candidate.curve
        violated = next(c for c in self.constraints if not self.is_feasible(candidate, [c]))
        needs_more = violated.requires_more_actions
        aligned = [each for each in self.constraints if each.requires_more_actions == needs_more]
        start = curve.find_threshold_index(candidate.policy.min_priority)

        @lru_cache(maxsize=3)  # a candidate holds arrays as long as the table
        def move_to(index: int) -> PolicyCandidate:
            return self.move_threshold(candidate, curve.get_threshold(index))

        @cache
        def get_slack(index: int) -> float:
            moved = candidate if index == start else move_to(index)
            return min(c.compute_slack(moved.validation, moved.candidate_count) for c in aligned)

        grid = list_search_indices(candidate)
        indices = (
            [i for i in grid if i > start] if needs_more else [i for i in grid[::-1] if i < start]
        )
        if (bracket := find_bracket(indices, get_slack, start)) is None:
            return None
        # Reviews make each evaluation a pass over all cases.
        find_boundary = interpolate_boundary if self.review_desk else bisect_boundary
        moved = move_to(find_boundary(*bracket, get_slack))
        return moved if self.is_feasible(moved) else None

    def _add_reviews(self, candidate: PolicyCandidate, *, is_moved: bool) -> PolicyCandidate:
        """Add the review desk. A policy that ranks by score also needs a review interval."""
        policy, interval = candidate.policy, None
        if self.review_desk is None:
            return candidate
        if policy.priority is Priority.SCORE:
            interval = self._fit_review_interval(candidate, self.review_desk, is_moved=is_moved)
            if interval is None:
                return candidate
        elif not math.isfinite(policy.min_priority):
            return candidate
        policy = replace(policy, review_desk=self.review_desk, review_interval=interval)
        return replace(candidate, policy=replace(policy, calibrator=candidate.calibrator))

    def _fit_review_interval(
        self, candidate: PolicyCandidate, desk: ReviewDesk, *, is_moved: bool
    ) -> ReviewInterval | None:
        """Return the scores between which a review pays, if there are any."""
        cases, threshold = candidate.curve.cases, candidate.policy.min_priority
        is_fixed = self.fixed_threshold is not None
        gain, loss = cases.mean_gain_and_loss
        if is_moved and not is_fixed:
            break_even = float(candidate.calibrator.predict_probabilities(np.array([threshold]))[0])
            scale = self.review_inflation * self._compute_implied_scale(break_even, gain, loss)
            gain, loss = scale * (1 - break_even), scale * break_even
        if min(gain, loss) <= 0:
            return None
        lower, upper = desk.action.compute_break_evens(gain, loss)
        if lower >= (1 if is_fixed else upper):
            return None
        price_sets = [
            Prices(false_positive=probability, false_negative=1 - probability)
            for probability in (lower, max(upper, lower))
        ]
        start, end = choose_thresholds(candidate.curve, price_sets, method=self.method)
        start, end = min(start, threshold), threshold if is_fixed else max(end, threshold)
        if start >= end:
            return None
        return ReviewInterval(
            start=start if math.isfinite(start) else None,
            end=end if math.isfinite(end) else None,
            true_positive_gain=gain,
            false_positive_loss=loss,
        )

    def _compute_implied_scale(self, break_even: float, gain: float, loss: float) -> float:
        """Return `gain + loss` including the Lagrange multiplier of the constraint that moved the
        threshold to the probability `break_even`. Costlier errors make more reviews pay."""
        scale, deficit = gain + loss, (1 - break_even) * loss - break_even * gain
        active = [each for each in self.constraints if each.requires_more_actions == (deficit > 0)]
        slack_gain, slack_loss = active[0].slack_gradient if active and deficit else (0, 0)
        if not slack_gain + slack_loss:
            return scale
        expected_slack = break_even * slack_gain - (1 - break_even) * slack_loss
        multiplier = deficit / expected_slack if deficit * expected_slack > 0 else math.inf
        return min(scale + multiplier * (slack_gain + slack_loss), MAX_UTILITY_INFLATION * scale)


def list_search_indices(candidate: PolicyCandidate) -> list[int]:
    """List ascending threshold indices over the validation curve, densest at both ends."""
    curve, case_count = candidate.curve, len(candidate.curve.cases)
    shares = 1 / (1 + np.exp(np.linspace(math.log(case_count), -math.log(case_count), GRID_SIZE)))
    indices = np.searchsorted(curve.cumulative_weight, shares * case_count)
    return sorted({*indices.clip(1, curve.score_count).tolist(), curve.score_count})
