import tomllib
from string import Formatter

import numpy as np
import pandas as pd
import pytest

from cutline.commands.init import create_config
from cutline.config.load import load_settings
from cutline.io.load import load_dataset
from cutline.templates import TEMPLATES

PRICES = {"false_positive": 10, "false_negative": 50}


@pytest.fixture
def make_settings():
    def create_settings(report=None, **data):
        config = {"report": report or {}, "data": {"label": "y", **data}, "prices": PRICES}
        return load_settings(config)

    return create_settings


@pytest.fixture
def load_table(tmp_path, make_settings):
    """A function that loads text, bytes or a DataFrame. The label defaults to `y`."""

    def load_content(table, name="sales.csv", **data):
        if isinstance(table, pd.DataFrame):
            return load_dataset(make_settings(**data), table)
        file = tmp_path / name
        file.write_bytes(table if isinstance(table, bytes) else table.encode())
        return load_dataset(make_settings(path=str(file), **data))

    return load_content


@pytest.fixture
def load_column(load_table):
    """A function that loads a scores file whose column `x` is `cells` repeated ten times."""

    def load_cells(cells, separator=";", **data):
        rows = [
            f'{row % 2}{separator}{row}{separator}"{cell}"' for row, cell in enumerate(cells * 10)
        ]
        return load_table("\n".join([separator.join("ypx"), *rows]), score="p", **data)

    return load_cells


@pytest.fixture
def sales():
    """A simulated raw table of 400 rows."""
    rng = np.random.default_rng(0)
    interest = rng.normal(size=400).round(2)
    return pd.DataFrame(
        {
            "interest": interest,
            "amount": rng.gamma(2, 900, 400).round(2),
            "city": rng.choice(["Lima", "Cusco", "Piura"], 400),
            "y": (rng.random(400) < 1 / (1 + np.exp(0.5 - 0.7 * interest))).astype(int),
        }
    )


@pytest.fixture
def scored_sales(sales):
    p = (1 / (1 + np.exp(-sales.interest))).round(4)
    return pd.DataFrame({"p": p, "y": sales.y, "part": ["validation", "test"] * 200})


@pytest.fixture
def get_checks():
    """A function that returns a dataset's checks by code, asserting that each is translated."""

    def index_by_code(dataset):
        for language in ("en", "es"):
            file = TEMPLATES / "locales" / language / "data_checks.toml"
            sentences = tomllib.loads(file.read_text(encoding="utf-8"))
            assert set(dataset.excluded_counts) <= set(sentences["set_aside"])
            for check in dataset.checks:
                fields = {
                    parsed_field[1]
                    for parsed_field in Formatter().parse(sentences["checks"][check.code])
                }
                assert fields - {None} <= set(check.facts)
        return {check.code: check for check in dataset.checks}

    return index_by_code


@pytest.fixture
def run_init(tmp_path):
    """A function that runs `init` and returns the parsed config, plus its `text`, the `dataset`
    that it loads, and the command's output as `said`.
    """

    def run_command(table, replies=None, **answers):
        file, config = tmp_path / "año 1.csv", tmp_path / "reports" / "report.toml"
        table.to_csv(file, index=False)
        config.unlink(missing_ok=True)
        remaining_replies = iter(replies or ())
        ask = (lambda question: next(remaining_replies)) if replies else None
        prices = {} if replies else {"false_positive": "15", "false_negative": "800"}
        output = " ".join(create_config(str(file), config, prices | answers, prompt=ask))
        assert next(remaining_replies, None) is None
        text, dataset = config.read_text(encoding="utf-8"), load_dataset(load_settings(config))
        return {**tomllib.loads(text), "dataset": dataset, "text": text, "said": output}

    return run_command
