"""Agreement of the report's sentences, tags and figures with the results behind them."""

import re
import subprocess
from dataclasses import replace
from operator import attrgetter, itemgetter

import numpy as np
import pandas as pd
import pytest

from cutline.io.parsers.binning import bin_values
from cutline.pipelines.build import sliders as slider_pipeline
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.renderers.html import ReportPage
from cutline.reporting.renderers.pdf import start_pdf
from cutline.reporting.renderers.tables import build_grid
from cutline.reporting.sections.catalog import build_sections_by_name, build_summary
from cutline.reporting.sections.decision.sliders import build_slider_data, find_current_index

MONTHLY = {"cases": 3000, "period": "month"}
MARGIN = {"false_positive": None, "false_negative": None, "margin": 100, "action_cost": 20}
LENDER_WORDS = {
    **{"case": "application", "action": "decline", "positive": "bad loan", "verb": "decline"},
    **{"other_verb": "approve", "other_action": "approval", "negative": "good loan"},
}
OFFER_PRICES = MARGIN | {"margin": "amount", "action_cost": None}
OFFERS = {"email": {"cost": 2, "success_rate": 0.1}, "call": {"cost": 15, "success_rate": 0.5}}
AMOUNT = r"−?\$[\d,]*\d(?:\.\d+)?"
STANDINGS = {1: "Clearly worse", 0: "Too close to call", -1: "Better on the test"}
IDEAS = [
    {"id": "A", "drop": "noise"},
    {"id": "B", "interactions": [["risk", "noise"]]},
    {"id": "C", "params": {"C": 0.1}, "pending": True, "minutes": 5, "expected_gain": 0.01},
]
FEATURE_SETTINGS = {  # limits are for 90 cases per month
    "limit": {"capacity": {"limit": 15, "step": 4}},
    "budget": {"capacity": {"budget": 400, "step": 4}},
    "guardrails": {"guardrails": {"min_precision": 0.45, "max_flagged_share": 0.5}},
    "review": {"review": {"cost": 2, "limit": 5, "step": 2}},
    "groups": {"data": {"protected": ["age", "sex"]}},
    "segments": {"data": {"segments": ["city", "channel"]}},
    "rule": {"policy": {"kind": "rule"}},
    "backtest": {"data": {"time": "day"}},
    "scenarios": {"scenarios": {"High": {"action_cost": 40}, "Low": {"action_cost": 5}}},
    "trained": {
        "data": {"score": None, "features": ["risk", "noise"]},
        "model": {"kind": "logistic"},
    },
    "models": {"data": {"current": "old"}},
    "experiment": {"experiment": {"column": "arm", "treated": "offer", "control": "none"}},
    "ablation": {
        "data": {"features": ["risk", "noise"]},
        "ablation": {"seeds": [0, 1], "folds": 2, "bases": {"new": ["A", "B"]}, "ideas": IDEAS},
    },
}
EXCLUSIVE_FEATURES = {  # what each maximal combination leaves out
    "scores": {"limit", "rule", "trained", "experiment"},
    "trained_rule": {"budget", "review", "models", "experiment"},
    "experiment": {"limit", "rule", "models", "ablation", "review", "guardrails"},
}


def get_section(report, name, findings=None):
    findings = findings or report.findings
    return build_sections_by_name(findings, Translator.from_findings(findings, None))[name][0]


def get_displayed_rows(report, name):
    translator = Translator.from_findings(report.findings, None)
    grid = build_grid(get_section(report, name).tables[0], translator)
    return [{key: cell.text for key, cell in row.cells.items()} for row in grid.rows]


def get_slider_texts(report, keys):
    data = build_slider_data(report.findings, Translator.from_findings(report.findings, None), keys)
    return [[data["texts"][index] for index in outcome[0]] for outcome in data["outcomes"]]


def parse_amount(text):
    return float(re.sub("[$,]", "", text).replace("−", "-"))


def test_lender_report_names_disadvantaged_group(analyze, simulate):
    young, old = simulate(1000, 1, shift=0.8), simulate(2000, 2, shift=-0.8)
    table = pd.concat([young.assign(band="young"), old.assign(band="old")], ignore_index=True)
    report = analyze(table, data={"protected": ["band"]}, words=LENDER_WORDS)
    [groups] = get_section(report, "groups").tables
    tags = {row.cells["group"].value: row.tag for row in groups.rows}
    assert tags == {"young": "worse_off", "old": None}
    translator = Translator.from_findings(report.findings, None)
    headers = build_grid(groups, translator).format_headers(translator)
    assert len(set(headers)) == len(headers)
    caveat = report.results["summary"]["caveats"][0]
    assert "approval rate" in caveat and "worse off is “young”" in caveat


