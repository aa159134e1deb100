"""Cutline's numerical core: pure functions on NumPy arrays, with no files, words or charts.

Only the documented API is exported. The rest of Cutline imports from the submodules.
"""

lazy from .api import Cutoff, baselines, capacity_row, savings, sweep
lazy from .data.cases import Cases
lazy from .policy.threshold_search import choose_threshold
lazy from .utility.prices import Prices

__all__ = [
    "Cases",
    "Cutoff",
    "Prices",
    "baselines",
    "capacity_row",
    "choose_threshold",
    "savings",
    "sweep",
]
