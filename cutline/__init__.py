"""Reports on decision thresholds, from a model's scores and the cost of each error."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

lazy import pandas as pd

from .errors import CutlineError, InputError
from .localization import use_language
lazy from .analysis.estimators.determinism import limit_blas_threads
lazy from .config.load import load_settings
lazy from .pipelines.analyze import analyze as run_pipeline
lazy from .pipelines.saved_report import load_report
lazy from .report import Report
lazy from .training.classifiers import attach_custom_model
lazy from .training.resources import Resources

__all__ = ["CutlineError", "InputError", "analyze", "load"]
__version__ = "0.3.0"


def analyze(
    config: str | Path | Mapping[str, Any],
    table: pd.DataFrame | None = None,
    *,
    model: Any = None,
    jobs: int | None = None,
    cluster: str | None = None,
) -> Report:
    """Compute every result. Nothing is rendered until the report is saved or displayed.

    `config` is the path of a report.toml, or a dict of the same shape. `table` replaces
    `data.path`. `model` is a scikit-learn classifier or Pipeline, which is cloned and refitted.
    """
    with use_language(), limit_blas_threads():
        settings = load_settings(config)
        if model is not None:
            settings = attach_custom_model(settings, model)
        return run_pipeline(settings, table, resources=Resources(jobs=jobs, cluster=cluster))


def load(
    directory: str | Path = "output", config: str | Path | Mapping[str, Any] | None = None
) -> Report:
    """Reopen the report that a build saved in `directory`.

    `config` is required only to score cases with a model that could not be saved.
    """
    with use_language():
        return load_report(Path(directory), None if config is None else load_settings(config))
