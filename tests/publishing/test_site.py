"""Index and history pages of a site with several reports and editions."""

import html
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from cutline.commands import publish

SPANISH = {
    "report.name": "bajas",
    "report.title": "Bajas",
    "report.language": "es",
    "report.accent": "#aa1100",
    "words.positive": "la baja",
    "publish.indexed": "true",
}


@pytest.fixture
def publish_report(built_project, cli):
    """Return a function that builds with `settings`, publishes, and returns stdout."""

    def build_and_publish(settings=(), destination=("--site", "site")):
        overrides = [f"--set={key}={value}" for key, value in dict(settings).items()]
        assert cli(*overrides, "--format", "html").status == 0
        process = cli(*overrides, "publish", *destination)
        assert process.status == 0, process
        return process.out

    return build_and_publish


def read_page(path):
    return Path("site", path).read_text(encoding="utf-8")


def strip_markup(markup):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", markup)).split())


def read_history_rows(name="campaign"):
    return re.findall(r'(?s)<th scope="row">.*?</tr>', read_page(f"{name}/index.html"))


def read_latest_changes():
    return [
        strip_markup(item)
        for item in re.findall(r'<li class="change">(.*?)</li>', read_history_rows()[0])
    ]


def test_reports_keep_separate_language_words_accent_and_indexing(publish_report):
    publish_report({"words.positive": "sale", "publish.title": "Our reports"})
    publish_report({"words.positive": "sale", "prices.false_negative": 90})
    before = read_page("campaign/index.html")
    publish_report(SPANISH)
    publish_report({**SPANISH, "prices.false_negative": 90})
    assert read_page("campaign/index.html") == before
    assert read_latest_changes() == ["Each missed sale 90, up from 50"]
    assert "Cada baja que se escapa Sube de 50 a 90" in strip_markup(read_history_rows("bajas")[0])
    assert "#aa1100" in read_page("bajas/index.html")
    hidden = {
        path: "noindex" in read_page(f"{path}/index.html") for path in (".", "campaign", "bajas")
    }
    assert hidden == {".": True, "campaign": True, "bajas": False}
    assert "<h1>Our reports</h1>" in read_page("index.html")
    sections = dict(
        re.findall(
            r'(?s)<section class="listing" lang="(..)"(.*?)</section>', read_page("index.html")
        )
    )
    assert ("Historial" in sections["es"], "History" in sections["en"]) == (True, True)


def test_history_merged_from_branch_keeps_report_theme(publish_report):
    subprocess.run(["git", "init", "-q"], check=True)
    publish_report(SPANISH, destination=("--branch", "gh-pages"))
    publish_report(destination=("--branch", "gh-pages", "--site", "site"))
    branch_page = subprocess.check_output(["git", "show", "gh-pages:bajas/index.html"])
    assert read_page("bajas/index.html") == branch_page.decode()
    # Each site gets an edition that the other lacks, so neither has a history page to copy.
    publish_report({**SPANISH, "prices.false_negative": 70}, destination=("--branch", "gh-pages"))
    publish_report({**SPANISH, "prices.false_negative": 90})
    publish_report(destination=("--branch", "gh-pages", "--site", "site"))
    assert "Cada baja que se escapa Baja de 90 a 70" in strip_markup(read_history_rows("bajas")[0])
    assert "#aa1100" in read_page("bajas/index.html")


def test_same_day_revert_becomes_latest_edition(publish_report):
    for settings in ({}, {"prices.false_negative": 5}, {}, {}):
        output = publish_report(settings)
    assert "2027-01-15-3" in output
    first = read_page("campaign/2027-01-15/index.html")
    third = read_page("campaign/2027-01-15-3/index.html")
    assert read_page("campaign/latest/index.html") == third
    assert third.partition("</nav>")[2] == first.partition("</nav>")[2]
    assert [strip_markup(row)[:19] for row in read_history_rows()] == [
        f"Jan 15, 2027, no. {n}" for n in (3, 2, 1)
    ]
    assert read_latest_changes() == ["Each missed positive 50, up from 5"]


def test_banner_number_matches_destination_site(built_project, publish_report, page):
    def read_banner(path):
        page.open_url((built_project / "site" / path / "index.html").as_uri())
        return strip_markup(page.find_element("nav.site span").text)

    subprocess.run(["git", "init", "-q"], check=True)
    publish_report(SPANISH)
    publish_report({**SPANISH, "prices.false_negative": 70}, destination=("--branch", "gh-pages"))
    publish_report(destination=("--branch", "gh-pages", "--site", "site"))  # merges both ways
    publish_report({"prices.false_negative": 70})
    assert read_banner("campaign/2027-01-15") == "Edition of January 15, 2027"
    assert read_banner("campaign/2027-01-15-2") == "Edition of January 15, 2027, no. 2"
    assert read_banner("campaign/latest") == "Edition of January 15, 2027, no. 2"
    assert read_banner("bajas/2027-01-15") == "Edición del 15 de enero de 2027"
    assert read_banner("bajas/2027-01-15-2") == "Edición del 15 de enero de 2027, n.º 2"


def test_backdated_edition_reported_as_not_latest(publish_report):
    assert "still" not in publish_report()
    assert "still that of January 15, 2027" in publish_report({"report.date": "2027-01-01"})


