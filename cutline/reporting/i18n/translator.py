"""Message lookup in the locale files, and interpolation of facts and configured words."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

from babel.lists import format_list

from cutline.analysis.inference.estimate import Range
from cutline.errors import InputError
from cutline.schemas.decision import DecisionParameters
from cutline.schemas.findings import Findings, ReportMetadata
from cutline.templates import TEMPLATES

from .formats import MISSING_VALUE_TEXT, NUMBER_FORMATS, LocaleFormats
from .nouns import Noun, inflect_gerund, is_singular, parse_noun
from .rounding import compute_rounding_step, round_significant, round_to_step
from .text import SegmentedText

NOUN_KEYS = ("case", "action", "positive", "other_action", "negative")
# Phrases that depend on data.direction.
DIRECTIONAL_PHRASES = ("or_more", "highest", "lowest", "down_to", "from")
# Readers' placeholder for a table without a file name -> message key.
UNNAMED_TABLES = frozendict({"the table": "unnamed.table", "the download": "unnamed.download"})


class Translator(Formatter):
    """A callable that formats the message `key` with `facts`. docs/templates.md lists the format
    specs.
    """

    def __init__(
        self,
        report: ReportMetadata,
        templates: Path | None,
        terms: DecisionParameters | None = None,
    ) -> None:
        self.language = report.language
        self.formats = LocaleFormats(
            language=self.language, locale=report.locale, currency=report.currency
        )
        self.sentences: dict[str, Any] = {}
        words, by_effect = report.words, bool(terms and terms.effect)
        self.is_continuous = report.amount is not None
        self.has_other_action = bool(words.get("other_verb")) and not (by_effect or report.amount)
        user_sentences = read_sentences(templates / "locales" / self.language) if templates else {}
        for sentences in (load_built_in_sentences(self.language), user_sentences):
            self.sentences |= sentences
            self.sentences |= extract_overrides("by_effect", sentences) if by_effect else {}
            self.sentences |= (
                extract_overrides("both_sides", sentences) if self.has_other_action else {}
            )
            self.sentences |= (
                extract_overrides("under_rules", sentences) if terms and terms.has_rules else {}
            )
            if terms and terms.first_action:
                self.sentences |= extract_overrides("with_actions", sentences)
            if terms and terms.cross_fitted:
                self.sentences |= extract_overrides("cross_fitted", sentences)
            if self.is_continuous:
                self.sentences |= extract_overrides("by_amount", sentences)
                table = "by_amount_effect" if by_effect else "by_amount_score"
                self.sentences |= extract_overrides(table, sentences)
        if self.is_continuous and not words.get("positive"):
            forms = self.sentences["words.amount"]
            words = words | {"positive": [form.format(amount=report.amount) for form in forms]}
        self.nouns = {
            name: parse_noun(words.get(name) or self.sentences[f"words.{name}"], self.language)
            for name in NOUN_KEYS
        }
        self.default_facts: dict[str, Any] = {
            **self.nouns,
            **{f"{name}s": noun.plural for name, noun in self.nouns.items()},
            "amount": report.amount,
            "half": 0.5,
            "first_action": terms and terms.first_action,
            "level": self.formats.format_percent(0.95),  # confidence level of every interval
        }
        for name in ("verb", "other_verb"):
            verb = str(words.get(name) or self.sentences[f"words.{name}"])
            self.default_facts |= {name: verb, f"{name}ing": inflect_gerund(verb, self.language)}
        direction = terms.direction if terms else "higher"
        self.default_facts |= {
            word: self(f"direction.{direction}.{word}") for word in DIRECTIONAL_PHRASES
        }
        if terms and terms.effect:
            self.default_facts |= {
                word: self(f"{word}.{terms.effect}") for word in ("caused", "aim")
            }
        if terms:
            for phrase in ("per", "each"):
                self.default_facts[phrase] = self(
                    f"{phrase}.{terms.period or 'test'}", n=terms.cases
                )
            for baseline in ("everyone", "nobody", "default", "random"):
                self.default_facts[baseline] = self(f"rival.{baseline}")

    @classmethod
    def from_findings(cls, results: Findings, templates: Path | None) -> Translator:
        return cls(results.report, templates, results.decision.terms if results.decision else None)

    def __call__(self, key: str, /, **facts: Any) -> str:
        if key not in self.sentences:  # `n` selects the singular or plural form
            key += ".one" if is_singular(facts.get("n", 0), self.language) else ".other"
        try:
            return SegmentedText(*self.iter_pieces(self.sentences[key], self.default_facts | facts))
        except (LookupError, TypeError, ValueError) as error:
            if self.sentences.get(key) == load_built_in_sentences(self.language).get(key):
                raise
            raise InputError(t'Your sentence "{key}" in report.templates fails: {error}') from None

    def iter_pieces(self, sentence: str, facts: Mapping[str, object]) -> Iterator[str]:
        for literal_text, name, spec, conversion in self.parse(sentence):
            yield literal_text
            if name is not None:
                value = self.convert_field(self.get_field(name, (), facts)[0], conversion)
                yield self.format_field(value, self.vformat(spec or "", (), facts))

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return capitalize_first(str(value)) if conversion == "c" else value

    def format_field(self, value: Any, format_spec: str) -> str:
        if value is None:
            return MISSING_VALUE_TEXT
        if not format_spec and isinstance(value, str):
            return value
        if "|" in format_spec:
            is_noun = isinstance(value, Noun)
            use_second_form = value.feminine if is_noun else not is_singular(value, self.language)
            return format_spec.split("|")[use_second_form]
        if format_spec == "about" and isinstance(value, int | float):
            # A scalar has no interval to round by.
            return self.formats.format_price(round_significant(value))
        if format_spec in NUMBER_FORMATS:
            number = value.total if isinstance(value, Range) else value
            return NUMBER_FORMATS[format_spec](self.formats, number)
        if format_spec == "times":
            return self("chart.times", n=value)
        if noun := self.nouns.get(format_spec.removesuffix("s")):
            word = noun.singular if is_singular(value, self.language) else noun.plural
            return f"{self.formats.format_count(value)} {word}"
        if format_spec in ("about", "range"):
            bounds = value if isinstance(value, Mapping) else vars(value)  # templates pass dicts
            step = compute_rounding_step(bounds["low"], bounds["high"])
            if format_spec == "about":
                return self.formats.format_price(round_to_step(bounds["total"], step))
            return self(
                "range",
                low=round_to_step(bounds["low"], step),
                high=round_to_step(bounds["high"], step),
            )
        if format_spec == "list":
            return self.join_with_and([self.quote_name(item) for item in value])
        if format_spec == "table":
            return (
                self(UNNAMED_TABLES[value]) if value in UNNAMED_TABLES else self.quote_name(value)
            )
        return format(str(value), format_spec)

    def quote_name(self, name: str) -> str:
        """Quote `name`. The ellipsis that ends a truncated list becomes the "and_more" message."""
        return self("and_more") if name == "…" else self("quoted", text=name)

    def join_with_and(self, items: list[str]) -> str:
        return format_list(items, locale=self.language)

    def join_with_or(self, items: list[str]) -> str:
        return format_list(items, "or", locale=self.language)


def extract_overrides(table: str, sentences: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `sentences` under `table`, keyed by the message keys that they override."""
    prefix = f"{table}."
    return {
        key.removeprefix(prefix): sentence
        for key, sentence in sentences.items()
        if key.startswith(prefix)
    }


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


@cache
def load_built_in_sentences(language: str) -> dict[str, Any]:
    return read_sentences(TEMPLATES / "locales" / language)


def read_sentences(directory: Path) -> dict[str, Any]:
    sentences: dict[str, Any] = {}
    for file in sorted(directory.glob("*.toml")):
        try:
            sentences.update(flatten_table(tomllib.loads(file.read_text(encoding="utf-8-sig"))))
        except ValueError as error:
            raise InputError(t"{file} is not TOML in UTF-8: {error}") from None
    return sentences


def flatten_table(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flatten_table(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
