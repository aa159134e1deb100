import numpy as np
import pytest
from cutline.analysis.diagnostics.feature_importance import detect_feature_direction

COUNTS = [1000, 1900, 4700, 1200, 900, 200, 100]


@pytest.mark.parametrize(
    ("rates", "counts", "expected"),
    [
        ([0.13, 0.17, 0.13, 0.34, 0.75, 0.45, 0.4], COUNTS, "high"),
        ([0.13, 0.17, 0.13, 0.34, 0.75, 0.4], [1000, 1900, 4700, 800, 1300, 300], "high"),
        ([0.4, 0.75, 0.34, 0.13, 0.17, 0.13], [300, 1300, 800, 4700, 1900, 1000], "low"),
        ([0.1, 0.3, 0.5, 0.3, 0.1], [2000] * 5, "middle"),
        ([0.5, 0.3, 0.1, 0.3, 0.5], [2000] * 5, "ends"),
    ],
)
def test_direction_is_trend_weighted_by_cases(rates, counts, expected):
    values, scores = np.repeat(np.arange(len(rates), dtype=float), counts), np.repeat(rates, counts)
    direction = detect_feature_direction(values, scores, np.full(len(scores), 0.2))
    assert direction.pattern == expected
