"""The shortcuts for large tables, applied to small ones and compared with the plain method."""

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.allocation import review
from cutline.analysis.policy.boundary_search import bisect_boundary, interpolate_boundary
from threadpoolctl import threadpool_info, threadpool_limits

import cutline
from cutline.pipelines import analyze
from cutline.pipelines.build import background, sliders

ROW_COUNT = 4000
PRICES = {"false_positive": "5 + 0.05 * amount", "false_negative": "amount"}
REVIEW = {"cost": 1, "limit": 4, "accuracy": 0.9}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(3)
    scores = 1 / (1 + np.exp(-rng.normal(-1, 1.5, ROW_COUNT)))
    days = np.sort(rng.integers(0, 70, ROW_COUNT)).astype("timedelta64[D]") + np.datetime64(
        "2024-01-01"
    )
    return pd.DataFrame(
        {
            "score": scores,
            "label": (rng.random(ROW_COUNT) < scores).astype(int),
            "amount": rng.lognormal(4, 1, ROW_COUNT).round(2),
            "date": days.astype(str),
        }
    )


def analyze_table(table, *, dated=False, jobs=1, **tables):
    data = {"label": "label", "score": "score"} | ({"time": "date"} if dated else {})
    config = {"data": data, "prices": PRICES, "volume": {"cases": 400, "period": "week"}}
    return cutline.analyze(config | tables, table, jobs=jobs).results


def list_slider_values(results, key):
    return [position[key] for position in results["sliders"]["outcomes"]]


def test_python_api_limits_blas_threads_only_while_analyzing(table, monkeypatch):
    def count_blas_threads():
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    def record_threads(*arguments):
        counts.append(count_blas_threads())
        return run_pipeline(*arguments)

    counts, run_pipeline = [], analyze.run_decision_pipeline
    monkeypatch.setattr(analyze, "run_decision_pipeline", record_threads)
    with threadpool_limits(2, user_api="blas"):
        analyze_table(table, prices={"false_positive": 1, "false_negative": 5})
        assert (counts, count_blas_threads()) == ([1], 2)


def test_threads_give_identical_results(table, monkeypatch):
    monkeypatch.setattr(background, "MIN_THREADED_ROWS", 0)
    monkeypatch.setattr(background.os, "process_cpu_count", lambda: 4)
    monkeypatch.setattr(sliders, "LARGE_ROW_COUNT", 0)
    tables = {"capacity": {"budget": 600}, "review": REVIEW}
    assert analyze_table(table, jobs=4, **tables) == analyze_table(table, **tables)


@pytest.mark.parametrize("dated", [False, True])
def test_truncated_review_queue_admits_same_reviews(table, monkeypatch, dated):
    monkeypatch.setattr(sliders, "LARGE_ROW_COUNT", 0)
    expected = analyze_table(table, dated=dated, review=REVIEW)
    heads, select_head = [], review.ReviewQueue.select_head

    def record_head(queue, fraction):
        heads.append(select_head(queue, fraction))
        return heads[-1]

    monkeypatch.setattr(review, "MIN_TRUNCATED_QUEUE", 1)
    monkeypatch.setattr(review.ReviewQueue, "select_head", record_head)
    actual = analyze_table(table, dated=dated, review=REVIEW)
    assert any(heads)
    assert list_slider_values(actual, "net_gain") == pytest.approx(
        list_slider_values(expected, "net_gain"), rel=1e-6
    )


def test_sliders_without_folds_keep_page_one_and_median_position(table, monkeypatch):
    tables = {"guardrails": {"min_precision": 0.6}, "capacity": {"limit": 100}}
    expected = analyze_table(table, **tables)
    monkeypatch.setattr(sliders, "LARGE_ROW_COUNT", 0)
    monkeypatch.setattr(sliders, "LARGE_CLASS_COUNT", 0)
    actual = analyze_table(table, **tables)
    assert actual["sliders"]["now"]["net_gain"] in list_slider_values(actual, "net_gain")
    assert list_slider_values(actual, "net_gain") != list_slider_values(expected, "net_gain")
    leads = (list_slider_values(results, "lead") for results in (actual, expected))
    gaps = [
        abs(each["total"] - exact["total"]) / (exact["high"] - exact["low"])
        for each, exact in zip(*leads, strict=True)
    ]
    assert np.median(gaps) < 0.1


@pytest.mark.parametrize("boundary", [1003, 1500, 1990])
@pytest.mark.parametrize("power", [0.5, 1, 3])
@pytest.mark.parametrize("sign", [1, -1])
def test_interpolated_boundary_feasible_and_near_bisected(boundary, power, sign):
    def get_slack(index):
        return sign * ((boundary + 0.5) ** power - index**power)

    bracket = (2000, 1000)[::sign]
    index = interpolate_boundary(*bracket, get_slack)
    assert get_slack(index) >= 0
    assert index == pytest.approx(bisect_boundary(*bracket, get_slack), rel=0.003)


def test_too_many_lists_refused_before_any_is_read(table):
    config = {"data": {"label": "label", "score": "score"}, "prices": PRICES}
    report, files = cutline.analyze(config, table), ["absent.csv"] * 1001
    with pytest.raises(cutline.InputError, match="check got 1,001 files, and the limit is 1,000"):
        report.check("absent.csv", files)
    with pytest.raises(cutline.InputError, match="--exclude got 1,001 files"):
        report.rank(table, exclude=files)
