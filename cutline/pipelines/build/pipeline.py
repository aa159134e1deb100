"""Policy selection and assembly of the decision findings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from cutline.analysis.data.curve import ThresholdCurve
from cutline.analysis.diagnostics.baseline_comparison import compare_baselines
from cutline.analysis.diagnostics.comparison import compare_models, compare_policies
from cutline.analysis.diagnostics.constraint_costs import (
    compare_fixed_threshold,
    estimate_review_value,
    evaluate_constraints,
)
from cutline.analysis.diagnostics.gains import (
    compute_deciles,
    compute_tiers,
)
from cutline.analysis.diagnostics.metrics import compute_ranking_metrics, evaluate_calibration
from cutline.analysis.diagnostics.optimism import estimate_optimism
from cutline.analysis.diagnostics.policy_summary import summarize_review
from cutline.analysis.diagnostics.sensitivity import compute_price_sensitivity
from cutline.analysis.diagnostics.thresholds import (
    build_threshold_table,
    compute_cost_curve,
    summarize_outcome,
)
from cutline.analysis.evaluation.baselines import estimate_savings, evaluate_baselines
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.evaluation.intervals import estimate_cost
from cutline.analysis.evaluation.returns import compute_returns
from cutline.analysis.monitoring.drift import detect_rate_shift, estimate_rate
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy, select_policy
from cutline.analysis.policy.decision_list import DecisionList
from cutline.analysis.policy.predictions import ModelPredictions
from cutline.config.economics import PRICE_NAMES
from cutline.pipelines import converters
from cutline.schemas import Check
from cutline.schemas.decision import (
    Baseline,
    BaselineOutcomes,
    DecisionFindings,
    DecisionParameters,
    ModelQuality,
    PriceTerm,
    Recommendation,
    SelectedThreshold,
    Sliders,
)
from cutline.schemas.findings import SplitSize
from cutline.schemas.outcomes import Outcome

from .actions import add_action_findings
from .background import TaskStarter
from .backtest import run_backtest, summarize_folds
from .breakdowns import build_breakdowns
from .capacity import summarize_capacities
from .constraints import select_feasible_policy, validate_rows_per_period
from .experiment import check_effect_sign
from .fairness import evaluate_protected_columns
from .pricing import LABEL_BY_PRICE
from .scenarios import evaluate_scenarios
from .scorecard import summarize_scorecard
from .scoring import ScoredDataset
from .simple_rule import adopt_rule, fit_simple_rule, summarize_rule
from .sliders import start_sliders

MIN_TEST_CLASS_COUNT = 30  # the "small_test" warning applies below this


@dataclass(frozen=True)
class DecisionResult:
    policy: CrossValidatedPolicy
    findings: DecisionFindings  # its sliders have no positions yet
    checks: tuple[Check, ...]
    scored: ScoredDataset  # with the rule in place of the models, if that is the plan
    rule: DecisionList | None  # only if it is the plan
    wait_for_sliders: Callable[[], Sliders]


def run_decision_pipeline(scored: ScoredDataset, start_task: TaskStarter) -> DecisionResult:
    """Select the best policy on the validation split, and evaluate it on the test split."""
    settings, pricing = scored.settings, scored.pricing
    capacity, volume, method = pricing.capacity, pricing.volume, settings.threshold.method
    [policies] = scored.generate_policies([pricing.prices])
    optimizer = pricing.optimizer
    policy = select_feasible_policy(policies, optimizer, capacity, settings.source)
    fitted_rule, plan_rule = fit_simple_rule(scored, policy), None
    if fitted_rule and settings.policy.kind == "rule":
        scored, plan_rule = adopt_rule(scored, fitted_rule), fitted_rule.rule
        [policies] = scored.generate_policies([pricing.prices])
        policy = select_feasible_policy(policies, optimizer, capacity, settings.source)
        fitted_rule = replace(fitted_rule, policy=policy)
    validate_rows_per_period(policy, settings.source)
    terms, predictions = describe_terms(scored, policy), policy.predictions
    get_capacity = start_task(partial(summarize_capacities, scored, policy))
    sliders, wait_for_sliders = start_sliders(scored, policy, start_task)
    model_policies = [other for other in policies if other.predictions is predictions]
    threshold_policy = model_policies[0]  # the selected model's single threshold
    are_probabilities = predictions.are_probabilities
    threshold_evaluation, test_curve = threshold_policy.test, threshold_policy.test_curve
    baselines = evaluate_baselines(test_curve, probabilities=are_probabilities)
    threshold_savings = estimate_savings(threshold_evaluation, baselines, volume)
    policy_savings = (
        threshold_savings
        if policy.is_equivalent(threshold_policy) and not capacity
        else estimate_savings(policy.test, baselines, volume)
    )
    incumbent = (
        policies[0].fit_as_incumbent(capacity) if policies[0].predictions.is_incumbent else None
    )
    is_action_rejection = bool(settings.words.other_verb and not test_curve.cases.experiment)
    segments, checks = build_breakdowns(
        scored, policy, "nobody" if is_action_rejection else threshold_savings.trivial
    )
    groups, group_checks = evaluate_protected_columns(scored, policy)
    checks += tuple(check for check in group_checks if check not in checks)
    flagged_fraction = policy.test.flagged_count / len(test_curve.cases)
    constrained = [
        select_policy(optimizer, [other], capacity)
        for other in model_policies
        if optimizer.fixed_threshold is None
    ]
    rankings = (
        [other for other in constrained if other]
        if len(constrained) > 1 and all(constrained)
        else []
    )

    metrics = compute_ranking_metrics(test_curve, are_probabilities=are_probabilities)
    review = summarize_review(policy, terms.cases)

    def build_outcome(evaluation: PolicyEvaluation) -> Outcome:
        return converters.convert_outcome(summarize_outcome(evaluation, volume, baselines.default))

    def build_baseline(evaluation: PolicyEvaluation) -> Baseline:
        cost_ratio = (
            evaluation.cost / threshold_evaluation.cost
            if min(evaluation.cost, threshold_evaluation.cost) > 0
            else None
        )
        return Baseline(
            **vars(build_outcome(evaluation)),
            out_of_reach=policy.exceeds_capacity(evaluation),
            times_chosen=cost_ratio,
        )

    findings = DecisionFindings(
        model=ModelQuality(
            **vars(converters.convert_ranking_metrics(metrics)),
            name=predictions.name,
            current=scored.dataset.current_score_name,
            probabilities=are_probabilities,
            training=scored.training,
        ),
        terms=terms,
        chosen=SelectedThreshold(
            **vars(build_outcome(threshold_evaluation)),
            policy=threshold_policy.fit_to_capacity(None).kind,
            method=method,
        ),
        recommendation=Recommendation(
            **vars(build_outcome(policy.test)),
            policy=policy.kind,
            ranking=policy.policy.priority,
            floor=policy.min_score,
            least_value=policy.min_expected_value,
            limit=policy.slot_count,
            fills_capacity=policy.fills_capacity,
            review=converters.convert_optional(converters.convert_review_interval, review),
            test_rows=policy.test.effective_sample_size,
            keeps_yes_no_rule=policy.keeps_binary_rule,
            tied=policy.test.divided_tie_size,
            cost_range=estimate_cost(policy.test, volume),
            savings=converters.convert_savings(policy_savings),
        ),
        baselines=BaselineOutcomes(
            baselines.default and build_baseline(baselines.default),
            build_baseline(baselines.everyone),
            build_baseline(baselines.nobody),
        ),
        savings=converters.convert_savings(threshold_savings),
        ledger=converters.convert_all(
            converters.convert_baseline_comparison,
            compare_baselines(
                policy,
                incumbent,
                baselines,
                policy_savings,
                volume,
                optimizer=optimizer,
                is_action_rejection=is_action_rejection,
            ),
        ),
        thresholds=converters.convert_all(
            converters.convert_outcome,
            build_threshold_table(
                test_curve,
                threshold_evaluation,
                settings.threshold.table,
                are_probabilities=are_probabilities,
                policy_threshold=policy.min_score,
            ),
        ),
        cost_curve=converters.convert_all(
            converters.convert_cost_point,
            compute_cost_curve(test_curve, threshold_evaluation),
        ),
        deciles=converters.convert_all(
            converters.convert_decile, compute_deciles(policy.test_curve)
        ),
        tiers=converters.convert_all(
            converters.convert_tier, compute_tiers(policy.test_curve, flagged_fraction)
        ),
        optimism=converters.convert_optimism(estimate_optimism(policy, optimizer, volume)),
        # A constraint or a rule fixes the selection, which makes price sensitivity uninformative.
        sensitivity=converters.convert_optional(
            converters.convert_sensitivity,
            None
            if optimizer.has_rules or plan_rule or settings.data.is_continuous or settings.actions
            else compute_price_sensitivity(policy, method=method),
        ),
        calibration=converters.convert_optional(
            converters.convert_calibration,
            evaluate_calibration(test_curve, flagged_fraction) if are_probabilities else None,
        ),
        returns=converters.convert_optional(
            converters.convert_returns, compute_returns(policy.test, volume)
        ),
        rankings=converters.convert_all(
            converters.convert_policy_comparison, compare_policies(policy, rankings, volume)
        ),
        models=converters.convert_all(
            converters.convert_policy_comparison,
            compare_models(policy, policies, incumbent, optimizer, volume),
        ),
        segments=segments,
        groups=groups,
        own_cut=converters.convert_optional(
            converters.convert_fixed_threshold_comparison,
            compare_fixed_threshold(policy, policies, optimizer, terms.cases, volume),
        ),
        guardrails=converters.convert_all(
            converters.convert_guardrail_result,
            evaluate_constraints(policy, policies, optimizer, volume),
        ),
        desk=converters.convert_optional(
            converters.convert_review_value,
            estimate_review_value(
                policy, policies, optimizer, settings.review and settings.review.step, volume
            ),
        ),
        effect=None,
        cross_fitting=summarize_folds(scored, policy),
        backtest=run_backtest(scored, policy, policy_savings.versus_nobody),
        simple_rule=summarize_rule(scored, fitted_rule) if fitted_rule else None,
        scorecard=summarize_scorecard(scored, policy, incumbent, test_curve, metrics.roc_auc),
        scenarios=evaluate_scenarios(scored, policy),
        capacity=get_capacity().rows,
        next_block=get_capacity().increment,
        gains=get_capacity().gains,
        sliders=sliders,
    )
    if scored.experiment:
        findings = scored.experiment.extend_findings(
            findings, policy, policy_savings, volume, scored.row_sets[1]
        )
        checks += check_effect_sign(findings.effect, settings)
    if settings.actions:
        findings = add_action_findings(findings, scored, policy)
    checks += check_splits(predictions)
    return DecisionResult(policy, findings, checks, scored, plan_rule, wait_for_sliders)


def describe_terms(scored: ScoredDataset, policy: CrossValidatedPolicy) -> DecisionParameters:
    """Summarize the prices, volume and capacity for page one."""
    settings, pricing, curve = scored.settings, scored.pricing, policy.test_curve
    assert settings.prices is not None
    prices = {
        name: PriceTerm(
            mean=curve.cases.compute_class_mean(price, label=LABEL_BY_PRICE.get(name, False)),
            varies=bool(np.ndim(price)),
            given=name in pricing.amounts,
        )
        for name in PRICE_NAMES
        if (price := getattr(curve.cases.prices, name)) is not None
    }
    allocation: Literal["calendar", "batches"] = "calendar" if curve.cases.periods else "batches"
    return DecisionParameters(
        prices=prices,
        success_rate=pricing.prices.success_rate,
        fixed_cost=settings.prices.fixed_cost,
        period=settings.volume and settings.volume.period,
        cases=pricing.batch_size,
        positives=pricing.batch_size * curve.base_rate,
        limit=policy.slot_count,
        budget=pricing.capacity and pricing.capacity.budget,
        share=policy.slot_count and policy.slot_count / pricing.batch_size,
        rationed_by=allocation if settings.volume else None,
        first_action=next(iter(settings.actions), None),
        cross_fitted=scored.cross_fitting is not None,
        has_rules=pricing.optimizer.has_rules,
        review_cost=settings.review and settings.review.cost,
        review_accuracy=settings.review and settings.review.accuracy,
        review_limit=settings.review and settings.review.limit,
        periods_per_year=pricing.volume and pricing.volume.periods_per_year,
        direction=policy.policy.direction,
        effect=("lowers" if settings.prices.prevents else "raises") if scored.experiment else None,
    )


def summarize_split(curve: ThresholdCurve) -> SplitSize:
    return SplitSize(len(curve.cases), int(np.sum(curve.cases.outcomes)))


def check_splits(predictions: ModelPredictions) -> tuple[Check, ...]:
    """Return warnings about the size, base rate and score scale of the splits."""
    checks, test = [], predictions.test
    class_counts = np.bincount(test.cases.outcomes, minlength=2)
    if (class_counts[1] if test.cases.is_continuous else min(class_counts)) < MIN_TEST_CLASS_COUNT:
        checks.append(Check("small_test", vars(summarize_split(test)), serious=True))
    if test.cases.is_continuous:
        return tuple(checks)
    splits = predictions.validation.cases, test.cases
    rates = [estimate_rate(split.outcomes, split.group_ids) for split in splits]
    if test.cases.is_weighted:
        checks.append(Check("reweighted", {"seen": rates[1].value, "real": test.base_rate}))
    elif (shift := detect_rate_shift(rates[0], rates[1])).is_significant:
        facts = {"validation": shift.before, "test": shift.after}
        checks.append(Check("base_rate_differs", facts, serious=True))
    is_rule = predictions.is_binary_rule or predictions.is_required
    if not (predictions.are_probabilities or is_rule or test.cases.experiment):
        checks.append(Check("scores_are_ranks"))
    return tuple(checks)