def test_lender_primary_baseline_approves_every_case(analyze):
    prices = {"false_positive": 1, "false_negative": 8}
    assert analyze(prices=prices).results["ledger"][0]["rival"] == "everyone"
    results = analyze(prices=prices, words=LENDER_WORDS, data={"segments": "city"}).results
    assert results["ledger"][0]["rival"] == results["segments"][0]["rival"] == "nobody"


@pytest.mark.parametrize("seed", range(10))
def test_age_bin_edges_are_multiples_of_five(seed):
    ages = (19 + np.random.default_rng(seed).gamma(4, 2 + seed / 3, 800)).round()
    labels = " ".join(bin_values(ages, str).categories)
    assert all(int(edge) % 5 == 0 for edge in re.findall(r"(?<![–\d])\d+", labels))


def test_weighted_row_at_limit_not_reported_as_tie(analyze, simulate):
    table = simulate().assign(weight=50)
    table["p"] = table["p"].rank(method="first") / (len(table) + 1)
    results = analyze(table, data={"weight": "weight"}, capacity={"limit": 125}).results
    assert results["recommendation"]["tied"] == 0


def test_default_threshold_margin_ignores_fixed_cost_cutoff(analyze):
    def find_margin(fixed_cost):
        prices = MARGIN | {"fixed_cost": fixed_cost}
        point = analyze(prices=prices, volume=MONTHLY).results["sensitivity"]["meets_default"]
        return point and point["margin"]

    assert find_margin(None) == find_margin(1) == pytest.approx(40, rel=0.25)
    assert find_margin(20_000) is None


def test_price_at_edge_of_stable_range_reported(analyze):
    report = analyze()
    decision = report.findings.decision
    sensitivity = replace(decision.sensitivity, stands_to=decision.sensitivity.now)
    findings = replace(report.findings, decision=replace(decision, sensitivity=sensitivity))
    assert "small rise" not in get_section(report, "prices").answer
    assert "small rise" in get_section(report, "prices", findings).answer


def test_desk_worth_and_guardrail_price_equal_row_differences(analyze):
    report = analyze(
        volume=MONTHLY, review={"cost": 0.2, "limit": 300}, guardrails={"min_precision": 0.6}
    )
    policy_row, baseline_row = get_displayed_rows(report, "desk")
    assert parse_amount(policy_row["net_gain"]) - parse_amount(
        baseline_row["net_gain"]
    ) == pytest.approx(parse_amount(baseline_row["plan_gains"]))
    [row] = get_displayed_rows(report, "guardrails")
    assert row["gain_with"] == policy_row["net_gain"]
    assert parse_amount(row["gain_without"]) - parse_amount(row["gain_with"]) == pytest.approx(
        parse_amount(row["guardrail_costs"])
    )


def test_slider_lead_is_net_gain_at_every_position(analyze):
    report = analyze(prices=MARGIN, volume=MONTHLY, capacity={"limit": 300, "step": 35})
    sliders = report.results["sliders"]
    assert 335 in sliders["capacity"]["steps"]
    texts = get_slider_texts(report, ["lead", "lead_label"])
    assert len({label for _, label in texts}) == 1
    assert [parse_amount(lead) for lead, _ in texts] == pytest.approx(
        [position["net_gain"] for position in sliders["outcomes"]], abs=500
    )


def test_check_on_history_table_reported_as_in_sample(project, cli):
    cli("--format", "html")
    output = cli("check", "output/decision.json", "scores.csv").out
    assert "the table that the plan was made from" in output
    assert not re.search("fresh|still holds|Keep the plan", output)


def test_rule_table_with_actions_covers_every_case(analyze, simulate):
    table = simulate(2000).assign(risk=lambda table: table["p"].round(1))
    report = analyze(table, prices=OFFER_PRICES, actions=OFFERS, policy={"kind": "rule"})
    [groups] = get_section(report, "simple_rule").tables
    assert sum(row.cells["rule_share"].value for row in groups.rows) == pytest.approx(1)
    assert not any("threshold" in point for point in get_section(report, "method").points)


def test_rule_model_name_localized(analyze, simulate):
    table = simulate(2000).assign(risk=lambda table: table["p"].round(1))
    table["old"] = (table["amount"] > 200).astype(int)
    settings = {"data": {"current": "old"}, "policy": {"kind": "rule"}}
    report = analyze(table, report={"language": "es"}, **settings)
    assert [row["model"] for row in get_displayed_rows(report, "models")] == [
        "old",
        "regla sencilla",
    ]
    assert "regla sencilla" in get_section(report, "models").answer


