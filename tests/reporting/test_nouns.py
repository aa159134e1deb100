import pytest

from cutline.reporting.i18n.formats import LocaleFormats
from cutline.reporting.i18n.nouns import is_singular, parse_noun


@pytest.mark.parametrize(
    ("forms", "plural"),
    [
        (["child"], "children"),
        (["a salesman"], "salesmen"),
        (["letter of credit"], "letters of credit"),
        (["late delivery"], "late deliveries"),
        (["Company"], "Companies"),
        (["SKU"], "SKUs"),
        (["PO"], "POs"),
        (["promo"], "promos"),
        (["face-to-face meeting"], "face-to-face meetings"),
        (["VIP person"], "VIP people"),
        (["diagnosis"], "diagnoses"),
        (["business"], "businesses"),
        (["survey"], "surveys"),
        (["human"], "humans"),
        (["shelf"], "shelves"),
        (["match"], "matches"),
        (["aircraft"], "aircraft"),
        (["index", "indices"], "indices"),
    ],
)
def test_english_plurals(forms, plural):
    assert parse_noun(forms, "en").plural == plural


@pytest.mark.parametrize("language", ["en", "es"])
def test_singular_matches_count_formatted_as_one(language):
    formats = LocaleFormats(language=language, locale=language, currency="")
    for count in (0, 0.5, 0.96, 0.996, 1, 1.04, 1.06, 2, 21, 1000, 1_000_000):
        assert is_singular(count, language) == (formats.format_count(count) == "1"), count
