import numpy as np
import pytest
from cutline.analysis.ablation.metrics import compute_fold_metric
from sklearn import metrics

ORACLES = {
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "neg_log_loss": lambda *given, **weights: -metrics.log_loss(*given, **weights),
    "d2_brier_score": metrics.d2_brier_score,
    "precision": metrics.precision_score,
    "accuracy": metrics.accuracy_score,
}


@pytest.mark.parametrize("metric", ORACLES)
def test_weighted_metric_matches_sklearn_and_simulated_standard_error(metric):
    rng, values, errors = np.random.default_rng(0), [], []
    for _ in range(200):
        probabilities = rng.random(600)
        labels = rng.random(600) < probabilities
        weights = rng.choice([1.0, 8.0], 600) * np.where(labels, 1, 4)
        response = (
            (probabilities > 0.5) * 1.0 if metric in ("precision", "accuracy") else probabilities
        )
        fold_score = compute_fold_metric(metric, labels, response, weights)
        values.append(fold_score.value)
        errors.append(np.sqrt(np.sum(fold_score.influence**2)))
    assert fold_score.value == pytest.approx(
        ORACLES[metric](labels, response, sample_weight=weights)
    )
    assert np.mean(errors) == pytest.approx(np.std(values), rel=0.15)


@pytest.mark.parametrize("metric", ["neg_log_loss", "cost", "capacity_hits"])
def test_weighted_sample_matches_population_metric(analyze_ablation, table, metric):
    population = table.sample(6000, replace=True, random_state=0)
    population = population.assign(rating=np.random.default_rng(0).random(6000))
    sample = population[(population.late == 0) | (population.rating < 0.25)].drop(columns="rating")
    sample = sample.assign(w=1 + 3 * sample.late, rating=np.arange(len(sample)) / 7 % 5)
    prices = {"false_positive": 10, "false_negative": 20}
    economics = {"prices": prices, "volume": {"cases": 100}, "capacity": {"limit": 30}}
    scores = [
        analyze_ablation(ablation={"metric": metric}, **options, **economics)["noise_floor"]["mean"]
        for options in ({"table": population}, {"table": sample, "data": {"weight": "w"}})
    ]
    assert scores[1] == pytest.approx(scores[0], rel=0.08)
