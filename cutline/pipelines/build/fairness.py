"""Group rates of the recommended policy for each protected column."""

from cutline.analysis.diagnostics.fairness import compute_group_rates
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy
from cutline.pipelines.converters import convert_group_rates
from cutline.schemas import Check
from cutline.schemas.decision import Group, ProtectedColumn

from .breakdowns import pool_column
from .scoring import ScoredDataset


def evaluate_protected_columns(
    scored: ScoredDataset, policy: CrossValidatedPolicy
) -> tuple[list[ProtectedColumn], tuple[Check, ...]]:
    """Return the group rates of each protected column with at least two reportable groups."""
    results, checks = [], []
    for column, values in scored.dataset.protected.items():
        pooled = pool_column(column, values, scored, policy)
        checks += pooled.checks
        if pooled.codes.any():
            group_rates = map(convert_group_rates, compute_group_rates(policy.test, pooled.codes))
            rows = [
                Group(**vars(rates), **label)
                for rates, label in zip(group_rates, pooled.labels, strict=True)
            ]
            results.append(ProtectedColumn(column, rows))
    return results, tuple(checks)
