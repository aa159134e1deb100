"""Stored formats are independent of the analysis types' field names."""

import json
from dataclasses import is_dataclass
from pathlib import Path
from typing import TypeAliasType, get_args, get_type_hints

import pytest
from cutline.analysis.inference.estimate import Estimate, Range

from cutline.schemas import to_json_value
from cutline.schemas.findings import Results
from cutline.schemas.saved_decision import SavedDecision
from cutline.training.decision_file import load_decision, serialize_decision

DECISION_FILES = sorted(Path(__file__).parent.glob("release-0.2/*.decision.json"))


def iter_dataclasses(annotation):
    if isinstance(annotation, TypeAliasType):
        children = [annotation.__value__]
    elif is_dataclass(annotation):
        yield annotation
        children = [*annotation.__bases__, *get_type_hints(annotation).values()]
    else:
        children = get_args(annotation)
    for child in children:
        yield from iter_dataclasses(child)


@pytest.mark.parametrize(
    ("schema", "expected"), [(Results, {Estimate, Range}), (SavedDecision, {Range})]
)
def test_schema_shares_only_interval_types_with_analysis(schema, expected):
    classes = iter_dataclasses(schema)
    assert {cls for cls in classes if not cls.__module__.startswith("cutline.schemas")} == expected


@pytest.mark.parametrize("file", DECISION_FILES, ids=lambda file: file.stem)
def test_decision_round_trip_preserves_keys_order_and_values(file):
    expected = json.loads(file.read_bytes())
    actual = to_json_value(serialize_decision(load_decision(file)))
    assert [item for item in actual.items() if item[0] in expected] == list(expected.items())
