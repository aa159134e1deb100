"""Application of a saved decision to new cases, shared by `rank` and `check`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.analysis.data.periods import Periods
from cutline.analysis.monitoring.drift import compute_reference_profile
from cutline.analysis.policy.coverage import Coverage, compute_coverage
from cutline.analysis.policy.list_assignment import ListAssignment, assign_list_actions
from cutline.analysis.utility.prices import Prices
from cutline.config import Settings
from cutline.config.load import load_settings
from cutline.errors import InputError
from cutline.io.dataset import Dataset
from cutline.io.inference_data import load_inference_data
from cutline.io.load import load_dataset
from cutline.io.readers.formats import TableSource
from cutline.io.readers.source import hash_table_file
from cutline.io.roles.rule_columns import read_rule_columns
from cutline.localization import Term, get_text
from cutline.reporting.i18n.translator import Translator
from cutline.training.decision_defaults import apply_decision_defaults, validate_model_available
from cutline.training.deployed_decision import DeployedDecision
from cutline.training.final_model import FinalModel
from cutline.training.prediction import restore_model
from cutline.training.resources import Resources

from ..build.pricing import build_prices, evaluate_prices
from ..build.scoring import BuildInputs, compute_test_curve, prepare_inputs
from ..provenance import describe_report, redact_paths

DISPLAY_ONLY_KEYS = {
    "data.path",
    "data.segments",
    "experiment.treated_share",
    "threshold.table",
    "capacity.table",
    "capacity.step",
    "review.step",
}
FOLLOW_UP_ONLY_KEYS = {"prices.prevents"}  # affects attribution, not the policy
SIZE_TOLERANCE = 0.1  # relative difference under which a list has the test split's size
MODEL_TABLES = ("data", "experiment", "split", "model")
RULE_TABLES = ("guardrails", "review", "policy")


class ModelChangedError(InputError):
    """The decision's model cannot be reproduced by retraining."""

    def __init__(self, changed: Sequence[str]) -> None:
        cause = (
            get_text(t"{', '.join(changed)} changed")
            if changed
            else get_text(t"Cutline or a library has changed")
        )
        super().__init__(
            get_text(
                t"The decision's model cannot be reproduced: {cause}. "
                t"Build again, so that the list follows a decision that was measured."
            )
        )
        self.changed = list(changed)


@dataclass(frozen=True)
class ScoredBatch:
    """New cases, with the scores of the decision's model."""

    decision: DeployedDecision
    settings: Settings
    table: Dataset
    scores: FloatArray
    model: FinalModel | None  # only for a model that Cutline trains
    period_override: float | None = None  # the value of --periods
    excluded_mask: BoolArray | None = None  # the cases of --exclude

    def read_prices(self, price_settings: Mapping[str, float | str]) -> Prices:
        amounts = evaluate_prices(price_settings, "prices", self.settings, self.table)
        return build_prices(amounts, self.decision.cases)

    @cached_property
    def action_scores(self) -> FloatArray | None:
        model = self.model
        if self.decision.simple_rule:
            return self.scores[:, None]
        return model.predict_action_scores(self.table) if isinstance(model, FinalModel) else None

    @property
    def case_count(self) -> float:
        return (
            self.table.row_count
            if self.capacity_weights is None
            else float(self.capacity_weights.sum())
        )

    @property
    def period_capacity(self) -> CapacityConstraint | None:
        """The capacity or else the review limit, if it applies per period."""
        review = self.decision.review_desk
        capacity = self.decision.capacity or (review.capacity if review else None)
        return capacity if capacity and capacity.period else None

    @property
    def dates(self) -> FloatArray | None:
        timestamps = self.table.timestamps if self.table.has_dates else None
        return None if timestamps is None or np.isnan(timestamps).all() else timestamps

    @cached_property
    def period_count(self) -> float:
        """The periods covered: `period_override`, or else by the dates, or else 1."""
        return self.period_override or count_periods(
            self.decision, self.settings, self.dates, self.capacity_weights
        )

    @property
    def has_plausible_size(self) -> bool:
        """Whether `case_count` is consistent with `period_count` and the decision's volume."""
        capacity = self.period_capacity
        if not (capacity and capacity.period):
            return True
        return self.decision.arrivals.is_plausible_size(
            self.case_count, capacity.batch_size, self.period_count, capacity.period
        )

    @cached_property
    def coverage(self) -> Coverage:
        """One queue per calendar period if the dates determine capacity, or else one in all."""
        capacity, dates, arrivals = self.period_capacity, self.dates, self.decision.arrivals
        if not (capacity and capacity.period) or self.period_override or dates is None:
            return Coverage.from_period_count(self.table.row_count, self.period_override or 1)
        if (undated := np.isnan(dates)).any():
            raise InputError(
                t"{self.table.locate_row(int(undated.argmax()))} has no date ({undated.sum():,} "
                t"in all), so it belongs to no {Term(capacity.period)}'s capacity. Fill in the "
                t"dates, or give --periods or --limit for the whole list."
            )
        if not self.has_plausible_size:
            return Coverage.from_period_count(self.table.row_count, self.period_count)
        return compute_coverage(
            dates, self.capacity_weights, capacity.period, capacity.batch_size, arrivals
        )

    @property
    def periods(self) -> Periods | None:
        """The calendar periods of the cases, if there are several queues."""
        periods = self.coverage.periods
        return periods if len(periods.fractions) > 1 else None

    @property
    def capacity_weights(self) -> FloatArray | None:
        """The capacity that each sampled row uses. Without [volume] the report's capacity counts
        rows, so the weights are normalized to a mean of 1, as in the build.
        """
        sample_weight = self.table.sample_weight
        return (
            sample_weight
            if sample_weight is None or self.settings.volume
            else sample_weight / sample_weight.mean()
        )

    def assign_actions(
        self, limit: int | None = None, holdout_mask: BoolArray | None = None
    ) -> ListAssignment:
        """Apply the decision. `limit` replaces its capacity, for the whole batch."""
        decision, prices = self.decision, Prices(false_positive=1, false_negative=1)
        coverage = (
            Coverage.from_period_count(self.table.row_count, self.period_count)
            if limit
            else self.coverage
        )
        if limit:
            per_period = CapacityConstraint(
                batch_size=self.table.row_count, count=limit / self.period_count
            )
            decision = replace(decision, capacity=per_period)
        if decision.requires_prices:
            prices = self.read_prices(decision.prices)
        assignment = assign_list_actions(
            decision,
            self.scores,
            prices,
            coverage.periods,
            holdout_mask,
            self.capacity_weights,
            period_offsets=coverage.offsets,
            action_scores=self.action_scores,
            excluded_mask=self.excluded_mask,
        )
        if not (limit or self.period_override):
            validate_capacity_scale(decision, self.table, assignment)
        return assignment


