"""Spend, return on spend and break-even points of a policy."""

from dataclasses import dataclass

from ..inference.estimate import Volume
from .evaluation import PolicyEvaluation


@dataclass(frozen=True)
class Returns:
    """Amounts and counts per period or, without a volume, for the test split."""

    spend: float  # on actions, plus the fixed cost
    fixed_cost: float
    net_gain: float  # profit if prices have a margin, else the saving over no action
    return_on_spend: float  # net_gain / spend
    true_positive_count: float
    break_even_count: float | None  # true positives needed with the same number of actions
    break_even_success_rate: float | None  # None if it would exceed 1


def compute_returns(evaluation: PolicyEvaluation, volume: Volume | None = None) -> Returns | None:
    """Compare the net gain of `evaluation` with its spend. Return None if the spend is not
    positive.
    """
    prices = evaluation.curve.cases.prices
    fixed_cost = evaluation.fixed_cost
    spend = evaluation.spend
    scale = volume.case_count / len(evaluation.curve.cases) if volume else 1.0
    if spend <= 0:
        return None
    # The gain is linear in true positives and in success_rate, with intercept -max_loss.
    gain, max_loss = evaluation.profit, spend
    if gain is None:
        loss, review = prices.false_positive_loss, evaluation.assignment.review
        review_spend = review.cost * evaluation.assignment.review_count if review else 0.0
        gain = evaluation.net_gain
        max_loss = evaluation.sum_flagged(loss, loss) + fixed_cost + review_spend
    break_even_ratio = max_loss / (gain + max_loss) if gain + max_loss > 0 else None
    success_rate = None if break_even_ratio is None else break_even_ratio * prices.success_rate
    return Returns(
        spend=scale * spend,
        fixed_cost=scale * fixed_cost,
        net_gain=scale * gain,
        return_on_spend=gain / spend,
        true_positive_count=scale * evaluation.true_positive_count,
        break_even_count=None
        if break_even_ratio is None
        else scale * break_even_ratio * evaluation.true_positive_count,
        break_even_success_rate=success_rate if success_rate is None or success_rate <= 1 else None,
    )
