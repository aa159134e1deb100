"""Aliases for the public API in docs/python.md."""

from .data.curve import compute_threshold_curve as sweep
from .diagnostics.capacity import compute_capacity_row as capacity_row
from .evaluation.baselines import estimate_savings as savings
from .evaluation.baselines import evaluate_baselines as baselines
from .evaluation.evaluation import PolicyEvaluation

__all__ = ["Cutoff", "baselines", "capacity_row", "savings", "sweep"]


class Cutoff:
    """`Cutoff.at(curve, threshold)` evaluates acting on `score >= threshold`."""

    at = PolicyEvaluation.from_threshold
