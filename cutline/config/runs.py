"""The `ablation.runs` table: a file of external experiment runs, and its column roles."""

import re
from typing import Any, Literal

from pydantic import field_validator, model_validator

from .config_table import ConfigTable, Names
from .data import DataSettings

# Whole metric names, in lower case and without separators.
SCIKIT_LEARN_LOSSES = re.compile(
    r"(root)?meansquared(log)?error|me(di)?anabsoluteerror|meanabsolutepercentageerror|maxerror|"
    r"mean(poisson|gamma)deviance|logloss|brier(score)?"
)
LOWER_IS_BETTER = re.compile(
    rf"{SCIKIT_LEARN_LOSSES.pattern}|r?msl?e|nrmse|[sw]?mape|medae|mae|mase|errors?|err|errorrate|"
    r"loss|crossentropy|deviance|perplexity|ppl|nll|crps|ece|[wc]er|fid|aic|bic|costs?|latency|"
    r"ecm|recm|p[eé]rdida|cost[oe]"
)
HIGHER_IS_BETTER = re.compile(
    rf"neg({SCIKIT_LEARN_LOSSES.pattern}|r?msl?e|map?e)|"
    r"(roc|pr)?auc|auc(roc|pr)|auroc|auprc|(balanced)?accuracy|"
    r"acc|(average)?precision|recall|f1|r2|gini|ks|mcc|kappa|ndcg|map|mrr|m?iou|dice|bleu|rouge|"
    r"lift|profit|revenue|reward|exactitud|precisi[oó]n|sensibilidad"
)
# These qualifiers name the evaluated rows or the averaging, so they never reverse a metric.
QUALIFIED_METRIC = re.compile(
    r"(?:(?:metrics|mean(?= test)|train|val|valid|validation|test|eval|cv|oof) )*"
    r"(?P<name>.+?)(?: (?:score|macro|micro|weighted|test|val|at \d+))*"
)
GENERIC_SCORE_NAMES = (
    "score",
    "test score",
    "mean test score",
    "puntuación",
    "puntuacion",
    "puntaje",
)


def get_metric_direction(metric: str) -> bool | None:
    """Return whether higher is better, or None unless the whole of `metric` is a known name."""
    text = " ".join(re.split(r"[\s_./:-]+", metric.lower().replace("@", " at ").strip()))
    if text in GENERIC_SCORE_NAMES:
        return True
    match = QUALIFIED_METRIC.fullmatch(text)
    name = match["name"].replace(" ", "") if match else ""
    if HIGHER_IS_BETTER.fullmatch(name):
        return True
    return False if LOWER_IS_BETTER.fullmatch(name) else None


class RunsSettings(ConfigTable):
    """The file and columns of the runs. A column left unset is detected by its default names."""

    path: str | None = None  # unresolved: relative to Settings.directory, or a URL
    """As in `[data]`."""
    idea: str | None = None
    """The column naming the variant: `idea`, a recurring run name, or W&B's `Group`."""
    seed: str | None = None
    """The seed column: `seed` or `random_state`."""
    score: str | None = None
    """The metric's column: named as `metric`, or `score`."""
    base: str | None = None
    """The column naming each idea's base. A blank is the initial model."""
    fold: str | None = None
    """The fold column."""
    parameters: Names = ()
    """Columns that identify a configuration, in place of `idea`."""
    initial: str | dict[str, Any] | None = None
    """The baseline's name (`initial` or `baseline`) or parameters: `{ dropout = 0 }`. A blank is
    `"None"`."""
    sheet: str | None = None
    """As in `[data]`."""
    encoding: str | None = None
    """As in `[data]`."""
    decimal: Literal[".", ","] | None = None
    """As in `[data]`."""

    @property
    def data_settings(self) -> DataSettings:
        """The reader options, as the `DataSettings` that every reader accepts."""
        reader_options = self.model_dump(include={"path", "sheet", "encoding", "decimal"})
        return DataSettings(label="", **reader_options)

    @model_validator(mode="before")
    @classmethod
    def expand_path_shorthand(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) or hasattr(value, "__fspath__") else value

    @field_validator("path", mode="before")
    @classmethod
    def convert_path(cls, value: Any) -> Any:
        return DataSettings.convert_path(value)

    @field_validator("encoding")
    @classmethod
    def validate_encoding(cls, value: str | None) -> str | None:
        return DataSettings.validate_encoding(value)