def count_periods(
    decision: DeployedDecision,
    settings: Settings,
    dates: FloatArray | None,
    sample_weight: FloatArray | None = None,
) -> float:
    """Return the number of periods that `dates` cover, or 1 without dates or [volume]."""
    volume = settings.volume
    if dates is None or volume is None or not (is_dated := ~np.isnan(dates)).any():
        return 1
    sample_weight = None if sample_weight is None else sample_weight[is_dated]
    return compute_coverage(
        dates[is_dated], sample_weight, volume.period, volume.cases, decision.arrivals
    ).period_count


class UnknownCapacityError(InputError):
    """The capacity of a list is ambiguous without --limit or --periods."""


def validate_capacity_scale(
    decision: DeployedDecision, table: Dataset, assignment: ListAssignment
) -> None:
    capacity, size_ratio = decision.capacity, table.row_count / decision.cases
    if (
        not (capacity and decision.limit)
        or capacity.period
        or capacity.share
        or abs(size_ratio - 1) <= SIZE_TOLERANCE
    ):
        return
    if assignment.unconstrained_count > min(
        int(assignment.acted.sum()), decision.limit * size_ratio
    ):
        raise UnknownCapacityError(
            t"The decision allows {decision.limit:,.0f} actions among {decision.cases:,.0f} cases "
            t"and names no period, but {table.name} has {table.row_count:,}. Give --limit "
            t"{decision.limit:.0f} for the same count, or --limit "
            t"{max(1, round(decision.limit * size_ratio))} for the same share. Only that share was "
            t"measured: to settle it, add [volume] to the config and build again."
        )


def read_batch(
    decision: DeployedDecision,
    settings: Settings,
    table: TableSource,
    resources: Resources,
    inputs: BuildInputs | None = None,
    *,
    periods: float | None = None,
) -> ScoredBatch:
    """Read `table` and score it with the decision's score column or trained model.

    Raise ModelChangedError if the model is not reproducible. `inputs`, if given, are the original
    build's, so they need no verification.
    """
    validate_periods(periods, settings)
    if not decision.trained:
        rule = decision.simple_rule
        column_settings = {
            "score": () if rule else (decision.model,),
            "current": None,
            "id": settings.data.id or decision.id,
        }
        column_settings |= {
            "direction": decision.direction,
            "group": settings.data.group or decision.group,
        }
        data = settings.data.model_copy(update=column_settings)
        dataset = load_inference_data(
            with_history_formats(settings, decision).model_copy(update={"data": data}), table, None
        )
        scores = (
            rule.compute_scores(read_rule_columns(dataset.columns, rule), dataset.row_count)
            if rule
            else next(iter(dataset.scores.values()))
        )
        return ScoredBatch(decision, settings, dataset, scores, None, periods)
    model, history = decision.final_model, None
    if model is None:
        inputs = inputs or rebuild_inputs(decision, settings, resources)
        settings, history = inputs.settings, inputs.dataset
        model = restore_model(settings, history, inputs.splits, resources)
    elif not inputs and (changed := find_changed_keys(decision, settings, MODEL_TABLES)):
        raise ModelChangedError(changed)
    dataset = load_inference_data(
        with_history_formats(settings, decision), table, history, schema=model.schema
    )
    return ScoredBatch(decision, settings, dataset, model.predict_scores(dataset), model, periods)


