"""Grouping separators of large amounts in several locales."""

import pytest

from cutline.reporting.i18n.formats import LocaleFormats


@pytest.mark.parametrize(
    ("locale", "amount"),
    [
        ("de_CH", "CHF 1'234'567'890"),
        ("fr_CH", "1'234'567'890 CHF"),
        ("it_CH", "CHF 1'234'567'890"),
        ("de_DE", "1.234.567.890 CHF"),
        ("en_IN", "CHF 1,23,45,67,890"),
    ],
)
def test_large_amounts_use_locale_separators(locale, amount):
    formats = LocaleFormats(language="en", locale=locale, currency="CHF")
    assert formats.format_money(1234567890).replace("\u00a0", " ").replace("’", "'") == amount
    assert formats.format_count(1234567890).replace("’", "'") == amount.strip("CHF ")
