"""Translatable wording of pydantic's built-in validation errors."""

import re
from string.templatelib import Template

from pydantic_core import ErrorDetails

from cutline.localization import Term, get_text


def describe_violation(problem: ErrorDetails) -> Template | Term:
    """Return the constraint that `problem` violates, as a predicate that starts with "should"."""
    context = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in problem.get("ctx", {}).items()
    }
    match problem["type"], context:
        case "greater_than", {"gt": bound}:
            return t"should be greater than {bound}"
        case "greater_than_equal", {"ge": bound}:
            return t"should be greater than or equal to {bound}"
        case "less_than", {"lt": bound}:
            return t"should be less than {bound}"
        case "less_than_equal", {"le": bound}:
            return t"should be less than or equal to {bound}"
        case "literal_error", {"expected": str(choices)}:
            return t"should be {choices.replace(' or ', get_text(t' or '))}"
        case "string_pattern_mismatch", {"pattern": pattern}:
            return t"should match pattern '{pattern}'"
        case "string_too_short", {"min_length": count}:
            return t"should have at least {format_character_count(count)}"
        case "string_too_long", {"max_length": count}:
            return t"should have at most {format_character_count(count)}"
        case "too_short", {"min_length": count, "actual_length": actual}:
            return t"should have at least {format_item_count(count)} after validation, not {actual}"
        case "too_long", {"max_length": count, "actual_length": actual}:
            return t"should have at most {format_item_count(count)} after validation, not {actual}"
    return Term(re.sub(r"^\w+ should", "should", problem["msg"]).replace("a valid tuple", "a list"))


def format_character_count(count: object) -> Template:
    return t"1 character" if count == 1 else t"{count} characters"


def format_item_count(count: object) -> Template:
    return t"1 item" if count == 1 else t"{count} items"
