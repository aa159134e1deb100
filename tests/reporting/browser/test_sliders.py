import re

import pytest
from selenium.webdriver import Keys

from cutline.reporting.i18n.formats import LocaleFormats
from cutline.reporting.i18n.rounding import compute_rounding_step, round_significant, round_to_step
from tests.browser import launch_browser

FORMATS = LocaleFormats(language="en", locale="en", currency="$")
MARGIN = {"false_positive": None, "false_negative": None, "margin": "amount / 2", "action_cost": 12}


def read_displayed_texts(page):
    return page.run_script("""() => Object.fromEntries(
        [...document.querySelectorAll("[data-shows]")]
        .map((element) => [element.dataset.shows, element.textContent]))""")


def parse_amounts(text):
    matches = re.findall(r"(−?)\$?(\d[\d,]*)", text)
    return [int(digits.replace(",", "")) * (-1 if minus else 1) for minus, digits in matches]


@pytest.mark.parametrize(
    "settings",
    [
        {"prices": {}, "capacity": {"limit": 900}},
        {
            "prices": {**MARGIN, "success_rate": 0.6, "fixed_cost": 300},
            "capacity": {"budget": 6000},
        },
    ],
)
def test_slider_values_match_rebuild(analyze, page, tmp_path, settings):
    report = analyze(volume={"cases": 3000}, **settings)
    report.save(tmp_path, ["html"])
    sliders = report.results["sliders"]
    page.open_url((tmp_path / "report.html").as_uri())
    forecast = report.results["recommendation"]["savings"]["versus_nobody"]["per_period"]
    step = compute_rounding_step(forecast["low"], forecast["high"])
    inputs, chart_states = page.find_elements("#sliders input"), set()
    step_indices = [slider["start"] for slider in (*sliders["prices"], sliders["capacity"])]
    for slider, step_delta in [(0, 0), (0, 1), (1, -1), (2, -1), (1, 2), (2, 2), (0, -2), (2, 2)]:
        for _ in range(abs(step_delta)):
            inputs[slider].send_keys(Keys.RIGHT if step_delta > 0 else Keys.LEFT)
        step_indices[slider] += step_delta
        prices = {
            slider["name"]: slider["steps"][step_index]["setting"]
            for slider, step_index in zip(sliders["prices"], step_indices, strict=False)
        }
        rebuilt = analyze(
            volume={"cases": 3000},
            prices={**settings["prices"], **prices},
            capacity={
                sliders["capacity"]["kind"].replace("count", "limit"): sliders["capacity"]["steps"][
                    step_indices[2]
                ]
            },
        ).results
        recommendation = rebuilt["recommendation"]
        displayed = read_displayed_texts(page)
        main = ("flagged", "true_positives", "outlay", "lead")
        assert [displayed[name] for name in ("headline", "lead_label", *main)] == [
            rebuilt["summary"]["headline"],
            "net gain per month, against doing nothing",
            FORMATS.format_count(round_significant(recommendation["per_period"]["flagged"])),
            FORMATS.format_count(round_significant(recommendation["per_period"]["true_positives"])),
            FORMATS.format_money(
                round_significant(
                    recommendation["per_period"]["spend" if settings["prices"] else "cost"]
                )
            ),
            FORMATS.format_price(round_to_step(recommendation["per_period"]["net_gain"], step)),
        ]
        if rebuilt["ledger"][0]["rival"] == report.results["ledger"][0]["rival"]:
            lead = rebuilt["summary"]["figures"][0]
            expected_amounts = parse_amounts(lead["value"] + lead["range"])
            tolerance = 0.15 * (expected_amounts[2] - expected_amounts[1])
            assert parse_amounts(displayed["comparison"]) == pytest.approx(
                expected_amounts, abs=tolerance
            )
        else:
            assert not displayed["comparison"]
        chart_states.add(
            (
                page.find_element(".live polyline").get_dom_attribute("points"),
                page.find_element(".live circle").get_dom_attribute("cx"),
            )
        )
    assert len(chart_states) > 4


