import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from cutline.analysis.calibration import bayesian

from cutline.errors import InputError
from cutline.pipelines.ablation import measurer
from cutline.publishing import registry as registry_module
from cutline.publishing.registry import Registry

PRODUCT = {"id": "C", "interactions": [["distance", "traffic"]], "expected_gain": 0.01}
DROP = {"id": "D", "drop": ["rating"]}
FITS_PER_MODEL = 6


@pytest.fixture
def registry_file(tmp_path):
    return tmp_path / "study.registry.jsonl"


def test_unchanged_rerun_skips_fits_and_writes(
    analyze_ablation, fit_calls, clear_score_cache, registry_file
):
    settings = {"use_registry": True, "prices": {"false_positive": 1, "false_negative": 4}}
    first, written = analyze_ablation(PRODUCT, **settings), registry_file.read_bytes()
    clear_score_cache()
    assert json.dumps(analyze_ablation(PRODUCT, **settings)) == json.dumps(first)
    assert (len(fit_calls), registry_file.read_bytes()) == (2 * FITS_PER_MODEL, written)
    assert str(registry_file.parent) not in written.decode()


def test_only_new_idea_is_fitted(analyze_ablation, fit_calls, clear_score_cache, registry_file):
    analyze_ablation(PRODUCT, use_registry=True)
    written = registry_file.read_bytes()
    clear_score_cache()
    later = analyze_ablation(PRODUCT, DROP, use_registry=True, report={"date": "2027-02-01"})
    assert len(fit_calls) == 3 * FITS_PER_MODEL
    assert [row["measured"] for row in later["registry"]] == ["2027-01-15", "2027-02-01"]
    assert registry_file.read_bytes().startswith(written)
    assert (
        later["registry"][1] == analyze_ablation(DROP, report={"date": "2027-02-01"})["registry"][0]
    )


@pytest.mark.parametrize("change", ["cell", "folds", "seeds", "model", "version"])
def test_changed_inputs_trigger_refit(analyze_ablation, table, fit_calls, monkeypatch, change):
    analyze_ablation(use_registry=True)
    if change == "version":
        monkeypatch.setattr(measurer, "get_library_versions", lambda: {"scikit-learn": "0.1"})
    changes = {
        "cell": {"table": table.assign(rating=table.rating.mask(table.index == 0, 1))},
        "folds": {"ablation": {"folds": 2}},
        "seeds": {"ablation": {"seeds": [0, 2]}},
        "model": {"model": {"params": {"C": 3}}},
    }
    analyze_ablation(use_registry=True, **changes.get(change, {}))
    assert len(fit_calls) > FITS_PER_MODEL


@pytest.mark.parametrize("use_registry", [False, True])
@pytest.mark.parametrize("metric", ["f1", "cost"])
def test_price_change_reuses_cached_scores(
    analyze_ablation, fit_calls, clear_score_cache, metric, use_registry
):
    def run_with_price(price, use_registry=use_registry):
        prices = {"false_positive": price, "false_negative": 30}
        return analyze_ablation(
            PRODUCT, prices=prices, ablation={"metric": metric}, use_registry=use_registry
        )

    first, second = run_with_price(10), run_with_price(25)
    assert len(fit_calls) == 2 * FITS_PER_MODEL
    assert first["registry"][0]["worth"] != second["registry"][0]["worth"]
    clear_score_cache()
    assert run_with_price(25, use_registry=False) == second


@pytest.mark.parametrize("metric", ["roc_auc", "cost"])
def test_price_change_reuses_cached_posteriors(analyze_ablation, monkeypatch, metric):
    def count_posterior_fits(price):
        calls.clear()
        prices = {"false_positive": price, "false_negative": 30}
        analyze_ablation(PRODUCT, prices=prices, ablation={"metric": metric})
        return len(calls)

    calls, fit = [], bayesian.fit_changepoint_model
    monkeypatch.setattr(
        bayesian, "fit_changepoint_model", lambda bins: calls.append(1) or fit(bins)
    )
    assert count_posterior_fits(10) > count_posterior_fits(10) == count_posterior_fits(25)


def test_edited_estimate_is_flagged(analyze_ablation):
    [queued] = analyze_ablation({**PRODUCT, "pending": True}, use_registry=True)["queue"]
    assert not queued["estimate_edited"]
    analyze_ablation(DROP, use_registry=True)
    edited_ideas = ({**idea, "expected_gain": 0.05} for idea in (PRODUCT, DROP))
    rows = analyze_ablation(*edited_ideas, use_registry=True)["registry"]
    assert [(row["first_estimate"], row["estimate_edited"]) for row in rows] == [
        (0.01, True),
        (None, True),
    ]


def test_failed_fit_names_idea_and_keeps_finished_records(analyze_ablation, fit_calls):
    failing = {"id": "X", "model": "sklearn.naive_bayes:MultinomialNB"}
    with pytest.raises(InputError, match=r'The idea "X" could not be fitted.*Negative'):
        analyze_ablation(PRODUCT, failing, DROP, use_registry=True)
    fit_calls.clear()
    analyze_ablation(PRODUCT, DROP, use_registry=True)
    assert len(fit_calls) == FITS_PER_MODEL


@pytest.mark.parametrize(
    ("damage", "models_lost"),
    [
        (lambda text: text[: text.rindex('"spread"')], 1),
        (lambda text: text.replace('"scores": [0.', '"scores": [1.', 1), 1),
        (lambda text: "\ufeff" + text.replace("\n", "\r\n"), 0),
        (lambda text: f"<<<<<<< ours\n{text}=======\n{text}>>>>>>> theirs\n[]\n7\n", 0),
    ],
)
def test_corruption_loses_only_affected_record(
    analyze_ablation, fit_calls, registry_file, damage, models_lost
):
    first = analyze_ablation(PRODUCT, DROP, use_registry=True)
    registry_file.write_bytes(damage(registry_file.read_text("utf-8")).encode())
    for _ in range(2):
        assert analyze_ablation(PRODUCT, DROP, use_registry=True) == first
        assert len(fit_calls) == (3 + models_lost) * FITS_PER_MODEL


def test_concurrent_writes_keep_all_records(tmp_path):
    def write_records(name):
        registry = Registry(tmp_path / "study.toml")
        for number in range(20):
            registry.add_record("scores", f"{name}{number}", {"spread": list(range(3000))})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_records, "abcd"))
    registry = Registry(tmp_path / "study.toml")
    assert all(registry.find_record("scores", f"{name}{n}") for name in "abcd" for n in range(20))


def test_newer_format_rejected(analyze_ablation, registry_file):
    registry_file.write_text('{"format": 2}\n')
    with pytest.raises(InputError, match="line 1: written by a newer Cutline"):
        analyze_ablation(use_registry=True)


def test_unwritable_registry_adds_check(analyze_ablation, monkeypatch):
    def raise_permission_error(*arguments):
        raise PermissionError

    monkeypatch.setattr(registry_module, "append_record", raise_permission_error)
    assert "registry_not_saved" in analyze_ablation(DROP, use_registry=True)["checks"]


def test_dict_config_writes_no_file(analyze_ablation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUTLINE_CACHE", str(tmp_path))
    analyze_ablation(DROP, prices={"false_positive": 1, "false_negative": 4})
    assert not list(tmp_path.iterdir())
