"""The decision that `rank` and `check` apply to new cases."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal

from cutline.analysis.calibration.calibrator import Calibrator
from cutline.analysis.monitoring.drift import ReferenceProfile
from cutline.analysis.monitoring.forecast import Forecast
from cutline.analysis.policy.coverage import ArrivalProfile
from cutline.analysis.policy.decision_list import DecisionList
from cutline.analysis.policy.policy import Policy, PolicyKind
from cutline.schemas.saved_decision import DECISION_FORMAT, ColumnType

lazy from .final_model import FinalModel


@dataclass(frozen=True, kw_only=True)
class DeployedDecision(Policy):
    """A `Policy` with its provenance and forecast. `SavedDecision` is its stored form."""

    name: str
    date: str
    review_date: str
    policy: PolicyKind
    limit: float | None
    cases: float
    prices: dict[str, float | str]
    base_rate: float
    cost_per_case: float
    model: str
    trained: bool
    simple_rule: DecisionList | None = None  # if set, it gives the scores, and no model does
    probabilities: bool
    id: str | None = None
    group: str | None = None
    holdout_salt: str = ""
    data_sha256: str
    settings: dict[str, Any]
    profile: ReferenceProfile
    calibrator: Calibrator
    forecast: Forecast
    column_types: Mapping[str, ColumnType] = frozendict()
    arrivals: ArrivalProfile = field(default_factory=ArrivalProfile)
    has_date_features: bool = False  # whether the trained model's scores depend on a date column
    date_order: Literal["day_first", "month_first"] | None = None
    decimal: Literal[".", ","] | None = None
    format: int = DECISION_FORMAT  # of decision.json; it determines the [split] defaults
    model_sha256: str | None = None  # of model.npz; None if the model could not be saved
    final_model: FinalModel | None = None  # the content of model.npz
    model_error: str | None = None  # why model.npz could not be loaded, with a remedy

    @property
    def action_names(self) -> list[str]:
        return list(self.settings.get("actions") or ())

    @property
    def is_uplift(self) -> bool:
        """Whether scores and probabilities are treatment effects from an experiment."""
        return bool(self.settings.get("experiment"))


def derive_holdout_salt(settings: Mapping[str, Any]) -> str:
    """Hash report.name, or else data.label, of the stored `settings`. Neither changes when a report
    is rebuilt with other data, prices or dates.
    """
    name = settings.get("report", {}).get("name") or settings.get("data", {}).get("label", "")
    return sha256(name.encode()).hexdigest()[:16]