MARGIN = {"prices": "{margin = 60, action_cost = 10}", "volume.cases": 1000}


@pytest.mark.parametrize(
    ("before", "change", "expected_changes"),
    [
        (MARGIN, {"prices.action_cost": 12}, ["Cost per action 12, up from 10"]),
        (MARGIN, {"prices.fixed_cost": 500}, ["Fixed cost Set to 500"]),
        (
            {"prices.success_rate": 0.5},
            {"prices.success_rate": 0.4},
            ["Actions that succeed 40%, down from 50%"],
        ),
        (
            {"report.currency": "USD"},
            {"report.currency": "PEN", "prices.false_positive": 30},
            ["Currency “PEN”, was “USD”", "Each wasted action PEN 30, was $10"],
        ),
        ({"capacity.share": 0.1}, {"volume.cases": 900}, ["Volume Set to 900"]),
        ({}, {"split.seed": 7}, ["Split: seed Set to 7"]),
        ({}, {"prices.success_rate": 0.125}, ["Actions that succeed Set to 12.5%"]),
        (
            {"report.language": "es", "volume.cases": 900, "volume.period": "month"},
            {"volume.period": "week"},
            ["Volumen: periodo Pasa de mes a semana"],
        ),
        ({}, {"report.date": "2027-02-01"}, []),
    ],
)
def test_history_lists_only_changed_settings(publish_report, before, change, expected_changes):
    publish_report(before)
    publish_report(before | change)
    assert read_latest_changes() == expected_changes


def test_history_shows_headline_and_lead_figure(publish_report, read_json):
    publish_report({"capacity.limit": 50, "volume.cases": 1000})
    results = read_json(Path("output/results.json"))
    figure = results["summary"]["figures"][0]
    assert figure["key"] == f"versus_{results['ledger'][0]['rival']}" == "versus_random"
    for text in (
        results["summary"]["headline"],
        f"{figure['value']} {figure['label']}",
        figure["range"],
    ):
        assert strip_markup(text) in strip_markup(read_history_rows()[0])


def test_ablation_history_uses_ablation_columns(built_project, publish_report):
    config = '[report]\nname = "campaign"\n[data]\npath = "scores.csv"\nlabel = "y"\n'
    config += 'features = ["p", "amount"]\n[model]\nkind = "logistic"\n'
    config += "[ablation]\nseeds = [0, 1]\nfolds = 2\n"
    for idea_id, column in (("A", "amount"), ("B", "p")):
        config += (
            f'[[ablation.ideas]]\nid = "{idea_id}"\nname = "No {column}"\ndrop = ["{column}"]\n'
        )
        (built_project / "report.toml").write_text(config)
        publish_report()
    assert "Model to ship" in read_page("campaign/index.html")
    assert "What it gains" not in read_page("campaign/index.html")
    assert read_latest_changes() == ["Idea B Added"]
    assert re.search(r"0\.\d{3}", strip_markup(read_history_rows()[0]))


def test_follow_up_added_to_history_without_replacing_latest(publish_report, monkeypatch):
    publish_report()
    decision, find_build = read_page("campaign/latest/index.html"), publish.load_finished_build

    def find_follow_up_build(*arguments, **options):
        build = find_build(*arguments, **options)
        return replace(build, results=replace(build.results, decision=None))

    monkeypatch.setattr(publish, "load_finished_build", find_follow_up_build)
    assert "2027-03-01-follow-up" in publish_report({"report.date": "2027-03-01"})
    assert read_page("campaign/latest/index.html") == decision
    assert (
        "2027-03-01-follow-up" in read_page("campaign/index.html").partition("How it turned out")[2]
    )


@pytest.mark.parametrize("width", [390, 1280])
def test_site_cells_fit_viewport_and_links_resolve(built_project, publish_report, cli, page, width):
    large = {**SPANISH, "report.currency": "PEN", "report.locale": "es_PE"}
    assert cli("publish", "--site", "site").status == 0
    for price in (5_000_000, 9_000_000):
        publish_report(
            {**large, "prices.false_negative": price, "prices.false_positive": 1_000_000}
        )
    find_overflow_script = """cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth + 1
        || cell.getBoundingClientRect().right > innerWidth).map(cell => cell.innerText)"""
    for path in ("index.html", "bajas/index.html", "campaign/index.html"):
        page.open_url((built_project / "site" / path).as_uri(), width=width)
        assert (
            page.run_script(find_overflow_script, page.find_elements("tbody th, td, li, nav")) == []
        )
    assert page.find_link("PDF").get_attribute("href").endswith("15/report.pdf")
    for link, target in (("Última edición", "bajas/latest/index.html"), ("Índice", "index.html")):
        page.open_url((built_project / "site/bajas/2027-01-15/index.html").as_uri(), width=width)
        page.find_link(link).click()
        assert page.driver.current_url == (built_project / "site" / target).as_uri()


def test_format_1_history_regains_noindex(publish_report):
    shutil.copytree(Path(__file__).parents[1] / "stored/site-1", "site")
    exposed = re.sub('<meta name="robots"[^>]*>', "", read_page("ideas/index.html"))
    Path("site/ideas/index.html").write_text(exposed, encoding="utf-8")
    publish_report()
    assert "noindex" in read_page("ideas/index.html")
    assert "Modelo recomendado" in read_page("ideas/index.html")
