"""Checks of the decision's guardrails and manual review."""

from collections.abc import Iterator

from cutline.analysis.monitoring.constraints import ReviewedActionLog
from cutline.config import Settings
from cutline.reporting.i18n.labels import convert_to_display_level, format_guardrail_labels
from cutline.schemas import Check
from cutline.training.deployed_decision import DeployedDecision

from ..build.constraints import build_optimizer
from .observations import Observations
from .scored_batch import RULE_TABLES, create_translator, find_changed_keys, load_saved_settings


def check_constraint_settings(decision: DeployedDecision, settings: Settings) -> Iterator[Check]:
    keys = find_changed_keys(decision, settings, (*RULE_TABLES, "threshold"))
    if keys := [key for key in keys if key != "threshold.method"]:
        yield Check("rules_changed", {"keys": ", ".join(keys)}, serious=True)


def check_constraints(
    decision: DeployedDecision, settings: Settings, observations: Observations
) -> Iterator[Check]:
    """Yield the status of each saved guardrail, and the reviews' gain and accuracy."""
    reviewed_log = ReviewedActionLog(
        observations.action_log, decision.review_desk, observations.upheld
    )
    translator = create_translator(decision, settings)
    for guardrail in build_optimizer(load_saved_settings(decision)).constraints:
        labels = format_guardrail_labels(guardrail.name, guardrail.level, translator)
        if not (
            observations.is_complete and (status := reviewed_log.evaluate_constraint(guardrail))
        ):
            yield Check("guardrail_unseen", labels)
            continue
        is_violated = status.is_significantly_violated
        # A miss that raises no alert is shown with the interval that decided so.
        interval = status.metric if is_violated or status.is_satisfied else status.alert_interval
        observed, *bounds = (
            round(convert_to_display_level(guardrail.name, value, translator), 3)
            for value in vars(interval).values()
        )
        facts = {**labels, "seen": observed, "low": min(bounds), "high": max(bounds)}
        facts |= {"name": guardrail.name, "level": guardrail.level}
        key = "broken" if is_violated else "kept" if status.is_satisfied else "near"
        yield Check(f"guardrail_{key}", facts, is_violated)
    if gains := reviewed_log.compute_review_gains():
        source = "told" if observations.upheld.any() else "assumed"
        yield Check(f"reviews_{source}", {"gain": gains[0], "expected": gains[1]})
    if decision.review_desk and (accuracy := reviewed_log.evaluate_review_accuracy()):
        facts = {"seen": accuracy.metric.total, "assumed": decision.review_desk.accuracy}
        key = "fell" if accuracy.is_significantly_violated else "same"
        yield Check(f"accuracy_{key}", facts, accuracy.is_significantly_violated)
