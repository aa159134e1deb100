"""The sliders' closed-form intervals against page one's bootstrap intervals."""

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.evaluation.cornish_fisher import CornishFisherInterval
from cutline.analysis.evaluation.intervals import estimate_difference

CAPACITY_SETTINGS = {"volume": {"cases": 130}, "capacity": {"limit": 20}}


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({}, 0.04),
        (CAPACITY_SETTINGS, 0.04),
        ({"data": {"current": "old"}}, 0.04),
        ({"prices": {"false_negative": "amount"}}, 0.1),
        ({"data": {"group": "household"}}, 0.15),
        ({"data": {"time": "day"}}, 0.15),
        ({"data": {"time": "day", "split": None}, **CAPACITY_SETTINGS}, 0.15),
    ],
)
def test_closed_form_intervals_match_bootstrap(analyze, simulate, monkeypatch, settings, tolerance):
    table, rng = simulate(), np.random.default_rng(1)
    table["old"] = (table["p"] + rng.normal(0, 0.2, len(table))).clip(0, 1)
    if "time" in settings.get("data", {}):
        table["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(table.index // 4, "D")
    if "group" in settings.get("data", {}):
        cluster_ids = table.groupby(["part", "y"])["p"].rank(method="first") // 6
        table["household"] = table["part"] + table["y"].astype(str) + "-" + cluster_ids.astype(str)
    errors, calls, closed_form = [], [], CornishFisherInterval.estimate_difference

    def record_error(self, candidate, baseline):
        approximate = closed_form(self, candidate, baseline)
        calls.append(approximate)
        if (
            len(calls) % 5 == 0
            and (bootstrap := estimate_difference(candidate, baseline)).high > bootstrap.low
        ):
            gap = max(abs(approximate.low - bootstrap.low), abs(approximate.high - bootstrap.high))
            errors.append(gap / (bootstrap.high - bootstrap.low))
        return approximate

    monkeypatch.setattr(CornishFisherInterval, "estimate_difference", record_error)
    results = analyze(table, **settings).results
    assert len(errors) > 15
    assert np.quantile(errors, 0.9) < tolerance

    sliders, comparison = results["sliders"], results["ledger"][0]
    controls = [*sliders["prices"], sliders["capacity"]]
    start_index = np.ravel_multi_index(
        [k["start"] for k in controls], [len(k["steps"]) for k in controls]
    )
    lead, gain = sliders["outcomes"][start_index]["lead"], comparison["plan_gains"]
    assert lead["rival"] == comparison["rival"]
    assert lead["total"] == pytest.approx((gain["per_period"] or gain)["total"])