def validate_periods(periods: float | None, settings: Settings) -> None:
    if periods is None:
        return
    if (
        isinstance(periods, bool)
        or not isinstance(periods, Real)
        or not 0 < float(periods) < np.inf
    ):
        raise InputError(t"periods must be a number above 0, such as 0.25; got {periods!r}.")
    if settings.volume is None:
        raise InputError(
            t"--periods requires [volume], which {settings.source} lacks. Give --limit, or add "
            t"[volume] and build again."
        )


def with_history_formats(settings: Settings, decision: DeployedDecision) -> Settings:
    """Return `settings` with the history's date order and decimal mark for ambiguous cells."""
    return settings.with_history_formats(decision.date_order, decision.decimal)


def rebuild_inputs(
    decision: DeployedDecision, settings: Settings, resources: Resources
) -> BuildInputs:
    """Reload the training data, and raise ModelChangedError unless it reproduces the model."""
    validate_model_available(settings, decision)
    settings = apply_decision_defaults(settings, decision)
    if changed := find_changed_keys(decision, settings, MODEL_TABLES):
        raise ModelChangedError(changed)
    # The build has already accepted this table's unlabelled rows.
    data = settings.data.model_copy(update={"unlabeled": "drop"})
    dataset = load_dataset(settings.model_copy(update={"data": data}))
    # Format 1 stored a download's digest of bytes, not of cells.
    saved_digest = decision.data_sha256
    has_changed = saved_digest != dataset.sha256 and saved_digest != hash_table_file(settings)
    # A DataFrame's digest is not comparable with a file's, so only the scores verify that file.
    if has_changed and "path" in decision.settings["data"]:
        raise ModelChangedError([dataset.name])
    inputs = prepare_inputs(settings, dataset)
    if not compute_reference_profile(compute_test_curve(inputs, resources)).is_close(
        decision.profile
    ):
        raise ModelChangedError([dataset.name] if has_changed else [])
    return inputs


def create_translator(decision: DeployedDecision, settings: Settings) -> Translator:
    return Translator(describe_report(settings, decision.name), settings.report.templates)


def resolve_settings(
    decision: DeployedDecision,
    current: Settings | None,
    overrides: Sequence[str],
    *,
    needs_scores: bool = True,
) -> Settings:
    """Return `current`, or else the decision's saved settings with `overrides`. The saved settings
    are insufficient if `needs_scores` and the model was trained but not loaded.
    """
    if current is None and decision.trained and needs_scores and not decision.final_model:
        if decision.model_error:
            raise InputError(
                t"{decision.model_error}, or name the config with --config to train it again."
            )
        raise InputError(
            t"This decision's model was trained by Cutline, so it needs the config and the table "
            t"that it was built from. Name the config with --config. If that table was a "
            t"DataFrame, save it as a file for data.path."
        )
    return current or load_saved_settings(decision, overrides)


def load_saved_settings(decision: DeployedDecision, overrides: Sequence[str] = ()) -> Settings:
    """Return the decision's settings. Of [report], only language, locale and currency are kept."""
    report = decision.settings.get("report", {})
    locale_settings = {
        key: report[key] for key in ("language", "locale", "currency") if key in report
    }
    return load_settings({**decision.settings, "report": locale_settings}, overrides)


def find_changed_keys(
    decision: DeployedDecision, settings: Settings, tables: tuple[str, ...]
) -> list[str]:
    """Return the keys of `tables` whose values in `settings` differ from the decision's."""
    versions = load_saved_settings(decision), settings
    saved, current = (
        flatten_settings(apply_decision_defaults(version, decision), tables) for version in versions
    )
    keys = {*saved, *current} - DISPLAY_ONLY_KEYS - FOLLOW_UP_ONLY_KEYS
    # Setting one of these keys where the decision left it unset is no change.
    keys -= {key for key in ("data.duplicates", "data.unlabeled") if saved.get(key) is None}
    if decision.is_uplift and "experiment" in tables:  # it reverses the effect's sign
        saved["prices.prevents"], current["prices.prevents"] = (
            bool(version.prices and version.prices.prevents) for version in versions
        )
        keys.add("prices.prevents")
    return sorted(key for key in keys if saved.get(key) != current.get(key))


def flatten_settings(settings: Settings, tables: tuple[str, ...]) -> dict[str, Any]:
    dumped = redact_paths(settings.model_dump(warnings=False))
    flat = {
        f"{table}.{key}": value for table in tables for key, value in (dumped[table] or {}).items()
    }
    if "model" in tables and settings.ablation:
        for idea in settings.ablation.resolve_base_ideas(settings.model.base):
            flat[idea.key] = redact_paths(idea.change and getattr(idea, idea.change))
    return flat
