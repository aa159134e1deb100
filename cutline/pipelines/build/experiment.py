"""Uplift fitting, validation and findings for a randomized experiment."""

from dataclasses import dataclass, replace

import numpy as np

from cutline.analysis.arrays import IntArray, Split
from cutline.analysis.data.cases import Cases
from cutline.analysis.diagnostics.treatment_effect import (
    compare_response_model,
    estimate_treatment_effect,
    is_ranking_inverted,
)
from cutline.analysis.evaluation.baselines import Savings
from cutline.analysis.inference.estimate import Volume
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy
from cutline.analysis.policy.predictions import ModelPredictions
from cutline.analysis.uplift.balance import measure_imbalance
from cutline.analysis.uplift.pricing import create_uplift_cases, has_cost_leakage
from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.dataset import Dataset
from cutline.localization import Term
from cutline.pipelines import converters
from cutline.schemas import Check
from cutline.schemas.decision import DecisionFindings
from cutline.schemas.experiment import Effect
from cutline.training.arms import ArmPredictions, train_arm_models
from cutline.training.resources import Resources
from cutline.training.uplift import UpliftTrainingResult, create_experiment, train_uplift_model

from .pricing import Pricing

MIN_ARM_SIZE = 10  # per split; the minimum for fitting and evaluation


@dataclass(frozen=True)
class FittedExperiment:
    uplift_fit: UpliftTrainingResult
    all_cases: Cases  # every row, labelled with its estimated effect
    arms: ArmPredictions | None  # with several actions
    has_response_model: bool  # False without features: scores alone do not predict the outcome

    def attach_effects(self, cases: Cases, rows: IntArray) -> Cases:
        """Label `cases`, which are the dataset's `rows`, with their estimated effects."""
        assert self.all_cases.experiment is not None
        cases = create_uplift_cases(
            cases, self.all_cases.experiment.select_rows(rows), self.uplift_fit.baselines[rows]
        )
        if self.arms is None:
            return cases
        effects = self.arms.aipw_scores[rows]
        return replace(
            cases,
            target=effects[:, 0],
            action_effects=effects,
            action_scores=self.arms.scores[rows],
        )

    def extend_findings(
        self,
        findings: DecisionFindings,
        policy: CrossValidatedPolicy,
        savings: Savings,
        volume: Volume | None,
        test_rows: IntArray,
    ) -> DecisionFindings:
        """Add the treatment effect to `findings` and, unless `policy` is constant, the
        response-model baseline.
        """
        probabilities = self.uplift_fit.probabilities[test_rows]
        response_baseline = (
            compare_response_model(policy, probabilities, volume)
            if self.has_response_model
            else None
        )
        effect = estimate_treatment_effect(policy, savings, self.all_cases, response_baseline)
        is_selective = 0 < findings.recommendation.flagged_share < 1
        comparisons = (
            [converters.convert_baseline_comparison(response_baseline)]
            if response_baseline and is_selective
            else []
        )
        return replace(
            findings, effect=converters.convert_effect(effect), ledger=findings.ledger + comparisons
        )


def fit_experiment(
    settings: Settings,
    dataset: Dataset,
    splits: IntArray,
    pricing: Pricing,
    cases: Cases,
    resources: Resources,
) -> FittedExperiment:
    """Fit the uplift model. `cases` contains every row, with its observed outcome."""
    validate_arm_sizes(settings, dataset, splits)
    validate_cost_balance(settings, dataset, pricing)
    uplift_fit, arms = (
        train_arm_models(settings, dataset, splits, resources)
        if settings.actions
        else (train_uplift_model(settings, dataset, splits, resources), None)
    )
    experiment = create_experiment(settings, dataset)
    rows = np.flatnonzero(uplift_fit.splits == Split.VALIDATION)
    price_sets = (
        prices.select_rows(rows) for prices in (pricing.prices, *pricing.scenarios.values())
    )
    experiment = replace(
        experiment,
        propensity=float(np.average(experiment.treated, weights=cases.case_weight)),
        has_cost_leakage=has_cost_leakage(
            cases.select_rows(rows), uplift_fit.probabilities[rows], price_sets
        ),
    )
    all_cases = create_uplift_cases(cases, experiment, uplift_fit.baselines)
    if arms and experiment.has_cost_leakage:
        raise InputError(
            t"prices.margin in {settings.source} depends on the outcome, so it cannot choose among "
            t"[actions]. Give a margin that is known before the action."
        )
    return FittedExperiment(
        uplift_fit, all_cases, arms, has_response_model=bool(len(dataset.features.columns))
    )


def validate_arm_sizes(settings: Settings, dataset: Dataset, splits: IntArray) -> None:
    assert dataset.treated is not None
    for split in (Split.TEST, Split.VALIDATION, Split.TRAIN):
        arm_sizes = np.bincount(dataset.treated[splits == split], minlength=2)
        if arm_sizes.any() and arm_sizes.min() < MIN_ARM_SIZE:
            raise InputError(
                t"The {Term(split.name.lower())} part of {dataset.name} has {arm_sizes[1]:,} "
                t"treated rows and {arm_sizes[0]:,} controls, and needs at least {MIN_ARM_SIZE} "
                t"of each. Run the experiment on more cases. ([experiment] in {settings.source})"
            )


def validate_cost_balance(settings: Settings, dataset: Dataset, pricing: Pricing) -> None:
    """Reject an action cost that differs between arms. A column of actual spend is 0 for controls,
    which biases its mean downward.
    """
    assert dataset.treated is not None
    for prices in (pricing.prices, *pricing.scenarios.values()):
        if not isinstance(cost := prices.unit_cost, np.ndarray):
            continue
        cost_imbalance = measure_imbalance(
            cost, dataset.treated, column_count=1, group_ids=dataset.group_ids
        )
        if cost_imbalance and cost_imbalance.is_material:
            raise InputError(
                t"The cost of an action averages {cost[dataset.treated].mean():,.2f} for the "
                t"treated rows of {dataset.name} but {cost[~dataset.treated].mean():,.2f} for the "
                t"controls. Give every row what an action would have cost, whether or not it got "
                t"one. (prices.action_cost in {settings.source})"
            )


def check_effect_sign(effect: Effect | None, settings: Settings) -> tuple[Check, ...]:
    """Warn if the action significantly lowers the outcome and `prices.prevents` is unset."""
    assert effect and settings.prices is not None
    is_suspicious = settings.prices.prevents is None and effect.average.high < 0
    return (Check("lowers_the_outcome", serious=True),) if is_suspicious else ()


def check_uplift_direction(models: list[ModelPredictions], settings: Settings) -> tuple[Check, ...]:
    """Raise InputError if supplied uplift scores rank in reverse. Only warn for the incumbent."""
    checks = []
    for predictions in models if settings.data.score else ():
        if not is_ranking_inverted(predictions.validation):
            continue
        if not predictions.is_incumbent:
            direction = "higher" if predictions.validation.is_negated else "lower"
            raise InputError(
                t'The scores in "{predictions.name}" rank backwards: the action is most effective '
                t"where they are {Term(direction)}. If that is intended, set "
                t'direction = "{direction}" under [data]. If the action is meant to make the '
                t"outcome rarer, set prices.prevents = true. "
                t"(data.score in {settings.source})"
            )
        checks.append(Check("current_rule_backwards", {"column": predictions.name}))
    return tuple(checks)
