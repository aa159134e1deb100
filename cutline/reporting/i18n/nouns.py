"""Plural, gender and gerund inflection of the words configured in [words]."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from babel import Locale

FEMININE_ARTICLES = ("la", "las", "una")
SPANISH_IRREGULAR_PLURALS = frozendict(
    orden="órdenes",
    buen="buenos",
    mal="malos",
    gran="grandes",
)
# (pattern, replacement) for the end of a lower-case word. The first match applies.
ENGLISH_PLURAL_RULES = (
    (r"(^(aircraft|deer|fish|offspring|salmon|series|sheep|species|staff)|craft|ese|news)$", r"\1"),
    (r"child$", "children"),
    (r"person$", "people"),
    (r"(?<!^hu)(?<!^ger)(?<!^ro)(?<!^sha)(?<!^talis)man$", "men"),
    (r"^(f|g|t)oo(t|se|th)$", r"\1ee\2"),
    (r"^(m|l)ouse$", r"\1ice"),
    (r"^(criteri|phenomen)on$", r"\1a"),
    (r"^(bacteri|dat|strat|addend|errat)um$", r"\1a"),
    (r"^(alumn|stimul|nucle|loc)us$", r"\1i"),
    (r"^(matr|append)ix$", r"\1ices"),
    (r"(?<=[sx])is$", "es"),
    (r"^quiz$", "quizzes"),
    (r"^(tech|epoch|monarch|stomach)$", r"\1s"),
    (r"(s|x|z|ch|sh|^(echo|embargo|hero|potato|tomato|veto|cargo))$", r"\1es"),
    (r"([^aeiou]|qu)y$", r"\1ies"),
    (r"(kni|^li|wi)fe$", r"\1ves"),
    (r"(al|el|wol|lea|loa|thie)f$", r"\1ves"),
    (r"$", "s"),
)
ARTICLE_PATTERNS = frozendict(en=r"(an?|the)\s+", es=r"(el|la|los|las|una?)\s+")


@dataclass(frozen=True)
class Noun:
    singular: str
    plural: str
    feminine: bool

    def __str__(self) -> str:
        return self.singular


def is_singular(count: float, language: str) -> bool:
    """Return whether `count`, rounded as displayed, takes the singular in `language`."""
    return Locale(language).plural_form(round(count, 2 if count < 1 else 1)) == "one"


def parse_noun(forms: Sequence[str], language: str) -> Noun:
    """Parse `forms`: a singular and an optional plural, each with an optional article."""
    article = re.match(ARTICLE_PATTERNS[language], forms[0], re.IGNORECASE)
    singular, *plurals = (re.sub(f"(?i)^{ARTICLE_PATTERNS[language]}", "", form) for form in forms)
    if language == "en":
        return Noun(
            singular, plurals[0] if plurals else pluralize_english(singular), feminine=False
        )
    head = singular.lower().split()[0]
    feminine = (
        bool(re.search(r"(?<!em)(?<!ram)a$|ión$|[dt]ad$|tud$|umbre$", head)) and head != "día"
    )
    if article:
        feminine = article[1].lower() in FEMININE_ARTICLES
    return Noun(singular, plurals[0] if plurals else pluralize_spanish(singular), feminine)


def pluralize_english(noun: str) -> str:
    """Pluralize the last word of `noun`, or the word before "of"."""
    head, of, tail = noun.partition(" of ")
    word = head.split()[-1]
    if word == word.upper():  # an abbreviation only takes an s
        return f"{head}s{of}{tail}"
    singular = word[0].lower() + word[1:]
    pattern, replacement = next(
        rule for rule in ENGLISH_PLURAL_RULES if re.search(rule[0], singular)
    )
    plural = re.sub(pattern, replacement, singular, count=1)
    return head.removesuffix(word[1:]) + plural[1:] + of + tail


def inflect_gerund(verb: str, language: str) -> str:
    """Return the form of `verb` that follows "against": the gerund, or the infinitive in
    Spanish.
    """
    word, space, rest = verb.partition(" ")
    if language != "en":
        return verb
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]|.*([^i]mit|[^f]fer|trol)", word):
        word += word[-1]  # the last syllable is short and stressed
    return re.sub(r"(?<=[^eoy])e$", "", word) + "ing" + space + rest


def pluralize_spanish(noun: str) -> str:
    """Pluralize `noun` and its adjectives, up to the first preposition."""
    head, *tail = re.split(r"(?= (?:de|del|en|a|al|por|para|con|sin|que) )", noun, maxsplit=1)
    return " ".join(map(_pluralize_spanish_word, head.split())) + "".join(tail)


def _pluralize_spanish_word(word: str) -> str:
    if re.search(r"[áéíóú][ns]$", word):
        return word[:-2] + word[-2].translate(str.maketrans("áéíóú", "aeiou")) + word[-1] + "es"
    if word.endswith("z"):
        return word[:-1] + "ces"
    if word.endswith(("s", "x")) or word == "no":
        return word
    if word in SPANISH_IRREGULAR_PLURALS:
        return SPANISH_IRREGULAR_PLURALS[word]
    return word + ("es" if re.search(r"[aeiou][lrndjy]$", word) and word != "lead" else "s")
