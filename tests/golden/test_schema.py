"""Consistency of results.json with its dataclasses and with docs/results.schema.json."""

import json
from pathlib import Path

import jsonschema
import pytest

from cutline.schemas.findings import build_results_schema, parse_results, serialize_findings

SCHEMA = Path(__file__).parents[2] / "docs/results.schema.json"
ABLATION = {"seeds": [0], "folds": 2, "ideas": [{"id": "A", "drop": ["city"]}]}


def test_published_schema_matches_types(request):
    if request.config.getoption("rewrite", default=False):
        SCHEMA.write_text(json.dumps(build_results_schema(), indent=1) + "\n", encoding="utf-8")
    assert json.loads(SCHEMA.read_bytes()) == build_results_schema()


@pytest.mark.parametrize(
    "tables",
    [
        {},
        {"data": {"score": None, "segments": "city"}, "ablation": ABLATION},
        {
            "prices": {"false_negative": "amount / 4"},
            "capacity": {"limit": 50},
            "volume": {"cases": 500},
            "scenarios": {"Dearer": {"false_positive": 20}},
        },
    ],
)
def test_results_validate_and_round_trip(analyze, tables):
    results = analyze(**tables).results
    jsonschema.validate(results, build_results_schema())
    assert serialize_findings(parse_results(json.dumps(results).encode())) == results
    del results["chosen"]["cost"]
    with pytest.raises(jsonschema.ValidationError, match="cost"):
        jsonschema.validate(results, build_results_schema())
