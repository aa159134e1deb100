"""Segments and protected columns: binning, text expressions and pooling."""

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.diagnostics.segments import pool_segments

from cutline.errors import InputError
from cutline.io.inference_data import load_inference_data
from cutline.io.parsers.binning import bin_values

AGES = np.resize(np.arange(18, 78), 400)


def test_ages_binned_with_round_ordered_edges(load_table, scored_sales):
    ages = load_table(scored_sales.assign(age=AGES), score="p", protected="age").protected["age"]
    assert list(ages.categories) == ["< 30", "30–39", "40–49", "50–69", "≥ 70"]
    assert list(ages[[11, 12, 51, 52]]) == ["< 30", "30–39", "50–69", "≥ 70"]
    assert ages.ordered


@pytest.mark.parametrize("seed", range(30))
def test_binning_yields_two_to_six_nonempty_bins(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, 2, 300) * 10.0 ** rng.integers(-6, 9) * rng.choice([-1, 1])
    values[rng.random(300) < rng.choice([0, 0.5, 0.95])] = 0
    values[0] = np.nan
    bins = bin_values(values, str)
    assert 2 <= len(bins.categories) <= 6
    assert set(bins.codes) == {-1, *range(len(bins.categories))}
    assert (np.diff(bins.codes[np.argsort(values)[:-1]]) >= 0).all()


def test_codes_and_low_cardinality_numbers_not_binned(load_table, scored_sales):
    table = scored_sales.assign(store_id=np.arange(400) % 8, children=np.arange(400) % 4)
    segments = load_table(table, score="p", segments=["store_id", "children"]).segments
    assert [len(segment.categories) for segment in segments.values()] == [8, 4]


def test_text_expression_yields_categories(load_table, scored_sales):
    table = scored_sales.assign(age=np.where(np.arange(400) == 1, np.nan, AGES), city="Lima")
    derived = {
        "band": "where(age < 25, 'under 25', where(age < 65, city, \"65+\"))",
        "told": "fill(band, 'not told')",
        "young": "band == 'under 25'",
    }
    dataset = load_table(table, score="p", derived=derived, segments=["band", "told"])
    assert list(dataset.segments["told"][[0, 1, 7, 47]]) == ["under 25", "not told", "Lima", "65+"]
    assert pd.isna(dataset.segments["band"][1])
    assert dataset.evaluate_expression("young", "key")[[0, 7]].tolist() == [1, 0]
    for expression in ("2 * band", "where(age < 25, 'a', 'b')"):
        with pytest.raises(InputError, match="gives text"):
            dataset.evaluate_expression(expression, "key")


def test_text_expression_feature_computed_for_inference_data(load_table, sales, make_settings):
    derived = {"size": "where(amount > 1000, 'large', 'small')"}
    dataset = load_table(sales, derived=derived)
    inference_data = load_inference_data(make_settings(derived=derived), sales[:9], dataset)
    assert inference_data.features["size"].tolist() == dataset.features["size"][:9].tolist()


def test_protected_column_dependents_excluded_from_features(load_table, sales):
    table, derived = sales.assign(age=AGES), {"young": "age < 25"}
    features = load_table(table, protected="age", derived=derived).features
    assert list(features) == ["interest", "amount", "city"]
    with pytest.raises(InputError, match=r"data\.protected, so it cannot be a feature"):
        load_table(table, protected="age", features=["age"])


def test_small_segments_pooled_above_minimum_size():
    pooled, named_segments = pool_segments(np.repeat([0, 1, 2, 3], [300, 400, 300, 3]))
    assert (named_segments, np.bincount(pooled).tolist()) == ([1, 0, 2], [403, 300, 300])
    pooled, named_segments = pool_segments(
        np.repeat([0, 1, 2, 3], [30, 50, 25, 15]), keep_order=True
    )
    assert (named_segments, np.bincount(pooled).tolist()) == ([0, 1], [30, 50, 40])


def test_protected_column_sources_excluded_from_features(load_table, sales):
    table = sales.assign(age=np.resize(AGES, len(sales)))
    derived = {"band": "where(age < 25, 'under 25', 'older')", "decades": "age / 10"}
    features = load_table(table, protected="band", derived=derived).features
    assert len(features.columns) and not {"age", "band", "decades"} & set(features.columns)
