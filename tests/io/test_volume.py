"""The current volume, as `init` estimates it and as the build validates it."""

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.errors import InputError
from cutline.io.validation.volume import validate_volume

DAYS = np.arange(365)
FALLING = np.linspace(34, 6, 365)
DAILY_COUNTS = {  # with the expected cases per month
    "falling": (FALLING, 290),
    "rising": (FALLING[::-1], 930),
    "step": (np.where(DAYS < 270, 30, 10), 305),
    "short_decline": (np.linspace(30, 10, 120), 375),
    "sine": (20 + 12 * np.sin(2 * np.pi * DAYS / 365), 608),
    "cosine": (20 - 12 * np.cos(2 * np.pi * DAYS / 365), 608),
    "year_end_peak": (np.tile(np.where(DAYS < 304, 10, 30), 2), 406),
    "bursty": (np.where(np.random.default_rng(0).random(365) < 0.1, 110, 10), 608),
}


def make_dated_table(daily_counts):
    days = pd.date_range("2025-01-01", periods=len(daily_counts))
    dates = np.repeat(days, np.round(daily_counts).astype(int))
    rng = np.random.default_rng(0)
    scores = rng.beta(1, 3, len(dates)).round(6)
    return pd.DataFrame({"date": dates, "p": scores, "y": (rng.random(len(dates)) < scores) * 1})


@pytest.mark.parametrize("shape", DAILY_COUNTS)
def test_init_writes_current_volume_that_validates(run_init, shape):
    daily_counts, expected = DAILY_COUNTS[shape]
    config = run_init(make_dated_table(daily_counts), capacity="50")
    assert config["volume"] == {"cases": pytest.approx(expected, rel=0.1), "period": "month"}
    validate_volume(config["dataset"].columns.table.settings, config["dataset"])


def test_volume_above_latest_periods_requires_sampled():
    def get_cases(volume, **data):
        config = {
            "data": {"label": "y", "score": "p", "time": "date", **data},
            "prices": {"margin": 100, "action_cost": 10},
            "volume": volume,
            "capacity": {"limit": 50},
        }
        return cutline.analyze(config, table=make_dated_table(FALLING)).results["terms"]["cases"]

    with pytest.raises(InputError, match=r"cases = 2\d\d .*sampled = true"):
        get_cases({"cases": 608})
    assert get_cases({"cases": 608, "sampled": True}) == 608
    assert get_cases({"cases": 608}, base_rate=0.1) == 608


def test_volume_flag_above_dated_count_declares_sample(run_init):
    config = run_init(make_dated_table(FALLING), capacity="50", volume="5000")
    assert config["volume"] == {"cases": 5000, "period": "month", "sampled": True}
