"""Fitting and pricing of the simple rule, and its adoption as the plan."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cutline.analysis.data.curve import compute_threshold_curve
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.evaluation.intervals import estimate_difference
from cutline.analysis.policy.cross_validation import (
    CrossValidatedPolicy,
    create_policies,
    select_policy,
)
from cutline.analysis.policy.decision_list import DecisionList, RuleColumn
from cutline.analysis.policy.optimizer import PolicyOptimizer
from cutline.analysis.policy.policy import Policy, PolicyKind
from cutline.analysis.utility.models import OfferAction
from cutline.errors import InputError
from cutline.io.roles.rule_columns import (
    list_unassigned_columns,
    read_unassigned_columns,
    select_rule_features,
)
from cutline.localization import get_text
from cutline.schemas.simple_rule import RuleClause, RuleGroup, SimpleRule
from cutline.training.decision_file import serialize_clause
lazy from cutline.analysis.policy.rule_distillation import RuleDistiller, compute_rule_target
lazy from cutline.analysis.policy.rule_search import sample_by_utility, screen_columns

from .constraints import select_feasible_policy
from .scoring import ScoredDataset

MIN_OFFER_SHARE = 0.005
MAX_UNSCREENED_ROWS = 20_000  # a larger table of scores has its columns screened on a sample


@dataclass(frozen=True)
class FittedRule:
    rule: DecisionList
    policy: CrossValidatedPolicy
    model_policy: CrossValidatedPolicy


def fit_simple_rule(scored: ScoredDataset, model_policy: CrossValidatedPolicy) -> FittedRule | None:
    """Cross-fit a rule to `model_policy`. Return None if there is nothing to describe, unless the
    rule is to be the plan."""
    settings, pricing = scored.settings, scored.pricing
    is_plan = settings.policy.kind == "rule"
    is_constant = model_policy.kind in (PolicyKind.EVERYONE, PolicyKind.NOBODY)
    if is_constant and not is_plan:
        return None
    if not (columns := read_candidate_columns(scored, model_policy)):
        if not is_plan:
            return None
        raise InputError(
            t'policy.kind = "rule" in {settings.source} needs columns that describe each case, but '
            t"{scored.dataset.name} has none that a rule may use. Dates, identifiers, protected "
            t"columns and columns that reveal the label are excluded. Add columns, or remove "
            t"policy.kind."
        )
    distiller = RuleDistiller(
        model_policy=model_policy,
        optimizer=pricing.optimizer,
        splitter=scored.splitter,
        columns=columns,
        max_conditions=settings.policy.max_conditions,
        fold_scores=scored.experiment.uplift_fit.fold_scores if scored.experiment else None,
    )
    if not ((rule := distiller.fit_shipped_rule()).clauses or is_plan):
        return None
    optimizer = replace(pricing.optimizer, fixed_threshold=None, review_desk=None)
    policies = create_policies(
        [distiller.cross_fit_predictions(rule)], method=optimizer.method, capacity=pricing.capacity
    )
    if is_plan:
        source = get_text(t'{settings.source} with policy.kind = "rule"')
        policy = select_feasible_policy(policies, optimizer, pricing.capacity, source)
        return FittedRule(rule, policy, model_policy)
    feasible = select_policy(optimizer, policies, pricing.capacity)
    return FittedRule(rule, feasible, model_policy) if feasible else None


def read_candidate_columns(
    scored: ScoredDataset, model_policy: CrossValidatedPolicy
) -> dict[str, RuleColumn]:
    dataset = scored.dataset
    if scored.training or scored.experiment:
        return select_rule_features(dataset, scored.features or dataset.features.columns)
    names = list_unassigned_columns(dataset)
    if names and dataset.row_count > MAX_UNSCREENED_ROWS:
        target = compute_rule_target(
            model_policy.predictions.validation, scored.row_sets[0], is_per_spend=False
        )
        indices = sample_by_utility(target.utilities)[0]
        indices = indices[np.argsort(target.rows[indices])]
        sample = read_unassigned_columns(dataset, names, target.rows[indices])
        names = screen_columns(sample, target.utilities[indices])
    return read_unassigned_columns(dataset, names)


def adopt_rule(scored: ScoredDataset, fitted: FittedRule) -> ScoredDataset:
    """Return `scored` with the rule in place of every model except the incumbent."""
    incumbents = [each for each in scored.predictions if each.is_incumbent]
    return replace(
        scored,
        predictions=(*incumbents, fitted.policy.predictions),
        trained=None,
        origin_scores=None,
    )


def summarize_rule(scored: ScoredDataset, fitted: FittedRule) -> SimpleRule:
    policy, model, volume = fitted.policy, fitted.model_policy.test, scored.pricing.volume
    curve, min_score = policy.predictions.test, policy.policy.min_priority
    shares_by_score = compute_offer_shares(policy) if policy.policy.assigns_offers else {}
    if shares_by_score:
        min_score = min(
            (key for key, shares in shares_by_score.items() if shares), default=math.inf
        )
    scores, weights = curve.case_scores, curve.cases.case_weight
    positives = curve.cases.select_by_label(0.0, 1.0)

    def summarize_group(clause: RuleClause) -> RuleGroup:
        size = float(weights @ (mask := scores == clause.score))
        return RuleGroup(
            **vars(clause),
            share=size / float(weights.sum()),
            rate=float(positives @ mask) / size if size else None,
            selected=clause.score >= min_score,
            actions=shares_by_score.get(clause.score),
        )

    selected = replace(
        fitted.rule, clauses=tuple(each for each in fitted.rule.clauses if each.score >= min_score)
    )
    is_selected = (scores >= min_score) & (scores > fitted.rule.default_score)
    model_actions = model.flag_probabilities * weights
    nobody = PolicyEvaluation.from_threshold(curve, math.inf)
    baseline = evaluate_no_model(fitted.model_policy, scored.pricing.optimizer)
    gain, model_gain = (estimate_difference(e, baseline, volume) for e in (policy.test, model))
    is_nobody = baseline.flagged_count == 0
    return SimpleRule(
        conditions=len(selected.conditions),
        columns=selected.columns,
        groups=[summarize_group(serialize_clause(clause)) for clause in fitted.rule.clauses],
        is_plan=scored.settings.policy.kind == "rule",
        selects_rest=fitted.rule.default_score >= min_score,
        capacity_decides=policy.kind is PolicyKind.CAPACITY,
        flagged_share=policy.test.flagged_count / len(curve.cases),
        overlap=float(model_actions @ is_selected / (model_actions.sum() or 1)),
        net_gain=gain if is_nobody else estimate_difference(policy.test, nobody, volume),
        versus_model=estimate_difference(policy.test, model, volume),
        versus_no_model=gain,
        model_versus_no_model=model_gain,
        retained_share=gain.total / model_gain.total if model_gain.total > 0 else None,
        rest=summarize_group(RuleClause((), fitted.rule.default_score))
        if shares_by_score
        else None,
    )


def compute_offer_shares(policy: CrossValidatedPolicy) -> dict[float, dict[str, float]]:
    """Return, for each score of a rule, the share of its cases that gets each offer."""
    curve, assignment = policy.predictions.validation, policy.validation.assignment
    weights, shares_by_score = curve.cases.case_weight, {}
    for score in curve.scores.tolist():
        mask = curve.case_scores == score
        shares = {
            offer.name: float(
                np.average(assignment.get_probabilities(OfferAction(index))[mask], 0, weights[mask])
            )
            for index, offer in enumerate(curve.cases.prices.offers)
        }
        shares_by_score[score] = {name: x for name, x in shares.items() if x >= MIN_OFFER_SHARE}
    return shares_by_score


def evaluate_no_model(policy: CrossValidatedPolicy, optimizer: PolicyOptimizer) -> PolicyEvaluation:
    """Evaluate the best plan that reads no column, among those that capacity and the constraints
    leave open: nobody, everyone, or a random selection."""
    curve, capacity = policy.test_curve, policy.policy.capacity
    directions = {each.requires_more_actions for each in optimizer.constraints}
    plans = [policy.test.randomize_actions()] if directions else []
    if True not in directions:
        plans.append(PolicyEvaluation.from_threshold(curve, math.inf))
    if False not in directions:
        if capacity:
            curve = compute_threshold_curve(curve.cases, np.zeros(len(curve.cases)))
        everyone = Policy(kind=PolicyKind.EVERYONE, capacity=capacity)
        plans.append(PolicyEvaluation(everyone.assign_actions(curve)))
    return max(plans, key=lambda plan: plan.net_gain)
