"""Comparison of the page text of each case in cases.toml with its golden file in pages/.

After an intended change, run `./run test tests/golden --rewrite` and read `git diff`.
"""

import tomllib
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cutline

GOLDEN_DIRECTORY = Path(__file__).parent
EXAMPLES = GOLDEN_DIRECTORY.parents[1] / "examples"
CASES = tomllib.loads((GOLDEN_DIRECTORY / "cases.toml").read_text(encoding="utf-8"))


def simulate_cases(
    rows=600, seed=0, centre=-1.2, spread=1.4, decimals=3, validation=None, test=None
):
    """Simulate cases with true probability `p`. The other scores are noisier or on another scale.

    `validation` and `test` are pandas expressions that replace the log-odds `z` in that split.
    """
    rng = np.random.RandomState(seed)  # its stream is stable across NumPy versions
    table = pd.DataFrame({name: rng.normal(size=rows).round(3) for name in ("a", "b", "noise")})
    table["z"] = centre + spread * (0.8 * table.a + 0.6 * table.b)
    table["part"] = np.resize(["validation", "test"], rows)
    table["amount"] = rng.lognormal(4, 1, rows).round()
    table["city"] = rng.choice(["Lima", "Cusco", "Piura"], rows)
    table["day"] = pd.date_range("2025-01-01", periods=rows, freq="12h").strftime("%Y-%m-%d")

    def apply_sigmoid(log_odds):
        return 1 / (1 + np.exp(-log_odds))

    true_log_odds = np.where(
        table.part == "test", table.eval(test or "z"), table.eval(validation or "z")
    )
    return table.assign(
        y=(rng.random_sample(rows) < apply_sigmoid(true_log_odds)).astype(int),
        p=apply_sigmoid(table.z).round(decimals),
        close=apply_sigmoid(table.z + 0.3 * table.noise).round(decimals),
        weak=apply_sigmoid(centre + table.noise).round(decimals),
        points=(500 + 50 * table.z).round(),
        flag=(table.z > centre + 0.5).astype(int),
    )


def simulate_runs(gains, seeds, folds):
    """Simulate the error of an initial model, and of ideas that reduce it by `gains`."""
    rng = np.random.RandomState(0)
    shared_errors = rng.normal(12, 0.4, (seeds, folds))
    rows = [
        (idea, *index, round(shared_errors[index] - gain + rng.normal(0, 0.05), 3))
        for idea, gain in {"initial": 0, **gains}.items()
        for index in np.ndindex(seeds, folds)
    ]
    return pd.DataFrame(rows, columns=["idea", "seed", "fold", "score"])


def simulate_experiment(effect, rows=4000, seed=0):
    """Simulate a randomised experiment. `effect` is a pandas expression, and the column `uplift` is
    a noisy estimate of it.
    """
    table, rng = simulate_cases(rows, seed, spread=0.8), np.random.RandomState(seed + 1)
    effects, treated = table.eval(effect), rng.random_sample(rows) < 0.5
    return table[["a", "b", "amount", "city", "part", "p"]].assign(
        arm=np.where(treated, "offer", "none"),
        y=(rng.random_sample(rows) < table.p + effects * treated).astype(int),
        uplift=(effects + 0.02 * table.noise).round(3),
    )


def analyze_case(case):
    config = {name: dict(values) for name, values in case.items()}
    follow_up_options = config.pop("after", None)
    if example := config.pop("example", None):
        config = tomllib.loads((EXAMPLES / example["config"]).read_text(encoding="utf-8"))
        config["data"]["path"] = str(EXAMPLES / config["data"]["path"])
        table = None
    elif "runs" in config.get("ablation", {}):
        table = simulate_runs(**config.pop("table"))
    elif experiment := config.pop("trial", None):
        table = simulate_experiment(**experiment)
        config["data"] = {"label": "y", "features": ["a", "b"], **config.get("data", {})}
        config["experiment"] = {"column": "arm", "treated": "offer", "control": "none"}
    else:
        table = simulate_cases(**config.pop("table", {}))
        is_cross_fitted = "ablation" in config or config.pop("backtest", None) is not None
        defaults = {} if is_cross_fitted else {"score": "p", "split": "part"}
        config["data"] = {"label": "y", **defaults, **config.get("data", {})}
    config["report"] = {"date": "2027-01-15", "currency": "$", **config.get("report", {})}
    report = cutline.analyze(config, table, jobs=1)
    return report if follow_up_options is None else build_follow_up(report, **follow_up_options)


def build_follow_up(report, holdout=None, outcome="y", known="uniform >= 0", listed=True):
    """Rank new cases, and check the outcomes of the rows that match `known`. `known` and `outcome`
    are pandas expressions, in which `acted` is 1 or 0 and `uniform` is uniform on [0, 1).
    """
    new_cases = simulate_cases(4000, seed=1).assign(
        id=range(4000), uniform=np.random.RandomState(2).rand(4000)
    )
    work_list = report.rank(new_cases, holdout=holdout)
    is_selected = work_list.filter(regex="^act").iloc[:, 0].isin(["yes", "sí"])
    new_cases["acted"] = new_cases.id.isin(work_list.id[is_selected]).astype(int)
    outcomes = new_cases.assign(y=new_cases.eval(outcome).astype(int)).query(known)
    return report.check(outcomes, work_list if listed else None)


class VisibleTextParser(HTMLParser):
    """Extractor of a page's text, with one line per block or table row, excluding charts."""

    HIDDEN_TAGS = ("head", "script", "style", "svg", "figure", "nav")
    BLOCK_TAGS = (
        "p",
        "h1",
        "h2",
        "h3",
        "h4",
        "div",
        "section",
        "li",
        "dt",
        "tr",
        "caption",
        "table",
    )

    def __init__(self):
        super().__init__()
        self.text, self.hidden_depth = "", 0

    def handle_starttag(self, tag, attributes):
        self.hidden_depth += tag in self.HIDDEN_TAGS
        if tag in self.BLOCK_TAGS:
            self.text += "\n"
        elif tag in ("td", "th", "dd"):
            self.text += " | "
        elif ("class", "range") in attributes:  # an interval is displayed below its value
            self.text += " "

    def handle_endtag(self, tag):
        self.hidden_depth -= tag in self.HIDDEN_TAGS
        if tag in self.BLOCK_TAGS and tag != "dt":  # a term shares a line with its value
            self.text += "\n"

    def handle_data(self, data):
        self.text += "" if self.hidden_depth else data.replace("\n", " ")


def extract_page_text(html):
    parser = VisibleTextParser()
    parser.feed(html)
    lines = (" ".join(line.split()).removeprefix("| ") for line in parser.text.split("\n"))
    volatile_prefixes = ("SHA-256 |", "Versions |", "Versiones |")
    return "".join(f"{line}\n" for line in lines if line and not line.startswith(volatile_prefixes))


@pytest.mark.parametrize("name", CASES)
def test_page_text_matches_golden_file(name, tmp_path, request):
    analyze_case(CASES[name]).save(tmp_path, ["html"])
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    text, file = extract_page_text(html), GOLDEN_DIRECTORY / "pages" / f"{name}.txt"
    if request.config.getoption("rewrite", default=False):
        file.write_text(text, encoding="utf-8", newline="\n")
    assert text == file.read_text(encoding="utf-8")


def test_golden_files_have_cases():
    assert {page.stem for page in (GOLDEN_DIRECTORY / "pages").iterdir()} <= set(CASES)