def test_lender_without_limit_has_no_capacity_section(analyze):
    report = analyze(words=LENDER_WORDS)
    assert not get_section(report, "capacity").on_page
    assert not any("random" in point for point in get_section(report, "method").points)


def test_capacity_that_pays_for_every_case_has_no_stopping_point(analyze):
    report = analyze(volume=MONTHLY, capacity={"limit": 300})
    decision = report.findings.decision
    increment = replace(decision.next_block, pays_until=2999.6)
    findings = replace(report.findings, decision=replace(decision, next_block=increment))
    assert "stop paying" in " ".join(get_section(report, "capacity").sentences)
    assert "stop paying" not in " ".join(get_section(report, "capacity", findings).sentences)


def test_sliders_repeat_serious_data_checks(analyze, simulate):
    report = analyze(simulate(120))
    [check] = (each for each in report.findings.checks if each.code == "small_test")
    notes = [note for [note] in get_slider_texts(report, ["note"])]
    assert sum(check.message not in note for note in notes) == 1  # page one has today's caveats


def test_slider_scale_includes_review_policy_above_curve(analyze):
    report = analyze(volume=MONTHLY, review={"cost": 0.2})
    data = build_slider_data(report.findings, Translator.from_findings(report.findings, None))
    for texts, curve_index, _, y in data["outcomes"]:
        assert parse_amount(data["texts"][texts[-1]]) <= parse_amount(
            data["curves"][curve_index][1]
        )
        assert 0 <= y <= 160


def select_features(seed):
    rng = np.random.default_rng(seed)
    features = {name for name in FEATURE_SETTINGS if rng.random() < 0.4} - {"ablation"}
    features -= {"budget"} if "limit" in features else set()
    features -= {"experiment"} if "trained" not in features else {"models"}
    features -= {"review"} if {"rule", "experiment"} & features else set()
    return features - ({"guardrails"} if "experiment" in features else set())


def simulate_feature_table(simulate, features, seed):
    table, rng = simulate(1200, seed), np.random.default_rng(seed)
    log_odds, row_count = np.log(table["p"] / (1 - table["p"])), len(table)
    table = table.assign(
        risk=(log_odds + rng.normal(0, 0.5, row_count)).round(1),
        noise=rng.normal(size=row_count).round(1),
        weak=(table["p"] + rng.normal(0, 0.2, row_count)).clip(0, 1),
        old=(table["p"] + rng.normal(0, 0.3, row_count) > 0.5).astype(int),
        age=(50 + 8 * log_odds + rng.normal(0, 8, row_count)).round().clip(18, 90),
        sex=rng.choice(["F", "M"], row_count),
        channel=rng.choice(["web", "shop", "phone", "mail", "app"], row_count),
        day=pd.date_range("2025-01-01", periods=row_count, freq="8h").strftime("%Y-%m-%d"),
        arm=rng.choice(["offer", "none"], row_count),
    )
    if "experiment" in features:
        effects = (table["arm"] == "offer") * table["p"]
        table["y"] = (rng.random(row_count) < 0.05 + effects).astype(int)
    return table


@pytest.fixture
def analyze_features(analyze, simulate, monkeypatch):
    """Analyze with the given keys of FEATURE_SETTINGS. To save time, only the capacity slider and
    the first step of the last price slider move."""
    list_price_steps = slider_pipeline.list_price_steps

    def list_few_price_steps(scored):
        return {
            name: {
                step: amount
                for position, (step, amount) in enumerate(steps.items())
                if step.factor == 1 or (index and not position)
            }
            for index, (name, steps) in enumerate(list_price_steps(scored).items())
        }

    monkeypatch.setattr(slider_pipeline, "list_price_steps", list_few_price_steps)

    def run_analysis(features, seed):
        margin = "amount" if seed % 2 else 150
        has_margin = seed % 3 or {"budget", "experiment"} & features
        settings = {
            "volume": {"cases": 90 if "backtest" in features else 3000, "period": "month"},
            "prices": MARGIN | {"margin": margin, "fixed_cost": 100} if has_margin else {},
            "data": {"split": "part" if seed % 4 == 3 and "backtest" not in features else None},
        }
        for name in filter(features.__contains__, FEATURE_SETTINGS):
            for table_name, values in FEATURE_SETTINGS[name].items():
                settings[table_name] = settings.get(table_name, {}) | values
        if "backtest" not in features:
            for table_name in {"capacity", "review"} & set(settings):
                settings[table_name] = {
                    key: value if key == "cost" else 30 * value
                    for key, value in settings[table_name].items()
                }
        if not has_margin and "scenarios" in features:
            settings["scenarios"] = {"Higher cost": {"false_positive": 40}}
        if "experiment" in features:
            del settings["model"]
        if "models" in features:
            settings["data"]["score"] = ["p", "weak"]
        return analyze(simulate_feature_table(simulate, features, seed), **settings)

    return run_analysis


