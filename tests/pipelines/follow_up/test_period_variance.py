"""Between-period variation like that of the history raises no alert."""

import numpy as np
import pandas as pd
import pytest

import cutline

DAILY_COUNT = 100


def simulate_days(day_count, rng, *, bursts=0.0, shocks=0.0, shift=0.0, hits=1.0):
    """Simulate days with a `bursts` share of high scores, and monthly effects with SD `shocks` that
    the scores omit.
    """
    day = np.repeat(np.arange(day_count), DAILY_COUNT)
    log_odds = rng.normal(shift - 2, 1.3, len(day)) + 2 * (rng.random(day_count) < bursts)[day]
    period_effects = rng.normal(0, shocks, day_count // 30 + 1)[day // 30]
    return pd.DataFrame(
        {
            "id": [f"K{row}" for row in range(len(day))],
            "date": np.datetime64("2024-01-01") + day.astype("timedelta64[D]"),
            "p": 1 / (1 + np.exp(-log_odds)),
            "y": 1 * (rng.random(len(day)) < hits / (1 + np.exp(-log_odds - period_effects))),
            "amount": rng.lognormal(5, 0.5, len(day)),
        }
    )


@pytest.fixture(scope="module", params=[{"bursts": 0.1}, {"shocks": 0.3}], ids=str)
def report_and_parameters(request):
    config = {
        "data": {"label": "y", "score": "p", "id": "id", "time": "date"},
        "prices": {"margin": "amount", "action_cost": 20},
        "volume": {"cases": DAILY_COUNT, "period": "day"},
        "capacity": {"limit": 15},
    }
    history = simulate_days(720, np.random.default_rng(0), **request.param)
    return cutline.analyze(config, history), request.param


def get_stale_flags(report, cases):
    work_list = report.rank(cases.drop(columns="y"))
    return report.check(cases).stale, report.check(cases[["id", "y"]], work_list).stale


def test_false_alert_rate_bounded_under_period_variance(report_and_parameters):
    (report, parameters), rng = report_and_parameters, np.random.default_rng(1)
    assert (
        np.mean([get_stale_flags(report, simulate_days(30, rng, **parameters)) for _ in range(20)])
        <= 0.05
    )


@pytest.mark.parametrize("change", [{"shift": 1.2}, {"hits": 0.2}], ids=str)
def test_drift_detected_under_period_variance(report_and_parameters, change):
    (report, parameters), rng = report_and_parameters, np.random.default_rng(2)
    assert all(
        all(get_stale_flags(report, simulate_days(30, rng, **parameters, **change)))
        for _ in range(3)
    )
