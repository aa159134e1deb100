import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from cutline.config.load import load_settings
from cutline.io.load import load_dataset
from cutline.pipelines.ablation import measurer
from cutline.pipelines.ablation.pipeline import run_ablation, validate_ideas
from cutline.pipelines.build.scoring import prepare_inputs
from cutline.schemas import encode_json, to_json_value
from cutline.training.resources import Resources


@pytest.fixture
def table():
    """Simulated deliveries. `distance × traffic` has a large effect, and `rating` has none."""
    rng, row_count = np.random.default_rng(2), 500
    distance, traffic = rng.uniform(0, 30, row_count), rng.uniform(0, 1, row_count)
    log_odds = -0.7 + 0.5 * (distance - 12) * (traffic - 0.4)
    return pd.DataFrame(
        {
            "distance": distance.round(1),
            "traffic": traffic.round(2),
            "rating": rng.uniform(3, 5, row_count).round(1),
            "vehicle": rng.choice(["bike", "car", "van"], row_count),
            "late": (rng.random(row_count) < 1 / (1 + np.exp(-log_odds))).astype(int),
        }
    )


@pytest.fixture
def analyze_ablation(table, tmp_path):
    """Run a small ablation. `use_registry=True` gives the config a path, and so a registry."""

    def analyze_ablation(
        *ideas,
        ablation=None,
        data=None,
        table=table,
        use_registry=False,
        resources=None,
        **sections,
    ):
        config = {
            "report": {"date": "2027-01-15"},
            "data": {"label": "late", **(data or {})},
            "ablation": {"seeds": [0, 1], "folds": 3, "ideas": list(ideas), **(ablation or {})},
            **sections,
        }
        settings = load_settings(config)
        settings._file = tmp_path / "study.toml" if use_registry else None
        dataset = load_dataset(settings, table)
        validate_ideas(settings, dataset)
        build_inputs = prepare_inputs(settings, dataset) if settings.prices else None
        splits, pricing = (
            (build_inputs.splits, build_inputs.pricing) if build_inputs else (None, None)
        )
        findings, checks = run_ablation(
            settings, dataset, splits, pricing, resources or Resources(jobs=1)
        )
        serialized = to_json_value(findings)
        assert TypeAdapter(type(findings)).validate_json(encode_json(serialized)) == findings
        return {**serialized, "checks": {check.code: check.facts for check in checks}}

    return analyze_ablation


@pytest.fixture
def fit_calls(monkeypatch):
    """A list with one element per fold fitted in this process."""
    calls, fit = [], measurer.fit_shared_fold
    monkeypatch.setattr(
        measurer, "fit_shared_fold", lambda *a, **k: calls.append(1) or fit(*a, **k)
    )
    return calls


@pytest.fixture
def clear_score_cache(monkeypatch, tmp_path_factory):
    return lambda: monkeypatch.setenv("CUTLINE_CACHE", str(tmp_path_factory.mktemp("cache")))