def parse_interval(text):
    """Return the bounds of the last money interval in `text`."""
    return tuple(map(parse_amount, re.findall(f"({AMOUNT}) to ({AMOUNT})", text)[-1]))


def classify_interval(text):
    low, high = parse_interval(text)
    return 1 if low > 0 else -1 if high < 0 else 0


def iter_displayed_sections(findings):
    """Yield the name, heading, text and table rows of each section on the page. A row is its
    formatted cells by column, with the key "marked" if it is highlighted."""
    translator = Translator.from_findings(findings, None)
    for sections in build_sections_by_name(findings, translator).values():
        for section in filter(attrgetter("on_page"), sections):
            tables = [
                [
                    {key: f"{cell.text} {cell.below}".strip() for key, cell in row.cells.items()}
                    | {"marked": row.marked, "tag": row.tag}
                    for row in build_grid(table, translator).rows
                ]
                for table in section.tables
                if table.on_page
            ]
            yield section.question, section.answer, " ".join(section.sentences), tables


def assert_verdicts_match_intervals(findings):
    for name, heading, text, tables in iter_displayed_sections(findings):
        rows = tables[0] if tables else []
        if name == "savings" and " to " in rows[1]["range"]:
            is_clear = classify_interval(rows[1]["range"]) == 1
            assert is_clear == (not re.search("uncertain|worse", heading))
        elif name in ("models", "value"):
            for row in (row for row in rows if " to " in row["winner_saves"]):
                assert row["standing"] == STANDINGS[classify_interval(row["winner_saves"])]
        elif name in ("segment", "time"):
            signs = [classify_interval(row["range"]) for row in rows]
            if "too few" not in text:
                assert [row["tag"] == "loses" for row in rows] == [sign < 0 for sign in signs]
                assert ("does worse" in heading) == (-1 in signs)
                assert ("in all" in heading) == (set(signs) == {1})
                assert ("no gain or loss" in heading) == (not any(signs))
        elif name == "capacity":
            if focus := next((row for row in rows if row["marked"]), None):
                is_clear = (
                    " to " in focus["extra_value"] and classify_interval(focus["extra_value"]) == 1
                )
                assert is_clear == ("clearly better" not in heading)
            else:
                assert not heading.startswith("With ")
            if findings.decision.next_block:
                assert ("not sure to pay" in text) == (classify_interval(text) < 1)
        elif name == "guardrails" and heading.startswith("Keeping"):
            [cost] = (row["guardrail_costs"] for row in rows if " to " in row["guardrail_costs"])
            assert ("no clear cost" in heading) == (classify_interval(cost) < 1)
        elif name == "desk" and "With no limit" in text:
            assert ("may not pay" in heading) == (classify_interval(text) < 1)
        elif name == "desk" and tables and "guardrails" not in heading:
            assert ("is worth" in heading) == (classify_interval(rows[1]["plan_gains"]) == 1)
        elif name == "simple_rule" and "could be luck" in text:
            assert classify_interval(text) == 0 and "more than the model" not in heading
        elif name == "simple_rule" and "The model earns" in text:
            assert classify_interval(text) == 1 and "more than the model" not in heading
        elif name == "optimism" and findings.decision.cross_fitting:
            assert classify_interval(text) == 1
        elif name == "prices" and "clearly pay" in heading:
            gains = [row["switching_saves"] for row in rows if " to " in row["switching_saves"]]
            assert ("In no scenario" in heading) == (1 not in map(classify_interval, gains))


