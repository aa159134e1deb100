import json

import numpy as np
import pytest
from cutline.analysis.inference.stepdown import run_stepdown_test


def test_stepdown_controls_familywise_error_rate():
    rng = np.random.default_rng(0)
    influences = np.column_stack([np.eye(24), np.ones(24)])  # the base's error is common to all
    tables = rng.standard_normal((200, 25)) @ influences.T
    assert np.mean(tables.max(axis=1) > 1.96 * np.sqrt(2)) > 0.15
    is_significant = [
        run_stepdown_test(gains, influences, degrees_of_freedom=400).any() for gains in tables
    ]
    assert 0 < np.mean(is_significant) <= 0.05


def test_stepdown_detects_precise_gain_beside_noisy_gain():
    is_significant = run_stepdown_test(
        np.array([0.05, 0.5]), np.diag([0.01, 1]), degrees_of_freedom=400
    )
    assert is_significant.tolist() == [True, False]


def test_marginal_gain_unconfirmed_after_multiplicity_adjustment(analyze_ablation, table):
    noise = np.random.default_rng(2).normal(0, 0.4, (25, len(table)))
    noisy_copies = {f"t{index}": table.traffic + row for index, row in enumerate(noise)}
    ideas = [{"id": name, "derived": {"seen": name}} for name in list(noisy_copies)[1:]]
    options = {"table": table.assign(**noisy_copies), "data": {"derived": {"seen": "t0"}}}
    options["data"]["features"] = ["seen", "distance"]
    findings = analyze_ablation(*ideas, **options)
    unadjusted_winners = [
        idea["id"] for idea in findings["registry"] if idea["low"] > 0 and idea["wins"] == 2
    ]
    ship = findings["ship"]
    assert ship["idea"] in unadjusted_winners and not ship["gain"]["confirmed"]
    assert 0 < ship["selection_bias"] < ship["gain"]["mean"]
    alone = analyze_ablation(ideas[int(ship["idea"][1:]) - 1], **options)["ship"]
    assert alone["gain"]["confirmed"] and alone["selection_bias"] == 0


def test_shipped_base_lists_confirmed_ideas(analyze_ablation):
    ideas = [{"id": "C", "interactions": ["distance", "traffic"]}, {"id": "D", "drop": "rating"}]
    ship = analyze_ablation(*ideas, ablation={"bases": {"new": ["C", "D"]}})["ship"]
    assert (ship["ideas"], ship["earned_by"]) == (["C", "D"], ["C"])


@pytest.mark.parametrize("use_registry", [False, True])
def test_local_paths_redacted_from_results_and_registry(
    analyze_ablation, tmp_path, monkeypatch, use_registry
):
    (tmp_path / "noted.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\n"
        "class Noted(GaussianNB):\n"
        "    def __init__(self, notes=None):\n"
        "        super().__init__()\n"
        "        self.notes = notes\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    model = {"kind": "noted:Noted", "params": {"notes": "/home/ana/first.txt"}}
    findings = analyze_ablation(
        {"id": "A", "params": {"notes": "/home/ana/b.txt"}}, model=model, use_registry=use_registry
    )
    written = json.dumps(findings) + "".join(file.read_text() for file in tmp_path.glob("*.jsonl"))
    assert "first.txt" in written and "/home/ana" not in written
