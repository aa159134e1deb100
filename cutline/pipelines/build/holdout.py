"""Holdout size recommendation for measuring the action's effect."""

from cutline.analysis.monitoring.holdout_size import compute_holdout_sizes
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy
from cutline.config import Settings
from cutline.pipelines.converters import convert_holdout_size
from cutline.schemas.follow_up import HoldoutSize


def recommend_holdout_sizes(
    settings: Settings, policy: CrossValidatedPolicy, case_count: float
) -> list[HoldoutSize] | None:
    """Return holdout sizes only if the action is intended to change the outcome. Blocking a fraud
    does not change its label, so a holdout would measure nothing.
    """
    prices = settings.prices
    assert prices is not None
    if (prices.margin is None and not prices.prevents) or policy.policy.review_desk:
        return None
    sizes = compute_holdout_sizes(policy, case_count, prevents=bool(prices.prevents))
    return list(map(convert_holdout_size, sizes)) or None
