"""Report fixtures with every section type, in both languages, with nine-digit amounts."""

import numpy as np
import pytest

import cutline

MILLION = 1_000_000
REPORT_SETTINGS_BY_LANGUAGE = {
    "en": {"currency": "$"},
    "es": {"language": "es", "locale": "es_PE", "currency": "S/", "paper": "letter"},
}
WORDS = {
    "en": {"case": "subscriber", "action": "retention offer", "positive": "cancellation"},
    "es": {"case": "la oportunidad", "action": "la comunicación", "positive": "la contratación"},
}
DATA = {"label": "y", "score": "p", "split": "part", "id": "id"}
PRICES = {"false_positive": 0.41 * MILLION, "false_negative": 2.3 * MILLION}
CONFIGS_BY_KIND = {
    "decision": {
        "data": {
            **DATA,
            "score": ["p", "score_of_the_previous_model"],
            "current": "rule",
            "segments": ["region"],
        },
        "prices": {"margin": "amount * 31000", "action_cost": 0.41 * MILLION, "fixed_cost": 9000},
        "scenarios": {"The supplier raises its price by half": {"action_cost": 0.6 * MILLION}},
        "threshold": {"table": [round(0.03 * step, 2) for step in range(1, 31)]},
        "volume": {"cases": 1200},
        "capacity": {"limit": 250, "step": 50},
    },
    "rules": {
        "data": {**DATA, "protected": ["city"]},
        "prices": PRICES,
        "guardrails": {"max_flagged_share": 0.25, "min_precision": 0.3},
        "review": {"cost": 0.1 * MILLION, "limit": 100},
        "volume": {"cases": 1200},
    },
    "experiment": {
        "data": {"label": "bought", "score": "p"},
        "experiment": {"column": "arm", "treated": "offer", "control": "none"},
        "prices": {"margin": 9 * MILLION, "action_cost": MILLION},
    },
    "ablation": {
        "data": {"label": "y", "features": ["p", "amount", "city"]},
        "model": {"kind": "logistic"},
        "prices": PRICES,
        "volume": {"cases": 1200},
        "ablation": {
            "metric": "cost",
            "seeds": [0, 1],
            "folds": 2,
            "ideas": [
                {"id": "A", "drop": "each"},
                {
                    "id": "B",
                    "name": "Hold the coefficients closer to zero than before",
                    "params": {"C": 0.01},
                },
                {"id": "C", "pending": True, "minutes": 30, "expected_gain": 2000},
            ],
        },
    },
    "follow_up": {"data": DATA, "prices": PRICES | {"prevents": True}},
}


@pytest.fixture(scope="session")
def build_report(simulate, tmp_path_factory):
    """Return a function that builds a report on first use and returns its directory."""
    directory, table, rng = tmp_path_factory.mktemp("pages"), simulate(), np.random.default_rng(1)
    table["score_of_the_previous_model"] = (table.p + rng.normal(0, 0.2, len(table))).clip(0, 1)
    table["rule"] = (table.score_of_the_previous_model > 0.7).astype(int)
    regions = ["North", "Provincia Constitucional del Callao", "south_east_coastal_corridor_2"]
    table["region"] = rng.choice(regions, len(table))
    table["arm"] = rng.choice(["offer", "none"], len(table))
    table["bought"] = rng.random(len(table)) < 0.1 + 0.8 * table.p * (table.arm == "offer")

    def get_report_directory(kind, language, output_format="html"):
        if not (directory / kind / language / output_format).exists():
            language_settings = {
                "report": REPORT_SETTINGS_BY_LANGUAGE[language],
                "words": WORDS[language],
            }
            report = cutline.analyze(CONFIGS_BY_KIND[kind] | language_settings, table, jobs=1)
            if kind == "follow_up":
                new_data = simulate(seed=5, shift=0.5)
                report = report.check(
                    new_data, report.rank(new_data.drop(columns="y"), holdout=0.2)
                )
            report.save(directory / kind / language / output_format, [output_format])
        return directory / kind / language / output_format

    return get_report_directory


@pytest.fixture(
    params=[
        (kind, language) for kind in CONFIGS_BY_KIND for language in REPORT_SETTINGS_BY_LANGUAGE
    ],
    ids="-".join,
)
def report_url(build_report, request):
    return (build_report(*request.param) / "report.html").as_uri()
