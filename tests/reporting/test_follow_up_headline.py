from types import SimpleNamespace

import pytest
from cutline.analysis.inference.estimate import Range

from cutline.reporting.sections.follow_up.follow_up_summary import select_headline_key


@pytest.mark.parametrize(("high", "expected"), [(-100, "stop"), (600, "stop_unclear")])
def test_loss_stated_as_certain_only_if_interval_is_negative(high, expected):
    follow_up = SimpleNamespace(advice="stop", rate_cap=None, earned=Range(-400, -1600, high))
    assert select_headline_key(follow_up, "stop", "") == expected
