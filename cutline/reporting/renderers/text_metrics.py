"""Estimates of text width in the report's font, without rendering."""

from unicodedata import east_asian_width

# Inter SemiBold advance widths in ems, rounded up by character class.
CHARACTER_WIDTHS = frozendict(
    {
        **dict.fromkeys(" \u00a0,.:;'’iíjlI|", 0.29),
        **dict.fromkeys("/()frt", 0.4),
        **dict.fromkeys("0123456789$€£−+-_", 0.66),
        **dict.fromkeys("%mwMW…—@", 0.96),
    }
)
LOWERCASE_WIDTH, UPPERCASE_WIDTH, IDEOGRAPH_WIDTH = 0.6, 0.72, 1.0


def measure_ems(text: str) -> float:
    return sum(
        CHARACTER_WIDTHS.get(character) or estimate_character_width(character) for character in text
    )


def estimate_character_width(character: str) -> float:
    if east_asian_width(character) in "WF":
        return IDEOGRAPH_WIDTH
    return UPPERCASE_WIDTH if character.isupper() else LOWERCASE_WIDTH