def test_page_complete_without_javascript(analyze, browser_name, tmp_path):
    analyze().save(tmp_path, ["html"])
    with launch_browser(browser_name, javascript_enabled=False) as page:
        page.driver.get((tmp_path / "report.html").as_uri())
        hidden = [each for each in page.find_elements("section") if not each.is_displayed()]
        assert hidden == [page.find_element("#sliders")]
        assert len(page.read_properties(".chart svg[aria-label]", visible_only=True)) == 6
        page.find_element("summary").click()
        targets = page.read_properties("nav a", "hash", visible_only=True)
        assert {"#summary", "#threshold", "#appendix"} < set(targets)
        assert all(page.find_element(target).is_displayed() for target in targets)


def test_initial_and_reset_values_match_summary(page, report_url):
    page.open_url(report_url)
    if "follow_up" in report_url:
        assert page.find_elements('#sliders, [href="#sliders"]') == []
        return
    initial = read_displayed_texts(page)
    lead_figure = page.read_properties("#summary .figure:first-child p")[0]
    assert initial["headline"] == page.read_properties(".headline")[0]
    assert lead_figure in (initial["comparison"] or initial["lead"])
    assert initial["lead"] in page.read_properties("#savings .marked td")
    assert not any(text for name, text in initial.items() if name.endswith("_change"))
    page.find_elements("#sliders input")[1].send_keys(Keys.END)
    assert read_displayed_texts(page)["lead_change"]
    page.find_element("#sliders [type=reset]").click()
    page.wait_until(lambda: not read_displayed_texts(page)["lead_change"])
    assert read_displayed_texts(page) == initial


def test_delta_equals_difference_of_displayed_values(page, build_report):
    page.open_url((build_report("decision", "en") / "report.html").as_uri(), width=390)
    page.find_element('nav > a[href="#sliders"]').click()
    assert 0 <= page.get_bounds("#sliders")["top"] < 100
    initial = read_displayed_texts(page)
    page.find_elements("#sliders input")[2].send_keys(Keys.HOME)
    moved = read_displayed_texts(page)
    for name in ("lead", "flagged", "true_positives", "outlay"):
        [before], [after], [change] = map(
            parse_amounts, (initial[name], moved[name], moved[f"{name}_change"])
        )
        assert change == before - after > 0
        assert re.search("(less|fewer) than on page one", moved[f"{name}_change"])


def test_html_omits_headlines_of_other_slider_positions(analyze):
    page = analyze().render_files(["html"])[0]["report.html"].decode()
    other_headline = analyze(prices={"false_negative": 25}).results["summary"]["headline"]
    assert other_headline not in page
    assert re.search(r"0\.\d+", other_headline)[0] in page


def test_released_slider_template_still_works(analyze, page, tmp_path):
    """The released template has no message keys, and only these five `data-shows` slots."""
    slots = "".join(
        f'<p data-shows="{n}"></p>' for n in ("headline", "flagged", "hits", "cost", "net")
    )
    (tmp_path / "own/sections").mkdir(parents=True)
    (tmp_path / "own/sections/sliders.html").write_text(
        '{% set data = slider_data() %}<section id="sliders" hidden>{% for knob in data.knobs %}'
        '<output></output><input type="range" value="{{ knob.start }}">{% endfor %}'
        f"{slots}<svg><polyline/><circle/></svg>"
        '<script type="application/json">{{ data|tojson }}</script>'
        '<script>{% include "sliders.js" %}</script></section>'
    )
    report = analyze(report={"templates": tmp_path / "own"})
    report.save(tmp_path / "out", ["html"])
    page.open_url((tmp_path / "out/report.html").as_uri())
    displayed, results = read_displayed_texts(page), report.results
    assert displayed["headline"] == results["summary"]["headline"]
    assert displayed["cost"] == FORMATS.format_money(results["recommendation"]["cost"])