def assert_each_quantity_has_one_text(report):
    findings, decision = report.findings, report.findings.decision
    sections = {name: rest for name, *rest in iter_displayed_sections(findings)}
    plan, *baselines = sections["savings"][2][0]
    baseline_by_name = {
        each.rival: row for each, row in zip(decision.ledger, baselines, strict=True)
    }
    if not decision.ledger[0].out_of_reach:
        figure = findings.summary.figures[0]
        assert figure.value == baselines[0]["plan_gains"]
        assert figure.range.removeprefix("likely ") in (baselines[0]["range"], "")

    is_plan_marked = {"models", "value", "prices", "desk"}
    is_plan_marked |= {"capacity"} if decision.next_block else set()
    for name in is_plan_marked & set(sections):
        for [row] in (filter(itemgetter("marked"), rows) for rows in sections[name][2][:1]):
            for column in {"net_gain", "flagged", "spend"} & set(row) & set(plan):
                assert row[column] == plan[column], (name, column)
    for row in sections.get("guardrails", ([], [], [[]]))[2][0]:
        assert row["gain_with"] == plan["net_gain"]
    if "models" in sections and "current" in baseline_by_name:
        [row] = (row for row in sections["models"][2][0] if row["tag"] == "current")
        assert row["net_gain"] == baseline_by_name["current"]["net_gain"]
    if "returns" in sections:
        assert plan["net_gain"].removeprefix("−") in re.findall(AMOUNT, sections["returns"][0])
        assert plan["spend"] in re.findall(AMOUNT, sections["returns"][1])
    if "simple_rule" in sections and decision.simple_rule.is_plan and not decision.terms.has_rules:
        is_adopted = not any(model.current and model.winner for model in decision.models)
        assert not is_adopted or plan["net_gain"] in re.findall(AMOUNT, sections["simple_rule"][1])

    sliders = decision.sliders
    positions = get_slider_texts(report, ["lead", "lead_range", "flagged"])
    current_index = find_current_index(sliders)
    assert positions[current_index][::2] == [plan["net_gain"], plan["flagged"]]
    for position, (net_gain, interval, _) in zip(sliders.outcomes, positions, strict=True):
        if position.flagged:
            low, high = parse_interval(interval)
            assert low <= parse_amount(net_gain) <= high
        if position.policy == "capacity" and sliders.capacity.kind == "count":
            assert position.flagged <= position.limit + 1e-6
    if decision.next_block:
        _, text, [rows] = sections["capacity"]
        increment = parse_amount(re.search(f"about ({AMOUNT}) \\(", text)[1])
        first_index = current_index - sliders.capacity.start
        slider_gains = {
            round(position.net_gain, 6): texts[0]
            for position, texts in zip(
                sliders.outcomes[first_index:], positions[first_index:], strict=True
            )
        }
        for source, row in zip(decision.capacity, rows, strict=True):
            exact_gain = round(source.for_period.net_gain, 6)
            assert slider_gains.get(exact_gain, row["net_gain"]) == row["net_gain"]
            if source.is_step:
                expected = parse_amount(plan["net_gain"]) + increment
                assert parse_amount(row["net_gain"]) == pytest.approx(expected)


def count_pdf_pages(report, language):
    """Render `report` in `language`, without repeating the analysis."""
    metadata = replace(report.findings.report, language=language, locale=language)
    findings = replace(report.findings, report=metadata)
    summary = build_summary(findings, Translator.from_findings(findings, None))
    page = ReportPage(replace(findings, summary=summary), report.theme)
    pdf = start_pdf(page.render_for_print)()
    return subprocess.check_output(["pdftotext", "-", "-"], input=pdf).count(b"\f")


@pytest.mark.parametrize("seed", range(14))
def test_verdicts_and_amounts_consistent_across_feature_combinations(analyze_features, seed):
    report = analyze_features(select_features(seed), seed)
    assert_verdicts_match_intervals(report.findings)
    assert_each_quantity_has_one_text(report)
    if seed < 4:
        assert count_pdf_pages(report, ("en", "es")[seed % 2]) <= 10


@pytest.mark.parametrize("excluded", EXCLUSIVE_FEATURES.values(), ids=EXCLUSIVE_FEATURES)
def test_report_with_every_compatible_feature_consistent_within_ten_pages(
    analyze_features, excluded
):
    report = analyze_features(set(FEATURE_SETTINGS) - excluded, 1)
    assert_verdicts_match_intervals(report.findings)
    assert_each_quantity_has_one_text(report)
    assert count_pdf_pages(report, "en") <= 10
    assert count_pdf_pages(report, "es") <= 10


def test_many_segment_columns_condensed_to_ten_pages(analyze, simulate):
    rng = np.random.default_rng(0)
    columns = {f"region{index}": rng.choice(list("ABCDEFGH"), 2000) for index in range(24)}
    report = analyze(simulate().assign(**columns), data={"segments": list(columns)})
    assert count_pdf_pages(report, "en") <= 10
    assert ReportPage(report.findings, report.theme).render_for_screen().count("<table") > 24
