"""The calendar's effect on a trained model's scores is not drift."""

import numpy as np
import pandas as pd

import cutline


def make_cases(seed, start, day_count, shift=0.0):
    """Return cases whose positive rate is higher in every December."""
    rng = np.random.default_rng(seed)
    days = pd.Timestamp(start) + pd.to_timedelta(rng.integers(day_count, size=4000), "D")
    feature = rng.normal(shift, size=4000)
    labels = rng.logistic(size=4000) < feature - 1 + 0.7 * (days.month == 12)
    return pd.DataFrame({"id": np.arange(4000), "day": days, "x": feature, "y": labels * 1})


def test_calendar_effect_not_reported_as_score_drift():
    config = {"data": {"label": "y", "id": "id"}, "prices": {"margin": 100, "action_cost": 25}}
    report = cutline.analyze(config, make_cases(0, "2024-01-01", 730), jobs=1)
    assert report.decision["has_date_features"]
    cases = make_cases(1, "2026-12-01", 31).drop(columns="y")
    assert not report.check(cases).stale
    follow_up = report.check(cases.assign(y=np.nan), report.rank(cases))
    assert "scores_depend_on_dates" in {check["code"] for check in follow_up.results["checks"]}
    assert not follow_up.stale
    assert report.check(make_cases(1, "2026-12-01", 31, shift=0.5).drop(columns="y")).stale
