"""The schema of report.toml. It imports no heavy library, so invalid configs fail quickly."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from cutline.localization import Term, get_text

from .ablation import AblationSettings
from .actions import ActionSettings, find_action_conflicts, list_action_prices
from .config_table import ConfigTable, ensure_list
from .constraints import GuardrailSettings, ReviewSettings
from .data import DataSettings
from .economics import (
    CapacitySettings,
    PriceOverrides,
    PriceSettings,
    ThresholdSettings,
    VolumeSettings,
)
from .experiment import (
    ExperimentSettings,
    find_continuous_label_conflicts,
    find_experiment_conflicts,
)
from .model import AUTO, ModelSettings, SplitSettings
from .policy import PolicySettings
from .publishing import EmailSettings, PublishSettings
from .report import ReportSettings, WordSettings

__all__ = ["EmailSettings", "PublishSettings", "Settings"]


class Settings(ConfigTable):
    report: ReportSettings = Field(default_factory=ReportSettings)
    """The report's appearance and output formats."""
    words: WordSettings = Field(default_factory=WordSettings.model_construct)
    """The report's terminology. Plurals are inferred, or give both forms: `["index", "indices"]`.
    In Spanish an article sets the gender: `"la llamada"`. The last three keys go together."""
    data: DataSettings = DataSettings.model_construct(label="")  # optional with only `runs`
    """The [input table](data.md) and its column roles."""
    prices: PriceSettings | None = None
    """The cost matrix. Each of the first six is a number or an [expression](data.md#expressions).
    Give `false_positive` and `false_negative`, or `margin` and `action_cost`, or all four."""
    actions: dict[str, ActionSettings] = {}
    """One of several actions, of which each case gets at most one."""
    scenarios: Annotated[dict[str, PriceOverrides], Field(max_length=12)] = {}
    """Up to twelve named sets of prices, shown side by side. Each overrides keys of `[prices]`."""
    volume: VolumeSettings | None = None
    """Scales page one, capacity and the fixed cost to a period."""
    threshold: ThresholdSettings = Field(default_factory=ThresholdSettings.model_construct)
    """The decision threshold."""
    policy: PolicySettings = Field(default_factory=PolicySettings.model_construct)
    """The form of the policy."""
    guardrails: GuardrailSettings = Field(default_factory=GuardrailSettings.model_construct)
    """[Constraints on metrics](rules.md#guardrails), each between 0 and 1."""
    review: ReviewSettings | None = None
    """[Manual review](rules.md#manual-review) of uncertain cases."""
    capacity: CapacitySettings | None = None
    """At most one of `limit`, `share` and `budget`, per period. Without `[volume]`, a count or a
    budget is for as many cases as were evaluated."""
    experiment: ExperimentSettings | None = None
    """A [randomised experiment](experiments.md), for uplift targeting."""
    split: SplitSettings = Field(default_factory=SplitSettings.model_construct)
    """[Cross-fitting](models.md#splits) is the default. Setting `test_share`, `validation` or
    `validation_share` selects a single split."""
    model: ModelSettings = Field(default_factory=ModelSettings.model_construct)
    """The [classifier](models.md) to train when there is no `data.score`."""
    ablation: AblationSettings | None = None
    """An [ablation study](ablations.md)."""
    email: EmailSettings = Field(default_factory=EmailSettings.model_construct)
    """[Email](delivery.md#email). Each key but `timeout` has a flag that overrides it."""
    publish: PublishSettings = Field(default_factory=PublishSettings.model_construct)
    """The [static site](delivery.md#publish)."""

    _file: Path | None = PrivateAttr(default=None)
    _raw_config: dict[str, Any] = PrivateAttr(default_factory=dict)
    _history_date_order: str | None = PrivateAttr(default=None)
    _history_decimal: str | None = PrivateAttr(default=None)

    def with_history_formats(self, date_order: str | None, decimal: str | None) -> Self:
        """Return a copy that resolves ambiguous cells as a saved decision's history did."""
        settings = self.model_copy()
        settings._history_date_order, settings._history_decimal = date_order, decimal
        return settings

    @property
    def history_date_order(self) -> str | None:
        return self._history_date_order

    @property
    def history_decimal(self) -> str | None:
        return self._history_decimal

    @property
    def estimator_kind(self) -> str:
        """The model kind. Params and ideas target one model, so they make "logistic" the
        default.
        """
        if self.model.estimator is not None:
            return type(self.model.estimator).__name__
        return self.model.kind or (
            "logistic" if self.model.params or self.internal_ablation else AUTO
        )

    @property
    def internal_ablation(self) -> AblationSettings | None:
        """`[ablation]` if Cutline fits its ideas, or None if it is absent or has `runs`."""
        return self.ablation if self.ablation and not self.ablation.runs else None

    @property
    def file(self) -> Path | None:
        """The config's path, or None if the settings came from a dict."""
        return self._file

    @property
    def raw_config(self) -> dict[str, Any]:
        """The parsed config, without defaults or `--set` overrides."""
        return self._raw_config

    @property
    def directory(self) -> Path:
        """The base directory of the config's relative paths."""
        return self._file.parent if self._file else Path()

    @property
    def source(self) -> str:
        """The config's name in error messages, as in `(data.label in report.toml)`."""
        return self._file.name if self._file else Term("the config")

    @model_validator(mode="before")
    @classmethod
    def fill_treated_arms(cls, values: Any) -> Any:
        """With `[actions]`, the treated arms are the actions' arms."""
        actions = values.get("actions") if isinstance(values, dict) else None
        if not (isinstance(actions, dict) and isinstance(values.get("experiment"), dict)):
            return values
        tables = [table for table in actions.values() if isinstance(table, dict)]
        arms = [arm for table in tables for arm in ensure_list(table.get("arm") or [])]
        if "treated" in values["experiment"] and list(
            map(str, ensure_list(values["experiment"]["treated"]))
        ) != list(map(str, arms)):
            raise ValueError(
                get_text(t"has experiment.treated, but [actions] name their own arms. Remove it")
            )
        return values | {"experiment": values["experiment"] | {"treated": arms or [""]}}

    @model_validator(mode="after")
    def validate_required_tables(self, info: ValidationInfo) -> Self:
        if self.actions:
            if conflict := next(find_action_conflicts(self), None):
                raise ValueError(conflict)
        elif self.prices and self.prices.margin is not None and self.prices.action_cost is None:
            raise ValueError(
                get_text(t"needs margin and action_cost together in [prices], or neither")
            )
        if self.experiment and (conflict := next(find_experiment_conflicts(self), None)):
            raise ValueError(conflict)
        if self.data.is_continuous and (
            conflict := next(find_continuous_label_conflicts(self), None)
        ):
            raise ValueError(conflict)
        only_runs = self.ablation and self.ablation.runs and not self.prices
        if "data" not in self.model_fields_set and not only_runs:
            raise ValueError(get_text(t"needs [data] with path and label"))
        for_report = (info.context or {}).get("for_report", True)
        if for_report and self.prices is None and self.ablation is None:
            raise ValueError(
                get_text(
                    t"needs [prices] with false_positive and false_negative, or [ablation], or both"
                )
            )
        if self.policy.kind == "rule" and (self.review or self.threshold.value is not None):
            raise ValueError(
                get_text(
                    t'has policy.kind = "rule" and '
                    t"{'[review]' if self.review else 'threshold.value'}, which applies to a "
                    t"model's scores. Remove one of the two"
                )
            )
        if self.prices is None and self.scenarios:
            raise ValueError(get_text(t"has [scenarios] but no [prices] for them to change"))
        if self.actions and self.prices:
            self.prices.set_action_prices(list_action_prices(self.actions))
        return self
