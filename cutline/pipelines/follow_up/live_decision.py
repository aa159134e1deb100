"""The implementation of `Report.rank` and `Report.check`.

Every build creates a `LiveDecision` and few use it, so the pipelines are imported lazily.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cutline.config import Settings
from cutline.io.readers.formats import TableSource
from cutline.report import Report
from cutline.training.deployed_decision import DeployedDecision
from cutline.training.resources import Resources

from ..build.scoring import BuildInputs
lazy from ..export import ExportOptions, export_sql
lazy from .pipeline import FollowUpRequest, run_follow_up
lazy from .policy_classifier import PolicyClassifier
lazy from .ranking import rank_batch
lazy from .scored_batch import ScoredBatch, create_translator, read_batch, resolve_settings


@dataclass(frozen=True)
class LiveDecision:
    """An in-memory decision, with the training `inputs` if its model was trained."""

    decision: DeployedDecision
    settings: Settings
    inputs: BuildInputs | None
    resources: Resources
    has_config: bool = True  # False if `settings` are the saved ones

    def read_batch(self, cases: TableSource, periods: float | None = None) -> ScoredBatch:
        if not self.has_config:
            resolve_settings(self.decision, None, ())  # raises if the model must be trained again
        return read_batch(
            self.decision, self.settings, cases, self.resources, self.inputs, periods=periods
        )

    def to_estimator(self) -> PolicyClassifier:
        return PolicyClassifier(self)

    def rank(
        self,
        cases: TableSource,
        holdout: float | None,
        limit: int | None,
        periods: float | None,
        *,
        exclude: Sequence[TableSource],
        keep: Sequence[str],
        reasons: int | None,
    ) -> pd.DataFrame:
        batch = self.read_batch(cases, periods)
        translator = create_translator(self.decision, self.settings)
        ranked = rank_batch(
            batch,
            translator,
            limit=limit,
            holdout=holdout,
            exclude=exclude,
            keep=keep,
            reasons=reasons,
        )
        ids, table = batch.table.ids, batch.table.columns.table
        if isinstance(cases, pd.DataFrame) and ids is not None and ids.name in cases:
            # Restore the ids' dtype, so that the list merges with `cases`.
            rows = np.arange(len(cases))[slice(None) if table.row_mask is None else table.row_mask]
            if table.grid.row_count == len(cases):
                ranked.frame.isetitem(
                    1, cases[str(ids.name)].array.take(rows[ranked.assignment.order])
                )
        return ranked.frame

    def to_sql(self, **options: Any) -> str:
        return export_sql(self.decision, self.settings, ExportOptions(**options))

    def check(
        self,
        tables: Sequence[TableSource],
        work_lists: Sequence[TableSource],
        limit: int | None,
        periods: float | None,
    ) -> Report:
        if not self.has_config:
            resolve_settings(self.decision, None, (), needs_scores=not work_lists)
        request = FollowUpRequest(
            decision=self.decision,
            settings=self.settings,
            tables=tables,
            work_lists=work_lists,
            limit=limit,
            periods=periods,
            has_config=self.has_config,
            inputs=self.inputs,
        )
        return run_follow_up(request, self.resources)
